"""What a model API's errors mean, the same for all providers.

Only error responses are searched for a cause, so a finding that mentions a rate limit is never mistaken for
one. A server that fails after its model has written may quote the model, so such a message is sealed.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2

from demur.seats.api.providers import Endpoint
from demur.seats.retries import RetryableError
from demur.seats.seat import IT_SAID, MAX_REPLY_BYTES, TURNED_AWAY, SeatError, own_words
from demur.system.network import explain_connection_error
from demur.system.retry_after import parse_retry_after

LONGEST_WAIT = 120.0
MAX_STREAM_BYTES = 25 * MAX_REPLY_BYTES
"""Each token of a stream, and of a model's thinking, comes in an envelope of its own."""
_BAD_KEY = re.compile(r"api.key.not.valid|api_key_invalid|invalid.api.key|api.key.expired", re.I)
_USED_UP = re.compile(
    r"insufficient.(quota|balance|credits)|credit balance|billing.hard.limit|usage limits|PerDay", re.I
)
_NOT_IN_PLAN = re.compile(r"\blimit: 0\b")
_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|(prompt|input) is too long|input token count|maximum model length"
    r"|maximum prompt length",
    re.I,
)
_OUT_OF_RANGE = re.compile(r"tokens\W* must be less than")
"""Groq mentions the context window when only the output cap is too high."""
_OVER_RATE_LIMIT = re.compile(r"request too large", re.I)
"""One request has more tokens than the account may send in a minute, so waiting does not help."""
_NO_MODEL = re.compile(
    r"model.not.(found|exist)|invalid.model|not a valid model|unknown model|model identifier is invalid", re.I
)
_NO_STREAM = re.compile(r"\bstream\w* (is )?(not |un)supported|not support stream", re.I)
_OVERLOADED = re.compile(r"overload|capacity|high demand|rate.limit|throttl|unavailable", re.I)
_OVERLOAD_STATUSES = (402, 429, 502, 503, 504, 529)
_GATEWAY_GAVE_UP = (408, 504, 524)
"""A gateway stopped waiting. The model behind it may have gone on, and been billed."""
_STATUS_OF_TYPE = {"invalid_request_error": 400, "authentication_error": 401, "overloaded_error": 529}
_ADVICE = {
    "anthropic-workspace-id": 'Export the id as WORKSPACE_ID, and set headers = { anthropic-workspace-id = "WORKSPACE_ID" }.',  # noqa: E501
    r"cyber.?(policy|security)|content.(filter|management|policy)|usage polic": (
        "The provider's content policy stopped it. Use another model."
    ),
    "inference profile": "Name the model's inference profile, which starts with a region such as us. or eu.",
}


class RefusedError(SeatError):
    """A request that the server will not take as it is. Its `reason` may show what to change."""

    status: int = 400
    reason: str = ""
    """The server's own words. They may be sealed, so they are never shown."""


def own_error(error: BaseException | None) -> SeatError | None:
    """Find the `SeatError` that an SDK has wrapped, if there is one."""
    while error is not None and not isinstance(error, SeatError):
        error = error.__cause__
    return error


def broken_off(endpoint: Endpoint) -> RetryableError:
    return RetryableError("unreachable", f"{endpoint.url} broke off its reply. Try again.", billed=True)


@contextmanager
def explain_network_errors(endpoint: Endpoint, seconds: float, *, has_proxy: bool) -> Iterator[None]:
    """Raise `SeatError` in place of httpx2's errors. `seconds` is the timeout for a reply."""
    try:
        yield
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        fix = "Run: ollama serve" if endpoint.provider == "ollama" else "Check base_url and the network."
        if has_proxy:
            fix = "Check base_url, the network, and the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY."
        problem = f"cannot reach {endpoint.url} ({endpoint.without_key(str(error)) or 'no answer'})"
        raise RetryableError("unreachable", f"{problem}. {explain_connection_error(error) or fix}") from None
    except httpx2.TimeoutException:
        raise SeatError("timeout", f"no reply in {seconds:g} s. Set a longer timeout.") from None
    except httpx2.RequestError:
        raise broken_off(endpoint) from None


def too_large() -> SeatError:
    size = MAX_REPLY_BYTES // 1_000_000
    return SeatError("too_large", f"the reply is over {size} MB. Check the server at base_url.", billed=True)


def fault(status: int, headers: Mapping[str, str], body: str, endpoint: Endpoint) -> SeatError:
    """Explain an error response. Its text is sealed unless the status shows that no model ran."""
    body = endpoint.without_key(body)
    if status in TURNED_AWAY or status < 400:
        error = _classify(status, headers, body, endpoint, f"HTTP {status}: {_message(body)}")
    else:
        error = _classify(status, headers, own_words(body), endpoint, f"HTTP {status}")
        error.args = (f"{error}{IT_SAID}{_message(body)}",)
    if isinstance(error, RefusedError):
        error.status, error.reason = status, own_words(body)
    return error


def fault_in(body: str, endpoint: Endpoint) -> SeatError | None:
    """Explain an error that came with HTTP 200, as from a gateway or in a stream. None if it is no error."""
    found = _parse(body)
    if not (isinstance(found, dict) and found.get("error")):
        return None
    details = found["error"] if isinstance(found["error"], dict) else {}
    code = str(details.get("code"))
    if re.fullmatch(r"[45]\d\d", code):
        status = int(code)
    else:
        status = (
            400 if _TOO_LONG.search(own_words(body)) else _STATUS_OF_TYPE.get(str(details.get("type")), 500)
        )
    error = fault(status, {}, body, endpoint)
    error.billed |= isinstance(found.get("usage"), dict) and bool(found["usage"].get("completion_tokens"))
    return error


def _classify(status: int, headers: Mapping[str, str], body: str, endpoint: Endpoint, said: str) -> SeatError:
    wait = _retry_after(headers, body)
    if status in (401, 403) or _BAD_KEY.search(body):
        return RefusedError("not_logged_in", f"access was refused ({said}). {endpoint.login_advice}")
    if _NOT_IN_PLAN.search(body):
        fix = "Turn on billing for the key, or use another model."
        return SeatError("usage_limit", f"the key's plan does not include this model ({said}). {fix}")
    too_long = RefusedError("too_large", f"the request is too long ({said}).")
    if status == 413 or _OVER_RATE_LIMIT.search(body):
        return too_long
    # OpenRouter's 402 with Retry-After means that calls under way have reserved the balance.
    if (wait is None) if status == 402 else _USED_UP.search(body):
        fix = "Add credit, or use another model."
        return RefusedError("usage_limit", f"the quota is used up ({said}). {fix}")
    if _TOO_LONG.search(body) and status not in _OVERLOAD_STATUSES and not _OUT_OF_RANGE.search(body):
        return too_long
    if status in (402, 408, 409, 429) or (status >= 500 and status != 501 and not _NO_STREAM.search(body)):
        return _busy(status, said, wait or 0.0, body)
    if status == 404 or _NO_MODEL.search(body):
        fix = "Check the model's name and base_url."
        return RefusedError("bad_model", f"no such model or path ({said}). {fix}")
    if status == 407:
        fix = "Check the login in HTTP_PROXY or ALL_PROXY, or list the host in NO_PROXY."
        return SeatError("unreachable", f"the proxy refused the request ({said}). {fix}")
    if status < 400:
        return SeatError("error", f"the server redirects (HTTP {status}). Set base_url to the final address.")
    fixes = (fix for pattern, fix in _ADVICE.items() if re.search(pattern, body, re.I))
    fix = next(fixes, "Check the seat's settings.")
    return RefusedError("error", f"the request was rejected ({said}). {fix}")


def _busy(status: int, said: str, wait: float, body: str) -> SeatError:
    if wait > LONGEST_WAIT:
        minutes = math.ceil(wait / 60)
        problem = f"the limit resets in {minutes} minutes ({said})"
        return SeatError("usage_limit", f"{problem}. Try again then.")
    if status in (402, 429):
        fix = "Try again later, or set a lower concurrency."
        error = RetryableError("usage_limit", f"still rate limited ({said}). {fix}")
    else:
        message = f"the server keeps failing ({said}). Try again later."
        error = RetryableError("error", message, billed=status in _GATEWAY_GAVE_UP)
    error.wait = wait
    error.overload = status in _OVERLOAD_STATUSES or bool(_OVERLOADED.search(body))
    return error


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    # Gemini gives the delay in the body.
    delay = re.search(r'"retryDelay":\s*"([\d.]+)s"', body)
    value = headers.get("retry-after") or (delay[1] if delay else "")
    return parse_retry_after(value)


def _parse(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return body


def _message(body: str) -> str:
    found = _parse(body)
    for key in ("error", "Error", "message", "Message", "detail"):
        if isinstance(found, dict):
            found = found.get(key, found)
    return " ".join(str(found).split())[:300].rstrip(".") or "no reason given"
