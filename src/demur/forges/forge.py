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
    r"[#!]?\d+|.*/merge_requests/\d.*": "demur.forges.gitlab.merge_request:GitLab",
    r"#?\d+|.*/pull/.*": "demur.forges.github.pull_request:GitHub",
}
"""For each form of `--pr`, the class that handles it. The first that matches and `is_meant` wins."""

BAD_REFERENCE = (
    "--pr takes a number, or a URL such as https://github.com/OWNER/NAME/pull/7 or "
    "https://gitlab.com/GROUP/PROJECT/-/merge_requests/7. Give one of those."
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


class AnchorRefusedError(ForgeError):
    """The forge did not accept the place of a new thread, and stored nothing."""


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
    old_number: int | None = None
    """For an unchanged line of an `Anchor`, its number before the change."""


class Anchor(NamedTuple):
    """Where a new thread goes: the lines from `start` to `end` in one hunk, or a whole changed file."""

    path: str
    old_path: str
    """The file's name before the change. It is `path` unless the file was renamed."""
    start: Line | None = None
    end: Line | None = None


class Comment(NamedTuple):
    """A comment by anyone, in a thread or on the pull request as a whole."""

    id: str
    author: str
    """The account's name, as `own_account` and `can_write` spell it. Empty if the account is gone."""
    body: str
    url: str
    edited_by_other: bool = False
    """Whether the last edit was not the author's. True also if it was edited and the editor is unknown."""


class ReviewThread(NamedTuple):
    """A discussion that can be resolved."""

    id: str
    comments: Sequence[Comment]
    """The oldest first. There is at least one."""
    resolved: bool = False
    path: str | None = None
    """None if it is about no file."""
    line: Line | None = None
    """The last of its lines. None if it is about a whole file."""
    outdated: bool = False
    """Whether `line` is a line of an earlier commit, which the forge could not follow to the head."""


class Forge(ABC):
    """One pull request on one forge. Every method that makes a request may raise `ForgeError`.

    A write is never sent again after `NoAnswerError`. tests/forges/test_contract.py tests every forge alike.
    """

    name: ClassVar[str]
    token_names: ClassVar[tuple[str, ...]]
    """The environment variables that may hold the user's token."""
    most_characters: ClassVar[int]
    """The longest comment that the forge takes."""
    has_token: bool
    label: str
    """The pull request's name in messages, such as `acme/shop#7`."""
    url: str
    """An address that identifies the pull request, and stays the same after a push."""
    head_ref: str
    """The ref from which git can fetch the pull request's commits."""

    @classmethod
    def is_meant(cls, reference: str, server_url: str | None, cwd: Path) -> bool:
        """Whether a reference of this forge's form is for this forge. A bare number fits them all."""
        return True

    @classmethod
    @abstractmethod
    def resolve(cls, reference: str, server_url: str | None, cwd: Path, notify: Notify | None) -> Self:
        """Work out which pull request is meant, without a request. Bad input raises `DemurError`."""

    @abstractmethod
    def fetch_change(self) -> Change:
        """Read the change, and what its author says of it."""

    @abstractmethod
    def fetch_diff(self, old: str, new: str) -> str | None:
        """Read the git diff from a commit to a later one.

        None if the forge lacks a commit, if `old` is no ancestor of `new`, or if the diff is not whole.
        """

    @abstractmethod
    def own_account(self) -> str:
        """Return the name of the token's account."""

    @abstractmethod
    def can_write(self, account: str) -> bool:
        """Ask whether a person may push to the repository. False for a bot or an unknown account."""

    @abstractmethod
    def list_comments(self) -> list[Comment]:
        """List everyone's comments on the pull request as a whole, the oldest first. None is in a thread."""

    @abstractmethod
    def create_comment(self, body: str) -> Comment:
        """Post a comment on the pull request as a whole."""

    @abstractmethod
    def update_comment(self, comment: Comment, body: str) -> None:
        """Replace the text of a comment from `list_comments` or `create_comment`."""

    @abstractmethod
    def delete_comment(self, comment: Comment) -> None:
        """Delete such a comment. It is no error if it is already gone."""

    @abstractmethod
    def list_threads(self) -> list[ReviewThread]:
        """List everyone's threads, resolved or not, the oldest first. Unpublished drafts are left out."""

    @abstractmethod
    def start_thread(self, change: Change, anchor: Anchor, body: str) -> None:
        """Start a thread on a change that `fetch_change` returned. May raise `AnchorRefusedError`."""

    @abstractmethod
    def reply(self, thread: ReviewThread, body: str) -> None:
        """Add a comment to a thread."""

    @abstractmethod
    def delete_from_thread(self, thread: ReviewThread, comment: Comment) -> None:
        """Delete a thread's comment, and with its only comment the thread. It may be gone already."""

    @abstractmethod
    def set_resolved(self, thread: ReviewThread, *, resolved: bool) -> None:
        """Resolve a thread, or open it again."""

    @abstractmethod
    def suggestion_language(self, lines: int) -> str:
        """Return the word after a code fence that makes the block a suggested change.

        The block is in a thread's first comment, and replaces all the `lines` lines of the thread's anchor.
        """


def find_forge(reference: int | str, server_url: str | None, cwd: Path, notify: Notify | None) -> Forge:
    """Return the forge for the pull request that the user named by its number or URL."""
    text = str(reference).strip()
    for pattern, class_name in FORGES.items():
        if re.fullmatch(pattern, text):
            forge_class: type[Forge] = resolve_name(class_name)
            if forge_class.is_meant(text, server_url, cwd):
                return forge_class.resolve(text, server_url, cwd, notify)
    raise DemurError(BAD_REFERENCE)
