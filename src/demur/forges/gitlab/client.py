"""The HTTP client for one GitLab: its REST API and its GraphQL API."""

from typing import TypeVar

import httpx2
from pydantic import BaseModel

from demur.forges.forge import ForgeError
from demur.forges.http import DEFAULT_WAIT, MOST_PAGES, ApiClient
from demur.system.retry_after import parse_retry_after

T = TypeVar("T")

PAGE_SIZE = 30
"""A full list of 3,000 changed files then fits in `MOST_PAGES`, and no page is slow for GitLab to make."""


class _Error(BaseModel):
    message: str


class _Errors(BaseModel):
    errors: list[_Error] = []


class Client(ApiClient):
    name = "GitLab"
    token_name = "GITLAB_TOKEN"
    headers = {"accept": "application/json"}  # noqa: RUF012 (a class variable in the base class)

    def pages(self, path: str, shape: type[list[T]]) -> list[T]:
        """GitLab's paging links name its configured host, which may differ from ours, so none is used."""
        items: list[T] = []
        for page in range(1, MOST_PAGES + 1):
            response = self._request("GET", f"{self.api}{path}?per_page={PAGE_SIZE}&page={page}")
            items += self._parse(response, shape)
            if not response.headers.get("x-next-page"):
                return items
        raise ForgeError(f"{path} has more than {MOST_PAGES} pages, which is more than demur reads.")

    def put(self, path: str, body: object) -> None:
        self._request("PUT", self.api + path, body)

    def query(self, query: str, shape: type[T], **variables: object) -> T:
        """Send a GraphQL query, whose errors come with the status 200."""
        url = self.api.removesuffix("/v4") + "/graphql"
        response = self._request("POST", url, {"query": query, "variables": variables}, repeatable=True)
        if errors := self._parse(response, _Errors).errors:
            words = self._clean("; ".join(error.message for error in errors))
            raise ForgeError(f"GitLab answered: {words}. demur needs GitLab 16.4 or later.")
        return self._parse(response, shape)

    def _read_error(self, response: httpx2.Response) -> str:
        body = response.json()
        return str(body.get("message") or body.get("error_description") or body["error"])

    def _advice(self, response: httpx2.Response) -> str:
        if response.status_code not in (401, 403, 404):
            return "Check the merge request on GitLab."
        if not self._token:
            return "Check the project and number; a private project needs GITLAB_TOKEN."
        if response.status_code == 401:
            return "Set GITLAB_TOKEN to an access token that has not expired. CI_JOB_TOKEN cannot be used."
        if response.request.method != "GET":
            return "The token needs the scope `api` and the role Developer."
        return "Check the project and number, and that the token has the scope `read_api` or `api` there."

    def _rate_limit_wait(self, response: httpx2.Response, attempt: int) -> float | None:
        if response.status_code != 429:
            return None
        seconds = parse_retry_after(response.headers.get("retry-after", ""))
        return DEFAULT_WAIT if seconds is None else seconds
