"""Everything that a debate needs. It is recorded when the case opens, so a new field needs a default."""

from demur.cases.protocol import SeatInfo
from demur.model import Frozen

FEWEST_SEATS, MOST_SEATS = 2, 6
MOST_TURNS = 60
"""After round two, whoever is in the chair."""
MOST_STEERS = 150


class Source(Frozen):
    """A text that seats may quote. Its secrets are masked."""

    name: str
    text: str
    is_diff: bool = False
    """A quote from a diff is placed in the file that the diff changes."""


class Brief(Frozen):
    question: str
    panel: tuple[SeatInfo, ...]
    referee: SeatInfo
    synthesizer: SeatInfo
    sources: tuple[Source, ...] = ()
    auto: bool = False
    turns: int = 6
    """With `auto`, the most that follow round two."""
    finding: str | None = None
    """`CASE:CLAIM` of the review finding under debate."""
    ends_alone: bool = False
    """With `auto`, whether to go to the synthesis when only one seat has spoken by the end of round two."""

    @property
    def title(self) -> str:
        line = " ".join(self.question.partition("\n")[0].split())
        return line if len(line) <= 100 else f"{line[:99]}…"
