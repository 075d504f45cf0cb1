"""The HTTP client under every model API, and what its errors mean, the same for all providers.

A server gets the seat's own key and no header that an SDK took from the environment. Redirects are not
followed, a reply's size and the retries are bounded, and no error holds the key. A reply is read whole before
an SDK sees it, except within `streaming`.

Only error responses are searched for a cause, so a finding that mentions a rate limit is never mistaken for
one. A server that fails after its model has written may quote the model, so such a message is sealed.
"""

import asyncio
import json
import math
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2

from demur.seats.api.providers import Endpoint
from demur.seats.seat import IT_SAID, MAX_REPLY_BYTES, TURNED_AWAY, SeatError, own_words
from demur.system.retry_after import parse_retry_after

LONGEST_WAIT = 120.0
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


def own_error(error: BaseException | None) -> SeatError | None:
    """Find the `SeatError` that an SDK has wrapped, if there is one."""
    while error is not None and not isinstance(error, SeatError):
        error = error.__cause__
    return error


def refuses_stream(status: int, body: str) -> bool:
    return status in (404, 405, 501) or (status in (400, 403, 422, 500) and bool(_NO_STREAM.search(body)))


def fault(status: int, headers: Mapping[str, str], body: str, key_name: str | None) -> SeatError:
    """Explain an error response. Its text is sealed unless the status shows that no model ran."""
    if status in TURNED_AWAY or status < 400:
        return _classify(status, headers, body, key_name, f"HTTP {status}: {_message(body)}")
    error = _classify(status, headers, own_words(body), key_name, f"HTTP {status}")
    error.args = (f"{error}{IT_SAID}{_message(body)}",)
    return error


def _classify(
    status: int, headers: Mapping[str, str], body: str, key_name: str | None, said: str
) -> SeatError:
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
    return parse_retry_after(value)


def error_in(body: str) -> str | None:
    """The message of an error that was sent with HTTP 200, as some gateways do."""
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


ATTEMPTS = 4
FIRST_PAUSE = 0.5
MAX_STREAM_BYTES = 10 * MAX_REPLY_BYTES
"""Each token of a stream comes in an envelope of its own."""

T = TypeVar("T")

_KEPT_HEADERS = ("host", "accept", "content-type", "content-length", "anthropic-version", "anthropic-beta")
_KEY_HEADERS = {"anthropic": "x-api-key", "google": "x-goog-api-key"}


@dataclass
class StreamState:
    said_done: bool = False
    """Whether the stream ended with the `[DONE]` of Chat Completions."""


_STREAM: ContextVar[StreamState | None] = ContextVar("state", default=None)
_MAY_REPEAT: ContextVar[Callable[[], bool]] = ContextVar("may repeat", default=lambda: True)


@contextmanager
def streaming() -> Iterator[StreamState]:
    """Within this, a reply is passed on as it arrives. The caller retries, since only it can start over."""
    token = _STREAM.set(state := StreamState())
    try:
        yield state
    finally:
        _STREAM.reset(token)


@contextmanager
def repeating_if(allowed: Callable[[], bool]) -> Iterator[None]:
    """An attempt that may have been billed is followed by another only when `allowed` says so."""
    token = _MAY_REPEAT.set(allowed)
    try:
        yield
    finally:
        _MAY_REPEAT.reset(token)


def check_may_repeat(error: SeatError) -> None:
    """Raise `error` if its attempt may have been billed and the budget does not cover another."""
    if error.billed and not _MAY_REPEAT.get()():
        fix = "--max-cost does not cover another attempt, so you may need to raise it."
        raise error.with_fix(fix) from None


async def retried(attempt: Callable[[], Awaitable[T]]) -> T:
    """Call `attempt` until it raises no `RetryableError`, at most `ATTEMPTS` times."""
    for number in range(ATTEMPTS - 1):
        try:
            return await attempt()
        except RetryableError as error:
            check_may_repeat(error)
            await asyncio.sleep(FIRST_PAUSE * 2**number if error.wait is None else error.wait)
    return await attempt()


def broken_off(endpoint: Endpoint) -> RetryableError:
    return RetryableError("unreachable", f"{endpoint.url} broke off its reply. Try again.", billed=True)


def too_large() -> SeatError:
    size = MAX_REPLY_BYTES // 1_000_000
    return SeatError("too_large", f"the reply is over {size} MB. Check the server at base_url.", billed=True)


class HttpClient(httpx2.AsyncClient):
    """The client that is given to every provider's SDK."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        no_tls = endpoint.on_this_machine and endpoint.url.startswith("http:")
        self._settings: dict[str, Any] = {
            "timeout": timeout,
            # A proxy cannot reach this machine's loopback, and should not see what is sent there.
            "trust_env": not endpoint.on_this_machine,
            # Loading the certificates takes time. A context that has none trusts nobody.
            "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if no_tls else httpx2.create_ssl_context(),
            # The seat's queue limits its calls, and a connection that is dropped costs another handshake.
            "limits": httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        }
        super().__init__(**self._settings)
        self._idle: list[httpx2.AsyncClient] = [self]
        self._spares: list[httpx2.AsyncClient] = []
        self._endpoint = endpoint
        self._limits = httpx2.Timeout(timeout, connect=min(timeout, 10)).as_dict()

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        """Return a successful response, or raise `SeatError`."""
        request.headers = self._own_headers(request.headers)
        request.extensions = {**request.extensions, "timeout": self._limits}
        if _STREAM.get():
            return await self._send_once(request)
        response = await retried(lambda: self._send_once(request))
        # pydantic-ai reads OpenRouter's errors itself, with the status that they hold.
        if self._endpoint.provider != "openrouter":
            self._raise_error_in(response.content)
        return response

    def _raise_error_in(self, body: bytes) -> None:
        if said := error_in(self._endpoint.without_key(body.decode(errors="replace"))):
            problem = f"{self._endpoint.url} sent an error in place of a reply. Try again later."
            raise SeatError("error", f"{problem}{IT_SAID}{said}")

    def _own_headers(self, offered: httpx2.Headers) -> httpx2.Headers:
        headers = {name: offered[name] for name in _KEPT_HEADERS if name in offered}
        if key := self._endpoint.key:
            name = _KEY_HEADERS.get(self._endpoint.provider)
            headers |= {name: key} if name else {"authorization": f"Bearer {key}"}
        return httpx2.Headers({**headers, "user-agent": "demur", "accept-encoding": "identity"})

    async def _send_once(self, request: httpx2.Request) -> httpx2.Response:
        endpoint, state = self._endpoint, _STREAM.get()
        with self._explain_network_errors(), self._idle_client() as client:
            response = await httpx2.AsyncClient.send(client, request, stream=True, follow_redirects=False)
            headers = {"content-type": response.headers.get("content-type", "application/json")}
            if state and response.is_success and "event-stream" in headers["content-type"].lower():
                return httpx2.Response(
                    200, headers=headers, stream=_Events(response, state, self), request=request
                )
            body = await _read_bounded(response)
        if not response.is_success:
            text = endpoint.without_key(body.decode(errors="replace"))
            error = fault(response.status_code, response.headers, text, endpoint.key_name)
            if state and refuses_stream(response.status_code, text):
                raise StreamRefusedError(error.cause, str(error))
            raise error
        if state:
            if not body.lstrip().startswith((b"data:", b"event:", b":")):
                self._raise_error_in(body)
                raise StreamRefusedError("error", f"{endpoint.url} does not stream its replies.", billed=True)
            state.said_done = _says_done(body)
        return httpx2.Response(response.status_code, headers=headers, content=body, request=request)

    @contextmanager
    def _idle_client(self) -> Iterator[httpx2.AsyncClient]:
        """Use one client for each concurrent call: one with many connections scans them all each time."""
        if self._idle:
            client = self._idle.pop()
        else:
            self._spares.append(client := httpx2.AsyncClient(**self._settings))
        try:
            yield client
        finally:
            self._idle.append(client)

    async def aclose(self) -> None:
        for client in self._spares:
            await client.aclose()
        await super().aclose()

    @contextmanager
    def _explain_network_errors(self) -> Iterator[None]:
        endpoint = self._endpoint
        try:
            yield
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            fix = "Run: ollama serve" if endpoint.provider == "ollama" else "Check base_url and the network."
            reason = endpoint.without_key(str(error)) or "no answer"
            raise RetryableError("unreachable", f"cannot reach {endpoint.url} ({reason}). {fix}") from None
        except httpx2.TimeoutException:
            seconds = self._limits["read"]
            raise SeatError("timeout", f"no reply in {seconds:g} s. Set a longer timeout.") from None
        except httpx2.RequestError:
            raise broken_off(endpoint) from None


class _Events(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, state: StreamState, client: HttpClient) -> None:
        self._response, self._state, self._client = response, state, client

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, tail = 0, b""
        with self._client._explain_network_errors():
            async for chunk in self._response.aiter_bytes():
                size, tail = size + len(chunk), (tail + chunk)[-32:]
                if size > MAX_STREAM_BYTES:
                    raise too_large()
                self._state.said_done = _says_done(tail)
                yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


def _says_done(events: bytes) -> bool:
    return events.rstrip().endswith((b"\ndata: [DONE]", b"\ndata:[DONE]"))


async def _read_bounded(response: httpx2.Response) -> bytes:
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise too_large()
    finally:
        await response.aclose()
    return bytes(body)


_PATHS = {"anthropic": "/v1/models?limit=1000", "google": "/v1beta/models?pageSize=1000"}


class _SingleAttemptClient(HttpClient):
    """A client that does not retry, for when a person is waiting."""

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        request.headers = self._own_headers(request.headers)
        return await self._send_once(request)


async def fetch_json(endpoint: Endpoint, path: str, seconds: float) -> dict[str, Any]:
    """The JSON object at `path`, empty when the reply is anything else. A refusal raises `SeatError`."""
    headers = {"anthropic-version": "2023-06-01"} if endpoint.provider == "anthropic" else {}
    try:
        async with asyncio.timeout(seconds), _SingleAttemptClient(endpoint, 2 * seconds) as client:
            found = (await client.get(endpoint.url + path, headers=headers)).json()
    except TimeoutError:
        problem = f"{endpoint.url} gave no answer in {seconds:g} s. Check the server and the network."
        raise SeatError("unreachable", problem) from None
    except httpx2.InvalidURL:
        raise SeatError("unreachable", f"{endpoint.url} is not an address. Correct it.") from None
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


async def model_names(endpoint: Endpoint, seconds: float) -> list[str] | None:
    """List the server's models, which is free. None if it answers with something other than a list."""
    if endpoint.provider == "openrouter":
        # Its list is public, and so says nothing about the key.
        await fetch_json(endpoint, "/key", seconds)
    found = await fetch_json(endpoint, _PATHS.get(endpoint.provider, "/models"), seconds)
    field, name = ("models", "name") if endpoint.provider == "google" else ("data", "id")
    if field not in found:
        return None
    return [row[name].removeprefix("models/") for row in named_rows(found, field, name)]


def named_rows(found: dict[str, Any], field: str, name: str) -> list[dict[str, Any]]:
    """The objects listed under `field` that have a printable `name`."""
    listed = found[field] if isinstance(found.get(field), list) else []
    named = [row for row in listed if isinstance(row, dict) and isinstance(row.get(name), str)]
    return [row for row in named if row[name] and row[name].isprintable()]
