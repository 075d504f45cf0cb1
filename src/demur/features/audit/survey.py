"""Reads a project's files and git history once, for all the checks of an audit.

Paths are relative to the top of the repository even when a subfolder is audited, since its documents may
point outside it. Links, pipes and devices are listed but never read. Git never writes or reaches a remote.
"""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from demur.errors import DemurError
from demur.features.audit.documents import PAPERWORK, Document, Role, is_foreign, role_of, sites_among
from demur.features.audit.models import AuditSettings
from demur.system.decoding import decode
from demur.system.files import read_bytes
from demur.system.git import git_or_none, repository_root, run_git

DAY = 86_400
# A partial clone would otherwise download old files in order to compare them.
_OFFLINE = ("-c", "protocol.allow=never", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false")
_LOG = ("log", "-z", "--no-merges", "--root", "--no-relative", "--no-textconv", "--format=%x01%at %P")


class Commit(NamedTuple):
    time: int
    paths: list[str]


@dataclass
class History:
    """What git's log and status say about the project's paths."""

    commits: list[Commit] = field(default_factory=list)
    """The newest first."""
    cut_short: bool = False
    touched: dict[str, int] = field(default_factory=dict)
    """For each path, the index of the newest commit that changed it."""
    uncommitted: set[str] = field(default_factory=set)
    renames: dict[str, str] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)

    def last_touch(self, path: str) -> int | None:
        """The index of the newest commit that changed a path, or None if it has uncommitted changes.

        A path that is older than all the commits that were read gets the oldest of them.
        """
        if path in self.uncommitted or not self.commits:
            return None
        oldest = len(self.commits) - 1 if self.cut_short else None
        return self.touched.get(path, oldest)

    def is_exact(self, index: int) -> bool:
        return not self.cut_short or index < len(self.commits) - 1


def listed_files(root: Path) -> list[str]:
    """Tracked files, and new ones that are not ignored."""
    arguments = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    listing = os.fsdecode(run_git(*_OFFLINE, *arguments, cwd=root).stdout)
    return [path.removesuffix("/") for path in listing.split("\0") if path]


def ignored_among(root: Path, paths: Sequence[str]) -> set[str]:
    asked = b"".join(os.fsencode(f"./{path}") + b"\0" for path in paths)
    arguments = ("check-ignore", "-z", "--stdin", "--no-index")
    done = run_git(*_OFFLINE, *arguments, cwd=root, stdin=asked, check=False)
    return {path.removeprefix("./") for path in os.fsdecode(done.stdout).split("\0") if path}


def read_history(root: Path, limit: int, *, shallow: bool) -> History:
    history = History()
    if run_git("rev-parse", "--quiet", "--verify", "HEAD", cwd=root, check=False).returncode:
        return history
    _read_status(root, history)
    log = (*_OFFLINE, *_LOG, f"--max-count={limit}", "--name-status")
    done = run_git(*log, "-M", "-l300", cwd=root, check=False)
    # Without the old contents, git can still tell a file that moved unchanged.
    fields = _fields((run_git(*log, "-M100%", cwd=root) if done.returncode else done).stdout)
    for entry in fields:
        if entry.startswith("\x01"):
            history.commits.append(Commit(_time(entry), []))
        elif status := entry.strip():
            path = next(fields)
            if status.startswith("R"):
                old, path = path, next(fields)
                history.renames.setdefault(old, path)
            elif status == "D":
                history.deleted.add(path)
            history.commits[-1].paths.append(path)
            history.touched.setdefault(path, len(history.commits) - 1)
    history.cut_short = shallow or len(history.commits) == limit
    return history


def lines_changed(root: Path, history: History, days: int) -> Counter[str] | None:
    """Lines added and removed by path, in the days up to the newest commit. None if git cannot tell.

    A first commit is an import and no change, above all where it is only the edge of a shallow clone.
    """
    if not history.commits:
        return None
    since = history.commits[0].time - days * DAY
    count = max(index for index, commit in enumerate(history.commits, 1) if commit.time >= since)
    arguments = (f"--max-count={count}", "--min-parents=1", "--numstat", "-M", "-l300")
    done = run_git(*_OFFLINE, *_LOG, *arguments, cwd=root, check=False)
    if done.returncode:
        return None
    changed, recent, fields = Counter[str](), False, _fields(done.stdout)
    for entry in fields:
        if entry.startswith("\x01"):
            recent = _time(entry) >= since
        elif entry.strip():
            added, removed, path = entry.lstrip("\n").split("\t", 2)
            if not path:
                _, path = next(fields), next(fields)
            if recent and added != "-":
                changed[path] += int(added) + int(removed)
    return changed


def _read_status(root: Path, history: History) -> None:
    arguments = ("status", "--porcelain", "-z", "--untracked-files=no", "--ignore-submodules")
    fields = _fields(run_git(*_OFFLINE, *arguments, cwd=root, check=False).stdout)
    for entry in filter(None, fields):
        state, path = entry[:2], entry[3:]
        history.uncommitted.add(path)
        if "R" in state:
            history.renames[next(fields)] = path
        elif "C" in state:
            next(fields)
        elif "D" in state:
            history.deleted.add(path)


def _fields(output: bytes) -> Iterator[str]:
    return iter(os.fsdecode(output).split("\0"))


def _time(heading: str) -> int:
    return int(heading[1:].partition(" ")[0] or 0)


MAX_DOCUMENT_BYTES = 5_000_000


class Survey:
    """A project's files, documents and history, each read when it is first needed."""

    def __init__(self, folder: Path, settings: AuditSettings) -> None:
        self.settings = settings
        self.notes: list[str] = []
        self.unread: list[str] = []
        folder = Path(os.path.realpath(folder))
        top = repository_root(folder)
        if top and not folder.is_relative_to(top):
            top = None
        if top and top != folder and ignored_among(top, [folder.relative_to(top).as_posix()]):
            top = None
        self.in_git, self.root = top is not None, top or folder
        self.prefix = "" if self.root == folder else f"{folder.relative_to(self.root).as_posix()}/"
        self.files: dict[str, os.stat_result] = {}
        """Everything that is there, also outside the audited folder."""
        for path in sorted(listed_files(self.root) if self.in_git else self._walk()):
            with suppress(FileNotFoundError, NotADirectoryError):
                try:
                    self.files[path] = os.lstat(f"{self.root}/{path}")
                except PermissionError as error:
                    self._missed(path, error.strerror)
        self._sites = sites_among(self.files)
        self._roles: dict[str, Role] = {}
        self._documents: dict[str, Document | None] = {}

    def role(self, path: str) -> Role:
        """What a path is for, even if it no longer exists. A path that is not audited is `other`."""
        if path not in self._roles:
            # The user asked for this folder, so its own name (`vendor/x`, `examples/y`) rules nothing out.
            role = role_of(path, self._sites)
            if role == "other" and self.prefix and role_of(f"{self.prefix}README.md") == "other":
                role = role_of(self.local(path))
            self._roles[path] = role if self._is_audited(path) else "other"
        return self._roles[path]

    def local(self, path: str) -> str:
        return path.removeprefix(self.prefix)

    def is_regular(self, path: str) -> bool:
        return path in self.files and stat.S_ISREG(self.files[path].st_mode)

    def read(self, path: str) -> str | None:
        """The text of one of the project's own files, or None."""
        if self.is_regular(path) and self.files[path].st_size <= MAX_DOCUMENT_BYTES:
            with suppress(DemurError):
                return decode(read_bytes(self.root / path, "file"))
        return None

    def may_hold(self, path: str, words: Collection[bytes]) -> bool:
        """False if the file holds none of these ASCII words. It is not decoded, which is far quicker."""
        if self.is_regular(path):
            with suppress(OSError), open(f"{self.root}/{path}", "rb", buffering=0) as file:  # noqa: PTH123
                data = file.read().replace(b"\0", b"")  # The zeros of UTF-16 and UTF-32.
                return any(word in data for word in words)
        return False

    def document(self, path: str) -> Document | None:
        if path not in self._documents:
            text = self.read(path)
            self._documents[path] = None if text is None else Document(path, self.role(path), text)
            if text is None and self.is_regular(path):
                self._missed(path, f"it is binary, unreadable or over {MAX_DOCUMENT_BYTES // 10**6} MB")
        return self._documents[path]

    @cached_property
    def documents(self) -> list[Document]:
        paths = [path for path in self.files if self.role(path) in PAPERWORK]
        return [document for document in map(self.document, paths) if document]

    @cached_property
    def history(self) -> History:
        if not self.in_git:
            self.notes.append("Git has no record of this folder, so the age of documents was not checked.")
            return History()
        shallow = git_or_none("rev-parse", "--is-shallow-repository", cwd=self.root) == "true"
        history = read_history(self.root, self.settings.history_commits, shallow=shallow)
        if not history.commits:
            self.notes.append("There are no commits yet, so the age of documents was not checked.")
        elif shallow:
            self.notes.append("A shallow clone hides ages and renames. For all, run: git fetch --unshallow")
        elif history.cut_short:
            self.notes.append(f"Only the newest {len(history.commits):,} commits were read.")
        return history

    def outline(self, limit: int = 60) -> list[str]:
        """The project's files, and its folders with their counts, as deep as fits in `limit` lines."""
        paths = [self.local(path).split("/") for path in self.files if self._is_audited(path)]
        lines: list[str] = []
        for depth in range(1, 5):
            counts = Counter("/".join(parts[:depth]) + "/" * (len(parts) > depth) for parts in paths)
            if lines and len(counts) > limit:
                break
            lines = [f"{name} ({count})" if name.endswith("/") else name for name, count in counts.items()]
        return lines if len(lines) <= limit else [*lines[: limit - 1], f"and {len(lines) - limit + 1} more"]

    def _is_audited(self, path: str) -> bool:
        return path.startswith(self.prefix) and not any(
            _matches(path, pattern) for pattern in self.settings.exclude
        )

    def _missed(self, path: str, reason: str | None) -> None:
        if self._is_audited(path):
            self.unread.append(f"{self.local(path)}: {reason}")

    def _walk(self) -> list[str]:
        def refused(error: OSError) -> None:
            self._missed(Path(os.path.relpath(error.filename, self.root)).as_posix(), error.strerror)

        paths, repositories = [], 0
        for folder, folders, names in os.walk(self.root, onerror=refused):
            here = Path(folder)
            inner = {name for name in folders if os.path.lexists(here / name / ".git")}
            closed = inner | {name for name in folders if is_foreign(name) or os.path.islink(here / name)}  # noqa: PTH114
            folders[:] = [name for name in folders if name not in closed]
            repositories += len(inner)
            start = "" if here == self.root else f"{here.relative_to(self.root).as_posix()}/"
            paths += [start + name for name in (*names, *closed)]
        if repositories:
            self.notes.append(f"Repositories inside it ({repositories}) were left out. Name each as a DIR.")
        return paths


def _matches(path: str, pattern: str) -> bool:
    """Whether an exclude pattern matches a path.

    Much as in `.gitignore`: a folder takes its files with it, and a bare name matches at any depth.
    """
    pattern = pattern.replace("\\", "/").rstrip("/")
    if "/" not in pattern:
        return any(fnmatchcase(part, pattern) for part in path.split("/"))
    pattern = pattern.removeprefix("./").lstrip("/")
    return any(fnmatchcase(f"{path}/", f"{variant}/*") for variant in (pattern, pattern.replace("**/", "")))
