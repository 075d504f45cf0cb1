"""Calls to seats, within their limits, and the masking of secrets in their replies and drafts.

JSON strings are decoded first, since an escape such as `\"` or `\u0041` would hide a secret. Only a string
that held one is rewritten, so the rest of the reply stays exactly as the seat wrote it.

Half a secret cannot be recognised, so whatever may yet turn out to be one is held back until it is whole.
"""

import asyncio
import json
import re
import string
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import islice

from demur.cases.replies import readable
from demur.seats.seat import LONGEST_DRAFT, MAX_REPLY_BYTES, Answer, Lookup, Request, Seat, SeatError
from demur.subjects.text.masking.api import mask
from demur.subjects.text.masking.keys import mask_keys, without_open_key
from demur.subjects.text.parts import estimate_tokens

_MOST_OBJECTS = 200
_OBJECT_START = re.compile(r'\{\s*"')
_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)("?)', re.DOTALL)
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_DECODER = json.JSONDecoder(strict=False)


def mask_reply(reply: str, known: Sequence[str], shown: str) -> str:
    """The reply without secrets. `shown` is the text, already masked, that the seat was given."""

    def mask_string(string: re.Match[str]) -> str:
        text = readable(unescape(string[1]))
        masked = _mask_new_lines(text, known, shown)
        return string[0] if masked == text else json.dumps(masked, ensure_ascii=False)[:-1] + string[2]

    pieces = []
    for piece, is_json in _split_at_objects(reply):
        masked = _STRING.sub(mask_string, piece)
        # In prose, the name that marks a value as a secret stands outside its quotation marks.
        pieces.append(masked if is_json else mask(masked, known)[0])
    return mask_keys("".join(pieces), known)


def unescape(body: str) -> str:
    """The text of a JSON string, given without its quotation marks. An invalid escape stays as it is."""
    return _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), body)


def _mask_new_lines(text: str, known: Sequence[str], shown: str) -> str:
    """A line that the seat was shown has passed the filter. Masked again without its file, it could lose
    more, and a quote of it would no longer be found.
    """
    text = mask_keys(text, known)
    lines = zip(text.split("\n"), mask(text, known)[0].split("\n"), strict=True)
    return "\n".join(line if line == masked or line.strip() in shown else masked for line, masked in lines)


def _split_at_objects(reply: str) -> Iterator[tuple[str, bool]]:
    """The reply in pieces, and whether each is a valid JSON object."""
    done = tried = 0
    starts = (found.start() for found in _OBJECT_START.finditer(reply) if found.start() >= tried)
    for start in islice(starts, _MOST_OBJECTS):
        try:
            tried = _DECODER.raw_decode(reply, start)[1]
        except json.JSONDecodeError as error:
            tried = error.pos
        except (ValueError, RecursionError):
            break
        else:
            yield reply[done:start], False
            yield reply[start:tried], True
            done = tried
    yield reply[done:], False


PAUSE = 0.08
"""Seconds between two tellings."""

_START = re.compile(r'\s*+(?:<(think|thinking)>.*?</\1>|(?!<think)).*?(?=\{\s*")', re.DOTALL)
_TOKEN = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*+)(?P<closed>")?(?P<key>\s*:)?|[{}\[\],]', re.DOTALL)
_QUOTED = re.compile(r"""(?<!\w)[bfru]?(["'`])(?:\\.|(?!\1).)*+(?P<closed>\1)?""")
_IN_A_WORD = string.ascii_letters + string.digits + string.punctuation


class Draft:
    def __init__(self, on_text: Callable[[str], None], secrets: Sequence[str]) -> None:
        self._on_text, self._secrets = on_text, secrets
        self._reply = self._told = ""
        self._due = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def write(self, reply: str) -> None:
        """Take the reply so far. The loop tells it, so that a listener's fault is never the seat's."""
        self._reply = reply
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(max(0.0, self._due - loop.time()), self.flush)

    def flush(self) -> None:
        self.stop()
        text, whole = text_so_far(self._reply[:LONGEST_DRAFT])
        text = mask(text if whole else _without_open_value(text, self._secrets), self._secrets)[0]
        self._due = asyncio.get_running_loop().time() + PAUSE
        if text != self._told:
            self._told = text
            self._on_text(text)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None


def _without_open_value(text: str, secrets: Sequence[str]) -> str:
    """The text without an unfinished last word, and without a quotation that its last line leaves open."""
    text = without_open_key(without_open_key(text, secrets).rstrip(_IN_A_WORD), secrets)
    for quoted in _QUOTED.finditer(text, text.rfind("\n") + 1):
        if not quoted["closed"]:
            return text[: quoted.start()].rstrip(_IN_A_WORD)
    return text


def text_so_far(reply: str) -> tuple[str, bool]:
    """The outermost object's `text`, and whether it has ended. Strict parsers refuse a fence or a slip."""
    start = _START.match(reply.removeprefix("\ufeff"))
    depth, wanted = 0, False
    for token in _TOKEN.finditer(start.string, start.end()) if start else ():
        if wanted and token["string"] is not None:
            whole = bool(token["closed"])
            text = unescape(token["string"])
            # An escape may be half written, and so may a pair of them.
            text = text if whole else re.sub(r"[\ud800-\udbff]?(?:\\u[0-9a-fA-F]{0,3})?\Z", "", text)
            return readable(text), whole
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        wanted = depth == 1 and bool(token["key"]) and token["string"].lower() == "text"
    return "", False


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

    def draft(self, on_text: Callable[[str], None]) -> Draft:
        return Draft(on_text, self._secrets)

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
        problem = f"the reply is over {MAX_REPLY_BYTES // 10**6} MB. Use another model."
        raise SeatError("too_large", problem, billed=True)
    return answer
