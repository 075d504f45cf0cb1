"""What the HTTP clients of all forges have in common.

No request leaves the API's scheme, host and port, whatever a redirect says.
A request that creates something is sent again only when the forge has said that it did not take it.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, TypeVar

import httpx2
from pydantic import TypeAdapter, ValidationError

from demur.forges.forge import ForgeError, NoAnswerError, Notify
from demur.system.network import explain_connection_error, socks_errors, transport_settings

T = TypeVar("T")

ATTEMPTS = 3
PAUSE = 1.0
LONGEST_WAIT = 120.0
"""Seconds. A rate limit that lasts longer is reported instead."""
DEFAULT_WAIT = 60.0
"""Seconds to wait when a rate limit names no time."""
MOST_PAGES = 100
MOST_REDIRECTS = 3


class ApiClient(ABC):
    """The client of one API. A subclass says how its forge words errors and rate limits."""

    name: ClassVar[str]
    token_name: ClassVar[str]
    """The environment variable that messages tell the user to set."""
    headers: ClassVar[Mapping[str, str]]

    def __init__(self, api: str, token: str | None, notify: Notify | None) -> None:
        self.api, self._token, self._notify = api, token, notify
        headers = {"user-agent": "demur", **self.headers}
        if token:
            headers["authorization"] = f"Bearer {token}"
        self._http = httpx2.Client(
            headers=headers,
            timeout=httpx2.Timeout(60, connect=10),
            transport=httpx2.HTTPTransport(**transport_settings(api)),
            trust_env=False,
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, shape: type[T]) -> T:
        return self._parse(self._request("GET", self.api + path), shape)

    def post(self, path: str, body: object, shape: type[T]) -> T:
        return self._parse(self._request("POST", self.api + path, body), shape)

    def delete(self, path: str) -> None:
        """Delete something, unless it is gone."""
        try:
            self._request("DELETE", self.api + path)
        except ForgeError as error:
            if error.status != 404:
                raise

    @abstractmethod
    def _read_error(self, response: httpx2.Response) -> str:
        """The forge's own words for a refusal. May raise if the body is not in the forge's format."""

    @abstractmethod
    def _advice(self, response: httpx2.Response) -> str:
        """What the user can do about a refusal."""

    @abstractmethod
    def _rate_limit_wait(self, response: httpx2.Response, attempt: int) -> float | None:
        """Seconds until a rate limit ends. None for any other refusal."""

    def _request(
        self,
        method: str,
        url: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        *,
        repeatable: bool = False,
    ) -> httpx2.Response:
        attempt = 0
        while True:
            attempt += 1
            try:
                response = self._send(method, url, body, headers)
            except NoAnswerError:
                if (method == "POST" and not repeatable) or attempt == ATTEMPTS:
                    raise
                time.sleep(PAUSE * attempt)
                continue
            if response.is_success:
                return response
            wait = self._rate_limit_wait(response, attempt)
            if wait is None:
                raise ForgeError(f"{self._describe(response)} {self._advice(response)}", response.status_code)
            if wait > LONGEST_WAIT or attempt == ATTEMPTS:
                more = "" if self._token else f", or set {self.token_name} for a higher limit"
                raise ForgeError(f"{self.name}'s rate limit is used up. Wait {wait / 60:.0f} min{more}.")
            if self._notify:
                self._notify(f"waiting {wait:.0f} s for {self.name}'s rate limit.")
            time.sleep(wait)

    def _send(
        self, method: str, url: str, body: object, headers: Mapping[str, str] | None
    ) -> httpx2.Response:
        for _ in range(MOST_REDIRECTS + 1):
            try:
                with socks_errors():
                    response = self._http.request(method, url, json=body, headers=headers)
            except (httpx2.RequestError, httpx2.InvalidURL) as error:
                cause = self._clean(str(error) or type(error).__name__)
                fix = explain_connection_error(error) or "Check the connection."
                raise NoAnswerError(f"no answer from {self.api} ({cause}). {fix}") from None
            if response.is_server_error:
                raise NoAnswerError(
                    f"{self._describe(response)} The fault is on its side.", response.status_code
                )
            if not response.has_redirect_location:
                return response
            url = self._same_origin_url(response, response.headers["location"])
        raise ForgeError(f"{self.api} redirects without end. Check the API's address.")

    def _same_origin_url(self, response: httpx2.Response, link: str) -> str:
        try:
            url, api = response.url.join(link), httpx2.URL(self.api)
            if (url.scheme, url.host, url.port, url.userinfo) == (api.scheme, api.host, api.port, b""):
                return str(url)
        except (httpx2.InvalidURL, ValueError):
            pass
        raise ForgeError(f"{self.api} pointed to another host, which is not followed. Check its address.")

    def _parse(self, response: httpx2.Response, shape: type[T]) -> T:
        try:
            return TypeAdapter(shape).validate_json(response.content)
        except ValidationError:
            raise NoAnswerError(
                f"{self.api} did not answer as {self.name}'s API does. Check its address."
            ) from None

    def _describe(self, response: httpx2.Response) -> str:
        try:
            words = self._read_error(response)
        except (ValueError, KeyError, TypeError, AttributeError):
            words = response.reason_phrase
        return f"{self.name} answered {response.status_code} ({self._clean(words)})."

    def _clean(self, words: str) -> str:
        words = words.replace(self._token, "[token]") if self._token else words
        return " ".join(words.split())[:300].rstrip(".")
