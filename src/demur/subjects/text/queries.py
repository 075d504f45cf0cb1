"""The questions that a protocol may ask about the user's files. Each is answered once and recorded."""

from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from demur.model import Frozen
from demur.subjects.text.subject import Snapshot

FactT = TypeVar("FactT", bound=Frozen)


class Query(Frozen, Generic[FactT]):
    """A question for code, not for a model. `workspace/queries.py` answers each kind."""

    fact: ClassVar[type[Frozen]]

    def __class_getitem__(cls, _: Any) -> type[Self]:
        """The parameter is for the type checker. pydantic would build another class for it."""
        return cls


class Quote(Frozen):
    """Text that a seat says is there. The file and the line are only hints."""

    text: str
    file: str | None = None
    line: int | None = None


class Place(Frozen):
    """Where code found a quote."""

    file: str
    line: int | None
    """None when the quote is from a diff's header."""
    end_line: int | None
    side: Literal["new", "old"] = "new"
    """`old` when the lines were removed, and so are numbered as they were before the change."""
    within: Literal["subject", "repository"] = "subject"
    excerpt: str
    """The lines as they really stand, without diff markers; a very long line is cut around the quote."""

    def overlaps(self, other: "Place | None") -> bool:
        """Whether the two share a line."""
        if other is None or (self.file, self.side) != (other.file, other.side):
            return False
        if self.line and self.end_line and other.line and other.end_line:
            return self.line <= other.end_line and other.line <= self.end_line
        return self.excerpt == other.excerpt


class Places(Frozen):
    places: tuple[Place | None, ...]


class FindQuotes(Query[Places]):
    """Where each of these quotes stands in the frozen repository, if anywhere."""

    fact = Places
    snapshot: Snapshot
    quotes: tuple[Quote, ...]


class CheckResult(Frozen):
    name: str
    result: Literal["passed", "failed", "could_not_run"]
    detail: str
    """Such as `exit 1`, or why it could not run and what to do about that."""
    output: str = ""
    """The end of what it printed."""
    time: str
    commit: str | None = None


class RunCheck(Query[CheckResult]):
    """Run the check of this name from the config, in a disposable copy of the snapshot."""

    fact = CheckResult
    name: str
    snapshot: Snapshot | None
