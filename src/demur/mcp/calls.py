"""What every tool shares: the project that a call is about, and a bounded wait with progress.

The config and the store come from whoever started the server. No argument names either, since a config
that is named needs no `demur trust`.

A running case belongs to the server, so a call may time out or be cancelled and lose nothing. It is kept
until a call has taken its outcome or its error; from then on the record is the only state.
"""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations
from pydantic import Field

from demur.cases import api
from demur.cases.outcome import Outcome
from demur.cases.progress import Listener, Progress
from demur.cases.project import Project
from demur.errors import DemurError
from demur.mcp import results

Work = Callable[[Listener], Coroutine[Any, Any, Outcome]]

TIDYING_SECONDS = 10.0


class Run:
    def __init__(self, work: Work, store: Path, case: str, ticket: str) -> None:
        self.store, self.case = store, case
        self.ticket = ticket
        """Stands for the id until the case opens, which a model's download can put off for minutes."""
        self.names = {case, ticket} - {""}
        """All that a result may have called it. A fix, for one, runs a review and then a case of its own."""
        self.events: list[Progress] = []
        self.task = asyncio.create_task(work(self._on_progress))
        # An error that no call comes back for is no fault of the server's, to be logged at exit.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    @property
    def working(self) -> list[str]:
        """The seats and checks that have a turn in hand."""
        latest = {event.turn: event for event in self.events}
        return sorted({event.who for event in latest.values() if event.state == "started"})

    def _on_progress(self, event: Progress) -> None:
        self.case = event.case
        self.names.add(event.case)
        if event.is_step:
            self.events.append(event)


class Runs:
    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._tickets = count(1)
        self._last_ticket: dict[Path, str] = {}

    def start(self, work: Work, store: Path, case: str = "") -> Run:
        self._runs.append(Run(work, store, case, f"starting-{next(self._tickets)}"))
        self._last_ticket[store] = self._runs[-1].ticket
        return self._runs[-1]

    def find(self, store: Path, name: str) -> Run | None:
        """By id or ticket. With no name, the run last started in that store, if it is still kept."""
        name = name or self._last_ticket.get(store, "")
        ours = (run for run in reversed(self._runs) if run.store == store)
        return next((run for run in ours if name in run.names), None)

    def take(self, run: Run) -> Outcome:
        """A finished run's outcome, or its error raised."""
        self.forget(run)
        return run.task.result()

    def forget(self, run: Run) -> None:
        self._runs = [other for other in self._runs if other is not run]

    async def end(self) -> None:
        """Cancelling a run ends its seats' processes, and leaves its case fit to resume."""
        if tasks := [run.task for run in self._runs if run.task.cancel()]:
            await asyncio.wait(tasks, timeout=TIDYING_SECONDS)


GLANCE_SECONDS, HEARTBEAT_SECONDS = 0.25, 5.0

Cwd = Annotated[str, Field(description="The project's folder. Default: the one that you were started in.")]
Case = Annotated[str, Field(description="The case's id, from an earlier result.")]

CALLS_SEATS = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=True
)
"""Such a tool adds to the record and may spend money, though it changes no file of the user's."""


@dataclass(frozen=True)
class Serving:
    wait: float
    config: Path | None = None
    store: Path | None = None
    allow_prove: bool = False
    runs: Runs = field(default_factory=Runs)


ToolContext = Context[Serving, Any]


class Call:
    """One call of one tool."""

    def __init__(self, context: ToolContext, cwd: str) -> None:
        self._context, self._serving = context, context.request_context.lifespan_context
        self._runs = self._serving.runs
        self._told_at = time.monotonic()
        self._deadline, self._told = self._told_at + self._serving.wait, 0
        folder = Path(os.environ.get("CLAUDE_PROJECT_DIR", "")) / os.path.expanduser(cwd)  # noqa: PTH111 (never raises)
        project = Project(folder, store=self._serving.store)
        self._store, self._root = project.store, project.store.root.resolve() / project.store.worktree
        self.reading: dict[str, Any] = {"cwd": project.cwd, "store": self._serving.store}
        """Keyword arguments for an API function that calls no seat."""
        self.running: dict[str, Any] = {**self.reading, "config": self._serving.config}
        """And for one that does."""
        self.view = results.View(cwd=cwd)

    async def run_case(self, work: Work, case: str = "") -> str:
        """Open a case, or go on with `case`, and give the result or say that it is still running."""
        if case:
            case = self._store.find(case)
            if (run := self._runs.find(self._root, case)) and not run.task.done():
                raise DemurError(f"case {case} is still running. Call `show` to wait for it.")
            if run:
                self._runs.forget(run)
        return await self._await(self._runs.start(work, self._root, case))

    async def follow(self, name: str) -> str:
        """Wait for a case, whichever process runs it, and resume it if none does."""
        if run := self._runs.find(self._root, name):
            return await self._await(run)
        case = self._store.find(name or None)
        while True:
            state = await asyncio.to_thread(self._state, case)
            if run := self._runs.find(self._root, case):
                return await self._await(run)
            if state == "interrupted":
                return await self.run_case(
                    lambda tell: api.resume_async(case, progress=tell, **self.running), case
                )
            if state != "running":
                return await self._told_of(await asyncio.to_thread(api.show, case, **self.reading))
            if self._left <= 0:
                return results.running(case, ["another process"], self.view)
            await self._on_progresstbeat(f"case {case}: another process is running it")
            await asyncio.sleep(min(GLANCE_SECONDS, self._left))

    async def _await(self, run: Run) -> str:
        heard = len(run.events)
        while True:
            # Unlike `wait_for`, this leaves the task alone when the call is cancelled.
            await asyncio.wait([run.task], timeout=max(0, min(GLANCE_SECONDS, self._left)))
            news, heard = run.events[heard:], len(run.events)
            for event in news:
                words = event.state if event.state == "opened" else f"{event.who} {event.state} {event.turn}"
                await self._send_progress(f"case {event.case}: {words}")
            if run.task.done():
                return await self._told_of(self._runs.take(run))
            if self._left <= 0:
                return results.running(run.case or run.ticket, run.working, self.view)
            await self._on_progresstbeat(f"waiting for {', '.join(run.working) or 'the seats to get ready'}")

    async def _told_of(self, outcome: Outcome) -> str:
        return await asyncio.to_thread(results.told, outcome, self.view)

    @property
    def _left(self) -> float:
        return self._deadline - time.monotonic()

    def _state(self, case: str) -> str | None:
        return next((summary.state for summary in self._store.summaries() if summary.case == case), None)

    async def _on_progresstbeat(self, message: str) -> None:
        if time.monotonic() - self._told_at >= HEARTBEAT_SECONDS:
            await self._send_progress(message)

    async def _send_progress(self, message: str) -> None:
        self._told, self._told_at = self._told + 1, time.monotonic()
        await self._context.report_progress(self._told, message=message)
