"""Sends the requests of the clouds' libraries with demur's proxy and CAs.

botocore and requests each read other variables, and botocore has no SOCKS. Both let a caller supply the
response to a request that they have built and signed. They are extras, so each is imported where it is used.
"""

import ssl
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import Any

import httpx2

from demur.errors import DemurError
from demur.seats.api.errors import MAX_STREAM_BYTES, explain_network_errors, too_large
from demur.seats.api.providers import Endpoint
from demur.seats.seat import SeatError
from demur.system.network import socks_errors, transport_settings

LOGIN_SECONDS = 60.0


class Exchange:
    """One request and its response, on a connection of its own. A network failure raises `SeatError`."""

    def __init__(self, request: Any, endpoint: Endpoint, seconds: float, ca_file: str | None = None) -> None:
        """`request` is either library's prepared request. `ca_file` adds to the trusted CAs."""
        url = httpx2.URL(request.url)
        settings = transport_settings(str(url))
        if ca_file:
            _add_authorities(settings["verify"], ca_file)
        # A login goes to another host than the seat's.
        host = replace(endpoint, url=f"{url.scheme}://{url.netloc.decode()}")
        self._errors = partial(explain_network_errors, host, seconds, has_proxy=bool(settings["proxy"]))
        self._transport = httpx2.HTTPTransport(**settings)
        sent = httpx2.Request(
            request.method,
            url,
            headers=dict(request.headers),
            content=request.body,
            extensions={"timeout": httpx2.Timeout(seconds, connect=min(seconds, 10)).as_dict()},
        )
        with self._errors(), socks_errors():
            self.response = self._transport.handle_request(sent)

    def stream(self) -> Iterator[bytes]:
        """The body as it arrives, still encoded."""
        size = 0
        with closing(self), self._errors():
            for chunk in self.response.iter_raw():
                size += len(chunk)
                if size > MAX_STREAM_BYTES:
                    raise too_large()
                yield chunk

    def close(self) -> None:
        self._transport.close()


def _add_authorities(context: ssl.SSLContext, ca_file: str) -> None:
    try:
        context.load_verify_locations(ca_file)
    except OSError:
        raise DemurError(
            f"AWS_CA_BUNDLE, or ca_bundle in your AWS config, names {ca_file}, from which no certificate can "
            "be read. Set it to a PEM file of CA certificates, or remove it."
        ) from None


def route_botocore(session: Any, endpoint: Endpoint, seconds: float) -> None:
    """Send the requests of every client of this botocore session, including those that fetch a login."""
    from botocore.awsrequest import AWSResponse

    ca_file = session.get_config_variable("ca_bundle")
    if ca_file:
        _add_authorities(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ca_file)

    def send(request: Any, event_name: str, **_: object) -> Any:
        limit = seconds if ".bedrock-runtime." in event_name else LOGIN_SECONDS
        exchange = Exchange(request, endpoint, limit, ca_file)
        return AWSResponse(request.url, exchange.response.status_code, exchange.response.headers, exchange)

    session.register("before-send", send)


class LoginSession:
    """A requests session for a login library. Only HTTPS is taken over: metadata servers use plain HTTP."""

    def __init__(self, endpoint: Endpoint) -> None:
        import requests
        import urllib3

        self.failure: SeatError | None = None
        """Why the last request failed, which the libraries would report as a missing login."""
        login = self

        class Adapter(requests.adapters.HTTPAdapter):
            def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
                login.failure = None
                try:
                    exchange = Exchange(request, endpoint, LOGIN_SECONDS)
                    body = BytesIO(b"".join(exchange.stream()))
                except SeatError as error:
                    login.failure = SeatError("unreachable", str(error))
                    raise requests.ConnectionError(str(error)) from None
                headers, status = dict(exchange.response.headers), exchange.response.status_code
                raw = urllib3.HTTPResponse(body, headers, status, preload_content=False)
                return self.build_response(request, raw)

        self.session = requests.Session()
        self.session.mount("https://", Adapter())
