"""Running jobs. Each ends in a `Done`, whatever goes wrong with it, and stops no other."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pydantic import Field

from demur.cases.budget import Budget
from demur.cases.project import Project
from demur.cases.runner import OutOfBudget, Runner, tally
from demur.cases.store.history import total
from demur.config.messages import did_you_mean
from demur.errors import DemurError
from demur.features.batch.jobs import Done, Job, SkipJob
from demur.model import Frozen
from demur.seats.api.providers import PROVIDERS
from demur.seats.kinds import AGENTS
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


def open_runner(run: Run) -> Runner:
    """The runner that the jobs of a run share. Bad options raise `DemurError`."""
    if run.at_once < 1:
        raise DemurError(f"--jobs {run.at_once} would run nothing. Give 1 or more.")
    project = Project(run.cwd, run.config, run.store)
    return build_runner(project, run.at_once, Budget(run.max_cost), run.limits)


def build_runner(project: Project, at_once: int, budget: Budget, limits: Mapping[str, int]) -> Runner:
    """A runner for concurrent cases, once the limits are checked and the store exists."""
    known = [*PROVIDERS, *AGENTS, "command", "local", *(name.lower() for name in project.config.seats)]
    for name, most in limits.items():
        if name.lower() not in known:
            raise DemurError(
                f"--limit {name}: there is no such provider or seat. {did_you_mean(name, known)}"
                f"Name one of {', '.join(known)}."
            )
        if most < 1:
            raise DemurError(f"--limit {name}={most} would let no call out. Give 1 or more.")
    runner = Runner(project, budget=budget, limits=lower_names(limits), at_once=at_once)
    project.store.create()
    return runner


def lower_names(limits: Mapping[str, int]) -> dict[str, int]:
    return {name.lower(): most for name, most in limits.items()}


async def run_job(job: Job, runner: Runner) -> Done:
    """Run one job. An error becomes its result, and is not raised."""
    with tally() as paid:
        try:
            done = await job.run(runner)
        except Exception as error:
            done = result_of_error(job, error)
    return done.model_copy(update={"usage": total(paid)})


def result_of_error(job: Job, error: Exception) -> Done:
    """The result of a job that raised this error."""
    if isinstance(error, OutOfBudget):
        return Done(id=job.id, state="skipped", reason=str(error), verdict="incomplete")
    if isinstance(error, NoChange | SkipJob):
        return Done(id=job.id, state="skipped", reason=str(error))
    if isinstance(error, DemurError):
        return Done(id=job.id, state="failed", reason=str(error))
    reason = f"demur failed, which is a bug. Please report it: {type(error).__name__}: {error}"
    return Done(id=job.id, state="failed", reason=mask_keys(reason)[:1000])


async def run_jobs(
    jobs: Sequence[Job], run: Run, on_done: Callable[[Done], None] | None = None
) -> list[Done]:
    """In the order of the jobs."""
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
