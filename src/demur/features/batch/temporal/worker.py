"""A worker: it runs the jobs that tickets point to, with the seats and keys of its own config.

A job that is cut short, whether by this worker's end or its client's, leaves cases that can be resumed.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from pathlib import Path

from demur.cases.budget import Budget
from demur.cases.project import Project
from demur.cases.runner import Runner, limit_on
from demur.cases.store.store import Store
from demur.errors import DemurError, Stopped
from demur.features.batch.jobs import Done, Job, job_from
from demur.features.batch.run import Run, build_runner, lower_names, open_runner, run_job
from demur.features.batch.temporal.connecting import connect
from demur.features.batch.temporal.polling import polling
from demur.features.batch.temporal.posting import Posting
from demur.features.batch.temporal.roster import Roster, card_of, new_name
from demur.features.batch.temporal.sharing import SharedBudget, place_in
from demur.features.batch.temporal.workflow import Ticket
from demur.seats.seat import Seat

LOOK_SECONDS = 0.5
LONGEST_REASON = 2000


async def work(own: Run, on_ready: Callable[[str], None], on_done: Callable[[Done], None]) -> None:
    """Serve until cancelled. The config is read once. `on_ready` is given the worker's name."""
    assert own.temporal is not None
    async with open_runner(own) as runner:
        project = runner.project
    card, desk = card_of(project), _Desk(project, own, on_done)
    client = await connect(own.temporal, desk.name)
    with Roster(project.store).enrolled(desk.name, card):
        try:
            async with polling(client, card.queue, own.at_once, desk.take) as polled:
                on_ready(desk.name)
                while not polled.done():
                    await asyncio.sleep(LOOK_SECONDS)
                    await desk.tidy()
        finally:
            await desk.close()
    raise Stopped(f"Temporal at {own.temporal} refused this worker: {polled.exception()}. Start it again.")


class _Desk:
    """The runs that this worker has a part in."""

    def __init__(self, project: Project, own: Run, on_done: Callable[[Done], None]) -> None:
        self.name = new_name()
        self._project, self._at_once, self._on_done = project, own.at_once, on_done
        self._limits = lower_names(own.limits)
        self._queues = {name: asyncio.Semaphore(most) for name, most in self._limits.items()}
        self._runners: dict[str, Runner] = {}
        self._jobs: dict[asyncio.Task[Done], Posting] = {}

    async def take(self, ticket: Ticket) -> str:
        name = f"job-{ticket.number}"
        try:
            posting = Posting(self._project.store, ticket.run)
            if not posting.is_open:
                return Done(id=name, state="skipped", reason="its client has stopped.").model_dump_json()
            posted = posting.read(name)
            name = posted["id"]
            done = await self._run(job_from(posted), posting)
        except DemurError as error:
            done = Done(id=name, state="failed", reason=str(error))
        self._on_done(done)
        where = f" (on worker {self.name})" if done.state == "failed" else ""
        return done.model_copy(update={"reason": done.reason[:LONGEST_REASON] + where}).model_dump_json()

    async def tidy(self) -> None:
        """Stop the jobs of runs whose clients have gone, and then release their seats."""
        gone = {run for run in self._runners if not Posting(self._project.store, run).is_open}
        for task, posting in self._jobs.items():
            if posting.run in gone:
                _stop(task)
        for run in gone - {posting.run for posting in self._jobs.values()}:
            await self._runners.pop(run).close()

    async def close(self) -> None:
        for task in self._jobs:
            _stop(task)
        await asyncio.gather(*self._jobs, return_exceptions=True)
        await asyncio.gather(*(runner.close() for runner in self._runners.values()))

    async def _run(self, job: Job, posting: Posting) -> Done:
        task = asyncio.create_task(run_job(job, self._runner(posting)))
        self._jobs[task] = posting
        task.add_done_callback(self._jobs.pop)
        try:
            await asyncio.wait([task])
        finally:
            _stop(task)
        if task.cancelled():
            if posting.is_open:
                # It is this worker that stops, so Temporal must give the job to another.
                raise asyncio.CancelledError
            return Done(id=job.id, state="skipped", reason="its client has stopped.")
        return task.result()

    def _runner(self, posting: Posting) -> Runner:
        if posting.run in self._runners:
            return self._runners[posting.run]
        terms = posting.read("terms")
        max_cost, limits = terms["max_cost"], lower_names(terms["limits"])

        @asynccontextmanager
        async def gate(seat: Seat) -> AsyncIterator[None]:
            async with AsyncExitStack() as stack:
                if own := limit_on(seat, self._limits):
                    await stack.enter_async_context(self._queues[own])
                if shared := limit_on(seat, limits):
                    await stack.enter_async_context(place_in(posting.folder, shared, limits[shared]))
                yield

        # Relative paths mean what they did to the client. The config, already read, stays this worker's.
        project = copy(self._project)
        project.cwd, project.store = Path(terms["cwd"]), Store(project.store.root / terms["store"])
        budget = Budget(None)
        if max_cost is not None:
            is_alive = Roster(self._project.store).is_alive
            budget = SharedBudget(max_cost, posting.folder / "ledger.json", self.name, is_alive)
        runner = build_runner(project, self._at_once, budget, limits | self._limits)
        runner.pool.gate = gate
        return self._runners.setdefault(posting.run, runner)


def _stop(task: asyncio.Task[Done]) -> None:
    """A second cancellation would cut short a seat that is ending its child processes."""
    if not task.cancelling():
        task.cancel()
