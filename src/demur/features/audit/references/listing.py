"""The paths that a project has and had. Indexes are built once, when first needed; look-ups never scan."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property


def ancestors(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def join(folder: str, path: str) -> str | None:
    """The path from the root (which is ""), or None if it leaves the project."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    if joined == ".." or joined.startswith(("../", "/")):
        return None
    return "" if joined == "." else joined


def extension(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


class Listing:
    def __init__(self, files: Collection[str], renames: Mapping[str, str], deleted: Collection[str]) -> None:
        self.files = frozenset(files)
        self.folders = _folders(self.files) | {""}
        self._renames = renames
        self._former = {*renames, *deleted}
        self._former |= _folders(self._former)

    def has(self, path: str) -> bool:
        return path in self.files or path in self.folders

    def may_have(self, path: str) -> bool:
        """Also true of a module named without its extension, and inside a submodule or a link."""
        return self.has(path) or path in self._stems or any(a in self.files for a in ancestors(path))

    def once_had(self, path: str) -> bool:
        return path in self._former

    def ends_some_path(self, tail: str) -> bool:
        return tail in self._tails

    def only_path_ending(self, tail: str) -> str | None:
        return self._tails.get(tail)

    def holds_kind(self, folder: str, suffix: str) -> bool:
        """Whether a file with this extension lies directly in the folder."""
        return (folder, suffix) in self._kinds

    def knows_kind(self, suffix: str) -> bool:
        return suffix in self._extensions

    def moved_to(self, path: str) -> str | None:
        """Where history took a file or folder, if it is still there."""
        if path in self._renames:
            return self._follow(path)
        return self._moved_folders.get(path)

    def lookalike(self, path: str) -> str | None:
        """The same name spelt another way in the same folder."""
        return self._spellings.get(_spelling(path))

    def _follow(self, path: str) -> str | None:
        seen = set()
        while not self.has(path):
            if path in seen or path not in self._renames:
                return None
            seen.add(path)
            path = self._renames[path]
        return path

    @cached_property
    def _moved_folders(self) -> dict[str, str]:
        """A folder went where most of its renamed files went with their inner paths intact."""
        votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for old in self._renames:
            new = self._follow(old) or ""
            for was, now in zip(ancestors(old), ancestors(new), strict=False):
                votes[was][now] += 1
                if posixpath.basename(was) != posixpath.basename(now):
                    break
        winners = {old: count.most_common(1)[0] for old, count in votes.items()}
        return {old: new for old, (new, count) in winners.items() if 2 * count > votes[old].total()}

    @cached_property
    def _tails(self) -> dict[str, str | None]:
        """Every ending of every path, with the path if only one ends so."""
        tails: dict[str, str | None] = {}
        for path in (*self.files, *self.folders):
            tail = path
            while tail:
                tails[tail] = None if tail in tails else path
                tail = tail.partition("/")[2]
        return tails

    @cached_property
    def _stems(self) -> set[str]:
        return {posixpath.splitext(path)[0] for path in self.files}

    @cached_property
    def _kinds(self) -> set[tuple[str, str]]:
        return {(path.rpartition("/")[0], extension(path)) for path in self.files}

    @cached_property
    def _extensions(self) -> set[str]:
        return {suffix for _, suffix in self._kinds if suffix}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {_spelling(path): path for path in sorted((*self.files, *self.folders))}


def _folders(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        for folder in ancestors(path):
            if folder in folders:
                break
            folders.add(folder)
    return folders


def _spelling(path: str) -> str:
    return re.sub(r"[-_]", "", posixpath.splitext(path)[0].lower())
