"""The interface to a forge: a site such as GitHub, which hosts repositories and their pull requests.

To support another forge, subclass `Forge` in a folder of its own and add a row to `FORGES`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar, Literal, NamedTuple, Self

from demur.errors import DemurError
from demur.subjects.text.subject import Skipped

FORGES = {
    r"#?\d+|.*/pull/.*": "demur.forges.github.pull_request:GitHub",
}
"""For each form of `--pr`, the class that handles it. The first match wins, and only it is imported."""

BAD_REFERENCE = (
    "--pr takes a number, or a URL such as https://github.com/OWNER/NAME/pull/7. Give one of those."
)

Notify = Callable[[str], None]
"""Receives a sentence for the user, such as that a rate limit is being waited for."""


class ForgeError(DemurError):
    """A request to a forge failed. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NoAnswerError(ForgeError):
    """No usable answer came, so the request may or may not have taken effect."""


class CommentsRefusedError(ForgeError):
    """The forge did not accept a review's inline comments, and stored none of the review."""


class Change(NamedTuple):
    """What a pull request changes, as of one head commit."""

    head: str
    base: str
    diff: str
    skipped: Sequence[Skipped]
    """The files that the forge left out of the diff."""
    description: str = ""
    """The title and the description, as the author wrote them."""


class Line(NamedTuple):
    """A line of a diff. Only a removed line is on the old side."""

    number: int
    side: Literal["old", "new"]


class InlineComment(NamedTuple):
    """A comment to post on the lines from `start` to `end`, which are in one hunk."""

    path: str
    start: Line
    end: Line
    body: str


class PostedComment(NamedTuple):
    """A review's body or an inline comment that is on the pull request."""

    body: str
    commit: str | None
    url: str


class Forge(ABC):
    """One pull request on one forge. Every method that makes a request may raise `ForgeError`."""

    name: ClassVar[str]
    token_names: ClassVar[tuple[str, ...]]
    """The environment variables that may hold the user's token."""
    has_token: bool
    label: str
    """The pull request's name in messages, such as `acme/shop#7`."""
    url: str
    """An address that identifies the pull request, and stays the same after a push."""
    head_ref: str
    """The ref from which git can fetch the pull request's commits."""

    @classmethod
    @abstractmethod
    def resolve(cls, reference: str, server_url: str | None, cwd: Path, notify: Notify | None) -> Self:
        """Work out which pull request is meant, without a request. Bad input raises `DemurError`."""

    @abstractmethod
    def fetch_change(self) -> Change:
        """Read the change, and what its author says of it."""

    @abstractmethod
    def own_comments(self) -> list[PostedComment]:
        """List what the token's own account has posted. Reviews' bodies are in order, the oldest first."""

    @abstractmethod
    def post(self, commit: str, body: str, comments: Sequence[InlineComment]) -> PostedComment:
        """Post a review that neither approves nor blocks. It is never sent again after `NoAnswerError`."""


def find_forge(reference: int | str, server_url: str | None, cwd: Path, notify: Notify | None) -> Forge:
    """Return the forge for the pull request that the user named by its number or URL."""
    text = str(reference).strip()
    for pattern, class_name in FORGES.items():
        if re.fullmatch(pattern, text):
            forge_class: type[Forge] = resolve_name(class_name)
            return forge_class.resolve(text, server_url, cwd, notify)
    raise DemurError(BAD_REFERENCE)
