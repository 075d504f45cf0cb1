"""The brief, reply, queries and outcome of a fix. Cases store them, so a new field needs a default."""

from typing import Literal

from pydantic import Field

from demur.cases.protocol import SeatInfo
from demur.features.review.protocol.brief import Brief as ReviewBrief
from demur.features.review.protocol.brief import Earlier, OpenFinding
from demur.features.review.protocol.outcome import CheckedFixes, Claim
from demur.features.review.protocol.queries import Excerpt
from demur.model import Frozen
from demur.subjects.text.edits import ChangeSet
from demur.subjects.text.queries import Query
from demur.subjects.text.subject import Snapshot, Subject

Verdict = Literal["waiting", "pass", "patch_ready", "fail", "incomplete"]


class Brief(Frozen):
    subject: Subject
    """What was reviewed. Every edit is placed in its snapshot."""
    fixer: SeatInfo
    check: ReviewBrief
    """The settings with which edits are reviewed. Its panel lacks the fixer, and its subject is empty."""
    review_verdict: str
    earlier: Earlier
    """The review that is followed, and all its open findings."""
    targets: tuple[str, ...] = ()
    """The ids of the findings to fix."""
    files: tuple[Excerpt, ...] = ()
    """The text of the files that those findings name."""
    protected: tuple[str, ...] = ()
    """The files and folders that this project's review depends on, besides the usual ones."""
    passes: int = 3


class EditReply(Frozen):
    claim: str
    file: str = Field(description="The path from the project's root.")
    old: str = Field(description="Text that occurs once in the file, copied exactly. Empty for a new file.")
    new: str = Field(description="What takes its place.")


class Declined(Frozen):
    claim: str
    reason: str


class FixReply(Frozen):
    edits: tuple[EditReply, ...]
    declined: tuple[Declined, ...] = ()


class PlacedEdits(Frozen):
    change_set: ChangeSet
    """One change for each finding whose edits could all be placed."""
    rejected: dict[str, str]
    """For each other finding, why not."""


class PlaceEdits(Query[PlacedEdits]):
    """Where these edits lie in the snapshot's files. If two findings' edits overlap, the first is kept."""

    fact = PlacedEdits
    snapshot: Snapshot
    edits: tuple[EditReply, ...]
    protected: tuple[str, ...]


class EditedTree(Frozen):
    subject: Subject
    """The edits as a diff, whose snapshot is the reviewed tree with them."""
    findings: tuple[OpenFinding, ...]
    diffs: dict[str, str]


class EditTree(Query[EditedTree]):
    """A copy of the subject's tree with these changes, and where the open findings stand in it."""

    fact = EditedTree
    subject: Subject
    change_set: ChangeSet
    findings: tuple[Claim, ...]
    look_up: bool


class FindingResult(Frozen):
    """What became of one open finding."""

    claim: Claim
    """With its last recheck, if it is fixed."""
    result: Literal["fixed", "not_fixed", "declined", "left"]
    """`left` is a contested finding, or one that `--finding` did not name."""
    reason: str = ""


class Fix(CheckedFixes):
    protocol: Literal["fix"] = "fix"
    verdict: Verdict
    """`pass` if nothing is open in the user's tree, and `patch_ready` if the patch closes what is."""
    fixer: str = ""
    passes: int = 0
    """How many times the fixer was asked."""
    fixed: tuple[str, ...] = ()
    open: tuple[str, ...] = ()
    """The findings that are open even with the patch, and that reach `--fail-on` or were named."""
    findings: tuple[FindingResult, ...] = ()
    patch: str = ""
    """For `git apply`."""
    edited_tests: tuple[str, ...] = ()
    """The existing tests that the patch edits."""
    change_set: ChangeSet = ChangeSet()
    applied: bool = False
    """Whether this run wrote the patch to the user's tree."""

    def open_ids(self) -> tuple[str, ...]:
        return self.open

    def offer(self) -> ChangeSet | None:
        return self.change_set if self.change_set.changes else None
