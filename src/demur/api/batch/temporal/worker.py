"""A worker: it runs the jobs that tickets point to, with the seats and keys of its own config.

A job that is cut short, whether by this worker's end or its client's, leaves cases that can be resumed.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from copy import copy
from datetime import timedelta
from pathlib import Path

from temporalio import activity
from temporalio.worker import Worker

from demur.api.batch.jobs import Done, job_from
from demur.api.batch.running import Run, open_venue, run_job
from demur.api.batch.temporal.connecting import connect
from demur.api.batch.temporal.posting import Posting
from demur.api.batch.temporal.roster import Roster, card_of, new_name
from demur.api.batch.temporal.sharing import SharedBudget, place_in
from demur.api.batch.temporal.workflow import ACTIVITY, JobWorkflow, Ticket
from demur.api.batch.venue import Venue, limit_on
from demur.api.project import Project
from demur.errors import DemurError
from demur.seats.seat import Seat

BEAT_SECONDS = 0.5
LONGEST_REASON = 2000


async def work(own: Run, on_ready: Callable[[str], None], on_done: Callable[[Done], None]) -> None:
    """Serve until cancelled. The config is read once. `on_ready` is given the worker's name."""
    assert own.temporal is not None
    async with open_venue(own) as venue:
        project = venue.project
    card, desk = card_of(project), _Desk(project, own, on_done)
    worker = Worker(
        await connect(own.temporal, desk.name),
        task_queue=card.queue,
        workflows=[JobWorkflow],
        activities=[desk.take],
        max_concurrent_activities=own.at_once,
        # A cached workflow is offered to its last worker first, which may be dead.
        max_cached_workflows=0,
        disable_eager_activity_execution=True,
        max_heartbeat_throttle_interval=timedelta(seconds=1),
    )
    with Roster(project.store).enrolled(desk.name, card):
        try:
            async with worker:
                on_ready(desk.name)
                while True:
                    await asyncio.sleep(BEAT_SECONDS)
                    await desk.clear()
        finally:
            await desk.clear(everything=True)


class _Desk:
    """The runs that this worker has a part in."""

    def __init__(self, project: Project, own: Run, on_done: Callable[[Done], None]) -> None:
        self.name = new_name()
        self._project, self._at_once, self._on_done = project, own.at_once, on_done
        self._limits = _lowered(own.limits)
        self._queues = {name: asyncio.Semaphore(most) for name, most in self._limits.items()}
        self._venues: dict[str, Venue] = {}
        self._busy: Counter[str] = Counter()

    @activity.defn(name=ACTIVITY)
    async def take(self, ticket: Ticket) -> str:
        name = f"job-{ticket.number}"
        self._busy += {ticket.run: 1}
        try:
            posting = Posting(self._project.store, ticket.run)
            if not posting.is_open:
                return Done(id=name, state="skipped", reason="its client has stopped.").model_dump_json()
            posted = posting.read(name)
            name = posted["id"]
            job, venue = job_from(posted), self._venue(posting)
            done = await _while_wanted(asyncio.create_task(run_job(job, venue)), posting)
            done = done or Done(id=name, state="skipped", reason="its client has stopped.")
        except DemurError as error:
            done = Done(id=name, state="failed", reason=str(error))
        finally:
            self._busy -= {ticket.run: 1}
        self._on_done(done)
        where = f" (on worker {self.name})" if done.state == "failed" else ""
        return done.model_copy(update={"reason": done.reason[:LONGEST_REASON] + where}).model_dump_json()

    async def clear(self, *, everything: bool = False) -> None:
        """Release the seats of the runs that have ended."""
        for run in list(self._venues):
            if everything or not (self._busy[run] or Posting(self._project.store, run).is_open):
                await self._venues.pop(run).close()

    def _venue(self, posting: Posting) -> Venue:
        if posting.run in self._venues:
            return self._venues[posting.run]
        terms = posting.read("terms")
        max_cost, limits = terms["max_cost"], _lowered(terms["limits"])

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
        project.cwd = Path(terms["cwd"])
        venue = Venue(project, self._at_once, max_cost, limits | self._limits)
        venue.lines.gate = gate
        if max_cost is not None:
            is_alive = Roster(self._project.store).is_alive
            venue.budget = SharedBudget(max_cost, posting.folder / "ledger.json", self.name, is_alive)
        return self._venues.setdefault(posting.run, venue)


async def _while_wanted(job: asyncio.Task[Done], posting: Posting) -> Done | None:
    """Send heartbeats until the job ends. None if its client went first."""
    try:
        while posting.is_open:
            activity.heartbeat()
            await asyncio.wait([job], timeout=BEAT_SECONDS)
            if job.done():
                return job.result()
        return None
    finally:
        job.cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.shield(job)


def _lowered(limits: Mapping[str, int]) -> dict[str, int]:
    return {name.lower(): most for name, most in limits.items()}
