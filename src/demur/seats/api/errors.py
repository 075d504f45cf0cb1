"""Why a model API said no, whether asking again can help, and what the user can do about it.

Only error responses come here, so a finding that mentions a rate limit is never mistaken for one. But a
server that fails after its model has written may repeat that, so such a message is sealed like a reply.
"""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from demur.seats.seat import IT_SAID, SeatError

LONGEST_WAIT = 120.0
TURNED_AWAY = (401, 402, 403, 404, 405, 413, 429, 501)
"""With these statuses no model has written anything."""
_ECHO = (
    r"parsing tool call|failed to parse input|failed_generation\W{1,3}:"
    r"|(?:parsing|validation) failed: (?:text|value):|error executing tool|last StructuredOutput error"
)
"""What comes before a model's words: in Ollama, llama.cpp, Groq, OpenCode, Gemini CLI and Claude Code."""

_BAD_KEY = re.compile(r"api.key.not.valid|api_key_invalid|invalid.api.key|api.key.expired", re.I)
_USED_UP = re.compile(
    r"insufficient.(quota|balance|credits)|credit balance|billing.hard.limit|usage limits|PerDay", re.I
)
_TOO_LONG = re.compile(r"context.(length|window|size)|prompt is too long|input token count", re.I)
_NO_MODEL = re.compile(r"model.not.(found|exist)|invalid.model|not a valid model|unknown model", re.I)
_NO_STREAM = re.compile(r"\bstream", re.I)
_NO_SCHEMA = re.compile(r"schema|response.format|output.(config|format)|structured.output", re.I)


class RetryableError(SeatError):
    """A failure that may be gone after `wait` seconds, or after a pause of our choice when that is None."""

    wait: float | None = None


class SchemaRefusedError(SeatError):
    """The server does not take a JSON schema, or not this one."""


class StreamRefusedError(SeatError):
    """The server does not stream, or not this request."""


class NotStreamedError(SeatError):
    """The server was asked for a stream and sent a whole reply, which is paid for and so must be used."""

    def __init__(self, body: bytes) -> None:
        super().__init__("error", "the server sent a whole reply where a stream was asked for.")
        self.body = body


def own_error(error: BaseException | None) -> SeatError | None:
    """The `SeatError` that an SDK has wrapped, if there is one."""
    while error is not None and not isinstance(error, SeatError):
        error = error.__cause__
    return error


def own_words(said: str) -> str:
    """An error's text, up to where it is known to repeat a model. Only this part may name a cause."""
    return re.split(_ECHO, said, maxsplit=1, flags=re.IGNORECASE)[0]


def with_fix(error: SeatError, fix: str) -> SeatError:
    """The fix goes before anything that is sealed."""
    shown, mark, sealed = str(error).partition(IT_SAID)
    return SeatError(error.cause, f"{shown} {fix}{mark}{sealed}", billed=error.billed)


def refuses_stream(status: int, body: str) -> bool:
    return status in (404, 405, 501) or (status in (400, 403, 422, 500) and bool(_NO_STREAM.search(body)))


def fault(status: int, headers: Mapping[str, str], body: str, key_name: str | None) -> SeatError:
    if status in TURNED_AWAY or status < 400:
        return _fault(status, headers, body, key_name, f"HTTP {status}: {_message(body)}")
    error = _fault(status, headers, own_words(body), key_name, f"HTTP {status}")
    error.args = (f"{error}{IT_SAID}{_message(body)}",)
    return error


def _fault(status: int, headers: Mapping[str, str], body: str, key_name: str | None, said: str) -> SeatError:
    if status in (401, 403) or _BAD_KEY.search(body):
        fix = f"Check the key in {key_name}." if key_name else "Name the key's variable in api_key_env."
        return SeatError("not_logged_in", f"access was refused ({said}). {fix}")
    if status == 402 or _USED_UP.search(body):
        return SeatError("usage_limit", f"the quota is used up ({said}). Add credit or seat another model.")
    if status in (408, 409, 429) or status >= 500:
        return _busy(status, said, _retry_after(headers, body))
    if status == 413 or _TOO_LONG.search(body):
        return SeatError("too_large", f"the request is too long ({said}). Set a lower context_tokens.")
    if status == 404 or _NO_MODEL.search(body):
        return SeatError("bad_model", f"no such model or path ({said}). Check the model's name and base_url.")
    if status < 400:
        return SeatError("error", f"the server redirects (HTTP {status}). Set base_url to the final address.")
    kind = SchemaRefusedError if _NO_SCHEMA.search(body) else SeatError
    return kind("error", f"the request was rejected ({said}). Check the seat's settings.")


def _busy(status: int, said: str, wait: float | None) -> SeatError:
    if wait is not None and wait > LONGEST_WAIT:
        minutes = math.ceil(wait / 60)
        return SeatError("usage_limit", f"the limit resets in {minutes} minutes ({said}). Try again then.")
    if status == 429:
        error = RetryableError(
            "usage_limit", f"still rate limited ({said}). Try later, or set a lower concurrency."
        )
    else:
        error = RetryableError("error", f"the server keeps failing ({said}). Try again later.")
    error.wait = wait
    return error


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    # Gemini gives the delay in the body.
    delay = re.search(r'"retryDelay":\s*"([\d.]+)s"', body)
    value = headers.get("retry-after") or (delay[1] if delay else "")
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def error_in(body: str) -> str | None:
    """Some gateways send their error with HTTP 200."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return None
    return _message(body) if isinstance(found, dict) and found.get("error") else None


def _message(body: str) -> str:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        found = body
    for key in ("error", "message", "detail"):
        if isinstance(found, dict):
            found = found.get(key, found)
    return " ".join(str(found).split())[:300].rstrip(".") or "no reason given"
