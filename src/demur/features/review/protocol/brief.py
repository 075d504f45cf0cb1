"""Everything that a review needs. It is recorded when the case opens, so a new field needs a default."""

from demur.cases.protocol import SeatInfo
from demur.features.review.protocol.earlier import Earlier
from demur.features.review.protocol.outcome import FailOn
from demur.features.review.protocol.rubrics import Rubric
from demur.model import Frozen
from demur.subjects.text.subject import Subject


class Brief(Frozen):
    subject: Subject
    panel: tuple[SeatInfo, ...]
    rubric: Rubric
    focus: str | None = None
    rounds: int = 2
    """The most that follow the sealed one. Odd rounds are cross-examination, and even ones defence."""
    checks: tuple[str, ...] = ()
    fail_on: FailOn = "major"
    earlier: Earlier = Earlier()
    prove: bool = False
    """Whether tests that seats write are run, those of earlier findings included. It needs a snapshot."""
    look_up: bool = False
    """Whether later rounds show what the snapshot holds on the names that claims mention."""

    @property
    def looks_up(self) -> bool:
        return self.look_up and self.subject.snapshot is not None
