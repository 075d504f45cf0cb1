"""What may be told while a case runs. Nothing that a seat said is told while a round is sealed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from demur.cases.outcome import Outcome

State = Literal[
    "opened", "started", "working", "paused", "writing", "finished", "failed", "waiting", "changed"
]


@dataclass(frozen=True)
class Progress:
    case: str
    state: State
    turn: str = ""
    seat: str = ""
    """Empty for the case itself and for a check."""
    kind: str = ""
    """The turn's kind, or `check`."""
    detail: str = ""
    """The subject's title when opened, how a working or paused turn is going, why a turn failed, or a
    check's name. While writing, all of the reply's `text` so far: it replaces the last one, and is a draft
    that the turn may yet fail to finish."""
    outcome: "Outcome | None" = None
    """When changed, the case as it now stands."""

    @property
    def who(self) -> str:
        return self.seat or f"check {self.detail}"

    @property
    def is_step(self) -> bool:
        """False for what only a screen that redraws has use for."""
        return self.state not in ("working", "paused", "writing", "changed")


Listener = Callable[[Progress], None]
