"""What a channel holds, and what it says when it will not do something."""

from dataclasses import dataclass, field
from typing import Any

from demur.errors import DemurError

TYPES = ("review-request", "verdict", "fix-report", "question", "info", "close")


class Refused(DemurError):
    """The channel was left as it was. The message says why, and what may be done."""


class Overtaken(Refused):
    """The post was written for an earlier state of the channel: someone has posted since."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One message. `time` is the header's text; `refs` is empty when there are none."""

    number: int
    time: str
    sender: str
    type: str
    thread: str
    refs: str
    body: str
    corrects: int | None = None
    resolved: list[dict[str, Any]] = field(default_factory=list)

    @property
    def id(self) -> str:
        return f"MSG-{self.number}"

    @property
    def header(self) -> str:
        return (
            f"## {self.id} | {self.time} | from: {self.sender} | type: {self.type}"
            f" | thread: {self.thread} | refs: {self.refs or '-'}"
        )


@dataclass(frozen=True, slots=True)
class Signal:
    """Where the channel stands. With a thread open, an empty `turn` lets either party speak."""

    seq: int = 0
    turn: str = ""
    thread: str = ""
    last_entry: str = ""
    updated_at: str = ""
    extra: dict[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {
            "seq": self.seq,
            "turn": self.turn,
            "thread": self.thread,
            "last_entry": self.last_entry,
            "updated_at": self.updated_at,
            **self.extra,
        }


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that `verify` saw. `message` is a whole sentence, and names the entry if there is one."""

    kind: str
    number: int | None
    message: str


@dataclass(frozen=True, slots=True)
class Verification:
    """The channel is sound when there are no `problems`; `notes` are only worth knowing."""

    entries: int
    problems: list[Finding]
    notes: list[Finding]


@dataclass(frozen=True, slots=True)
class Archived:
    """One closed thread that `compact` moved, or would move, to `file` in the archive folder."""

    thread: str
    first: int
    last: int
    count: int
    closed: str
    file: str
