"""A fix, from its first turn to its outcome.

In each pass the fixer writes edits, code places them in a copy of the reviewed tree, and the other seats
review them and recheck every open finding. What fails goes back to the fixer. The patch is always a set of
edits that was checked together, exactly as it is.
"""

import re
from collections.abc import Awaitable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from demur.cases.outcome import Failure, Outcome
from demur.cases.protocol import Floor, Piece, ReplyT, T, Turn
from demur.cases.sizing import ask_to_fit
from demur.features.fix.protocol.models import (
    Brief,
    EditReply,
    EditTree,
    FindingResult,
    Fix,
    PlaceEdits,
    Verdict,
)
from demur.features.fix.protocol.requests import Pass, describe_failure, fix_turn
from demur.features.review.protocol.brief import Earlier
from demur.features.review.protocol.lookups import look_up_findings
from demur.features.review.protocol.outcome import Claim, Review, reaches
from demur.features.review.protocol.run import review
from demur.subjects.text.edits import ChangeSet, patch
from demur.subjects.text.names import is_test
from demur.subjects.text.queries import FactT, Query

_MOST_FINAL_CHECKS = 2
"""How often the edits that held may be checked again without those that did not."""
_OTHER_TEST = re.compile(r"(^|/)(e2e|cypress|__snapshots__|__mocks__)/|\.(cy|e2e)\.|\.(feature|snap)$")
_TEST_SETTINGS = re.compile(
    r"(.*/)?(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|phpunit\.xml.*|\.mocharc.*|\.rspec"
    r"|(jest|vitest|karma|playwright|cypress)\.(conf|config|setup)\..+"
    r"|\.gitlab-ci\.yml|Jenkinsfile|(\.github/workflows|\.circleci)/.+)"
)


@dataclass
class _Progress:
    kept: dict[str, tuple[EditReply, ...]] = field(default_factory=dict)
    """By finding, the edits that have not failed so far."""
    feedback: dict[str, str] = field(default_factory=dict)
    """By finding, why its last edits failed."""
    failed: dict[str, tuple[EditReply, ...]] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    closed: set[str] = field(default_factory=set)
    """The findings that the last check closed, if all its edits held. Some may have no edits of their own."""
    checked: "_Checked | None" = None
    """The last set of edits that all held together."""
    passes: int = 0
    is_cut_short: bool = False
    is_unanswered: bool = False
    """Whether the last pass got no reply on some of its findings."""
    warnings: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Checked:
    edits: dict[str, tuple[EditReply, ...]]
    change_set: ChangeSet
    review: Review
    tree: str


async def fix(floor: Floor, brief: Brief) -> Fix:
    progress = _Progress()
    floor.so_far(_outcome(brief, progress).model_copy(update={"verdict": "waiting", "complete": False}))
    targets = [finding for finding in brief.earlier.open if finding.claim.id in brief.targets]
    as_fixer = brief.check.model_copy(update={"subject": brief.subject, "panel": (brief.fixer,)})
    matches = await look_up_findings(floor, as_fixer, targets)
    tried: list[set[EditReply]] = []
    while progress.passes < brief.passes and (to_fix := _to_fix(brief, progress)):
        progress.passes += 1
        step = f"pass-{progress.passes}"
        this_pass = Pass(step, to_fix, matches, progress.kept, progress.failed, progress.feedback)
        new = await _ask_for_edits(floor, brief, progress, this_pass)
        edits = {edit for group in (progress.kept | new).values() for edit in group}
        if not new or edits in tried:
            break
        tried.append(edits)
        progress.kept |= new
        await _check(floor, brief, progress, step, new.keys())
        if progress.is_cut_short:
            break

    for number in range(1, _MOST_FINAL_CHECKS + 1):
        is_checked = progress.checked is not None and progress.checked.edits == progress.kept
        if progress.kept and not (is_checked or progress.is_cut_short):
            await _check(floor, brief, progress, f"final-{number}", list(progress.kept))
    return _outcome(brief, progress)


async def _ask_for_edits(
    floor: Floor, brief: Brief, progress: _Progress, this_pass: Pass
) -> dict[str, tuple[EditReply, ...]]:
    """By finding, the fixer's new edits. If two requests both replace a kept edit, the first counts."""
    answers = await ask_to_fit(floor, brief.fixer, this_pass.to_fix, partial(fix_turn, brief, this_pass))
    progress.is_unanswered = not all(answer.reply for answer in answers)
    progress.is_cut_short = not any(answer.reply for answer in answers)
    new: dict[str, tuple[EditReply, ...]] = {}
    for answer in answers:
        if answer.reply is None:
            continue
        progress.warnings.update(answer.warnings)
        left_to_others = set(this_pass.to_fix).difference(answer.items)
        for name in brief.targets:
            edits = tuple(edit for edit in answer.reply.edits if edit.claim == name)
            if edits and name not in left_to_others:
                new.setdefault(name, edits)
        for declined in answer.reply.declined:
            if declined.claim in answer.items and declined.claim not in new:
                progress.declined[declined.claim] = declined.reason
    return {name: new[name] for name in brief.targets if name in new}


def _to_fix(brief: Brief, progress: _Progress) -> list[str]:
    settled = {*progress.kept, *progress.declined, *progress.closed}
    return [name for name in brief.targets if name not in settled]


async def _check(floor: Floor, brief: Brief, progress: _Progress, step: str, new: Collection[str]) -> None:
    """Place and review the kept edits, and drop those that fail. `new` are those not checked before."""
    snapshot = brief.subject.snapshot
    assert snapshot
    edits = tuple(edit for group in progress.kept.values() for edit in group)
    placed = await floor.query(
        f"{step}/place", PlaceEdits(snapshot=snapshot, edits=edits, protected=brief.protected)
    )
    _drop(progress, placed.rejected)
    if not progress.kept or (progress.checked and progress.checked.edits == progress.kept):
        return

    findings = tuple(finding.claim for finding in brief.earlier.open)
    query = EditTree(
        subject=brief.subject, change_set=placed.change_set, findings=findings, look_up=brief.check.look_up
    )
    edited = await floor.query(f"{step}/tree", query)
    assert edited.subject.snapshot
    tree = edited.subject.snapshot.tree
    earlier = Earlier(
        thread=brief.earlier.thread,
        last_id=brief.earlier.last_id,
        work=tree,
        open=edited.findings,
        diffs=edited.diffs,
        since=brief.earlier.case,
    )
    check = brief.check.model_copy(update={"subject": edited.subject, "earlier": earlier})
    result = await review(_StepFloor(floor, step), check)
    failures = _find_failures(
        brief, result, placed.change_set, [name for name in new if name in progress.kept]
    )
    if not result.complete:
        progress.is_cut_short = True
    elif not failures:
        progress.checked = _Checked(dict(progress.kept), placed.change_set, result, tree)
    progress.closed = set() if failures else {claim.id for claim in result.fixed}
    _drop(progress, failures)


def _find_failures(brief: Brief, result: Review, change_set: ChangeSet, new: Sequence[str]) -> dict[str, str]:
    """By finding, why its edits did not hold."""
    suspects = list(new) or [change.id for change in change_set.changes]
    problems: dict[str, list[str]] = {change.id: [] for change in change_set.changes}
    least = "major" if brief.check.fail_on == "never" else brief.check.fail_on
    for claim in result.claims:
        if claim.id in problems:
            problems[claim.id].append(describe_failure(claim))
        elif claim.first is None and reaches(claim.severity, least):
            in_file = [name for name in problems if claim.file in _files_of(change_set, name)]
            for name in [name for name in in_file if name in suspects] or in_file or suspects:
                problems[name].append(describe_failure(claim))
    for check in result.checks:
        for name in suspects if check.result == "failed" else ():
            problems[name].append(describe_failure(check))
    return {name: "\n".join(texts) for name, texts in problems.items() if texts}


def _files_of(change_set: ChangeSet, name: str) -> set[str | None]:
    return {edit.creates.path if edit.creates else edit.path for edit in change_set.edits_of([name])}


def _drop(progress: _Progress, reasons: dict[str, str]) -> None:
    for name, reason in reasons.items():
        progress.failed[name] = progress.kept.pop(name)
        progress.feedback[name] = reason


def _outcome(brief: Brief, progress: _Progress) -> Fix:
    checked = progress.checked
    closed = {claim.id: claim for claim in checked.review.fixed} if checked else {}
    results = [
        _result(brief, progress, closed.get(claim.id, claim), is_fixed=claim.id in closed)
        for claim in (finding.claim for finding in brief.earlier.open)
        if claim.id in (*brief.targets, *closed) or reaches(claim.severity, brief.check.fail_on)
    ]
    still_open = tuple(result.claim.id for result in results if result.result != "fixed")
    change_set = checked.change_set if checked else ChangeSet()
    edits = change_set.edits_of([change.id for change in change_set.changes])
    made = patch(change_set.files, edits)
    tests = [file.path for file in change_set.files if _holds_tests(file.path)]
    paths = dict.fromkeys(edit.creates.path if edit.creates else edit.path or "" for edit in edits)
    warnings = [
        f"The patch changes {path}, which decides how tests run. Check that they are no weaker."
        for path in filter(_TEST_SETTINGS.fullmatch, paths)
    ]
    return Fix(
        verdict=_verdict(brief, progress, still_open),
        complete=not (progress.is_cut_short or progress.is_unanswered)
        and brief.review_verdict != "incomplete",
        title=brief.subject.title,
        warnings=(*made.notes, *warnings, *sorted(progress.warnings)),
        follows=brief.earlier.case,
        tree=checked.tree if checked else None,
        check=checked.review if checked else None,
        fixer=brief.fixer.name,
        passes=progress.passes,
        fixed=tuple(closed),
        open=still_open,
        findings=tuple(results),
        patch=made.text,
        edited_tests=tuple(tests),
        change_set=change_set,
    )


def _holds_tests(path: str) -> bool:
    return is_test(path) or is_test(path.lower()) or bool(_OTHER_TEST.search(path))


def _verdict(brief: Brief, progress: _Progress, still_open: Sequence[str]) -> Verdict:
    if progress.checked:
        return "fail" if still_open else "patch_ready"
    if progress.is_cut_short or progress.is_unanswered:
        return "incomplete"
    if brief.review_verdict == "incomplete" and not still_open:
        return "incomplete"
    passed = brief.review_verdict in ("pass", "nothing_to_review") and not still_open
    return "pass" if passed else "fail"


def _result(brief: Brief, progress: _Progress, claim: Claim, *, is_fixed: bool) -> FindingResult:
    if is_fixed:
        return FindingResult(claim=claim, result="fixed")
    if claim.id not in brief.targets:
        is_excluded = any(finding.excluded and finding.claim.id == claim.id for finding in brief.earlier.open)
        reason = "It quotes an excluded file, which no seat may be shown." if is_excluded else ""
        return FindingResult(claim=claim, result="left", reason=reason)
    if claim.id in progress.declined:
        return FindingResult(claim=claim, result="declined", reason=progress.declined[claim.id])
    usual = (
        "Its edits could not be checked." if claim.id in progress.kept else "The fixer gave no edits for it."
    )
    return FindingResult(claim=claim, result="not_fixed", reason=progress.feedback.get(claim.id, usual))


class _StepFloor:
    """The case's floor with a prefix on every key, so that a review can run several times in one case."""

    def __init__(self, floor: Floor, step: str) -> None:
        self._floor, self._prefix = floor, f"{step}/"

    @property
    def failures(self) -> Sequence[Failure]:
        """Those of the review. The fixer's own turns have the same prefix."""
        own = (failure for failure in self._floor.failures if failure.turn.startswith(self._prefix))
        return [failure for failure in own if not failure.turn.startswith(f"{self._prefix}fix/")]

    async def ask(self, turn: Turn[ReplyT]) -> ReplyT | None:
        return await self._floor.ask(replace(turn, key=self._prefix + turn.key))

    async def ask_in_pieces(self, turn: Turn[ReplyT]) -> list[Piece[ReplyT]]:
        return await self._floor.ask_in_pieces(replace(turn, key=self._prefix + turn.key))

    async def query(self, key: str, query: Query[FactT]) -> FactT:
        return await self._floor.query(self._prefix + key, query)

    async def together(self, work: Iterable[Awaitable[T]]) -> list[T]:
        return await self._floor.together(work)

    async def sealed(self, work: Iterable[Awaitable[T]], kinds: Sequence[str] = ()) -> list[T]:
        return await self._floor.sealed(work, kinds)

    def so_far(self, outcome: Outcome) -> None:
        """An open case shows the fix, and not the review inside it."""
