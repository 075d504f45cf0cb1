"""A pull request's change as a subject. Its title and description are never even read.

The diff belongs to one head commit, and the snapshot is that commit's tree or nothing.
Nothing is fetched into the user's repository.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from demur.errors import DemurError
from demur.forges.github.address import Address
from demur.forges.github.client import ATTEMPTS, Client, GitHubError
from demur.subjects.repo.compare import diff_between, subject_from_change
from demur.subjects.repo.repository import Repository
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.diff import NO_FILE, parse_diff
from demur.subjects.text.subject import Skipped, Snapshot, Subject
from demur.system.decoding import decode_diff
from demur.system.git import GitError, printable

TOO_LARGE = (406, 422, 500, 502, 504)
"""A diff over GitHub's limits is refused, and one that takes too long to make fails."""
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f]')


class _Commit(BaseModel):
    sha: str = Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")


class _Pull(BaseModel):
    head: _Commit
    base: _Commit
    changed_files: int = 0


class _File(BaseModel):
    filename: str
    status: str
    previous_filename: str | None = None
    additions: int = 0
    deletions: int = 0
    patch: str | None = None


class Change(NamedTuple):
    head: str
    base: str
    diff: str
    skipped: Sequence[Skipped]


def fetch_change(client: Client, address: Address) -> Change:
    """These endpoints take no commit, so the head is read before and after."""
    pull = client.get(address.path, _Pull)
    for _ in range(ATTEMPTS):
        diff, skipped = _whole(client, address, pull) or _by_file(client, address, pull)
        before, pull = pull, client.get(address.path, _Pull)
        if pull == before:
            return Change(pull.head.sha, pull.base.sha, diff, skipped)
    raise GitHubError(f"{address} keeps changing while it is read. Try again when the pushes have stopped.")


def freeze_change(
    change: Change, address: Address, cwd: Path, vault: Path, secrets: Sequence[str]
) -> Subject:
    if not change.diff.strip() and not change.skipped:
        raise DemurError(f"nothing to review: {address} changes no file. Check the number.")
    diff, skipped = change.diff, change.skipped
    snapshot = _snapshot(change, address, cwd, vault)
    trees = SnapshotStore.holding(vault, snapshot) if snapshot else None
    if trees and snapshot and snapshot.base and (skipped or any(file.binary for file in parse_diff(diff))):
        # GitHub left some content out, and the commits here have it, unless this is a partial clone.
        with suppress(GitError):
            diff, skipped = diff_between(trees, snapshot.base, snapshot.tree)
    title = f"pull request {address} at {change.head[:7]}"
    return subject_from_change(diff, trees, snapshot, title=title, skipped=skipped, known_secrets=secrets)


def _whole(client: Client, address: Address, pull: _Pull) -> tuple[str, list[Skipped]] | None:
    try:
        data = client.diff(address.path)
    except GitHubError as error:
        if error.status in TOO_LARGE:
            return None
        raise
    diff = decode_diff(data) or data.decode(errors="replace")
    try:
        return (diff, []) if len({each.path for each in parse_diff(diff)}) >= pull.changed_files else None
    except DemurError:
        return None


def _by_file(client: Client, address: Address, pull: _Pull) -> tuple[str, list[Skipped]]:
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


def _snapshot(change: Change, address: Address, cwd: Path, vault: Path) -> Snapshot | None:
    """The vault is asked, since it knows no replaced commits and cannot fetch what a partial clone lacks."""
    try:
        repository = Repository.open(cwd, vault)
        repository.vault.git("cat-file", "commit", change.base)
        tree = repository.vault.git("cat-file", "commit", change.head).split(maxsplit=2)[1]
        repository.vault.git("rev-list", "--objects", "--quiet", tree)
    except (GitError, OSError):
        return None
    return Snapshot(
        root=printable(str(repository.root)),
        tree=tree,
        base=repository.ask("merge-base", change.base, change.head),
        commit=change.head,
        branch=f"pull request {address}",
    )
