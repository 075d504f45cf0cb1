"""Starting a fix: review if need be, run the fix as a case of its own, and apply its patch if asked to."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Unpack

from pydantic import field_validator

from demur.cases.api import blocking, sets_latest
from demur.cases.apply import apply
from demur.cases.budget import Budget
from demur.cases.panel import Panel
from demur.cases.progress import Listener
from demur.cases.project import PathLike, Project
from demur.cases.prompts import listing
from demur.cases.runner import Case, Runner
from demur.config.places import FILE_NAME
from demur.errors import DemurError
from demur.features.fix.definition import FIX
from demur.features.fix.protocol.models import Brief, Fix
from demur.features.review.api import PreparedReview, prepare_review, project_of, pull_request_of, run_review
from demur.features.review.context.rules import BaseTree, find_rules
from demur.features.review.followup.changes import describe_findings, quotes_excluded_file
from demur.features.review.followup.findings import listed_in
from demur.features.review.followup.relocate import Files
from demur.features.review.keywords import ReviewKeywords
from demur.features.review.options import ReviewOptions, Texts
from demur.features.review.protocol.brief import Earlier, OpenFinding
from demur.features.review.protocol.outcome import Claim, Review, reaches
from demur.features.review.protocol.queries import Excerpt
from demur.features.review.publish import PostFailed
from demur.features.review.pulls.suggested_changes import SuggestedChange
from demur.forges.forge import Notify
from demur.subjects.repo.named_files import NamedFiles
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.names import is_test
from demur.subjects.text.subject import Subject
from demur.system.sandbox.run import require_sandbox

MOST_PASSES = 10
_LONGEST_WHOLE_FILE = 30_000
_AROUND = 80
"""The lines shown on each side of a finding's places in a longer file."""


class FixKeywords(ReviewKeywords, total=False):
    """The keywords of `fix()`, for editors and type checkers."""

    fixer: str | None
    findings: Sequence[str]
    passes: int
    apply: bool


class FixOptions(ReviewOptions):
    """A review's options, and what to fix."""

    fixer: str | None = None
    findings: Texts = ()
    passes: int = 3
    apply: bool = False

    @field_validator("passes")
    @classmethod
    def _check_passes(cls, passes: int) -> int:
        if not 1 <= passes <= MOST_PASSES:
            raise DemurError(f"--passes {passes} is out of range. Give 1 to {MOST_PASSES}.")
        return passes


@sets_latest
async def fix_async(
    *paths: PathLike,
    progress: Listener | None = None,
    notify: Notify | None = None,
    **keywords: Unpack[FixKeywords],
) -> Fix | Review:
    """Write and check edits for the open findings. The user's files change only with `apply=True`.

    Keywords are those of `review`, plus `fixer`, `findings`, `passes` and `apply`. If the review that comes
    first must wait for a seat, that review is returned.
    """
    options = FixOptions.from_keywords("fix", paths=paths, **keywords)
    review_options = options.model_copy(update={"fresh": False})
    project, pull = project_of(options), pull_request_of(options, notify)
    if pull and options.apply:
        raise DemurError("--apply edits your files, and --pr reads a pull request's. Give only one.")
    async with Runner(project) as runner:
        prepared = await prepare_review(runner, review_options, pull)
        # The reviews and the fix share one budget, which may come from the policy.
        if (max_cost := prepared.case.panel.settings.max_cost) is not None:
            runner.budget = Budget(max_cost)
        panel, fixer = _add_fixer(runner, prepared.case.panel, options.fixer)
        if prepared.case.brief.subject.snapshot is None:
            raise DemurError(
                "a fix needs the project's files. Run it in the git repository, on a change there."
            )
        review = await run_review(runner, prepared, progress)
        if not review.closed:
            return review
        await runner.prepare(panel)
        brief = await asyncio.to_thread(_build_brief, project, options, prepared, review, panel, fixer)
        outcome = await runner.run(
            Case(FIX, brief, prepared.case.title, panel), fresh=options.fresh, progress=progress
        )
        if pull and options.post:
            try:
                await pull.post(review, _suggest_changes(outcome, review))
            except PostFailed as failure:
                failure.outcome = outcome
                raise
        if not (options.apply and outcome.offer()):
            return outcome
        apply(outcome.case, store=options.store, cwd=options.cwd)
        after = await run_review(runner, await prepare_review(runner, review_options), progress)
    return _after_applying(outcome, after, options)


fix = blocking(fix_async)


def _suggest_changes(outcome: Fix, review: Review) -> list[SuggestedChange]:
    """The fixes that held their recheck. No other text from a model may become a suggested change."""
    held = [change for change in outcome.change_set.changes if change.id in outcome.fixed]
    keys = {claim.id: key for key, claim in listed_in(review).items()}
    is_alone = len(outcome.change_set.changes) == 1
    return [
        SuggestedChange(keys[change.id], change.edits, outcome.change_set.files, is_alone) for change in held
    ]


def _add_fixer(runner: Runner, reviewers: Panel, named: str | None) -> tuple[Panel, str]:
    """The review's seats with the fixer, and the fixer's name."""
    seats = dict(reviewers.settings.seats)
    fixer = named or next(iter(seats))
    if fixer not in seats:
        ((fixer, settings),) = runner.project.config.choose_seats([fixer]).items()
        if seats.setdefault(fixer, settings) != settings:
            raise DemurError(
                f"--fixer {named} would be called {fixer}, as another seat is. Name it in the config."
            )
    if len(seats) < 2:
        raise DemurError(f"seat {fixer} cannot check its own fixes. Add a --seat, or name another --fixer.")
    return runner.build_panel(reviewers.settings._replace(seats=seats)), fixer


def _build_brief(
    project: Project, options: FixOptions, prepared: PreparedReview, review: Review, panel: Panel, fixer: str
) -> Brief:
    reviewed = prepared.case.brief
    in_verdict = {claim.id for claim in review.claims}
    claims = [claim for claim in listed_in(review).values() if claim.is_open and claim.id in in_verdict]
    shown = [claim for claim in claims if not quotes_excluded_file(claim, reviewed.subject)]
    targets = _choose_targets(shown, options, review)
    files = Files(project.store.snapshot_dir, project.config.key_names, reviewed.subject)
    due = [(claim, claim, files, claim.id in targets) for claim in claims]
    findings, _ = describe_findings(due, files, may_show_others=reviewed.look_up)
    tests = [claim.proof.file for claim in claims if claim.proof and claim.reproduced]
    if tests and targets:
        require_sandbox()
    check = {
        "subject": Subject(kind="diff", title=""),
        "panel": tuple(panel.info(name) for name in panel.seats if name != fixer),
        "rounds": 0,
        "prove": bool(tests),
        "earlier": Earlier(),
        "context": reviewed.context.model_copy(update={"messages": ""}),
    }
    thread = prepared.history.thread.name
    return Brief(
        subject=reviewed.subject,
        fixer=panel.info(fixer),
        check=reviewed.model_copy(update=check),
        review_verdict=review.verdict if review.complete else "incomplete",
        earlier=Earlier(thread=thread, case=review.case, last_id=review.last_id, open=tuple(findings)),
        targets=tuple(targets),
        files=tuple(_show_files(findings, files)),
        protected=(
            *tests,
            *_review_files(project, options, panel, prepared),
            *_rules_files(project, reviewed.subject),
        ),
        passes=options.passes,
    )


def _choose_targets(claims: Sequence[Claim], options: FixOptions, review: Review) -> list[str]:
    """The named findings, or else those that fail the review and are not contested."""
    if not options.findings:
        standing = [claim for claim in claims if claim.status != "contested"]
        return [claim.id for claim in standing if reaches(claim.severity, review.fail_on)]
    known = [claim.id for claim in claims]
    named = [name.strip().upper() for name in options.findings]
    for name in named:
        if name not in known:
            advice = f"Give one of {listing(known)}." if known else "There is none."
            raise DemurError(f"--finding {name[:40]} is not an open finding. {advice}")
    return [name for name in known if name in named]


def _show_files(findings: Sequence[OpenFinding], files: Files) -> Iterator[Excerpt]:
    """Each file that the findings name: whole, or if it is long, around each place."""
    lines_named: dict[str, list[int]] = {}
    for finding in findings:
        for site in finding.sites:
            if site.code:
                lines_named.setdefault(site.file, []).append(site.code.first)
            elif files.is_in_subject(site.file):
                lines_named.setdefault(site.file, []).append(finding.claim.line or 1)
    for file, starts in lines_named.items():
        whole = files.whole(file)
        lines = list(whole.numbered.values()) if whole else []
        reach = len(lines) if sum(map(len, lines)) <= _LONGEST_WHOLE_FILE else _AROUND
        end = 0
        for start in sorted(starts):
            first, last = max(start - reach, end + 1), min(start + reach, len(lines))
            if first <= last:
                yield Excerpt(file=file, first=first, last=last, text="\n".join(lines[first - 1 : last]))
                end = last


def _review_files(
    project: Project, options: FixOptions, panel: Panel, prepared: PreparedReview
) -> Iterator[str]:
    """The project's files that make up the config, the rubric, a seat or a check, but not its tests."""
    subject = prepared.case.brief.subject
    assert subject.snapshot
    root = Path(subject.snapshot.root).resolve()
    paths = [(project.cwd / name).resolve() for name in (options.config, options.rubric) if name]
    paths += [path.resolve() for path in (root / FILE_NAME, *prepared.rubric_files)]
    for seat in panel.settings.seats.values():
        paths += NamedFiles(seat.command or (), None, root).paths
    for check in panel.settings.checks.values():
        paths += [path for path in (root / word for word in check.command[:2]) if not is_test(path.name)]
    for path in paths:
        if path.is_relative_to(root) and path.is_file():
            yield path.relative_to(root).as_posix()


def _rules_files(project: Project, subject: Subject) -> list[str]:
    """The files that hold rules, those that a rules file imports or links to included."""
    assert subject.snapshot
    snapshots = SnapshotStore.holding(project.store.snapshot_dir, subject.snapshot)
    trees = [BaseTree(snapshots, tree) for tree in (subject.snapshot.base, subject.snapshot.tree) if tree]
    found = (file for tree in trees for file in find_rules(tree, list(tree.entries), (), tree.cannot_fetch))
    return sorted({file.path for file in found})


def _after_applying(outcome: Fix, review: Review, options: FixOptions) -> Fix:
    """The outcome with the verdict that a review gives the user's tree now."""
    verdicts = {0: "pass", 1: "fail"}
    remaining = [claim for claim in review.claims if claim.is_open]
    still_open = [
        claim.id for claim in remaining if reaches(claim.severity, review.fail_on) or claim.id in outcome.open
    ]
    verdict = "fail" if still_open else verdicts.get(review.exit_code, "incomplete")
    warnings = outcome.warnings
    if options.staged or options.commit:
        step = "stage" if options.staged else "commit"
        warnings += (f"The edits are in your working tree. The findings stay open until you {step} them.",)
    update = {"applied": True, "verdict": verdict, "open": tuple(still_open), "warnings": warnings}
    return outcome.model_copy(update=update)
