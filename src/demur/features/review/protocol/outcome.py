"""The result of a review. Closed cases store it, so a new field needs a default."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Self

from demur.cases.outcome import Mark, Outcome
from demur.model import Frozen
from demur.subjects.text.edits import ChangeSet, Edit, NewFile, OfferedChange
from demur.subjects.text.queries import CheckResult, Place
from demur.subjects.text.subject import Skipped

Severity = Literal["blocker", "major", "minor"]
FailOn = Literal["blocker", "major", "minor", "never"]
Status = Literal["independent", "confirmed", "unchallenged", "contested", "withdrawn", "unsupported"]
Stance = Literal["claim", "agree", "dispute", "unsure", "maintain", "revise", "withdraw", "fixed", "open"]
Fate = Literal["raised_again", "not_raised", "code_gone", "not_read", "fixed", "still_there"]
"""What became of an earlier finding. Only stored reviews have `not_raised`, `code_gone` and `not_read`."""

SEVERITIES: tuple[Severity, ...] = ("blocker", "major", "minor")
STANDING: tuple[Status, ...] = ("independent", "confirmed", "unchallenged")
MISSED = "missed"
"""The mark whose id is FILE:LINE, and no claim's."""


def reaches(severity: Severity, fail_on: FailOn) -> bool:
    return fail_on != "never" and SEVERITIES.index(severity) <= SEVERITIES.index(fail_on)


class Position(Frozen):
    """One thing that one seat said about a claim, in its own words."""

    seat: str
    round: int
    """0 is the sealed round."""
    stance: Stance
    title: str | None = None
    """With the stance `claim`, what its author called the fault."""
    reason: str
    severity: Severity | None = None
    severity_only: bool = False
    """A dispute that grants the fault and not its weight."""
    quote: str | None = None
    place: Place | None = None
    evidence: Literal["found", "echo", "absent", "none"] = "none"
    """`echo` is a found quote that adds nothing to the claim's own; `none` is no quote at all."""
    capitulation: bool = False
    """It gives up a claim, a dispute or a severity with no evidence on either side."""
    fix: str | None = None
    """How the seat would fix the fault."""


class Proof(Frozen):
    """A test that a seat wrote for its claim, and what running it showed."""

    result: Literal["reproduced", "not_reproduced", "inconclusive"]
    cause: str = ""
    """Why it is inconclusive, in words for people."""
    file: str
    content: str
    command: tuple[str, ...]
    seat: str
    base_output: str = ""
    output: str = ""
    """The end of what it printed with the change, as `base_output` is before it."""


class Rerun(Frozen):
    """What the test that reproduced an earlier finding shows on the present tree."""

    result: Literal["fixed", "still_there", "inconclusive"]
    cause: str = ""
    output: str = ""


class Claim(Frozen):
    id: str
    title: str
    severity: Severity
    """As it stands after the debate. Each seat's own is in its position."""
    status: Status
    file: str
    line: int | None
    """Found by code. None for an unsupported claim, whose `file` is only the seat's word."""
    quote: str
    place: Place | None = None
    reason: str
    rule: str | None = None
    """The project's own rule that it breaks, as quoted and found."""
    fix: str | None = None
    """How to fix it, in the words of the last seat that said so."""
    raised_by: tuple[str, ...]
    positions: tuple[Position, ...]
    """In order, starting with each author's sealed `claim`."""
    proof: Proof | None = None
    """The best of its authors' attempts."""
    first: str | None = None
    """`CASE/ID` in the review that first raised it. None in that review itself."""
    mark: Mark | None = None
    dismissed_in: str | None = None
    """The earlier case in which the user dismissed it."""
    checked_on: str = ""
    """A digest of the work on which it was raised or last rechecked."""
    rechecks: tuple[Position, ...] = ()
    """What each seat said when it was last asked whether this is fixed."""
    rerun: Rerun | None = None
    """What its test showed at that time."""

    @property
    def marked(self) -> str | None:
        return self.mark.mark if self.mark else None

    @property
    def number(self) -> int:
        return int(self.id[1:])

    @property
    def was_examined(self) -> bool:
        """Whether a second seat has raised it or answered it."""
        return len({position.seat for position in self.positions}) > 1

    @property
    def is_open(self) -> bool:
        """Whether it is a finding that stays on the branch's list until it is fixed or dismissed."""
        return self.status in (*STANDING, "contested") and self.marked != "dismissed"

    @property
    def reproduced(self) -> bool:
        return self.proof is not None and self.proof.result == "reproduced"


def in_order(claims: Iterable[Claim]) -> tuple[Claim, ...]:
    """Those that were reproduced come first, and otherwise they go by id."""
    return tuple(sorted(claims, key=lambda claim: (not claim.reproduced, len(claim.id), claim.id)))


class Followed(Frozen):
    """A finding of an earlier review, and what this one can say of it."""

    case: str
    id: str
    title: str
    severity: Severity
    file: str
    line: int | None
    """Where it stands now, or else where it last stood."""
    fate: Fate
    claim: str | None = None
    """Its id in this review, if it was raised again."""
    mark: Mark | None = None
    status: Status | None = None
    proof: Proof | None = None
    """The test that reproduced it in its own review, which gave it that `status`."""
    rerun: Rerun | None = None
    """None when it has no such test, or this review was not asked to run any."""
    fingerprint: str = ""
    """What tools knew it by in its own review."""
    edited: bool = False
    """Its quote still stands, but in lines that have changed, as when a fix adds to them."""

    @property
    def name(self) -> str:
        """The id of a mark that was passed on from its own case."""
        return f"{self.case}/{self.id}"

    @property
    def dismissed(self) -> bool:
        return self.mark is not None and self.mark.mark == "dismissed"

    @property
    def fixed(self) -> bool:
        """By its test; or by the user's word, where the test can no longer tell."""
        result = self.rerun.result if self.rerun else None
        return result == "fixed" or (result == "inconclusive" and bool(self.mark) and not self.dismissed)


class Suggestion(Frozen):
    """A reviewer's point that is not a fault. It is never examined and never fails a review."""

    title: str
    file: str
    line: int | None
    quote: str
    place: Place
    reason: str
    raised_by: tuple[str, ...]


class Dropped(Frozen):
    """A claim whose quote was absent, and which its seat then gave up."""

    seat: str
    title: str
    severity: Severity
    file: str
    quote: str
    reason: str


class Opinion(Frozen):
    """What one seat said while sealed."""

    seat: str
    model: str | None = None
    lab: str | None = None
    verdict: Literal["approve", "request_changes"] | None
    """None when it did not read every part and asked for no change in those that it read."""
    claims: int = 0

    @property
    def is_unexplained(self) -> bool:
        """Whether the seat asked for changes and named none."""
        return self.verdict == "request_changes" and not self.claims


class ContextSource(Frozen):
    """Lines from outside the change that the first round was shown."""

    kind: Literal["rule", "caller", "definition"]
    file: str
    first: int
    last: int
    name: str = ""
    """For code, the name that it calls or defines."""


class Coverage(Frozen):
    read: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    parts: int = 0
    """With more than one, no seat saw the subject whole."""
    since: str | None = None
    """The case that read the rest, when this review read only what changed after it."""
    context: tuple[ContextSource, ...] = ()
    intent: bool = False
    """Whether seats were told what the change was meant to do."""
    rules_cut: tuple[str, ...] = ()
    """For each rules file that was too long to send whole, its name and the sections left out."""

    @property
    def excluded(self) -> list[str]:
        return [skip.file for skip in self.skipped if skip.is_excluded]


class Conduct(Frozen):
    """Counts of the responses made after the sealed round."""

    responses: int = 0
    with_evidence: int = 0
    without_quote: int = 0
    """No quote, or an absent one."""
    echoes: int = 0
    repeated: int = 0
    bare_agreements: int = 0
    capitulations: int = 0


class Change(Frozen):
    """One way in which the debate changed a claim, against the sealed round."""

    claim: str
    change: Literal["merged", "confirmed", "contested", "withdrawn", "lowered", "raised"]


class Missed(Frozen):
    """A bug that escaped the review, by the user's word. It leaves the verdict as it was."""

    file: str
    line: int
    """In the file as it was reviewed."""
    reason: str


def _missed(mark: Mark) -> Missed:
    file, _, line = mark.id.rpartition(":")
    return Missed(file=file, line=int(line), reason=mark.reason or "")


class Review(Outcome):
    protocol: Literal["review"] = "review"
    verdict: Literal["waiting", "fail", "contested", "incomplete", "nothing_to_review", "pass"]
    rubric: str = ""
    fail_on: FailOn = "major"
    rounds: int = 0
    """How many were held after the sealed one."""
    claims: tuple[Claim, ...] = ()
    """This review's claims, and the earlier findings that are still open, under their first ids."""
    fixed: tuple[Claim, ...] = ()
    """The earlier findings that this review closed."""
    elsewhere: tuple[Claim, ...] = ()
    """Findings that are fixed in the index or commit that was reviewed, but open in the working tree."""
    suggestions: tuple[Suggestion, ...] = ()
    fix_with: tuple[str, ...] | None = None
    """The arguments with which `demur fix` takes the same subject and seats. None if it cannot."""
    last_id: int | None = None
    """The highest number that a finding of the branch has had. None if the review kept no list."""
    dropped: tuple[Dropped, ...] = ()
    sealed: tuple[Opinion, ...] = ()
    coverage: Coverage = Coverage()
    checks: tuple[CheckResult, ...] = ()
    theater: bool = False
    conduct: Conduct = Conduct()
    changes: tuple[Change, ...] = ()
    dismissed: tuple[Claim, ...] = ()
    """Marked so here or in an earlier review. They are not in `claims`, and count for nothing."""
    follows: str | None = None
    """The last review of the same branch or documents."""
    earlier: tuple[Followed, ...] = ()
    missed: tuple[Missed, ...] = ()

    def markable(self) -> Mapping[str, Sequence[str]]:
        return {claim.id: ("fixed", "dismissed") for claim in (*self.claims, *self.dismissed)}

    def titles(self) -> Mapping[str, str]:
        return {claim.id: claim.title for claim in (*self.claims, *self.dismissed, *self.fixed)}

    def open_ids(self) -> tuple[str, ...]:
        return tuple(claim.id for claim in self.claims if claim.is_open)

    def offer(self) -> "ChangeSet | None":
        """The tests that reproduced a finding."""
        claims = (*self.claims, *self.dismissed)
        if not any(claim.proof for claim in claims):
            return None
        return ChangeSet(changes=tuple(map(_offer_proof, claims)))

    def with_marks(self, marks: Sequence[Mark]) -> Self:
        """A claim marked fixed still counts, since only another review can show that it is."""
        missed = tuple({mark.id: _missed(mark) for mark in marks if mark.mark == MISSED}.values())
        marks = [mark for mark in marks if mark.mark != MISSED]
        if not marks:
            return self.model_copy(update={"missed": missed})
        last = {mark.id: mark for mark in marks}
        ordered = in_order((*self.claims, *self.dismissed))
        every = [
            claim.model_copy(update={"mark": last[claim.id], "dismissed_in": None})
            if claim.id in last
            else claim
            for claim in ordered
        ]
        earlier = (e.model_copy(update={"mark": last.get(e.name, e.mark)}) for e in self.earlier)
        update = {
            "marks": tuple(marks),
            "earlier": tuple(earlier),
            "missed": missed,
            "claims": tuple(claim for claim in every if claim.marked != "dismissed"),
            "dismissed": tuple(claim for claim in every if claim.marked == "dismissed"),
        }
        return self.model_copy(update=update).judged(answered=not self.failures)

    def judged(self, *, answered: bool) -> Self:
        """The review with its verdict. This is the only place that can give a pass.

        `answered` says that every turn brought a usable reply.
        """
        reruns = self._reruns()
        statuses = {claim.status for claim in self.claims if reaches(claim.severity, self.fail_on)}
        statuses |= {status for result, status in reruns if result == "still_there"}
        checks = {check.result for check in self.checks}
        complete = (
            answered
            and not self.notice
            and not any(opinion.is_unexplained for opinion in self.sealed)
            and all(skip.harmless for skip in self.coverage.skipped)
            and statuses <= {*STANDING, "contested", "withdrawn"}
            and checks <= {"passed", "failed"}
            and all(result == "still_there" for result, _ in reruns)
        )
        if self.notice:
            verdict = "incomplete"
        elif statuses.intersection(STANDING) or "failed" in checks:
            verdict = "fail"
        elif "contested" in statuses:
            verdict = "contested"
        elif not complete:
            verdict = "incomplete"
        elif self.coverage.read:
            verdict = "pass"
        else:
            verdict = "nothing_to_review"
        return self.model_copy(update={"verdict": verdict, "complete": complete})

    def _reruns(self) -> list[tuple[str, Status]]:
        """For a stored review that kept no list: each earlier finding's test result and status."""
        dismissed = {claim.id for claim in self.dismissed}
        return [
            (old.rerun.result, old.status or "unchallenged")
            for old in self.earlier
            if old.rerun
            and reaches(old.severity, self.fail_on)
            and not (old.fixed or old.dismissed or old.claim in dismissed)
        ]


class AddedFindings(Outcome):
    """The outcome of a case that is no review, but adds findings to a branch's list.

    Its brief must have the fields of a review's.
    """

    def as_review(self) -> Review:
        """The findings that it adds, as a review would have left them."""
        raise NotImplementedError


class CheckedFixes(Outcome):
    """What a later review reads from a case that edited a reviewed tree and had the edits reviewed."""

    follows: str | None = None
    """The review whose findings were fixed."""
    tree: str | None = None
    """The reviewed tree with all the edits that held."""
    check: Review | None = None
    """The review of those edits, and the recheck of every open finding."""


def _offer_proof(claim: Claim) -> OfferedChange:
    if claim.marked == "dismissed":
        return OfferedChange(id=claim.id, status="dismissed")
    if not (claim.proof and claim.reproduced):
        return OfferedChange(id=claim.id, status="not reproduced")
    test = Edit(creates=NewFile(path=claim.proof.file, text=claim.proof.content))
    reason = f"{claim.title}\nA model wrote this test, and in your project it runs outside the sandbox."
    return OfferedChange(id=claim.id, status="accepted", reason=reason, edits=(test,))
