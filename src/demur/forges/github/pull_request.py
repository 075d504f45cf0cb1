"""A pull request on GitHub: finding its address, reading its change, and commenting on it."""

import re
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import AliasPath, BaseModel, Field

from demur.errors import DemurError
from demur.forges.forge import (
    BAD_REFERENCE,
    Anchor,
    AnchorRefusedError,
    Change,
    Comment,
    Forge,
    ForgeError,
    NoAnswerError,
    Notify,
    ReviewThread,
)
from demur.forges.github import graphql
from demur.forges.github.client import LOOPBACK, Client
from demur.forges.http import ATTEMPTS
from demur.forges.settings import find_token, list_remote_urls, parse_url, read_variable
from demur.subjects.text.diff import NO_FILE, decode_diff, parse_diff
from demur.subjects.text.subject import Skipped

ACTIONS = "github-actions[bot]"
_SIDES = {"old": "LEFT", "new": "RIGHT"}
TOO_LARGE = (406, 422, 500, 502, 504)
"""A diff over GitHub's limits is refused, and one that takes too long to make fails."""
MOST_COMPARED = 300
"""GitHub lists no more files than this when it compares two commits."""
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f]')
PUBLIC = "github.com"
_REPOSITORY = r"(?P<repository>\w[\w-]*/(?!\.\.?(?:/|$))[\w.-]+?)"
_NUMBER = r"(?P<number>[1-9]\d{0,9})"
_PULL = re.compile(rf"/{_REPOSITORY}/pull/{_NUMBER}(?:\.diff|\.patch|/.*)?", re.ASCII)
_REMOTE = re.compile(
    rf"(?:[\w+]+://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+/|:/?|/){_REPOSITORY}(?:\.git)?/?", re.ASCII
)


@dataclass(frozen=True)
class Address:
    """Where a pull request is: the API's base URL, `OWNER/NAME`, and the number."""

    api: str
    repository: str
    number: int

    @property
    def root(self) -> str:
        return f"/repos/{self.repository}"

    @property
    def path(self) -> str:
        return f"{self.root}/pulls/{self.number}"

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


class _Commit(BaseModel):
    sha: str = Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")


class _Pull(BaseModel):
    head: _Commit
    base: _Commit
    changed_files: int = 0
    title: str | None = None
    body: str | None = None


class _File(BaseModel):
    filename: str
    status: str
    previous_filename: str | None = None
    additions: int = 0
    deletions: int = 0
    patch: str | None = None


class _Account(BaseModel):
    login: str


class _Viewer(BaseModel):
    login: str = Field(ACTIONS, validation_alias=AliasPath("data", "viewer", "login"))


class _Permission(BaseModel):
    permission: str


class _Comparison(BaseModel):
    status: str
    files: list[_File] = []


class _Created(BaseModel):
    id: int
    html_url: str


class GitHub(Forge):
    name = "GitHub"
    token_names = ("GITHUB_TOKEN", "GH_TOKEN")
    most_characters = 65_536

    def __init__(self, address: Address, token: str | None, notify: Notify | None) -> None:
        self._address, self._token, self._notify = address, token, notify
        self.has_token = token is not None
        self.label = str(address)
        self.url = address.api + address.path
        self.head_ref = f"pull/{address.number}/head"

    @classmethod
    def resolve(cls, reference: str, server_url: str | None, cwd: Path, notify: Notify | None) -> Self:
        token = find_token(cls.token_names)
        return cls(find_address(reference, server_url, cwd), token, notify)

    def fetch_change(self) -> Change:
        """GitHub's endpoints take no commit, so the head is read before and after the diff."""
        address = self._address
        with self._connect() as client:
            pull = client.get(address.path, _Pull)
            for _ in range(ATTEMPTS):
                diff, skipped = _whole_diff(client, address, pull) or _diff_by_file(client, address, pull)
                before, pull = pull, client.get(address.path, _Pull)
                if pull == before:
                    description = "\n\n".join(filter(None, (pull.title, pull.body)))
                    return Change(pull.head.sha, pull.base.sha, diff, skipped, description)
        raise ForgeError(
            f"{address} keeps changing while it is read. Try again when the pushes have stopped."
        )

    def fetch_diff(self, old: str, new: str) -> str | None:
        try:
            with self._connect() as client:
                comparison = client.get(f"{self._address.root}/compare/{old}...{new}", _Comparison)
        except ForgeError as error:
            if error.status in (404, *TOO_LARGE):
                return None
            raise
        patches = [_patch(file) for file in comparison.files]
        is_whole = all(patches) and len(patches) < MOST_COMPARED
        return "".join(patches) if is_whole and comparison.status in ("ahead", "identical") else None

    def own_account(self) -> str:
        return self._login

    def can_write(self, account: str) -> bool:
        if not re.fullmatch(r"[\w-]+", account, re.ASCII):
            return False
        try:
            with self._connect() as client:
                answer = client.get(f"{self._address.root}/collaborators/{account}/permission", _Permission)
        except ForgeError as error:
            if error.status == 404:
                return False
            raise
        # This field gives the role `maintain` as `write`, and `triage` as `read`.
        return answer.permission in ("admin", "write")

    def list_comments(self) -> list[Comment]:
        with self._connect() as client:
            return graphql.list_comments(client, self._address.repository, self._address.number)

    def create_comment(self, body: str) -> Comment:
        path = f"{self._address.root}/issues/{self._address.number}/comments"
        with self._connect() as client:
            created = client.post(path, {"body": body}, _Created)
        return Comment(str(created.id), self._login, body, created.html_url)

    def update_comment(self, comment: Comment, body: str) -> None:
        with self._connect() as client:
            client.patch(f"{self._address.root}/issues/comments/{comment.id}", {"body": body})

    def delete_comment(self, comment: Comment) -> None:
        with self._connect() as client:
            client.delete(f"{self._address.root}/issues/comments/{comment.id}")

    def list_threads(self) -> list[ReviewThread]:
        if not self.has_token:
            raise ForgeError("GitHub shows review threads only to an account. Set GITHUB_TOKEN or GH_TOKEN.")
        with self._connect() as client:
            return graphql.list_threads(client, self._address.repository, self._address.number)

    def start_thread(self, change: Change, anchor: Anchor, body: str) -> None:
        comment = {"commit_id": change.head, "body": body, **_anchor_fields(anchor)}
        try:
            with self._connect() as client:
                client.post(f"{self._address.path}/comments", comment, _Created)
        except ForgeError as error:
            if error.status == 422:
                raise AnchorRefusedError(str(error), error.status) from None
            raise

    def reply(self, thread: ReviewThread, body: str) -> None:
        path = f"{self._address.path}/comments/{thread.comments[0].id}/replies"
        with self._connect() as client:
            client.post(path, {"body": body}, _Created)

    def delete_from_thread(self, thread: ReviewThread, comment: Comment) -> None:
        with self._connect() as client:
            client.delete(f"{self._address.root}/pulls/comments/{comment.id}")

    def set_resolved(self, thread: ReviewThread, *, resolved: bool) -> None:
        with self._connect() as client:
            graphql.set_resolved(client, thread.id, resolved=resolved)

    def suggestion_language(self, lines: int) -> str:
        return "suggestion"

    @cached_property
    def _login(self) -> str:
        with self._connect() as client:
            return _find_login(client)

    def _connect(self) -> closing[Client]:
        return closing(Client(self._address.api, self._token, self._notify))


def _anchor_fields(anchor: Anchor) -> dict[str, object]:
    start, end = anchor.start, anchor.end
    if not (start and end):
        return {"path": anchor.path, "subject_type": "file"}
    fields = {"path": anchor.path, "line": end.number, "side": _SIDES[end.side]}
    if start != end:
        fields |= {"start_line": start.number, "start_side": _SIDES[start.side]}
    return fields


def _find_login(client: Client) -> str:
    try:
        return client.get("/user", _Account).login
    except ForgeError as error:
        if error.status != 403:
            raise
    # An app's token, such as a workflow's, is no user. Only GraphQL says whose it is.
    try:
        return (
            client.query("query Viewer { viewer { login } }", _Viewer).login.removesuffix("[bot]") + "[bot]"
        )
    except ForgeError as error:
        if isinstance(error, NoAnswerError) or error.status not in (403, 404):
            raise
    return ACTIONS


def _whole_diff(client: Client, address: Address, pull: _Pull) -> tuple[str, list[Skipped]] | None:
    """None if GitHub refuses the diff, or leaves files out of it."""
    try:
        data = client.diff(address.path)
    except ForgeError as error:
        if error.status in TOO_LARGE:
            return None
        raise
    diff = decode_diff(data) or data.decode(errors="replace")
    try:
        return (diff, []) if len({file.path for file in parse_diff(diff)}) >= pull.changed_files else None
    except DemurError:
        return None


def _diff_by_file(client: Client, address: Address, pull: _Pull) -> tuple[str, list[Skipped]]:
    files = client.pages(f"{address.path}/files", list[_File])
    patches = [(file, _patch(file)) for file in files]
    reason = "GitHub gave no whole patch for it; check the branch out and review it with --base"
    skipped = [Skipped(file=file.filename, reason=reason) for file, patch in patches if not patch]
    if (unlisted := pull.changed_files - len(files)) > 0:
        skipped.append(Skipped(file=f"({unlisted:,} more)", reason="GitHub lists at most 3,000 files"))
    return "".join(patch for _, patch in patches), skipped


def _patch(file: _File) -> str:
    """The file's part of a git diff, or nothing if any of it is missing."""
    if not file.patch:
        return ""
    was, name = file.previous_filename or file.filename, file.filename
    old, new = _quoted(f"a/{was}"), _quoted(f"b/{name}")
    lines = [f"diff --git {old} {new}"]
    if file.status == "added":
        old, lines = NO_FILE, [*lines, "new file mode 100644"]
    elif file.status == "removed":
        new, lines = NO_FILE, [*lines, "deleted file mode 100644"]
    elif was != name:
        verb = "copy" if file.status == "copied" else "rename"
        lines += [f"{verb} from {_quoted(was)}", f"{verb} to {_quoted(name)}"]
    text = "\n".join([*lines, f"--- {old}", f"+++ {new}", file.patch.removesuffix("\n"), ""])
    try:
        (parsed,) = parse_diff(text)
    except (DemurError, ValueError):
        return ""
    return text if parsed.added >= file.additions and parsed.removed >= file.deletions else ""


def _quoted(name: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda match: f"\\{ord(match[0]):03o}", name)
    return name if escaped == name and " " not in name else f'"{escaped}"'


def find_address(pull: int | str, github_url: str | None, cwd: Path) -> Address:
    """Only the user's settings choose the API. A URL or a remote never decides where the token goes."""
    api, given = _api_url(github_url), str(pull).strip()
    if number := re.fullmatch(f"#?{_NUMBER}", given, re.ASCII):
        return Address(api, _find_repository(api, cwd), int(number["number"]))
    url = parse_url(given)
    found = _PULL.fullmatch(url.path) if url else None
    if url is None or found is None:
        raise DemurError(BAD_REFERENCE)
    if url.hostname not in _hosts(api):
        raise DemurError(
            f"the pull request is on {url.hostname}, but the API in use is {api}. If you trust that host "
            f"with your token, add: --github-url https://{url.hostname}"
        )
    return Address(api, found["repository"], int(found["number"]))


def _api_url(github_url: str | None) -> str:
    settings = {
        "--github-url": (github_url or "").strip(),
        "GITHUB_API_URL": read_variable("GITHUB_API_URL"),
        "GH_HOST": read_variable("GH_HOST") or PUBLIC,
    }
    source, given = next((name, value) for name, value in settings.items() if value)
    url = parse_url(given)
    if url is None or not re.fullmatch(r"[\w.:\[\]/~-]+", given, re.ASCII):
        raise DemurError(f"{source} is not a plain address. Give one such as https://github.example.com")
    if url.scheme != "https" and url.hostname not in LOOPBACK:
        raise DemurError(f"{source} would send the token unencrypted. Give an https address.")
    host, path = url.netloc.lower(), url.path.rstrip("/")
    if host in (PUBLIC, f"www.{PUBLIC}"):
        return f"https://api.{PUBLIC}"
    if path or source == "GITHUB_API_URL" or host.startswith("api."):
        return f"{url.scheme}://{host}{path}"
    return f"https://api.{host}" if host.endswith(".ghe.com") else f"{url.scheme}://{host}/api/v3"


def _hosts(api: str) -> set[str]:
    """The host names that this API serves. On any other, the same name and number is another pull request."""
    host = urlsplit(api).hostname or ""
    hosts = {host, host.removeprefix("api.")}
    if host in LOOPBACK:
        # A tunnel's address does not say where it leads.
        site = parse_url(read_variable("GH_HOST") or read_variable("GITHUB_SERVER_URL") or PUBLIC)
        hosts.add((site and site.hostname) or PUBLIC)
    return hosts | {f"{prefix}.{name}" for name in hosts for prefix in ("www", "ssh")}


def _find_repository(api: str, cwd: Path) -> str:
    if named := read_variable("GITHUB_REPOSITORY"):
        if not re.fullmatch(_REPOSITORY, named, re.ASCII):
            raise DemurError("GITHUB_REPOSITORY is not of the form OWNER/NAME. Correct it, or unset it.")
        return named
    for url in list_remote_urls(cwd):
        found = _REMOTE.fullmatch(url)
        if found and found["host"].lower() in _hosts(api):
            return found["repository"]
    raise DemurError(
        f"no git remote here names a repository that {api} serves. Give --pr the pull request's URL, or set "
        "GITHUB_REPOSITORY=OWNER/NAME. For GitHub Enterprise, add --github-url."
    )
