"""A list of findings that was kept outside this machine's store, as a pull request's is."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from demur.features.review.protocol.outcome import Claim
from demur.model import Frozen
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Subject

COMMIT = r"^[0-9a-f]{40}([0-9a-f]{24})?$"
Status = Literal["open", "fixed", "dismissed"]


class SharedFinding(Frozen):
    """A finding, with what a review needs of it when the case that raised it is on another machine."""

    claim: Claim
    status: Status = "open"
    commit: str = Field(pattern=COMMIT)
    """The commit on which it got that status."""
    place: Place | None = None
    """Where it stood in that commit."""
    ids_known: int = 0
    """The highest number on the list when the review that raised it began."""

    @property
    def key(self) -> str:
        return self.claim.first or ""


class Checkpoint(Frozen):
    """A complete review, after which only what is new has to be read."""

    case: str
    commit: str = Field(pattern=COMMIT)
    base: str
    work: str
    settings: str
    """Digests of what it read, and of all the settings that decide what a review finds."""


class SharedList(NamedTuple):
    case: str | None
    """The review that left the list."""
    findings: Sequence[SharedFinding]
    last_id: int
    subject_at: Callable[[str], Subject | None]
    """Gives the work as it was at a commit, if that commit is on this machine."""
    followed: Checkpoint | None
    """The last complete review, if it had the settings and the base of the new one."""
    fetch_changes: Callable[[str], Subject | None]
    """Gives what has changed since a commit that is not on this machine, if that is known."""
