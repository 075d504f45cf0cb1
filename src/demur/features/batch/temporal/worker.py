"""A worker, which runs the jobs that tickets point to, with the seats and keys of its own config.

It polls Temporal on a thread and an event loop of its own.

A job that is cut short, whether by this worker's end or its client's, leaves cases that can be resumed.

Jobs import libraries and wait for the disk. Were heartbeats on their loop, a busy worker would pass for dead.
"""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from demur.cases.budget import Budget
from demur.cases.project import Project
from demur.cases.runner import Runner, limit_on
from demur.cases.store.store import Store
from demur.errors import DemurError, Stopped
from demur.features.batch.jobs import (
    Done,
    Job,
    Run,
    build_runner,
    job_from,
    lower_names,
    open_runner,
    run_job,
)
from demur.features.batch.temporal.connection import connect
from demur.features.batch.temporal.shared_state import (
    Posting,
    Roster,
    SharedBudget,
    card_of,
    new_name,
    place_in,
)
from demur.features.batch.temporal.workflow import ACTIVITY, JobWorkflow, Ticket
from demur.seats.seat import Seat
from demur.system.git import repository_root

BEAT_SECONDS = 0.5
FAREWELL_SECONDS = 5
"""How long a worker that stops tries to hand its jobs back. The server may be gone."""

# With no handler, Python prints a traceback for each job that is handed back.
logging.getLogger("temporalio").addHandler(logging.NullHandler())


@asynccontextmanager
async def polling(
    client: Client, queue: str, at_once: int, take: Callable[[Ticket], Coroutine[Any, Any, str]]
) -> AsyncIterator[asyncio.Future[None]]:
    """`take` runs on the caller's loop. The future ends early only if Temporal refuses the worker."""
    home, stop = asyncio.get_running_loop(), threading.Event()

    @activity.defn(name=ACTIVITY)
    async def attend(ticket: Ticket) -> str:
        taken = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(take(ticket), home))
        try:
            while not taken.done():
                activity.heartbeat()
                await asyncio.wait([taken], timeout=BEAT_SECONDS)
            return taken.result()
        finally:
            taken.cancel()

    async def poll() -> None:
        async with Worker(
            client,
            task_queue=queue,
            workflows=[JobWorkflow],
            activities=[attend],
            max_concurrent_activities=at_once,
            # A cached workflow is offered to its last worker first, which may be dead.
            max_cached_workflows=0,
            disable_eager_activity_execution=True,
            max_heartbeat_throttle_interval=timedelta(seconds=1),
        ):
            while not stop.is_set():
                await asyncio.sleep(0.1)

    thread = ThreadPoolExecutor(1)
    polled = home.run_in_executor(thread, asyncio.run, poll())
    try:
        yield polled
    finally:
        stop.set()
        thread.shutdown(wait=False)
        await asyncio.wait([polled], timeout=FAREWELL_SECONDS)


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
        project.repository_root = repository_root(project.cwd)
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
