"""What a counter-reading asks of the work: whether what its account names exists, and how it stands now."""

from typing import Literal

from demur.model import Frozen
from demur.subjects.text.queries import Query
from demur.subjects.text.subject import Document, Snapshot, Subject


class Mention(Frozen):
    """A file, commit or branch that an account names, and whether it is there."""

    kind: Literal["file", "commit", "branch"]
    name: str
    result: Literal["found", "missing", "not_looked_up"]
    detail: str = ""
    """Such as `empty`, or why it was not looked up."""

    def describe(self) -> str:
        detail = f" ({self.detail})" if self.detail else ""
        return f"{self.kind} {self.name}: {self.result.replace('_', ' ')}{detail}"


class Mentions(Frozen):
    mentions: tuple[Mention, ...] = ()
    left_out: int = 0
    """How many more the account names than are looked up."""
    time: str = ""
    commit: str | None = None


class LookUpMentions(Query[Mentions]):
    """Whether the files, commits and branches that this account names are in the project."""

    fact = Mentions
    account: str


class NamedFiles(Frozen):
    mentions: tuple[Mention, ...] = ()
    documents: tuple[Document, ...] = ()
    """The masked text of those that were found, cut to fit."""


class ReadNamedFiles(Query[NamedFiles]):
    """The project's files that a plan names. Their texts share `room` characters."""

    fact = NamedFiles
    plan: tuple[Document, ...]
    snapshot: Snapshot | None
    room: int


class Refrozen(Frozen):
    subject: Subject | None = None
    problem: str | None = None
    """Why there is no subject."""
    empty: bool = False
    """Whether that is because nothing is left of the work."""
    piped: bool = False
    """Whether that is because it came through a pipe."""


class Refreeze(Query[Refrozen]):
    """The work that the case opened on, as it is now."""

    fact = Refrozen
    since: str | None = None
    """The commit that the work began at, in case it has been committed in the meantime."""
