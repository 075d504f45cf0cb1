"""The HTTP client under every model API, so that all providers keep the same rules.

A server gets the seat's own key and no header that an SDK took from the environment. Redirects are not
followed, a reply is bounded while it is read, retries are bounded, and no error holds the key.
A reply is read whole before an SDK sees it, except within `streaming`.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2

from demur.seats.api.errors import (
    NotStreamedError,
    RetryableError,
    StreamRefusedError,
    fault,
    refuses_stream,
    with_fix,
)
from demur.seats.api.providers import Endpoint
from demur.seats.seat import MAX_REPLY_BYTES, SeatError

ATTEMPTS = 4
FIRST_PAUSE = 0.5
MAX_STREAM_BYTES = 10 * MAX_REPLY_BYTES
"""Each token of a stream comes in an envelope of its own."""

T = TypeVar("T")

_KEPT_HEADERS = ("host", "accept", "content-type", "content-length", "anthropic-version", "anthropic-beta")
_KEY_HEADERS = {"anthropic": "x-api-key", "google": "x-goog-api-key"}


@dataclass
class Flow:
    said_done: bool = False
    """Whether the stream ended with the `[DONE]` of Chat Completions."""


_FLOW: ContextVar[Flow | None] = ContextVar("flow", default=None)
_IN_HAND: ContextVar[bytes | None] = ContextVar("in hand", default=None)
_MAY_REPEAT: ContextVar[Callable[[], bool]] = ContextVar("may repeat", default=lambda: True)


@contextmanager
def streaming() -> Iterator[Flow]:
    """Events pass as they come. A request gets one attempt, since only its reader can start again."""
    token = _FLOW.set(flow := Flow())
    try:
        yield flow
    finally:
        _FLOW.reset(token)


@contextmanager
def in_hand(body: bytes) -> Iterator[None]:
    """Nothing is sent: an SDK gets this body to parse."""
    token = _IN_HAND.set(body)
    try:
        yield
    finally:
        _IN_HAND.reset(token)


@contextmanager
def repeating_if(allowed: Callable[[], bool]) -> Iterator[None]:
    """An attempt that may have been billed is followed by another only when `allowed` says so."""
    token = _MAY_REPEAT.set(allowed)
    try:
        yield
    finally:
        _MAY_REPEAT.reset(token)


async def retried(attempt: Callable[[], Awaitable[T]]) -> T:
    for number in range(ATTEMPTS - 1):
        try:
            return await attempt()
        except RetryableError as error:
            if error.billed and not _MAY_REPEAT.get()():
                why = "--max-cost does not cover another attempt, so you may need to raise it."
                raise with_fix(error, why) from None
            await asyncio.sleep(FIRST_PAUSE * 2**number if error.wait is None else error.wait)
    return await attempt()


def broken_off(endpoint: Endpoint) -> RetryableError:
    return RetryableError("unreachable", f"{endpoint.url} broke off its reply. Try again.", billed=True)


def too_large() -> SeatError:
    size = MAX_REPLY_BYTES // 1_000_000
    return SeatError("too_large", f"the reply is over {size} MB. Check the server at base_url.", billed=True)


class HttpClient(httpx2.AsyncClient):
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
        if (body := _IN_HAND.get()) is not None:
            return httpx2.Response(
                200, headers={"content-type": "application/json"}, content=body, request=request
            )
        request.headers = self._own_headers(request.headers)
        request.extensions = {**request.extensions, "timeout": self._limits}
        return await (self._send_once(request) if _FLOW.get() else retried(lambda: self._send_once(request)))

    def _own_headers(self, offered: httpx2.Headers) -> httpx2.Headers:
        headers = {name: offered[name] for name in _KEPT_HEADERS if name in offered}
        if key := self._endpoint.key:
            name = _KEY_HEADERS.get(self._endpoint.provider)
            headers |= {name: key} if name else {"authorization": f"Bearer {key}"}
        return httpx2.Headers({**headers, "user-agent": "demur", "accept-encoding": "identity"})

    async def _send_once(self, request: httpx2.Request) -> httpx2.Response:
        endpoint, flow = self._endpoint, _FLOW.get()
        with self._explaining(), self._alone() as client:
            response = await httpx2.AsyncClient.send(client, request, stream=True, follow_redirects=False)
            headers = {"content-type": response.headers.get("content-type", "application/json")}
            if flow and response.is_success and "event-stream" in headers["content-type"].lower():
                return httpx2.Response(
                    200, headers=headers, stream=_Events(response, flow, self), request=request
                )
            body = await _read_bounded(response)
        if not response.is_success:
            text = endpoint.without_key(body.decode(errors="replace"))
            error = fault(response.status_code, response.headers, text, endpoint.key_name)
            if flow and refuses_stream(response.status_code, text):
                raise StreamRefusedError(error.cause, str(error))
            raise error
        if flow:
            if not body.lstrip().startswith((b"data:", b"event:", b":")):
                raise NotStreamedError(body)
            flow.said_done = _says_done(body)
        return httpx2.Response(response.status_code, headers=headers, content=body, request=request)

    @contextmanager
    def _alone(self) -> Iterator[httpx2.AsyncClient]:
        """A client to each call at once. One that has many connections looks at them all for every call."""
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
    def _explaining(self) -> Iterator[None]:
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
    def __init__(self, response: httpx2.Response, flow: Flow, wire: HttpClient) -> None:
        self._response, self._flow, self._wire = response, flow, wire

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, tail = 0, b""
        with self._wire._explaining():
            async for chunk in self._response.aiter_bytes():
                size, tail = size + len(chunk), (tail + chunk)[-32:]
                if size > MAX_STREAM_BYTES:
                    raise too_large()
                self._flow.said_done = _says_done(tail)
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
