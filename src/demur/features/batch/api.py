"""Running many jobs at once. A job that fails stops no other."""

import asyncio
from collections.abc import Callable, Sequence

from demur.cases.runner import Runner
from demur.features.batch.jobs import Done, Job, Run, open_runner, run_job

AHEAD = 16
"""Jobs that freeze their subjects while they wait for room, so that no seat waits for git."""


async def run_jobs(
    jobs: Sequence[Job], run: Run, on_done: Callable[[Done], None] | None = None
) -> list[Done]:
    """Run the jobs here or on Temporal's workers. The results are in the order of the jobs."""
    if run.temporal:
        from demur.features.batch.temporal.client import run_on_temporal

        return await run_on_temporal(jobs, run, on_done)
    waiting, ended = iter(enumerate(jobs)), {}

    async def work(runner: Runner) -> None:
        for number, job in waiting:
            ended[number] = await run_job(job, runner)
            if on_done:
                on_done(ended[number])

    async with open_runner(run) as runner:
        count = min(len(jobs), run.at_once + min(run.at_once - 1, AHEAD))
        tasks = [asyncio.ensure_future(work(runner)) for _ in range(count)]
        try:
            await asyncio.gather(*tasks)
        finally:
            # A second cancellation would cut short a seat that is ending its child processes.
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
    return [ended[number] for number in range(len(jobs))]
