"""What a section of `demur stats` must offer. Its fields are its JSON, so a new one needs a default."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from demur.features.stats.closed import ClosedCase
from demur.model import Frozen
from demur.reports.blocks import Block


class Figures(Frozen):
    protocol: ClassVar[str]
    """Whose cases it is given."""

    @classmethod
    @abstractmethod
    def of(cls, cases: Sequence[ClosedCase]) -> Self:
        """There is at least one case."""

    @abstractmethod
    def blocks(self) -> list[Block]: ...
