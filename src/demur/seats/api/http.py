"""The HTTP client under every model API.

A server gets the seat's own key and headers, and no header that an SDK took from the environment. Redirects
are not followed, a reply's size is bounded, and no error holds the key. A reply is read
whole before an SDK sees it, except within `streaming`.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2

from demur.seats.api.clouds import check_login
from demur.seats.api.errors import MAX_STREAM_BYTES, explain_network_errors, fault, fault_in, too_large
from demur.seats.api.providers import CLOUDS, Endpoint
from demur.seats.seat import MAX_REPLY_BYTES, SeatError
from demur.system.network import socks_errors, transport_settings

_KEPT_HEADERS = ("host", "accept", "content-type", "content-length", "anthropic-version", "anthropic-beta")
_KEY_HEADERS = {"anthropic": "x-api-key", "google": "x-goog-api-key", "azure": "api-key"}
_PATHS = {"anthropic": "/v1/models?limit=1000", "google": "/v1beta/models?pageSize=1000"}


@dataclass
class StreamState:
    said_done: bool = False
    """Whether the stream ended with the `[DONE]` of Chat Completions."""
    whole_reply: bytes | None = None
    """What a server sent in place of a stream. The next request gets it back, and is not sent."""


class NotAStream(Exception):
    """The server ignored the request for a stream. Its reply is in the `StreamState`."""


_STREAM: ContextVar[StreamState | None] = ContextVar("state", default=None)


@contextmanager
def streaming() -> Iterator[StreamState]:
    """Within this, a reply is passed on as it arrives."""
    token = _STREAM.set(state := StreamState())
    try:
        yield state
    finally:
        _STREAM.reset(token)


class HttpClient(httpx2.AsyncClient):
    """The client that is given to every provider's SDK. It makes one attempt for each request."""

    def __init__(self, endpoint: Endpoint, timeout: float, token: Callable[[], str] | None = None) -> None:
        """`token` gets a bearer token from a cloud's login, for an endpoint with no key. It may block."""
        self._settings = transport_settings(endpoint.url)
        self._idle = [httpx2.AsyncHTTPTransport(**self._settings)]
        self._transports = list(self._idle)
        super().__init__(transport=self._idle[0], timeout=timeout, trust_env=False)
        self._endpoint, self._token, self._seconds = endpoint, token, timeout
        self._limits = httpx2.Timeout(timeout, connect=min(timeout, 10)).as_dict()

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        """Return a successful response, or raise `SeatError`."""
        state = _STREAM.get()
        if state and state.whole_reply is not None:
            json_type = {"content-type": "application/json"}
            return httpx2.Response(200, headers=json_type, content=state.whole_reply, request=request)
        request.headers = await self._own_headers(request.headers)
        request.extensions = {**request.extensions, "timeout": self._limits}
        with self._explain_network_errors():
            response = await self._open(request)
            headers = {"content-type": response.headers.get("content-type", "application/json")}
            if state and response.is_success and "event-stream" in headers["content-type"].lower():
                events = _Events(response, state, self)
                return httpx2.Response(200, headers=headers, stream=events, request=request)
            body = await _read_bounded(response)
        text = body.decode(errors="replace")
        if not response.is_success:
            raise fault(response.status_code, response.headers, text, self._endpoint)
        if error := fault_in(text, self._endpoint):
            raise error
        if state:
            if not body.lstrip().startswith((b"data:", b"event:", b":")):
                state.whole_reply = body
                raise NotAStream
            state.said_done = _says_done(body)
        return httpx2.Response(response.status_code, headers=headers, content=body, request=request)

    async def _own_headers(self, offered: httpx2.Headers) -> httpx2.Headers:
        headers = httpx2.Headers({name: offered[name] for name in _KEPT_HEADERS if name in offered})
        headers.update({"user-agent": "demur", "accept-encoding": "identity"})
        key = self._endpoint.key
        if key and (name := _KEY_HEADERS.get(self._endpoint.provider)):
            headers[name] = key
        elif token := key or (self._token and await asyncio.to_thread(self._token)):
            headers["authorization"] = f"Bearer {token}"
        headers.update(dict(self._endpoint.headers))
        return headers

    async def _open(self, request: httpx2.Request) -> httpx2.Response:
        """Use one transport for each concurrent call: one with many connections scans them all each time."""
        if self._idle:
            transport = self._idle.pop()
        else:
            self._transports.append(transport := httpx2.AsyncHTTPTransport(**self._settings))
        try:
            with socks_errors():
                response = await transport.handle_async_request(request)
        finally:
            self._idle.append(transport)
        response.request = request
        return response

    async def aclose(self) -> None:
        for transport in self._transports:
            await transport.aclose()
        await super().aclose()

    def _explain_network_errors(self) -> AbstractContextManager[None]:
        return explain_network_errors(self._endpoint, self._seconds, has_proxy=bool(self._settings["proxy"]))


class _Events(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, state: StreamState, client: HttpClient) -> None:
        self._response, self._state, self._client = response, state, client

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, line_size, tail = 0, 0, b""
        with self._client._explain_network_errors():
            async for chunk in self._response.aiter_bytes():
                size, tail = size + len(chunk), (tail + chunk)[-32:]
                _, line_end, rest = chunk.rpartition(b"\n")
                line_size = len(rest) + (0 if line_end else line_size)
                if size > MAX_STREAM_BYTES or line_size > MAX_REPLY_BYTES:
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


async def fetch_json(endpoint: Endpoint, path: str, seconds: float) -> dict[str, Any]:
    """The JSON object at `path`, empty when the reply is anything else. A refusal raises `SeatError`."""
    headers = {"anthropic-version": "2023-06-01"} if endpoint.provider == "anthropic" else {}
    try:
        async with asyncio.timeout(seconds), HttpClient(endpoint, 2 * seconds) as client:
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
    if endpoint.provider in CLOUDS:
        # Their lists do not show what an account may call, so only the login is tried.
        await asyncio.to_thread(check_login, endpoint)
        return None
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
