"""Settling a claim by running a test that a model wrote: what a protocol asks, and what it is told."""

from typing import Literal

from demur.model import Frozen
from demur.subjects.text.queries import Query
from demur.subjects.text.subject import Snapshot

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
