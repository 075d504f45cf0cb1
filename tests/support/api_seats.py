"""Asking an API seat at a `ModelServer`."""

import asyncio

from demur.seats.kinds import build_seat
from demur.seats.seat import Request, SeatError, SeatSettings

KEY = "key-" + "of-this-seat"
SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"type": "string"}},
    "required": ["verdict"],
    "additionalProperties": False,
}


def ask(model, url, *, times=1, material="A change.", cap=32_000, **settings):
    """The last answer, or the `SeatError`."""

    async def run():
        seat = build_seat("a", SeatSettings(model=model, base_url=url, **settings))
        await seat.prepare()
        try:
            request = Request(
                "case", "turn", "a", "review", "Be exact.", material, " Review it.", SCHEMA, cap
            )
            return [await seat.ask(request) for _ in range(times)][-1]
        except SeatError as error:
            return error
        finally:
            await seat.close()

    return asyncio.run(run())
