"""The HTTP client for one GitHub: its REST API and its GraphQL API."""

import time
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel

from demur.forges.forge import ForgeError
from demur.forges.http import DEFAULT_WAIT, MOST_PAGES, PAUSE, ApiClient
from demur.system.retry_after import parse_retry_after

T = TypeVar("T")

JSON, DIFF = "application/vnd.github+json", "application/vnd.github.diff"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _Error(BaseModel):
    message: str
    type: str = ""


class _Errors(BaseModel):
    errors: list[_Error] = []


class Client(ApiClient):
    name = "GitHub"
    token_name = "GITHUB_TOKEN"
    headers = {"accept": JSON, "x-github-api-version": "2022-11-28"}  # noqa: RUF012 (a ClassVar in the base)

    def diff(self, path: str) -> bytes:
        return self._request("GET", self.api + path, headers={"accept": DIFF}).content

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

    def patch(self, path: str, body: object) -> None:
        self._request("PATCH", self.api + path, body)

    def query(self, query: str, shape: type[T], **variables: object) -> T:
        """Send a GraphQL request, whose errors come with the status 200."""
        url = self.api.removesuffix("/v3") + "/graphql"
        response = self._request("POST", url, {"query": query, "variables": variables}, repeatable=True)
        if errors := self._parse(response, _Errors).errors:
            words = self._clean("; ".join(error.message for error in errors))
            status = 403 if errors[0].type == "FORBIDDEN" else None
            raise ForgeError(f"GitHub answered: {words}. Check the token's permissions.", status)
        return self._parse(response, shape)

    def _read_error(self, response: httpx2.Response) -> str:
        body: Any = response.json()
        messages = [body["message"]]
        for detail in body.get("errors", ()):
            messages.append(detail.get("message") if isinstance(detail, dict) else detail)
        return "; ".join(dict.fromkeys(str(message) for message in messages if message))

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

    def _rate_limit_wait(self, response: httpx2.Response, attempt: int) -> float | None:
        """Seconds until a rate limit ends, in the order that GitHub documents."""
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
