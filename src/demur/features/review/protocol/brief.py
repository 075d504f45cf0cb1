"""Everything that a review needs. It is recorded when the case opens, so a new field needs a default."""

from pydantic import Field

from demur.cases.outcome import Mark
from demur.cases.protocol import SeatInfo
from demur.features.review.protocol.outcome import Claim, ContextSource, FailOn, Severity
from demur.features.review.protocol.queries import Excerpt
from demur.features.review.protocol.rubrics import Rubric
from demur.model import Frozen
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Subject


class ContextItem(ContextSource):
    """Text from outside the change that seats are shown with it. It is masked."""

    text: str
    for_files: tuple[str, ...] = ()
    """The changed files that it bears on. Empty means all of them."""


class Context(Frozen):
    """What the first round knows of the project, besides the change."""

    items: tuple[ContextItem, ...] = ()
    """The most useful come first, since a small seat gets only as many as fit."""
    notes: tuple[str, ...] = ()
    """What code found out, such as that a manifest changed and its lock file did not."""
    rules_cut: tuple[str, ...] = ()
    """For each rules file that was too long, its name and the sections left out. No seat is shown this."""
    task: str = ""
    """What the user says that the change was meant to do."""
    messages: str = ""
    """The author's own account: commit messages, and a pull request's description."""


class Site(Frozen):
    """A place that an open finding's evidence named, then and now."""

    file: str
    quote: str = ""
    still_there: bool = False
    """Whether the file still has the quoted text."""
    code: Excerpt | None = None
    """The lines that stand there now. None if the file is gone or may not be shown."""


class OpenFinding(Frozen):
    """A finding of an earlier review that nobody has shown to be fixed."""

    claim: Claim
    due: bool = False
    """Whether it is to be rechecked: the work has changed, or the user marked it fixed."""
    sites: tuple[Site, ...] = ()
    changes: str = ""
    """The key in `Earlier.diffs` of what has changed since it was raised."""
    may_close: bool = True
    """False when this review reads another version of its files than the working tree has."""
    excluded: bool = False
    """Whether it quotes an excluded file. It then stays open, and no seat is shown it."""


class Dismissal(Frozen):
    """A finding that the user dismissed."""

    claim: Claim
    unchanged: bool = False
    """Whether the code around it is as it was when it was dismissed."""


class StoredFinding(Frozen):
    """An earlier finding, in the brief of a case that was opened before branches had a list of findings."""

    case: str
    first: str
    title: str
    severity: Severity
    code: str
    """`same` if its lines were unchanged."""
    now: Place | None = None
    mark: Mark | None = None


class Earlier(Frozen):
    """What earlier reviews of the same branch or documents left. No first-round request shows any of it."""

    thread: str = ""
    """The same for all reviews of one branch, or of the same documents. Empty for a review that has none."""
    scope: str = ""
    """Which state of the files is reviewed, such as the working tree or the index."""
    case: str | None = None
    """The last review."""
    unfinished: tuple[str, ...] = ()
    """The thread's cases that were still open when this one began, whose findings the next review adds."""
    joined: tuple[str, ...] = ()
    """The thread's closed cases that are no reviews. Any findings that they add are already on the list."""
    taken: tuple[str, ...] = ()
    """The findings of other branches that have ever been on the list, each as `CASE/ID`."""
    last_id: int | None = None
    """The highest number that a finding of the thread has had. None numbers the claims from 1."""
    work: str = ""
    """A digest of the work that is reviewed."""
    open: tuple[OpenFinding, ...] = ()
    dismissals: tuple[Dismissal, ...] = ()
    fixed: tuple[Claim, ...] = ()
    """Findings whose fixes `demur fix` has already checked on exactly this work."""
    diffs: dict[str, str] = Field(default_factory=dict)
    since: str | None = None
    """The case that read all of the work but for `changes`. None when the whole subject is to be read."""
    changes: Subject | None = None
    fix_with: tuple[str, ...] | None = None
    """See `Review.fix_with`."""
    findings: tuple[StoredFinding, ...] = ()
    """Only in such a case. When it is resumed, the dismissals among these still apply."""


class Brief(Frozen):
    subject: Subject
    panel: tuple[SeatInfo, ...]
    rubric: Rubric
    focus: str | None = None
    language: str | None = None
    """The language in which seats write their prose."""
    rounds: int = 2
    """The most that follow the sealed one. Odd rounds are cross-examination, and even ones defence."""
    checks: tuple[str, ...] = ()
    fail_on: FailOn = "major"
    earlier: Earlier = Earlier()
    prove: bool = False
    """Whether tests that seats write are run, those of earlier findings included. It needs a snapshot."""
    look_up: bool = False
    """Whether seats are shown code from outside the subject."""
    narrowed: bool = False
    """Whether `--only` or `--exclude` left files out, so that it is no review of the whole change."""
    context: Context = Context()
    context_digest: str = ""
    """A digest of the whole subject's context, which stays the same when only part of the subject is read."""

    @property
    def looks_up(self) -> bool:
        return self.look_up and self.subject.snapshot is not None

    @property
    def to_read(self) -> Subject:
        """What the first round reads: the whole subject, or what changed since it was last read."""
        return self.earlier.changes or self.subject
