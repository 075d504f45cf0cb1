"""Running the lines of a batch, and accounting for every one."""

from collections.abc import Callable, Sequence

from demur.cases.panel import CaseSettings
from demur.cases.store.history import total
from demur.features.batch.dry_run import estimate_batch
from demur.features.batch.estimate_report import Forecast
from demur.features.batch.jobs import Done
from demur.features.batch.report import Batch, BatchRow
from demur.features.batch.reviews import ReviewJob
from demur.features.batch.rows import Line
from demur.features.batch.run import Run, open_runner, run_jobs
from demur.features.review.api import check_terms, rubric_named


async def check_usual(usual: ReviewJob, lines: Sequence[Line], run: Run) -> None:
    """What would fail every row alike is an error of the command, before any seat is called."""
    rubric_named(usual.rubric, usual.rubric_folder)
    check_terms(usual.rounds, usual.fail_on, seats=2)
    jobs = [each for each in lines if isinstance(each, ReviewJob) and each.seats == usual.seats]
    async with open_runner(run) as runner:
        if jobs:
            seats = runner.project.config.choose_seats(usual.seats)
            if all(each.rounds == usual.rounds for each in jobs):
                check_terms(usual.rounds, usual.fail_on, len(seats))
            # Workers hold the keys, which this machine need not.
            if not run.temporal:
                runner.build_panel(CaseSettings(seats))


async def run_batch(lines: Sequence[Line], run: Run, on_done: Callable[[Done], None]) -> Batch:
    ended = {each.id: each for each in lines if isinstance(each, Done)}
    for done in ended.values():
        on_done(done)
    if jobs := [each for each in lines if isinstance(each, ReviewJob)]:
        ended |= {each.id: each for each in await run_jobs(jobs, run, on_done)}
    subjects = _subjects(lines)
    rows = tuple(
        BatchRow(**dict(done), case=done.cases.get("review"), subject=subjects.get(done.id, ""))
        for done in (ended[each.id] for each in lines)
    )
    return Batch(rows=rows, usage=total(each.usage for each in rows))


async def rehearse_batch(usual: ReviewJob, lines: Sequence[Line], run: Run) -> "Forecast":
    # The seats are priced here, even if workers would call them.
    await check_usual(usual, lines, run.model_copy(update={"temporal": None}))
    return await estimate_batch(lines, run, _subjects(lines))


def _subjects(lines: Sequence[Line]) -> dict[str, str]:
    return {each.id: each.commit_subject for each in lines if isinstance(each, ReviewJob)}
