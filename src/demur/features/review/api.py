"""Starting a review."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack, get_args

from demur.cases.blocking import blocking, wait_for
from demur.cases.latest import sets_latest
from demur.cases.panel import CaseSettings, Panel
from demur.cases.progress import Listener
from demur.cases.project import PathLike, Project, listed, select
from demur.cases.runner import Case, Runner
from demur.errors import DemurError
from demur.features.review.definition import REVIEW
from demur.features.review.followup.history import ReviewHistory
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import FailOn, Review
from demur.features.review.protocol.plan import Estimate, estimate, plan
from demur.features.review.protocol.rubrics import BUILT_IN, Rubric, built_in, parse_rubric, pick
from demur.features.review.publish import PullRequest, find_pull_request
from demur.forges.forge import Notify
from demur.seats.seat import MOST_LOOKUPS
from demur.subjects.text.masking import mask_keys
from demur.subjects.text.subject import Subject
from demur.system.files import read_text
from demur.system.sandbox import require_sandbox
from demur.text import nearest

MOST_ROUNDS = 6


class Options(TypedDict, total=False):
    """The keyword arguments of `review`. They match the flags of `demur review`."""

    text: str | bytes | None
    base: str | None
    commit: str | None
    staged: bool
    uncommitted: bool
    pr: int | str | None
    post: bool
    github_url: str | None
    seats: Sequence[str]
    rubric: PathLike | None
    focus: str | None
    rounds: int
    checks: Sequence[str]
    prove: bool
    diff_only: bool
    fail_on: FailOn
    max_cost: float | None
    fresh: bool
    config: PathLike | None
    store: PathLike | None
    cwd: PathLike | None


async def review_async(
    *paths: PathLike,
    progress: Listener | None = None,
    notify: Notify | None = None,
    **options: Unpack[Options],
) -> Review:
    """Review a diff or documents, or with no path the current branch. Bad input raises `DemurError`."""
    pull = pull_request_of(options, notify)
    outcome = await _run_review(paths, pull, progress, **options)
    if pull and options.get("post"):
        await pull.post(outcome)
    return outcome


@sets_latest
async def _run_review(
    paths: Sequence[PathLike], pull: PullRequest | None, progress: Listener | None, **options: Unpack[Options]
) -> Review:
    async with open_review(paths, options, pull) as (runner, case, thread):
        brief = case.brief
        plan(brief)
        outcome = await runner.run(case, fresh=options.get("fresh", False), progress=progress)
        if outcome.reused and brief.prove and thread.has_tests_unknown_to(outcome):
            outcome = await runner.run(case, fresh=True, progress=progress)
        outcome = thread.apply_later_marks(outcome) if outcome.reused else outcome
    if pull:
        # A stored case may have been held on the same diff at another commit.
        outcome = outcome.model_copy(update={"title": brief.subject.title})
    return outcome


review = blocking(review_async)


@asynccontextmanager
async def open_review(
    paths: Sequence[PathLike], options: Options, pull: PullRequest | None, *, prepare: bool = True
) -> AsyncIterator[tuple[Runner, Case[Brief, Review], ReviewHistory]]:
    """A runner, and the review that the options ask for. Without `prepare`, no model is downloaded."""
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"review() got an unexpected keyword argument {unknown[0]!r}")
    project = Project(options.get("cwd"), options.get("config"), options.get("store"))
    rounds, fail_on = options.get("rounds", 2), options.get("fail_on", "major")
    seats = project.config.choose_seats(listed(options.get("seats", ())))
    check_terms(rounds, fail_on, len(seats))
    checks = project.config.choose_checks(listed(options.get("checks", ())))
    rubric = rubric_named(options.get("rubric"), project.cwd)
    if prove := bool(options.get("prove")):
        require_sandbox()
    choice: dict[str, Any] = {
        k: v for k, v in options.items() if k in ("base", "commit", "staged", "uncommitted")
    }
    async with Runner(project) as runner:
        panel = runner.build_panel(CaseSettings(seats, checks, options.get("max_cost")))
        selection = select(paths, options.get("text"), **choice)
        if pull:
            subject, selection = await pull.freeze(project, selection), pull.selection
            panel.warnings += pull.warnings(subject)
        else:
            subject = await project.freeze(selection)
        if prove:
            _check_runnable(subject)
        history = ReviewHistory(project, subject, selection)
        if prepare:
            await runner.prepare(panel)
        brief = Brief(
            subject=subject,
            panel=tuple(map(panel.info, seats)),
            rubric=rubric or pick(subject),
            focus=panel.mask(options.get("focus") or "") or None,
            rounds=rounds,
            checks=tuple(checks),
            fail_on=fail_on,
            prove=prove,
            earlier=history.earlier,
            look_up=bool(subject.snapshot) and not (options.get("diff_only") or project.config.diff_only),
        )
        yield runner, Case(REVIEW, brief, subject.title, panel), history


def pull_request_of(options: Options, notify: Notify | None) -> PullRequest | None:
    cwd, post = Path(options.get("cwd") or "."), options.get("post", False)
    return find_pull_request(options.get("pr"), options.get("github_url"), cwd, post=post, notify=notify)


def check_terms(rounds: int, fail_on: str, seats: int) -> None:
    if not 0 <= rounds <= MOST_ROUNDS:
        raise DemurError(f"--rounds {rounds} is out of range. Give 0 to {MOST_ROUNDS}.")
    if fail_on not in get_args(FailOn):
        raise DemurError(f"--fail-on {fail_on} is no severity. Give one of {', '.join(get_args(FailOn))}.")
    if seats < 2 and rounds:
        raise DemurError(
            "a review needs two seats, to check each other. Add a --seat, or pass --rounds 0 for one opinion."
        )


def _check_runnable(subject: Subject) -> None:
    snapshot = subject.snapshot
    if subject.kind != "diff" or not (snapshot and snapshot.base):
        raise DemurError(
            "--prove runs each test before and after a change, and this subject has no such two states. "
            "In the repository, review a branch, --commit, --staged or --uncommitted; or leave --prove out."
        )


def rubric_named(name: PathLike | None, cwd: Path) -> Rubric | None:
    if name is None:
        return None
    if (word := str(name).strip().lower()) in BUILT_IN:
        return built_in(word)
    path = cwd / name
    if not path.suffix and not path.is_file():
        near = nearest(word, BUILT_IN)
        raise DemurError(f"there is no rubric {word!r}.{near} Give a file, or one of {', '.join(BUILT_IN)}.")
    return parse_rubric(mask_keys(read_text(path, "rubric file")), path.stem)


def estimate_review(*paths: PathLike, notify: Notify | None = None, **options: Unpack[Options]) -> Estimate:
    """What the review would send, and to whom. Nothing is called or downloaded."""

    async def estimated() -> Estimate:
        pull = pull_request_of(options, notify)
        async with open_review(paths, options, pull, prepare=False) as (_, case, _):
            panel, brief = case.panel, case.brief
            made = estimate(brief, lambda seat, sent, got: panel.seats[seat].price(sent, got))
            extra = exploring_warnings(panel, brief)
            return made.model_copy(update={"warnings": (*made.warnings, *panel.warnings, *extra)})

    return wait_for(estimated())


def exploring_warnings(panel: Panel, brief: Brief) -> list[str]:
    return [
        f"Seat {name} explores, which adds to these figures: each turn may send its prompt up to "
        f"{MOST_LOOKUPS} more times, with what was looked up. --max-cost caps that too."
        for name, seat in panel.seats.items()
        if seat.settings.explore and brief.subject.snapshot
    ]
