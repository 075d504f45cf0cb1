"""One look at a project, which every kind of finding shares.

Paths are from the top of the repository even when a subfolder is audited, since its documents may point
outside it. Links, pipes and devices are listed and never read.
"""

import os
import stat
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from demur.errors import DemurError
from demur.features.audit.history import History, ignored_among, listed_files, read_history
from demur.features.audit.markup import Document
from demur.features.audit.roles import PAPERWORK, Role, is_foreign, role_of, sites_among
from demur.features.audit.settings import AuditSettings
from demur.system.decoding import decode
from demur.system.files import read_bytes
from demur.system.git import git_or_none, repository_root

MAX_DOCUMENT_BYTES = 5_000_000


class Survey:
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
        """Also for a path that is gone. Whatever is not audited is `other`."""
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
            self.notes.append("Git has no record of this folder, so briefings were not dated.")
            return History()
        shallow = git_or_none("rev-parse", "--is-shallow-repository", cwd=self.root) == "true"
        history = read_history(self.root, self.settings.history_commits, shallow=shallow)
        if not history.commits:
            self.notes.append("There are no commits yet, so briefings were not dated.")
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
    """Much as in `.gitignore`: a folder takes its files with it, and a bare name matches at any depth."""
    pattern = pattern.replace("\\", "/").rstrip("/")
    if "/" not in pattern:
        return any(fnmatchcase(part, pattern) for part in path.split("/"))
    pattern = pattern.removeprefix("./").lstrip("/")
    return any(fnmatchcase(f"{path}/", f"{each}/*") for each in (pattern, pattern.replace("**/", "")))
