"""What the cases of one run share: the store, the config, built seats, their queues and the budget.

Cases on the same terms, the budget aside, have one key. Whoever holds that key's lock may work on them, so
no two rows or processes pay for the same call. The system drops the lock when its holder dies.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from hashlib import sha256
from pathlib import Path
from types import MappingProxyType

from demur.cases.budget import Budget
from demur.cases.calls import SeatPool
from demur.cases.outcome import Outcome, Usage
from demur.cases.project import CaseSettings, Project, Shared, Sitting, budget_warnings
from demur.cases.protocol import AnyProtocol
from demur.cases.reuse import fingerprint, is_signed_locally, signed
from demur.cases.run import load_outcome, run
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.cases.store.record import Record, cannot_write
from demur.config.messages import did_you_mean
from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.api.providers import PROVIDERS
from demur.seats.kinds import AGENTS, build_seat
from demur.seats.seat import Seat, SeatSettings
from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.repo.repository import RepositoryCache
from demur.subjects.text.subject import Subject
from demur.system.environment import secret_values
from demur.system.locks import locked

PAUSE = 0.05
"""Seconds between looks at a case that someone else is running."""
MOST_LENDERS = 32
STAGGER = 0.03
"""Seconds between starts, about the processor time of one case. Cases that start as one take each step as
one, and all wait for the last."""
FLUSH_EVERY = 1.0
"""Seconds. A case that waited for the disk after each entry would make every other case wait too."""

_PAID: ContextVar[list[Usage] | None] = ContextVar("paid", default=None)


class OutOfBudget(DemurError):
    """A case was not started, because the run's budget has already refused a call."""


@contextmanager
def tally() -> Iterator[list[Usage]]:
    """Collects what is paid for within the block, by tasks that it starts too."""
    paid: list[Usage] = []
    token = _PAID.set(paid)
    try:
        yield paid
    finally:
        _PAID.reset(token)


class Venue:
    def __init__(
        self, project: Project, at_once: int, max_cost: float | None, limits: Mapping[str, int]
    ) -> None:
        budget_warnings(max_cost, {})
        self.project, self.budget = project, Budget(max_cost)
        self._limits = _checked(limits, list(project.config.seats))
        self._room = asyncio.Semaphore(at_once)
        self._next_start = 0.0
        self._preparing = asyncio.Lock()
        self.lines = SeatPool()
        self._seats: dict[tuple[str, SeatSettings], Seat] = {}
        self._visits = RepositoryCache(project.store.vault)
        self._secrets = secret_values(project.config.key_names)
        project.store.create()

    async def close(self) -> None:
        await asyncio.gather(*(seat.close() for seat in self._seats.values()), return_exceptions=True)

    async def freeze(self, cwd: Path, selection: Selection) -> Subject:
        """`cwd` is the subject's repository, which may be bare if a commit is chosen."""
        if not cwd.is_dir():
            raise DemurError(f"{cwd} is not a folder. Name the repository's folder.")
        vault = self.project.store.vault
        return await asyncio.to_thread(
            freeze, selection, cwd=cwd, vault=vault, known_secrets=self._secrets, visits=self._visits
        )

    def seat(
        self, seats: Mapping[str, SeatSettings], scripted: Mapping[str, Seat] = MappingProxyType({})
    ) -> Sitting:
        """Build and check the seats, calling none."""
        built = {name: self._built(name, each) for name, each in seats.items() if name not in scripted}
        terms = CaseSettings(
            {**seats, **{name: each.settings for name, each in scripted.items()}}, max_cost=self.budget.limit
        )
        return Sitting(self.project, terms, Shared({**built, **scripted}, scripted, self.lines, self.budget))

    async def hold(
        self,
        rules: AnyProtocol,
        seats: Mapping[str, SeatSettings],
        brief: Callable[[Sitting], Frozen],
        title: str,
        *,
        scripted: Mapping[str, Seat] = MappingProxyType({}),
        lenders: Sequence[str] = (),
    ) -> Outcome:
        """One case, doing only what is missing.

        A closed twin is returned, and an open one resumed. A twin with failed turns is held anew, and lends
        its answers. A scripted seat costs nothing, and its `settings` must differ whenever its words do.
        """
        sitting = self.seat(seats, scripted)
        async with self._preparing:
            await sitting.prepare()
        opened = sitting.opening(rules, brief(sitting), title)
        key = _key(opened)
        async with self._alone(key):
            twin = await self._twin(key)
            if twin and not twin.closed:
                async with self._record(twin.opened.case, sitting) as record:
                    outcome = await _go_on(sitting, record, lenders)
                if not (twin.failed and _lacks_turns(outcome)):
                    return outcome
            elif twin and (closed := load_outcome(twin)) and not _lacks_turns(closed):
                return closed.model_copy(update={"reused": True, "title": title})
            earlier = (twin.opened.case, *twin.opened.lenders) if twin else ()
            lenders = tuple(dict.fromkeys((*lenders, *earlier[:MOST_LENDERS])))
            async with self._record(None, sitting) as record:
                own = {
                    "case": record.case,
                    "lenders": lenders,
                    "shares_budget": self.budget.limit is not None,
                }
                record.append(signed(opened.model_copy(update=own)))
                self.project.store.remember(key, record.case)
                return await _go_on(sitting, record, ())

    def standing(self, opened: Opened) -> tuple[str, bool]:
        """The key of such a case, and whether `hold` would return it from the store. It waits for nobody."""
        key, store = _key(opened), self.project.store
        with suppress(DemurError):
            if case := store.recall(key):
                twin = History(store.read(case))
                if (
                    is_signed_locally(twin.opened)
                    and _key(twin.opened) == key
                    and (closed := load_outcome(twin))
                ):
                    return key, not _lacks_turns(closed)
        return key, False

    @asynccontextmanager
    async def _record(self, case: str | None, sitting: Sitting) -> AsyncIterator[Record]:
        """The case's record, or a new one's, when there is room to run it."""
        store, budget = self.project.store, self.budget
        with ExitStack() as stack:
            async with self._room:
                now = asyncio.get_running_loop().time()
                start = max(now, self._next_start)
                self._next_start = start + STAGGER
                if start > now:
                    await asyncio.sleep(start - now)
                if not case and budget.ran_out and any(x.price(1000, 1000) for x in sitting.seats.values()):
                    raise OutOfBudget(f"the budget of ${budget.limit:g} ran out before it started.")
                record = stack.enter_context(store.open(case or store.new_case(), lazy=True))
                flushing = asyncio.ensure_future(_keep_flushed(record))
                try:
                    yield record
                finally:
                    flushing.cancel()
            if flushing.done() and not flushing.cancelled():
                flushing.result()
            await asyncio.to_thread(record.flush)

    def _built(self, name: str, settings: SeatSettings) -> Seat:
        if (name, settings) not in self._seats:
            seat = build_seat(name, settings, self.project.config.key_names)
            if limited := limit_on(seat, self._limits):
                seat.queue, seat.concurrency = f"limit {limited}", self._limits[limited]
            self._seats[name, settings] = seat
        return self._seats[name, settings]

    @asynccontextmanager
    async def _alone(self, key: str) -> AsyncIterator[None]:
        path = self.project.store.index / f"{key}.lock"
        with ExitStack() as stack:
            while True:
                try:
                    path.parent.mkdir(exist_ok=True)
                    stack.enter_context(locked(path, patience=0))
                    break
                except TimeoutError:
                    await asyncio.sleep(PAUSE)
                except OSError as error:
                    raise cannot_write(path, error) from None
            yield

    async def _twin(self, key: str) -> History | None:
        """The last case with this key, once `demur resume` or `demur answer` has let go of it."""
        store = self.project.store
        with suppress(DemurError):
            if case := store.recall(key):
                while store.is_running(case):
                    await asyncio.sleep(PAUSE)
                history = History(store.read(case))
                if is_signed_locally(history.opened) and _key(history.opened) == key:
                    return history
        return None


def limit_on(seat: Seat, limits: Mapping[str, int]) -> str | None:
    """The seat's own limit, or else its provider's. Embedded models take turns, whatever the limit."""
    provider = (seat.settings.model or "command").partition(":")[0].strip().lower()
    limited = next((each for each in (seat.name.lower(), provider) if each in limits), None)
    return None if provider == "local" else limited


async def _keep_flushed(record: Record) -> None:
    while True:
        await asyncio.sleep(FLUSH_EVERY)
        await asyncio.to_thread(record.flush)


async def _go_on(sitting: Sitting, record: Record, lenders: Sequence[str]) -> Outcome:
    floor = sitting.floor(record, None, lenders)
    history = floor.history
    before = history.answered.keys() | history.failed.keys()
    try:
        return load_outcome(history) or await run(record, floor)
    finally:
        if (paid := _PAID.get()) is not None:
            paid.append(history.usage(without=before))


def _lacks_turns(outcome: Outcome) -> bool:
    return outcome.closed and bool(outcome.failures) and not outcome.complete


def _key(opened: Opened) -> str:
    """Not that of a single review, which may follow up another and so leave dismissed findings out."""
    terms = fingerprint(opened.model_copy(update={"max_cost": None}))
    # One run may hold the same change in two trees, and each must find its own case again.
    tree = opened.tree if opened.brief.get("look_up") else None
    return sha256(f"batch {terms}{tree or ''}".encode()).hexdigest()


def _checked(limits: Mapping[str, int], seats: Sequence[str]) -> dict[str, int]:
    known = [*PROVIDERS, *AGENTS, "command", "local", *(name.lower() for name in seats)]
    for name, most in limits.items():
        if name.lower() not in known:
            raise DemurError(
                f"--limit {name}: there is no such provider or seat. {did_you_mean(name, known)}"
                f"Name one of {', '.join(known)}."
            )
        if most < 1:
            raise DemurError(f"--limit {name}={most} would let no call out. Give 1 or more.")
    return {name.lower(): most for name, most in limits.items()}
