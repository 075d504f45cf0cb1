"""Running jobs. Each ends in a `Done`, whatever goes wrong with it, and stops no other."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic import Field

from demur.cases.project import Project
from demur.cases.store.history import total
from demur.errors import DemurError
from demur.features.batch.jobs import Done, Job
from demur.features.batch.venue import OutOfBudget, Venue, tally
from demur.model import Frozen
from demur.subjects.repo.freeze import NoChange
from demur.subjects.text.masking import mask_keys

AT_ONCE = 8
AHEAD = 16
"""Jobs that freeze their subjects while they wait for room, so that no seat waits for git."""


class Run(Frozen):
    """Its paths are absolute."""

    cwd: Path
    config: Path | None = None
    store: Path | None = None
    within: Path | None = None
    """The store that workers serve, when `store` is a folder inside it."""
    at_once: int = AT_ONCE
    max_cost: float | None = None
    limits: dict[str, int] = Field(default_factory=dict)
    """Calls at once, by provider or seat."""
    temporal: str | None = None


@asynccontextmanager
async def open_venue(run: Run) -> AsyncIterator[Venue]:
    if run.at_once < 1:
        raise DemurError(f"--jobs {run.at_once} would run nothing. Give 1 or more.")
    venue = Venue(Project(run.cwd, run.config, run.store), run.at_once, run.max_cost, run.limits)
    try:
        yield venue
    finally:
        await venue.close()


async def run_job(job: Job, venue: Venue) -> Done:
    with tally() as paid:
        try:
            done = await job.run(venue)
        except OutOfBudget as error:
            done = Done(id=job.id, state="skipped", reason=str(error), verdict="incomplete")
        except NoChange as error:
            done = Done(id=job.id, state="skipped", reason=str(error))
        except DemurError as error:
            done = Done(id=job.id, state="failed", reason=str(error))
        except Exception as error:
            reason = f"demur failed, which is a bug. Please report it: {type(error).__name__}: {error}"
            done = Done(id=job.id, state="failed", reason=mask_keys(reason)[:1000])
    return done.model_copy(update={"usage": total(paid)})


async def run_jobs(
    jobs: Sequence[Job], run: Run, on_done: Callable[[Done], None] | None = None
) -> list[Done]:
    """In the order of the jobs."""
    if run.temporal:
        from demur.features.batch.temporal.client import run_on_temporal

        return await run_on_temporal(jobs, run, on_done)
    waiting, ended = iter(enumerate(jobs)), {}

    async def work(venue: Venue) -> None:
        for number, job in waiting:
            ended[number] = await run_job(job, venue)
            if on_done:
                on_done(ended[number])

    async with open_venue(run) as venue:
        count = min(len(jobs), run.at_once + min(run.at_once - 1, AHEAD))
        tasks = [asyncio.ensure_future(work(venue)) for _ in range(count)]
        try:
            await asyncio.gather(*tasks)
        finally:
            # A second cancellation would cut short a seat that is ending its child processes.
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
    return [ended[number] for number in range(len(jobs))]
