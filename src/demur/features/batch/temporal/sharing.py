"""One budget, and one limit for each provider, across processes. Both are kept by locks in the store.

The system drops a dead worker's locks. Its places are then free, and whatever it had set aside counts as
spent, since those calls may have been billed.
"""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from demur.cases.budget import Allowance, Budget
from demur.seats.seat import Seat
from demur.system.files import write_atomically
from demur.system.locks import locked

POLL_SECONDS = 0.05


@asynccontextmanager
async def place_in(folder: Path, limit: str, places: int) -> AsyncIterator[None]:
    """Wait until one of the limit's places is free, and hold it."""
    stem = limit.encode().hex()
    with ExitStack() as stack:
        while not any(_took(stack, folder / f"{stem}-{place}.lock") for place in range(places)):
            # At random, so that no worker always looks just after another.
            await asyncio.sleep(random.uniform(0, 2 * POLL_SECONDS))
        yield


def _took(stack: ExitStack, path: Path) -> bool:
    with suppress(TimeoutError):
        stack.enter_context(locked(path, patience=0))
        return True
    return False


class Ledger(BaseModel):
    spent: float = 0.0
    set_aside: dict[str, dict[int, float]] = {}
    """The worst case of each running call, by worker."""


class SharedBudget(Budget):
    def __init__(self, limit: float, path: Path, worker: str, is_alive: Callable[[str], bool]) -> None:
        super().__init__(limit)
        self._path, self._worker, self._is_alive = path, worker, is_alive

    @asynccontextmanager
    async def allow(self, seat: Seat, input_tokens: int, output_tokens: int) -> AsyncIterator[Allowance]:
        while (allowance := self._reserve(seat, input_tokens, output_tokens)) is None:
            await asyncio.sleep(4 * POLL_SECONDS)
        try:
            yield allowance
        finally:
            with self._ledger() as ledger:
                ledger.set_aside[self._worker].pop(id(allowance), None)
                ledger.spent += allowance.cost

    def extend(self, allowance: Allowance, cost: float) -> bool:
        with self._ledger() as ledger:
            fits = super().extend(allowance, cost)
            ledger.set_aside[self._worker][id(allowance)] = allowance.cost
        return fits

    def _reserve(self, seat: Seat, input_tokens: int, output_tokens: int) -> Allowance | None:
        """None while running calls may yet leave enough."""
        with self._ledger() as ledger:
            worst = seat.price(input_tokens, output_tokens)
            if worst and worst > self._left():
                if self._set_aside:
                    return None
                output_tokens = self._affordable(seat, input_tokens, output_tokens)
            allowance = Allowance(output_tokens, seat.price(input_tokens, output_tokens) or 0.0)
            ledger.set_aside[self._worker][id(allowance)] = allowance.cost
        return allowance

    @contextmanager
    def _ledger(self) -> Iterator[Ledger]:
        """Within the block, the base class reckons with every worker's calls."""
        with locked(self._path.with_suffix(".lock")):
            before = self._path.read_bytes() if self._path.exists() else b"{}"
            ledger = Ledger.model_validate_json(before)
            for worker in ledger.set_aside.keys() - {self._worker}:
                if not self._is_alive(worker):
                    ledger.spent += sum(ledger.set_aside.pop(worker).values())
            ledger.set_aside.setdefault(self._worker, {})
            self.spent = ledger.spent
            self._set_aside = [
                Allowance(0, cost) for own in ledger.set_aside.values() for cost in own.values()
            ]
            yield ledger
            if (after := ledger.model_dump_json().encode()) != before:
                write_atomically(self._path, after)
