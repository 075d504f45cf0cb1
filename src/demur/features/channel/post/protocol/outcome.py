"""What a seat wrote for a party. Whether it was then posted is for the channel's log to say."""

from typing import Literal

from demur.cases.outcome import Outcome
from demur.subjects.text.queries import CheckResult


class Post(Outcome):
    protocol: Literal["post"] = "post"
    party: str
    seat: str
    thread: str
    type: str | None = None
    body: str | None = None
    """The seat's own words. None when it gave none."""
    scope: str = ""
    """What the diff compared, or why there was none."""
    diffed: bool = False
    checks: tuple[CheckResult, ...] = ()
    gaps: tuple[str, ...] = ()
    """What the seat was not shown, a sentence each."""
