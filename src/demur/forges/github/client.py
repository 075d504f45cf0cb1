"""The HTTP client for one GitHub API.

No request leaves that API's scheme, host and port, whatever a redirect or a paging link says.
A request that creates something is sent again only when GitHub has said that it did not take it.
"""

import time
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, TypeAdapter, ValidationError

from demur.forges.forge import ForgeError, NoAnswerError, Notify
from demur.system.network import explain_connection_error, socks_errors, transport_settings
from demur.system.retry_after import parse_retry_after

T = TypeVar("T")

JSON, DIFF = "application/vnd.github+json", "application/vnd.github.diff"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
ATTEMPTS = 3
PAUSE = 1.0
LONGEST_WAIT = 120.0
"""Seconds. A rate limit that lasts longer is reported instead."""
DEFAULT_WAIT = 60.0
"""What GitHub asks for when a limit names no time."""
MOST_PAGES = 100
MOST_REDIRECTS = 3


class _Error(BaseModel):
    message: str
    type: str = ""


class _Errors(BaseModel):
    errors: list[_Error] = []


class Client:
    def __init__(self, api: str, token: str | None, notify: Notify | None) -> None:
        self.api, self._token, self._notify = api, token, notify
        self._origin = httpx2.URL(api)
        headers = {"user-agent": "demur", "x-github-api-version": "2022-11-28"}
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

    def diff(self, path: str) -> bytes:
        return self._request("GET", self.api + path, accept=DIFF).content

    def pages(self, path: str, shape: type[list[T]]) -> list[T]:
        items: list[T] = []
        url = f"{self.api}{path}?per_page=100"
        for _ in range(MOST_PAGES):
            response = self._request("GET", url)
            items += self._parse(response, shape)
            link = response.links.get("next", {}).get("url")
            if not link:
                return items
            url = self._same_origin_url(response, link)
        raise ForgeError(f"{path} has more than {MOST_PAGES} pages, which is more than demur reads.")

    def post(self, path: str, body: object, shape: type[T]) -> T:
        return self._parse(self._request("POST", self.api + path, body), shape)

    def patch(self, path: str, body: object) -> None:
        self._request("PATCH", self.api + path, body)

    def delete(self, path: str) -> None:
        """Delete something, unless it is gone."""
        try:
            self._request("DELETE", self.api + path)
        except ForgeError as error:
            if error.status != 404:
                raise

    def query(self, query: str, shape: type[T], **variables: object) -> T:
        """Send a GraphQL request, whose errors come with the status 200."""
        url = self.api.removesuffix("/v3") + "/graphql"
        response = self._request("POST", url, {"query": query, "variables": variables}, repeatable=True)
        if errors := self._parse(response, _Errors).errors:
            words = self._clean("; ".join(error.message for error in errors))
            status = 403 if errors[0].type == "FORBIDDEN" else None
            raise ForgeError(f"GitHub answered: {words}. Check the token's permissions.", status)
        return self._parse(response, shape)

    def _request(
        self, method: str, url: str, body: object = None, accept: str = JSON, *, repeatable: bool = False
    ) -> httpx2.Response:
        attempt = 0
        while True:
            attempt += 1
            try:
                response = self._send(method, url, body, accept)
            except NoAnswerError:
                if (method == "POST" and not repeatable) or attempt == ATTEMPTS:
                    raise
                time.sleep(PAUSE * attempt)
                continue
            if response.is_success:
                return response
            wait = _rate_limit_wait(response, attempt)
            if wait is None:
                raise ForgeError(f"{self._describe(response)} {self._advice(response)}", response.status_code)
            if wait > LONGEST_WAIT or attempt == ATTEMPTS:
                more = "" if self._token else ", or set GITHUB_TOKEN for a higher limit"
                raise ForgeError(f"GitHub's rate limit is used up. Wait {wait / 60:.0f} min{more}.")
            if self._notify:
                self._notify(f"waiting {wait:.0f} s for GitHub's rate limit.")
            time.sleep(wait)

    def _send(self, method: str, url: str, body: object, accept: str) -> httpx2.Response:
        for _ in range(MOST_REDIRECTS + 1):
            try:
                with socks_errors():
                    response = self._http.request(method, url, json=body, headers={"accept": accept})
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
            url, origin = response.url.join(link), self._origin
            if (url.scheme, url.host, url.port, url.userinfo) == (
                origin.scheme,
                origin.host,
                origin.port,
                b"",
            ):
                return str(url)
        except (httpx2.InvalidURL, ValueError):
            pass
        raise ForgeError(f"{self.api} pointed to another host, which is not followed. Check its address.")

    def _parse(self, response: httpx2.Response, shape: type[T]) -> T:
        try:
            return TypeAdapter(shape).validate_json(response.content)
        except ValidationError:
            raise NoAnswerError(
                f"{self.api} did not answer as GitHub's API does. Check its address."
            ) from None

    def _describe(self, response: httpx2.Response) -> str:
        try:
            body: Any = response.json()
            messages = [body["message"]]
            for detail in body.get("errors", ()):
                messages.append(detail.get("message") if isinstance(detail, dict) else detail)
            words = "; ".join(dict.fromkeys(str(message) for message in messages if message))
        except (ValueError, KeyError, TypeError, AttributeError):
            words = response.reason_phrase
        return f"GitHub answered {response.status_code} ({self._clean(words)})."

    def _clean(self, words: str) -> str:
        words = words.replace(self._token, "[token]") if self._token else words
        return " ".join(words.split())[:300].rstrip(".")

    def _advice(self, response: httpx2.Response) -> str:
        if response.status_code not in (401, 403, 404):
            return "Check the pull request on GitHub."
        if not self._token:
            return "Check the repository and number; a private repository needs GITHUB_TOKEN or GH_TOKEN."
        if response.status_code == 401:
            return "Set GITHUB_TOKEN to a valid token."
        if response.request.method != "GET":
            return "The token needs the permission `pull-requests: write`, which a fork's workflow lacks."
        return "Check the repository and number, and that the token may read its contents and pull requests."


def _rate_limit_wait(response: httpx2.Response, attempt: int) -> float | None:
    """Seconds until a rate limit ends, in the order that GitHub documents. None for any other refusal."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    seconds = parse_retry_after(headers.get("retry-after", ""))
    if seconds is not None:
        return seconds
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(float(headers["x-ratelimit-reset"]) - time.time(), 0) + PAUSE
    limited = response.status_code == 429 or "rate limit" in response.text.lower()
    return DEFAULT_WAIT * attempt if limited else None
