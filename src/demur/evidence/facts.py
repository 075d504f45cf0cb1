"""What a protocol may ask of the user's machine. The floor finds each answer once and records it."""

from typing import ClassVar, Generic, Literal, TypeVar

from demur.evidence.frozen import Frozen
from demur.evidence.subject import Snapshot, Subject

FactT = TypeVar("FactT", bound=Frozen)
NAMES_KEY = "names"
"""Under which a case records its `Sightings`."""


class Inquiry(Frozen, Generic[FactT]):
    """A question for code, not for a model. `workspace/inquiries.py` answers each kind."""

    fact: ClassVar[type[Frozen]]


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


class Places(Frozen):
    places: tuple[Place | None, ...]


class FindQuotes(Inquiry[Places]):
    """Where each of these quotes stands in the frozen repository, if anywhere."""

    fact = Places
    snapshot: Snapshot
    quotes: tuple[Quote, ...]


class Lines(Frozen):
    file: str
    first: int
    last: int


class Wanted(Frozen):
    """The names that one claim mentions."""

    claim: str
    file: str
    part: int
    """An index into `shown`."""
    argued: tuple[str, ...]
    """Those of its reason and title."""
    quoted: tuple[str, ...] = ()
    in_subject: tuple[str, ...] = ()
    """Those of either kind whose uses are wanted too."""
    imports: tuple[str, ...] | None = None
    """None unless the claim is about imports; then the modules that it names before a dot."""


class Excerpt(Lines):
    text: str
    cut: bool = False
    """Whether the definition goes on."""


class Sighting(Frozen):
    """One thing that code found out about a name, beyond what the seats were shown."""

    name: str
    kind: Literal[
        "definition", "uses", "source_uses", "no_use", "many_uses", "many_definitions", "imports", "some_uses"
    ]
    """`uses` are all that there are; `source_uses` leave out those in tests and documentation."""
    excerpts: tuple[Excerpt, ...] = ()


class NameSearch(Frozen):
    wanted: tuple[Wanted, ...]
    shown: tuple[tuple[Lines, ...], ...]
    """For each part of the subject, the lines that seats have already."""


class Sightings(Frozen):
    search: NameSearch
    """Kept so that it can be made again in a later tree, to tell whether the case still holds there."""
    by_claim: dict[str, tuple[Sighting, ...]]
    """The most telling come first."""


class LookUpNames(Inquiry[Sightings]):
    """Where the frozen repository defines and uses the names that claims mention."""

    fact = Sightings
    snapshot: Snapshot
    search: NameSearch


class CheckResult(Frozen):
    name: str
    result: Literal["passed", "failed", "could_not_run"]
    detail: str
    """Such as `exit 1`, or why it could not run and what to do about that."""
    output: str = ""
    """The end of what it printed."""
    time: str
    commit: str | None = None


class RunCheck(Inquiry[CheckResult]):
    """Run the check of this name from the config, in a disposable copy of the snapshot."""

    fact = CheckResult
    name: str
    snapshot: Snapshot | None


class Mention(Frozen):
    """A file, commit or branch that an account names, and whether it is there."""

    kind: Literal["file", "commit", "branch"]
    name: str
    result: Literal["found", "missing", "not_looked_up"]
    detail: str = ""
    """Such as `empty`, or why it was not looked up."""


class Mentions(Frozen):
    mentions: tuple[Mention, ...] = ()
    left_out: int = 0
    """How many more the account names than are looked up."""
    time: str = ""
    commit: str | None = None


class LookUpMentions(Inquiry[Mentions]):
    """Whether the files, commits and branches that this account names are in the project."""

    fact = Mentions
    account: str


class Refrozen(Frozen):
    subject: Subject | None = None
    problem: str | None = None
    """Why there is no subject."""
    empty: bool = False
    """Whether that is because nothing is left of the work."""
    piped: bool = False
    """Whether that is because it came through a pipe."""


class Refreeze(Inquiry[Refrozen]):
    """The work that the case opened on, as it is now."""

    fact = Refrozen
    since: str | None = None
    """The commit that the work began at, in case it has been committed in the meantime."""


class Origin(Frozen):
    """Where a subject was taken from, so that it can be taken again."""

    cwd: str
    paths: tuple[str, ...] = ()
    base: str | None = None
    commit: str | None = None
    staged: bool = False
    uncommitted: bool = False
    piped: bool = False
    """It came from standard input or a pipe, which can be read only once."""
