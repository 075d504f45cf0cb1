"""What a review asks of the user's machine, and the answers: where names are used, and what tests show."""

from typing import Literal

from pydantic import Field

from demur.model import Frozen
from demur.subjects.text.queries import Query
from demur.subjects.text.subject import Snapshot

NAMES_KEY = "names"
"""Under which a case records its `SymbolMatches`."""


class LineRange(Frozen):
    file: str
    first: int
    last: int


class ClaimNames(Frozen):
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


class Excerpt(LineRange):
    text: str
    cut: bool = False
    """Whether the definition goes on."""


class SymbolMatch(Frozen):
    """One thing that code found out about a name, beyond what the seats were shown."""

    name: str
    kind: Literal[
        "definition", "uses", "source_uses", "no_use", "many_uses", "many_definitions", "imports", "some_uses"
    ]
    """`uses` are all that there are; `source_uses` leave out those in tests and documentation."""
    excerpts: tuple[Excerpt, ...] = ()


class NameSearch(Frozen):
    wanted: tuple[ClaimNames, ...]
    shown: tuple[tuple[LineRange, ...], ...]
    """For each claim, the lines that its request shows anyway."""
    files: tuple[str, ...] = ()
    """The subject's files, which may be shown even if git does not track them."""


class SymbolMatches(Frozen):
    search: NameSearch
    """Kept so that it can be made again in a later tree, to tell whether the case still holds there."""
    by_claim: dict[str, tuple[SymbolMatch, ...]]
    """The most telling come first."""


class LookUpNames(Query[SymbolMatches]):
    """Where the frozen repository defines and uses the names that claims mention."""

    fact = SymbolMatches
    snapshot: Snapshot
    search: NameSearch


Result = Literal["reproduced", "not_reproduced", "inconclusive"]
Cause = Literal["did_not_start", "timeout", "flaky", "fails_on_both", "limit"]


class Run(Frozen):
    """One run of a proof, on one side."""

    ending: str
    """Such as `exit 1` or `timed out`."""
    output: str = ""
    """The end of what it printed, masked, without temporary paths."""


class Trial(Frozen):
    result: Result
    cause: Cause | None = None
    """Given exactly when the result is `inconclusive`."""
    detail: str = ""
    """One line, for people and for the claimant's repair turn."""
    base: Run | None = None
    change: Run | None = None
    """A side is None when the proof was not run there."""
    time: str = ""


class RunProof(Query[Trial]):
    """Add this new file to disposable copies of the change and the base, and run the command in a sandbox."""

    fact = Trial
    snapshot: Snapshot
    file: str
    content: str
    command: tuple[str, ...]
    rerun: bool = False
    """Run on the change only, in place of any file of that name. Failing there is `reproduced`."""


class Testing(Frozen):
    __test__ = False  # pytest would take the name for a class of tests

    text: str


class HowTestsRun(Query[Testing]):
    """A short account, for a claimant, of how this project runs its tests."""

    fact = Testing
    snapshot: Snapshot
    checks: tuple[str, ...] = ()
    """The names of the checks that the case runs. They are listed before the config's others."""


class ReservedIds(Frozen):
    first: int


class ReserveIds(Query[ReservedIds]):
    """Numbers for new findings that no other review of the thread has used, even one that is running now."""

    fact = ReservedIds
    thread: str = Field(pattern=r"^\w*$")
    after: int
    count: int
