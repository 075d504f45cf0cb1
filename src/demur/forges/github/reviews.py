"""The reviews on a pull request. Only what the token's own account wrote is ever returned."""

from collections.abc import Mapping, Sequence

from pydantic import AliasPath, BaseModel, Field

from demur.forges.github.address import Address
from demur.forges.github.client import Client, GitHubError, Unanswered

ACTIONS = "github-actions[bot]"


class _Account(BaseModel):
    login: str


class _Viewer(BaseModel):
    login: str = Field(ACTIONS, validation_alias=AliasPath("data", "viewer", "login"))


class Written(BaseModel):
    """A review, or one inline comment."""

    body: str | None = None
    user: _Account | None = None
    commit_id: str | None = None
    state: str = ""
    html_url: str = ""


class Reviews:
    def __init__(self, client: Client, address: Address) -> None:
        self._client, self._path = client, address.path
        self._login = _login(client)

    def own(self) -> list[Written]:
        """The oldest first."""
        return self._own("reviews")

    def own_comments(self) -> list[Written]:
        return self._own("comments")

    def leave(self, commit: str, body: str, comments: Sequence[Mapping[str, object]]) -> Written:
        """The event is fixed here, so nothing can approve a pull request or block it."""
        review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": list(comments)}
        return self._client.post(f"{self._path}/reviews", review, Written)

    def _own(self, kind: str) -> list[Written]:
        return [
            each
            for each in self._client.pages(f"{self._path}/{kind}", list[Written])
            if each.user and each.user.login == self._login and each.state != "PENDING"
        ]


def _login(client: Client) -> str:
    try:
        return client.get("/user", _Account).login
    except GitHubError as error:
        if error.status != 403:
            raise
    # An app's token, such as a workflow's, is no user. Only GraphQL says whose it is.
    try:
        return client.query("{ viewer { login } }", _Viewer).login.removesuffix("[bot]") + "[bot]"
    except GitHubError as error:
        if isinstance(error, Unanswered) or error.status not in (403, 404):
            raise
    return ACTIONS
