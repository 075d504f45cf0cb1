"""Starting a review: from its options to its brief, and from there to a stored or a new case."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from demur.cases.api import blocking, sets_latest, wait_for
from demur.cases.panel import CaseSettings, Panel
from demur.cases.progress import Listener
from demur.cases.project import PathLike, Project
from demur.cases.protocol import SeatInfo
from demur.cases.reuse import Reuse
from demur.cases.runner import Case, Runner
from demur.errors import DemurError
from demur.features.review.context.gather import digest_context, gather_context, narrow_context
from demur.features.review.context.intent import read_messages
from demur.features.review.definition import REVIEW
from demur.features.review.followup.history import ReviewHistory
from demur.features.review.followup.threads import find_thread
from demur.features.review.keywords import ReviewKeywords
from demur.features.review.options import ReviewOptions, read_rubric
from demur.features.review.policy import apply_policy
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.plan import Estimate, estimate, make_plan
from demur.features.review.protocol.rubrics import Rubric, pick
from demur.features.review.publish import PullRequest, find_pull_request
from demur.features.review.reuse import FOLLOW_UP_POLICY
from demur.forges.forge import Notify
from demur.seats.seat import MOST_LOOKUPS
from demur.subjects.text.exclusion import exclude_files
from demur.subjects.text.subject import Subject
from demur.system.sandbox.run import require_sandbox


@dataclass(frozen=True)
class PreparedReview:
    """A review that is ready to run."""

    case: Case[Brief, Review]
    history: ReviewHistory
    reusable: Review | None = None
    """A stored review that is still the answer."""
    must_start: bool = False
    """Whether a stored case that matches it is to be passed over."""
    rubric_files: tuple[Path, ...] = ()
    """Those that the policy names."""


@sets_latest
async def review_async(
    *paths: PathLike,
    progress: Listener | None = None,
    notify: Notify | None = None,
    **keywords: Unpack[ReviewKeywords],
) -> Review:
    """Review a diff or documents, or with no path the current branch. Bad input raises `DemurError`.

    The keywords are named after the options of `demur review`. `text` takes the place of standard input.
    """
    options = ReviewOptions.from_keywords("review", paths=paths, **keywords)
    pull = pull_request_of(options, notify)
    async with Runner(project_of(options)) as runner:
        outcome = await run_review(runner, await prepare_review(runner, options, pull), progress)
    if pull and options.post:
        return await pull.post(outcome)
    return outcome


review = blocking(review_async)


async def prepare_review(
    runner: Runner, options: ReviewOptions, pull: PullRequest | None = None, *, dry_run: bool = False
) -> PreparedReview:
    """Freeze the subject, build its brief, and add what earlier reviews left. No seat is called."""
    project = runner.project
    panel = build_panel(runner, options)
    selection = options.selection()
    if pull:
        subject, selection = await pull.freeze(project, selection), pull.selection
    else:
        subject = await project.freeze(selection)
    terms = await asyncio.to_thread(apply_policy, project, options, subject, pull.base if pull else None)
    subject = exclude_files(subject, terms.options.only, terms.options.exclude)
    if terms.options.max_cost != options.max_cost:
        panel = build_panel(runner, terms.options)
    panel.warnings += (*(pull.warnings(subject) if pull else ()), *terms.warnings)
    if not dry_run:
        await runner.prepare(panel)
    brief = await build_brief(
        project,
        terms.options,
        panel,
        subject,
        rubric=terms.rubric,
        description=pull.description if pull else "",
    )
    brief = brief.model_copy(update={"narrowed": bool(options.only or options.exclude)})
    case = Case(REVIEW, brief, subject.title, panel, FOLLOW_UP_POLICY)

    history = ReviewHistory(project, subject, find_thread(subject, selection, project.cwd, project.store))
    if pull:
        await pull.share_findings(project, case, terms.options, history)
    step = None if options.fresh else await runner.find(case)
    same_work = history.list.read(step.stored.opened.case) if isinstance(step, Reuse) else None
    if same_work and not dry_run and (reusable := history.reuse(same_work)):
        return PreparedReview(case, history, reusable, rubric_files=terms.rubric_files)
    earlier = await asyncio.to_thread(history.earlier, case.first_entry(), same_work, fresh=options.fresh)
    fix_with = options.fix_arguments(panel.secrets) if subject.snapshot else None
    earlier = earlier.model_copy(update={"fix_with": fix_with})
    context = brief.context
    if earlier.changes and brief.look_up:
        key_names = panel.settings.key_names(project.config)
        context = await asyncio.to_thread(
            narrow_context, context, project.store.snapshot_dir, key_names, earlier.changes
        )
    case = replace(case, brief=brief.model_copy(update={"earlier": earlier, "context": context}))
    must_start = options.fresh or same_work is not None
    return PreparedReview(case, history, must_start=must_start, rubric_files=terms.rubric_files)


async def run_review(runner: Runner, prepared: PreparedReview, progress: Listener | None) -> Review:
    if prepared.reusable:
        # It may have been made on the same diff at another commit.
        return prepared.reusable.model_copy(update={"title": prepared.case.title})
    return await runner.run(prepared.case, fresh=prepared.must_start, progress=progress)


def build_panel(runner: Runner, options: ReviewOptions) -> Panel:
    """Build the seats, and check all else that can be wrong with the options before a subject is read."""
    config = runner.project.config
    seats = config.choose_seats(options.seats)
    options.check_panel_size(len(seats))
    checks = config.choose_checks(options.checks)
    read_rubric(options.rubric, runner.project.cwd)
    if options.prove:
        require_sandbox()
    return runner.build_panel(CaseSettings(seats, checks, options.max_cost))


async def build_brief(
    project: Project,
    options: ReviewOptions,
    panel: Panel,
    subject: Subject,
    seats: Sequence[SeatInfo] = (),
    *,
    rubric: Rubric | None = None,
    description: str = "",
    with_messages: bool = True,
) -> Brief:
    """The brief of a review that follows no other. `seats` replaces what the panel says of itself.

    `rubric` is used if the options name none. `description` is a pull request's. Without `with_messages`, no
    seat gets that or the commit messages.
    """
    snapshot = subject.snapshot
    if options.prove and not (subject.kind == "diff" and snapshot and snapshot.base):
        raise DemurError(
            "--prove runs each test before and after a change, and this subject has no such two states. "
            "In the repository, review a branch, --commit, --staged or --uncommitted; or leave --prove out."
        )
    diff_only = options.diff_only or project.config.diff_only
    key_names = panel.settings.key_names(project.config)
    context = await asyncio.to_thread(
        gather_context, project.store.snapshot_dir, key_names, subject, diff_only=diff_only
    )
    messages = ""
    if with_messages and not diff_only:
        messages = await asyncio.to_thread(read_messages, snapshot, description)
    intent = {"task": panel.mask(options.task or ""), "messages": panel.mask(messages)}
    brief = Brief(
        subject=subject,
        panel=tuple(seats or map(panel.info, panel.seats)),
        rubric=read_rubric(options.rubric, project.cwd, panel.secrets) or rubric or pick(subject),
        focus=panel.mask("\n".join(options.focus)) or None,
        language=panel.mask(options.language or "") or None,
        rounds=options.rounds,
        checks=tuple(panel.settings.checks),
        fail_on=options.fail_on or "major",
        prove=options.prove,
        look_up=snapshot is not None and not diff_only,
        context=context.model_copy(update=intent),
        context_digest=digest_context(context),
    )
    make_plan(brief)
    return brief


def project_of(options: ReviewOptions) -> Project:
    return Project(options.cwd, options.config, options.store)


def pull_request_of(options: ReviewOptions, notify: Notify | None) -> PullRequest | None:
    cwd = Path(options.cwd or ".")
    return find_pull_request(options.pr, options.github_url, cwd, post=options.post, notify=notify)


def estimate_review(
    *paths: PathLike, notify: Notify | None = None, **keywords: Unpack[ReviewKeywords]
) -> Estimate:
    """What the review would send, and to whom. Nothing is called or downloaded."""
    options = ReviewOptions.from_keywords("review", paths=paths, **keywords)

    async def prepare() -> Case[Brief, Review]:
        async with Runner(project_of(options)) as runner:
            return (
                await prepare_review(runner, options, pull_request_of(options, notify), dry_run=True)
            ).case

    case = wait_for(prepare())
    made = estimate(case.brief, lambda seat, sent, received: case.panel.seats[seat].price(sent, received))
    warnings = (*made.warnings, *case.panel.warnings, *exploring_warnings(case.panel, case.brief))
    return made.model_copy(update={"warnings": warnings})


def exploring_warnings(panel: Panel, brief: Brief) -> list[str]:
    return [
        f"Seat {name} explores, which adds to these figures: each turn may send its prompt up to "
        f"{MOST_LOOKUPS} more times, with what was looked up. --max-cost caps that too."
        for name, seat in panel.seats.items()
        if seat.settings.explore and brief.subject.snapshot
    ]
