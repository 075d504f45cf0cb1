"""The cap on cost. A call's worst case is set aside before it starts, so no reply can overspend."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from demur.seats.seat import Seat, SeatError, TurnBudget

SHORTEST_USEFUL_REPLY = 2000
"""Tokens. With less, a reply would be paid for and then cut off."""


@dataclass(eq=False)
class Allowance:
    output_tokens: int
    cost: float
    """The worst case, until the caller puts the real cost here."""
    lost: float = 0.0
    """The part of `cost` that is for attempts which broke off, each at its worst case."""
    broke_off: bool = False
    """Whether there was such an attempt and it has a price. With no limit, `lost` does not show it."""


class Budget:
    def __init__(self, limit: float | None) -> None:
        self.limit, self.spent = limit, 0.0
        self.ran_out = False
        """Whether a call has been refused."""
        self._cases: set[str] = set()
        self._set_aside: list[Allowance] = []
        self._settled = asyncio.Event()

    def add_case(self, case: str, spent: float) -> None:
        """Count what a case had spent when it first came under this budget."""
        if case not in self._cases:
            self._cases.add(case)
            self.spent += spent

    @asynccontextmanager
    async def allow(self, seat: Seat, input_tokens: int, output_tokens: int) -> AsyncIterator[Allowance]:
        """Wait until the call fits, shorten its reply if only that makes it fit, or raise `SeatError`."""
        worst = seat.worst_price(input_tokens, output_tokens) if self.limit is not None else None
        while worst and worst > self._left() and self._set_aside:
            self._settled.clear()
            await self._settled.wait()
        if worst and worst > self._left():
            output_tokens = self._affordable(seat, input_tokens, output_tokens)
            worst = seat.worst_price(input_tokens, output_tokens)
        allowance = Allowance(output_tokens, worst or 0.0)
        self._set_aside.append(allowance)
        try:
            yield allowance
        finally:
            self._set_aside.remove(allowance)
            self.spent += allowance.cost
            self._settled.set()

    def extend(self, allowance: Allowance, cost: float) -> bool:
        """Raise a running call's worst case, if that fits now. Two calls that waited could wait for ever."""
        if self.limit is not None:
            if cost - allowance.cost > self._left():
                return False
            allowance.cost = max(allowance.cost, cost)
        return True

    def for_turn(self, allowance: Allowance, seat: Seat, on_raise: Callable[[], None]) -> TurnBudget:
        """How a running call asks for more. `on_raise` is called before the call may spend it."""

        def raise_to(cost: float) -> bool:
            before = allowance.cost
            fits = self.extend(allowance, cost)
            if allowance.cost > before:
                on_raise()
            return fits

        def price_attempt() -> float:
            paid = (turn_budget.so_far.cost or 0.0) if turn_budget.so_far else 0.0
            return max(allowance.cost - allowance.lost - paid, 0.0)

        def lose(cost: float) -> None:
            allowance.lost += cost
            allowance.broke_off = seat.price(1, 1) != 0

        def repeat() -> bool:
            attempt = price_attempt()
            if fits := raise_to(allowance.cost + attempt):
                lose(attempt)
            return fits

        turn_budget = TurnBudget(
            reserve=lambda cost: raise_to(cost + allowance.lost),
            repeat=repeat,
            write_off=lambda: lose(price_attempt()),
        )
        return turn_budget

    def _left(self) -> float:
        return (self.limit or 0.0) - self.spent - sum(allowance.cost for allowance in self._set_aside)

    def _affordable(self, seat: Seat, input_tokens: int, wanted: int) -> int:
        least = min(wanted, SHORTEST_USEFUL_REPLY)
        for tokens in (*range(wanted, least, -500), least):
            if (seat.worst_price(input_tokens, tokens) or 0.0) <= self._left():
                return tokens
        self.ran_out = True
        raise SeatError(
            "budget",
            f"the budget of ${self.limit:g} does not cover this call (${self.spent:.4f} spent). "
            "Raise --max-cost, or see what it takes with --dry-run.",
        )
