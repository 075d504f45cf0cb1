"""Calling seats: within each one's time and concurrency, and with no secret in what comes back."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field

from demur.cases.draft import Draft
from demur.cases.replies import readable
from demur.cases.reply_masking import mask_reply
from demur.seats.seat import MAX_REPLY_BYTES, Answer, Lookup, Request, Seat, SeatError
from demur.subjects.text.masking import mask, mask_keys
from demur.subjects.text.parts import estimate_tokens

LASTING = ("not_logged_in", "usage_limit", "bad_model", "unknown_flag")
"""After one of these, a seat is not called again in the same case."""


@dataclass
class SeatPool:
    """What is known of seats that may sit on several cases at once."""

    queues: dict[str, asyncio.Semaphore] = field(default_factory=dict)
    prepared: dict[Seat, asyncio.Future[None]] = field(default_factory=dict)
    refused: dict[Seat, SeatError] = field(default_factory=dict)
    """A usage limit is not here, since it may have lifted by the next case."""
    gate: Callable[[Seat], AbstractAsyncContextManager[object]] = nullcontext
    """A limit that other processes share. A call passes it after its seat's queue."""


class Calls:
    def __init__(
        self,
        seats: Mapping[str, Seat],
        secrets: Sequence[str],
        pool: SeatPool | None = None,
        scripted: Collection[str] = (),
    ) -> None:
        self.seats, self.scripted = seats, scripted
        self._secrets = secrets
        self._pool = pool or SeatPool()
        self._out: dict[str, SeatError] = {}

    async def prepare(self, name: str) -> None:
        seat, prepared = self.seats[name], self._pool.prepared
        if seat not in prepared or prepared[seat].cancelled():
            prepared[seat] = asyncio.ensure_future(seat.prepare())
        await prepared[seat]

    async def call(self, request: Request, started: Callable[[], None]) -> Answer:
        """`started` is told when the seat's queue lets the call go out."""
        seat = self.seats[request.seat]
        await self.prepare(seat.name)
        queue = self._pool.queues.setdefault(seat.queue, asyncio.Semaphore(seat.concurrency))
        async with queue, self._pool.gate(seat):
            if out := self._out.get(seat.name) or self._pool.refused.get(seat):
                raise SeatError(out.cause, str(out))
            started()
            try:
                return self.cleaned(await _in_time(seat, request), request)
            except SeatError as error:
                said = mask(readable(str(error)), self._secrets)[0]
                safe = SeatError(error.cause, said, billed=error.billed)
                if error.cause in LASTING:
                    self._out[seat.name] = safe
                    if error.cause != "usage_limit":
                        self._pool.refused[seat] = safe
                raise safe from None

    def draft(self, tell: Callable[[str], None]) -> Draft:
        return Draft(tell, self._secrets)

    def cleaned(self, answer: Answer, request: Request) -> Answer:
        shown = "\n".join([request.prompt, *(lookup.result for lookup in answer.lookups)])
        text = mask_reply(readable(answer.text), self._secrets, shown)
        cost = answer.cost
        if cost is None:
            sent = answer.input_tokens or estimate_tokens(request.system + request.prompt)
            cost = self.seats[request.seat].price(sent, answer.output_tokens or estimate_tokens(text))
        lookups = tuple(
            Lookup(
                tool=mask(readable(lookup.tool), self._secrets)[0],
                arguments=mask_reply(readable(lookup.arguments), self._secrets, shown),
                result=mask_keys(readable(lookup.result), self._secrets),
            )
            for lookup in answer.lookups
        )
        model = answer.model and mask_keys(readable(answer.model), self._secrets)
        return answer.model_copy(update={"text": text, "model": model, "cost": cost, "lookups": lookups})


async def _in_time(seat: Seat, request: Request) -> Answer:
    try:
        async with asyncio.timeout(seat.timeout):
            answer = await seat.ask(request)
    except TimeoutError:
        raise SeatError(
            "timeout", f"no answer within {seat.timeout:g} s. Raise the seat's timeout."
        ) from None
    if len(answer.text) > MAX_REPLY_BYTES:
        raise SeatError("too_large", f"the reply is over {MAX_REPLY_BYTES // 10**6} MB. Seat another model.")
    return answer
