"""Running jobs on workers. The client keeps `at_once` of them under way, and calls no seat itself.

It never waits in silence for a server or a worker that is not there.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from shlex import quote

from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import TimeoutError as TemporalTimeout
from temporalio.service import RPCError

from demur.cases.project import Project
from demur.errors import DemurError, Stopped
from demur.features.batch.jobs import Done, Job, Run, open_runner
from demur.features.batch.temporal.connection import connect, pollers
from demur.features.batch.temporal.shared_state import Posting, Roster, card_of, posted
from demur.features.batch.temporal.workflow import ATTEMPTS, SILENCE, JobWorkflow, Ticket

FIRST_WAIT, LATER_WAIT = 10.0, 60.0
"""Seconds to wait for a worker: one that is starting up, and one that is being started again."""
AGAIN = "Then run the same command again: it does only what is missing."


async def run_on_temporal(
    jobs: Sequence[Job], run: Run, on_done: Callable[[Done], None] | None
) -> list[Done]:
    assert run.temporal is not None
    # Opening it finds what is wrong with the terms once, and not on every job.
    async with open_runner(run) as runner:
        records = runner.project.store.root
    project = Project(run.cwd, run.config, run.within or run.store)
    queue = _Queue(await connect(run.temporal), run.temporal, project)
    if not jobs:
        return []
    give_up = time.monotonic() + FIRST_WAIT
    while trouble := await queue.trouble():
        if time.monotonic() > give_up:
            raise DemurError(trouble)
        await asyncio.sleep(0.25)
    results: dict[int, Done] = {}
    left = iter(enumerate(jobs))

    async def lane(posting: Posting) -> None:
        for number, job in left:
            results[number] = await queue.run(posting, number, job)
            if on_done:
                on_done(results[number])

    with posted(project.store) as posting:
        terms = run.model_dump(mode="json", include={"cwd", "max_cost", "limits"})
        posting.write("terms", terms | {"store": str(records.relative_to(project.store.root))})
        lanes = [asyncio.create_task(lane(posting)) for _ in range(min(run.at_once, len(jobs)))]
        watch = asyncio.create_task(queue.watch())
        try:
            for _, ended in zip(lanes, asyncio.as_completed([*lanes, watch]), strict=False):
                await ended
        finally:
            for task in (*lanes, watch):
                task.cancel()
            await asyncio.gather(*lanes, watch, return_exceptions=True)
    return [results[number] for number in range(len(jobs))]


class _Queue:
    def __init__(self, client: Client, address: str, project: Project) -> None:
        self._client, self._address, self._store = client, address, project.store
        self._card, self._roster = card_of(project), Roster(project.store)

    async def run(self, posting: Posting, number: int, job: Job) -> Done:
        await asyncio.to_thread(posting.write, f"job-{number}", job.model_dump(mode="json"))
        try:
            done = await self._client.execute_workflow(
                JobWorkflow.run,
                Ticket(posting.run, number),
                id=f"demur-{posting.run}-{number}",
                task_queue=self._card.queue,
                task_timeout=SILENCE,
            )
        except WorkflowFailureError as failure:
            return Done(id=job.id, state="failed", reason=f"{_cause_of(failure)}. Run it again.")
        except RPCError as error:
            raise Stopped(
                f"Temporal at {self._address} failed: {error.message}. Restore it. {AGAIN}"
            ) from None
        return Done.model_validate_json(done)

    async def watch(self) -> None:
        """Never returns. Raises once the run has stood still for too long."""
        served = time.monotonic()
        while True:
            await asyncio.sleep(min(2.0, LATER_WAIT))
            if not (trouble := await self.trouble()):
                served = time.monotonic()
            elif time.monotonic() - served > LATER_WAIT:
                raise Stopped(f"{trouble}\n{AGAIN}")

    async def trouble(self) -> str | None:
        """Why no job could run now."""
        alive = self._roster.alive()
        polling = None
        with suppress(RPCError):
            polling = await pollers(self._client, self._card.queue)
        if polling is None:
            return f"the Temporal server at {self._address} no longer answers. Start it again."
        if polling & alive.keys():
            return None
        lines = [f"no worker at {self._address} can take these jobs."]
        for name, card in alive.items():
            unlike = "; ".join(self._card.differences(card)) or "uses another server or namespace"
            lines.append(f"Worker {name} {unlike}.")
        if polling and not alive:
            lines.append("If one is running, the store is not shared with it, or its file locks are not.")
        start = f"demur worker --temporal {self._address} --store {quote(str(self._store.root))}"
        return "\n".join([*lines, f"Start one with the same config: {start}"])


def _cause_of(failure: BaseException) -> str:
    while failure.__cause__ and not isinstance(failure, TemporalTimeout):
        failure = failure.__cause__
    if isinstance(failure, TemporalTimeout):
        return f"its worker was lost in each of {ATTEMPTS} attempts"
    return f"Temporal gave it up: {failure}"
