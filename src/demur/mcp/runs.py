"""The cases that this server is running. A run belongs to the server, not to the call that began it.

So a call may time out or be cancelled and lose nothing. A run is kept until a call has taken its outcome
or its error; from then on the record is the only state.
"""

import asyncio
from collections.abc import Callable, Coroutine
from itertools import count
from pathlib import Path
from typing import Any

from demur.cases.outcome import Outcome
from demur.cases.progress import Listener, Progress

Work = Callable[[Listener], Coroutine[Any, Any, Outcome]]

TIDYING_SECONDS = 10.0


class Run:
    def __init__(self, work: Work, store: Path, case: str, ticket: str) -> None:
        self.store, self.case = store, case
        self.ticket = ticket
        """Stands for the id until the case opens, which a model's download can put off for minutes."""
        self.events: list[Progress] = []
        self.task = asyncio.create_task(work(self._hear))
        # An error that no call comes back for is no fault of the server's, to be logged at exit.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    @property
    def working(self) -> list[str]:
        """The seats and checks that have a turn in hand."""
        latest = {event.turn: event for event in self.events}
        return sorted({event.who for event in latest.values() if event.state == "started"})

    def _hear(self, event: Progress) -> None:
        self.case = event.case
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
        return next((run for run in ours if name in (run.case, run.ticket)), None)

    def take(self, run: Run) -> Outcome:
        """A finished run's outcome, or its error raised."""
        self.forget(run)
        return run.task.result()

    def forget(self, run: Run) -> None:
        self._runs = [each for each in self._runs if each is not run]

    async def end(self) -> None:
        """Cancelling a run ends its seats' processes, and leaves its case fit to resume."""
        if tasks := [run.task for run in self._runs if run.task.cancel()]:
            await asyncio.wait(tasks, timeout=TIDYING_SECONDS)
