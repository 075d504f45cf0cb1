"""A merge request on GitLab: reading its change, and commenting on it."""

import re
import time
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from demur.errors import DemurError
from demur.forges import http
from demur.forges.forge import (
    Anchor,
    AnchorRefusedError,
    Change,
    Comment,
    Forge,
    ForgeError,
    Notify,
    ReviewThread,
)
from demur.forges.gitlab.address import Address, find_address, is_on_gitlab
from demur.forges.gitlab.client import Client
from demur.forges.gitlab.diffs import ChangedFile, build_patch, build_position
from demur.forges.gitlab.notes import Discussion, escape_quick_actions, link_to_note, list_discussions
from demur.forges.settings import find_token
from demur.subjects.text.subject import Skipped

DEVELOPER = 30
"""The lowest access level that may push."""
MOST_SUGGESTED_LINES = 101
"""GitLab would apply a longer suggestion to only this many of its lines."""
_CANNOT_COMPARE = (400, 404, 500, 502, 503, 504)
"""A commit is unknown, or the diff takes too long to make."""

_Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]


class _DiffRefs(BaseModel):
    base_sha: _Sha | None
    """The merge base."""
    start_sha: _Sha
    """The target branch's commit."""
    head_sha: _Sha


class _MergeRequest(BaseModel):
    title: str | None = None
    description: str | None = None
    changes_count: str | None = Field(pattern=r"^(\d+\+?)?$")
    """Ends in `+` if GitLab stopped listing files."""
    diff_refs: _DiffRefs | None
    """None until GitLab has prepared the diff."""


class _Commit(BaseModel):
    id: str


class _Comparison(BaseModel):
    diffs: list[ChangedFile]
    compare_timeout: bool


class _User(BaseModel):
    id: int
    username: str
    state: str
    bot: bool = False


class _Member(BaseModel):
    access_level: int
    membership_state: str = "active"


class _Created(BaseModel):
    id: int | str


class GitLab(Forge):
    name = "GitLab"
    token_names = (Client.token_name,)
    most_characters = 1_000_000

    def __init__(self, address: Address, token: str | None, notify: Notify | None) -> None:
        self._address, self._token, self._notify = address, token, notify
        self._diff_refs: dict[str, _DiffRefs] = {}
        """For each head that `fetch_change` read, the commits that a thread's position must name."""
        self.has_token = token is not None
        self.label = str(address)
        self.url = address.page
        self.head_ref = f"merge-requests/{address.number}/head"

    @classmethod
    def is_meant(cls, reference: str, server_url: str | None, cwd: Path) -> bool:
        return not re.fullmatch(r"#?\d+", reference) or (not server_url and is_on_gitlab(cwd))

    @classmethod
    def resolve(cls, reference: str, server_url: str | None, cwd: Path, notify: Notify | None) -> Self:
        if server_url:
            raise DemurError("--github-url is not for GitLab. Leave it out, and set GITLAB_HOST instead.")
        return cls(find_address(reference, cwd), find_token(cls.token_names), notify)

    def fetch_change(self) -> Change:
        """The list of changed files takes no commit, so the head is read before and after it."""
        path = self._address.path
        with self._connect() as client:
            after = client.get(path, _MergeRequest)
            for attempt in range(1, http.ATTEMPTS + 1):
                before, refs = after, after.diff_refs
                if refs is None:
                    time.sleep(http.PAUSE * attempt)
                files = client.pages(f"{path}/diffs", list[ChangedFile]) if refs else []
                after = client.get(path, _MergeRequest)
                if refs and after == before:
                    self._diff_refs[refs.head_sha] = refs
                    return _build_change(after, refs, files)
        if after.diff_refs is None:
            raise ForgeError("GitLab has no diff for it yet. Check that both branches exist, and try again.")
        raise ForgeError("it keeps changing while it is read. Try again when the pushes have stopped.")

    def fetch_diff(self, old: str, new: str) -> str | None:
        root = f"{self._address.root}/repository"
        both, ends = urlencode({"refs[]": [old, new]}, doseq=True), urlencode({"from": old, "to": new})
        try:
            with self._connect() as client:
                if client.get(f"{root}/merge_base?{both}", _Commit).id != old:
                    return None
                comparison = client.get(f"{root}/compare?{ends}", _Comparison)
        except ForgeError as error:
            if error.status in _CANNOT_COMPARE:
                return None
            raise
        patches = [build_patch(file) for file in comparison.diffs]
        return "".join(patches) if all(patches) and not comparison.compare_timeout else None

    def own_account(self) -> str:
        return self._username

    def can_write(self, account: str) -> bool:
        if not account:
            return False
        try:
            with self._connect() as client:
                users = client.get(f"/users?{urlencode({'username': account})}", list[_User])
                if [user.username for user in users] != [account]:
                    return False
                # The list does not say who is a bot.
                user = client.get(f"/users/{users[0].id}", _User)
                # `all` includes the members of the project's groups, and of groups that it is shared with.
                member = client.get(f"{self._address.root}/members/all/{user.id}", _Member)
        except ForgeError as error:
            if error.status == 404:
                return False
            raise
        is_active = user.state == member.membership_state == "active"
        return is_active and not user.bot and member.access_level >= DEVELOPER

    def list_comments(self) -> list[Comment]:
        """A reply turns a comment into a thread. It stays listed here too, so that it can be updated."""
        return [thread.comments[0] for thread, _ in self._list_discussions() if thread.path is None]

    def create_comment(self, body: str) -> Comment:
        author, number = self._username, self._post_note("notes", body)
        return Comment(number, author, escape_quick_actions(body), link_to_note(self._address, number))

    def update_comment(self, comment: Comment, body: str) -> None:
        with self._connect() as client:
            client.put(f"{self._address.path}/notes/{comment.id}", {"body": escape_quick_actions(body)})

    def delete_comment(self, comment: Comment) -> None:
        with self._connect() as client:
            client.delete(f"{self._address.path}/notes/{comment.id}")

    def list_threads(self) -> list[ReviewThread]:
        return [thread for thread, resolvable in self._list_discussions() if resolvable]

    def start_thread(self, change: Change, anchor: Anchor, body: str) -> None:
        position = self._diff_refs[change.head].model_dump() | build_position(anchor, change.diff)
        try:
            self._post_note("discussions", body, position=position)
        except ForgeError as error:
            if error.status == 400:
                raise AnchorRefusedError(str(error), error.status) from None
            raise

    def reply(self, thread: ReviewThread, body: str) -> None:
        self._post_note(f"discussions/{thread.id}/notes", body)

    def delete_from_thread(self, thread: ReviewThread, comment: Comment) -> None:
        with self._connect() as client:
            client.delete(f"{self._address.path}/discussions/{thread.id}/notes/{comment.id}")

    def set_resolved(self, thread: ReviewThread, *, resolved: bool) -> None:
        with self._connect() as client:
            client.put(f"{self._address.path}/discussions/{thread.id}", {"resolved": resolved})

    def suggestion_language(self, lines: int) -> str:
        """A suggestion counts its lines back from the thread's last. One that is too long is only shown."""
        return f"suggestion:-{lines - 1}+0" if lines <= MOST_SUGGESTED_LINES else "text"

    @cached_property
    def _username(self) -> str:
        with self._connect() as client:
            return client.get("/user", _User).username

    def _list_discussions(self) -> list[Discussion]:
        with self._connect() as client:
            return list_discussions(client, self._address)

    def _post_note(self, path: str, body: str, **more: object) -> str:
        """Returns the id of what was created."""
        fields = {"body": escape_quick_actions(body), **more}
        with self._connect() as client:
            return str(client.post(f"{self._address.path}/{path}", fields, _Created).id)

    def _connect(self) -> closing[Client]:
        return closing(Client(f"{self._address.site}/api/v4", self._token, self._notify))


def _build_change(request: _MergeRequest, refs: _DiffRefs, files: list[ChangedFile]) -> Change:
    patches = [(file, build_patch(file)) for file in files]
    reason = "GitLab gave no whole patch for it; check the branch out and review it with --base"
    skipped = [Skipped(file=file.new_path, reason=reason) for file, patch in patches if not patch]
    count = request.changes_count or "0"
    if count.endswith("+") or int(count) > len(files):
        skipped.append(Skipped(file="(more files)", reason=f"GitLab listed only {len(files):,} of them"))
    description = "\n\n".join(filter(None, (request.title, request.description)))
    return Change(refs.head_sha, refs.start_sha, "".join(patch for _, patch in patches), skipped, description)
