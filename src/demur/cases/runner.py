"""The one way to run a case.

    async with Runner(project) as runner:
        panel = runner.build_panel(CaseSettings(seats))
        await runner.prepare(panel)
        case = Case(protocol, brief, title, panel)
        step = await runner.find(case)  # Reuse, Resume or Start. It writes nothing.
        outcome = await runner.run(case)

A runner may run any number of cases, in a row or at once. They share its built seats, the limits on calls
at once, and its budget if it has one. A batch is many `run` calls; a dry run is `find` and an estimate.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, Self, cast

from demur.cases.budget import Budget
from demur.cases.calls import SeatPool
from demur.cases.floor import LiveFloor
from demur.cases.outcome import Outcome, Usage
from demur.cases.panel import CaseSettings, Panel, budget_warnings, recorded_settings
from demur.cases.progress import Listener, Progress
from demur.cases.project import Project
from demur.cases.protocol import BriefT, OutcomeT, Protocol
from demur.cases.reuse import (
    Policy,
    Resume,
    Reuse,
    Start,
    Step,
    cache_key,
    failure_key,
    is_signed_locally,
    lacks_turns,
    retry_key,
    signed,
)
from demur.cases.run import load_outcome, replay, run
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.cases.store.record import Record, cannot_write
from demur.errors import DemurError
from demur.model import Frozen
from demur.registry import find_hook
from demur.seats.kinds import build_seat
from demur.seats.seat import Seat, SeatSettings
from demur.subjects.repo.freeze import Selection
from demur.subjects.repo.repository import RepositoryCache
from demur.subjects.text.subject import Subject
from demur.system.locks import locked

POLL_SECONDS = 0.05
"""How often to look whether someone else has finished with a case."""
STAGGER_SECONDS = 0.03
"""The time between two starts, about the processor time of one case. Cases that start together take each
step together, and all wait for the last."""
FLUSH_SECONDS = 1.0
"""How often concurrent cases are flushed. One that waited for the disk after each entry would delay all."""

_PAID: ContextVar[list[Usage] | None] = ContextVar("paid", default=None)


class OutOfBudget(DemurError):
    """A case of a batch was not started, because the runner's budget has already refused a call."""


@dataclass(frozen=True)
class Case(Generic[BriefT, OutcomeT]):
    """A request to run one protocol on one brief. A stored case may satisfy it."""

    protocol: Protocol[BriefT, OutcomeT]
    brief: BriefT
    title: str
    panel: Panel
    policy: Policy = field(default_factory=Policy)

    def first_entry(self) -> Opened:
        """The entry with which its record would open, still without an id."""
        brief = self.brief.model_dump(mode="json")
        self.panel.refuse_if_edited(brief)
        settings = self.panel.settings
        return Opened(
            case="",
            protocol=self.protocol.name,
            version=self.protocol.version,
            title=self.title,
            brief=brief,
            seats=_as_tables(settings.seats),
            checks=_as_tables(settings.checks),
            max_cost=settings.max_cost,
            warnings=self.panel.warnings,
        )


AnyCase = Case[Any, Any]


class Runner:
    """Runs cases in one project. Close it, or use it in `async with`, to release the seats."""

    def __init__(
        self,
        project: Project,
        *,
        budget: Budget | None = None,
        limits: Mapping[str, int] = MappingProxyType({}),
        at_once: int | None = None,
    ) -> None:
        """With a `budget`, all cases share it; with none, each has its own `max_cost`.

        `limits` caps the calls at once, by the lower-case name of a seat or a provider.
        `at_once` caps the cases that run at once. Give it only if cases will run concurrently.
        """
        if budget:
            budget_warnings(budget.limit, {})
        self.project, self.budget, self.pool = project, budget, SeatPool()
        self._store, self._limits = project.store, limits
        self._slots = asyncio.Semaphore(at_once) if at_once else None
        self._next_start = 0.0
        self._preparing = asyncio.Lock()
        self._seats: dict[tuple[str, SeatSettings, tuple[str, ...]], Seat] = {}
        self._repositories = RepositoryCache(project.store.snapshot_dir)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.gather(*(seat.close() for seat in self._seats.values()), return_exceptions=True)

    async def freeze(self, cwd: Path, selection: Selection) -> Subject:
        """Freeze one of many subjects, reading each repository's state only once for all of them.

        `cwd` may be a bare repository if a commit is chosen. To see later edits, use `Project.freeze`.
        """
        if not cwd.is_dir():
            raise DemurError(f"{cwd} is not a folder. Name the repository's folder.")
        return await self.project.freeze(selection, cwd, self._repositories)

    def build_panel(
        self, settings: CaseSettings, scripted: Mapping[str, Seat] = MappingProxyType({})
    ) -> Panel:
        """Build and check the seats of a case, calling none.

        A `scripted` seat is code that costs nothing. Its `settings` must differ whenever its replies do.
        """
        key_names = settings.key_names(self.project.config)
        seats = {name: self._build_seat(name, table, key_names) for name, table in settings.seats.items()}
        scripted_settings = {name: seat.settings for name, seat in scripted.items()}
        settings = settings._replace(seats={**settings.seats, **scripted_settings})
        if self.budget:
            settings = settings._replace(max_cost=self.budget.limit)
        return Panel(self.project, settings, {**seats, **scripted}, self.pool, scripted)

    def recorded_panel(self, opened: Opened) -> Panel:
        """The seats with which a stored case goes on."""
        return self.build_panel(recorded_settings(opened, self.project.config))

    async def prepare(self, panel: Panel) -> None:
        """Download or load what the seats need. Do it before building a brief, which holds their sizes."""
        # One at a time, so that two downloads do not share a progress bar.
        async with self._preparing:
            for name in panel.seats:
                await panel.calls.prepare(name)

    async def find(self, case: AnyCase) -> Step:
        """What `run` would do with the case now. No seat is called, and no record is written."""
        return await self._find(case, case.first_entry())

    async def run(
        self,
        case: Case[BriefT, OutcomeT],
        *,
        fresh: bool = False,
        progress: Listener | None = None,
        borrow_from: Sequence[str] = (),
    ) -> OutcomeT:
        """Reuse, resume or start the case, and go on until it closes or must wait for a seat.

        With `fresh` it always starts. `borrow_from` names more cases whose answers it may take.
        """
        opened = case.first_entry()
        key = case.policy.key(opened)
        async with self._lock(key) if case.policy.exclusive else nullcontext():
            step = Start() if fresh else await self._find(case, opened)
            if isinstance(step, Reuse):
                outcome = load_outcome(step.stored) or await replay(step.stored)
                return cast(OutcomeT, outcome.model_copy(update={"reused": True}))
            if isinstance(step, Resume):
                panel = None if step.as_recorded else case.panel
                outcome = await self.resume(step.stored.opened.case, progress, panel, borrow_from)
                if not (step.retry and lacks_turns(outcome)):
                    return cast(OutcomeT, outcome)
                step = step.retry
            earlier_cases = tuple(dict.fromkeys([*borrow_from, *step.borrow_from]))
            opened = opened.model_copy(update={"lenders": earlier_cases})
            return cast(OutcomeT, await self._start(opened, [key], case.panel, progress))

    async def resume(
        self,
        case: str,
        progress: Listener | None = None,
        panel: Panel | None = None,
        borrow_from: Sequence[str] = (),
    ) -> Outcome:
        """Go on with the stored case that has this id, with its recorded seats unless given a `panel`."""
        async with self._slot(), self._open_record(case) as record:
            history = History(record.entries)
            if outcome := load_outcome(history):
                return outcome
            if panel is None:
                # A case that cannot be replayed is refused before a seat is built.
                await replay(history)
                panel = self.recorded_panel(history.opened)
            return await _run_and_tally(record, self.floor(record, panel, progress, borrow_from))

    async def retry(self, failed: History, progress: Listener | None = None) -> Outcome:
        """Try again the failed turns of a closed case.

        A closed record is never changed. A new case takes its answers and the rest of its budget.
        """
        old = failed.opened
        brief = old.brief
        if update_brief := find_hook(f"retry_brief:{old.protocol}"):
            brief = await asyncio.to_thread(update_brief, self.project, failed)
        panel = self.recorded_panel(old)
        panel.refuse_if_edited(brief)
        await self.prepare(panel)
        opened = old.model_copy(
            update={"brief": brief, "lenders": (old.case, *old.lenders), "spent_before": failed.spent()}
        )
        return await self._start(opened, [cache_key(opened), retry_key(old.case)], panel, progress)

    def floor(
        self, record: Record, panel: Panel, progress: Listener | None = None, borrow_from: Sequence[str] = ()
    ) -> LiveFloor:
        """The floor on which an open record takes its next turns and answers."""
        history = History(record.entries)
        opened = history.opened
        if not history.closed:
            panel.refuse_if_edited(opened.brief)
        if progress:
            progress(Progress(record.case, "opened", detail=opened.title))
        budget = self.budget or Budget(panel.settings.max_cost)
        budget.add_case(record.case, history.spent())
        earlier_cases = self._read_cases([*opened.lenders, *borrow_from])
        return LiveFloor(record, panel.calls, panel.query_context(opened), budget, progress, earlier_cases)

    async def _find(self, case: AnyCase, opened: Opened) -> Step:
        policy, confirm = case.policy, case.protocol.confirm_reuse
        step = policy.choose(opened, policy.find_stored(opened, self._store), self._store)
        if isinstance(step, Reuse) and confirm:
            still_true = await confirm(step.stored, opened, case.panel.query_context(opened))
            return step if still_true else Start()
        return step

    async def _start(
        self, opened: Opened, keys: Sequence[str], panel: Panel, progress: Listener | None
    ) -> Outcome:
        budget = self.budget
        shares_budget = budget is not None and budget.limit is not None
        async with self._slot():
            # Cases that run in a row are the steps of one command, which must still end with a report.
            is_over = budget and budget.ran_out and self._slots is not None
            if budget and is_over and any(seat.price(1000, 1000) for seat in panel.seats.values()):
                raise OutOfBudget(f"the budget of ${budget.limit:g} ran out before it started.")
            async with self._open_record(self._store.new_case()) as record:
                own_fields: dict[str, object] = {"case": record.case, "shares_budget": shares_budget}
                if budget:
                    budget.add_case(record.case, 0.0)
                    if self._slots is None:
                        # The cases run in a row, so this one may be resumed alone with what the others left.
                        own_fields["spent_before"] = budget.spent
                record.append(signed(opened.model_copy(update=own_fields)))
                for key in keys:
                    self._store.remember(key, record.case)
                outcome = await _run_and_tally(record, self.floor(record, panel, progress))
        if lacks_turns(outcome):
            self._store.remember(failure_key(opened), record.case)
        return outcome

    def _build_seat(self, name: str, settings: SeatSettings, key_names: tuple[str, ...]) -> Seat:
        identity = (name, settings, key_names)
        if identity not in self._seats:
            seat = build_seat(name, settings, key_names)
            if limited := limit_on(seat, self._limits):
                seat.queue, seat.concurrency = f"limit {limited}", self._limits[limited]
            self._seats[identity] = seat
        return self._seats[identity]

    def _read_cases(self, cases: Sequence[str]) -> list[History]:
        """The histories of these cases, without any that is gone, damaged or another machine's."""
        histories = []
        for case in dict.fromkeys(cases):
            with suppress(DemurError):
                histories.append(History(self._store.read(case)))
        return [history for history in histories if is_signed_locally(history.opened)]

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        """Wait until one more case may run."""
        if self._slots is None:
            yield
            return
        async with self._slots:
            now = asyncio.get_running_loop().time()
            start = max(now, self._next_start)
            self._next_start = start + STAGGER_SECONDS
            if start > now:
                await asyncio.sleep(start - now)
            yield

    @asynccontextmanager
    async def _open_record(self, case: str) -> AsyncIterator[Record]:
        """The case's record, locked. Where cases run concurrently, it is flushed in the background."""
        if self._slots is None:
            with self._store.open(case) as record:
                yield record
            return
        with self._store.open(case, lazy=True) as record:
            flusher = asyncio.ensure_future(_keep_flushed(record))
            try:
                yield record
            finally:
                flusher.cancel()
            if flusher.done() and not flusher.cancelled():
                flusher.result()
            await asyncio.to_thread(record.flush)

    @asynccontextmanager
    async def _lock(self, key: str) -> AsyncIterator[None]:
        """Wait to be the only one who works on this key. The system frees the lock if its owner dies."""
        path = self._store.index / f"{key}.lock"
        with ExitStack() as stack:
            while True:
                try:
                    path.parent.mkdir(exist_ok=True)
                    stack.enter_context(locked(path, patience=0))
                    break
                except TimeoutError:
                    await asyncio.sleep(POLL_SECONDS)
                except OSError as error:
                    raise cannot_write(path, error) from None
            # `demur resume` and `demur answer` lock only the case, not its key.
            with suppress(DemurError):
                case = self._store.recall(key)
                while case and self._store.is_running(case):
                    await asyncio.sleep(POLL_SECONDS)
            yield


@contextmanager
def tally() -> Iterator[list[Usage]]:
    """Collect the usage that is paid for within the block, and by the tasks that it starts."""
    paid: list[Usage] = []
    token = _PAID.set(paid)
    try:
        yield paid
    finally:
        _PAID.reset(token)


def limit_on(seat: Seat, limits: Mapping[str, int]) -> str | None:
    """The name of the limit that applies to a seat: its own, or else its provider's."""
    provider = (seat.settings.model or "command").partition(":")[0].strip().lower()
    if provider == "local":
        # Embedded models run one at a time, whatever the limit.
        return None
    return next((name for name in (seat.name.lower(), provider) if name in limits), None)


async def _run_and_tally(record: Record, floor: LiveFloor) -> Outcome:
    history = floor.history
    earlier_turns = history.answered.keys() | history.failed.keys()
    try:
        return await run(record, floor)
    finally:
        paid = _PAID.get()
        if paid is not None:
            paid.append(history.usage(without=earlier_turns))


async def _keep_flushed(record: Record) -> None:
    while True:
        await asyncio.sleep(FLUSH_SECONDS)
        await asyncio.to_thread(record.flush)


def _as_tables(settings: Mapping[str, Frozen]) -> dict[str, dict[str, Any]]:
    return {name: table.model_dump(mode="json", exclude_unset=True) for name, table in settings.items()}
