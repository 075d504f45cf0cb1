"""Reading and searching a frozen tree, for demur itself and for a model's tools.

Files come from git's objects, never from the disk, so no path or link leads out of the tree. Text is masked
before anything looks at it, so a quote or a search can neither reveal a secret nor confirm a guess at one.
A model's searches are literal, its results have a size limit, and any error is reported in the result.
"""

import asyncio
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.masking.api import mask_file
from demur.subjects.text.masking.markers import MARKER
from demur.subjects.text.notebooks import is_notebook, show_cells
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import locate_in_file
from demur.subjects.text.subject import Snapshot
from demur.system.decoding import decode
from demur.system.environment import secret_values
from demur.system.git import GitError, printable

LARGEST_FILE = 2_000_000
"""The size in bytes of the largest file that a seat may read."""
UNREADABLE = f"This file is binary or over {LARGEST_FILE // 10**6} MB, so it cannot be read."
NOT_FETCHED = "This file exists, but this partial clone has not fetched it, so it cannot be read."
MAX_CANDIDATES = 40
SEARCH_WORDS = 6
SEARCHES_BY_GIT = 4
"""Git reads the whole tree for each search. After this many, a tree that is small enough is read once."""
LARGEST_HELD = 20_000_000
FEW_FILES = 300
"""Reading so few takes about as long as one search."""


class FrozenTree:
    """A tree whose objects are gone reads as empty. Files that are excluded or over `largest` are absent."""

    def __init__(
        self,
        snapshot_dir: Path,
        snapshot: Snapshot,
        key_names: Sequence[str] = (),
        largest: int | None = None,
    ) -> None:
        self._largest = largest
        self._snapshots = SnapshotStore.holding(snapshot_dir, snapshot)
        self._snapshot, self._tree = snapshot, snapshot.tree
        self._secrets = secret_values(key_names)
        self._texts: dict[str, str | None] = {}
        self._fetched: dict[str, bytes] = {}
        self._searches, self._finding = 0, threading.Lock()

    @cached_property
    def files(self) -> dict[str, str]:
        try:
            files = self._snapshots.files(self._tree)
        except GitError:
            return {}
        for path in self._snapshot.excluded_among(files):
            del files[path]
        return files

    def read(self, path: str) -> str | None:
        if path not in self._texts:
            try:
                text = self._decoded(path) if path in self.files else None
            except GitError:
                text = None
            self._texts[path] = text and self._show(path, text)
        return self._texts[path]

    def read_ahead(self, paths: Iterable[str], largest: int) -> None:
        """Fetch many files at once. Those of over `largest` bytes then read as absent."""
        blobs = {path: self.files[path] for path in paths if path in self.files and path not in self._texts}
        held, absent = self._fetched, set(blobs.values()) - self._fetched.keys()
        read = {blob: held[blob] for blob in blobs.values() if blob in held and len(held[blob]) <= largest}
        read.update(self._snapshots.read_each(absent, largest) if absent else ())
        # A file that a partial clone lacks is left for `read` to fetch.
        missing = self._snapshots.missing(absent - read.keys())
        for path, blob in blobs.items():
            if blob in missing:
                continue
            text = decode(read[blob]) if blob in read else None
            self._texts[path] = text and self._show(path, text)

    def search(self, paths: Iterable[str], text: str) -> Iterator[tuple[str, str]]:
        """Each readable file, with its masked text if it may hold `text` in any case, and otherwise with "".

        Raises `GitError` if the files are gone.
        """
        by_blob: dict[str, list[str]] = {}
        for path in paths:
            by_blob.setdefault(self.files[path], []).append(path)
        for blob, data in self._snapshots.read_each(by_blob, LARGEST_FILE):
            content = decode(data) or ""
            may_match = text.lower() in content.lower() or any(map(is_notebook, by_blob[blob]))
            for path in by_blob[blob]:
                yield path, self._show(path, content) if may_match else ""

    def count_missing(self, paths: Iterable[str]) -> int:
        """How many of these files a partial clone has not fetched."""
        blobs = [self.files[path] for path in paths]
        missing = self._snapshots.missing(blobs)
        return sum(blob in missing for blob in blobs)

    def _show(self, path: str, text: str) -> str:
        return mask_file(path, show_cells(path, text), self._secrets, self._snapshot.secret_name(path))[0]

    def _decoded(self, path: str) -> str | None:
        blob = self.files[path]
        if (data := self._fetched.get(blob)) is not None:
            return decode(data) if self._largest is None or len(data) <= self._largest else None
        if self._snapshots.fetch([blob]):
            return None
        is_limited = self._largest is not None and not is_notebook(path)
        if is_limited and int(self._snapshots.git("cat-file", "-s", blob)) > (self._largest or 0):
            return None
        return decode(self._snapshots.read(blob))

    def find(self, quote: Quote) -> Place | None:
        """Threads may share this."""
        with self._finding:
            for path in self._candidates(quote):
                if (text := self.read(path)) and (place := locate_in_file(printable(path), text, quote)):
                    return place.model_copy(update={"within": "repository"})
        return None

    def _candidates(self, quote: Quote) -> Iterator[str]:
        if not self.files:
            return
        if quote.file:
            # A seat may put `./`, `b/` or its copy's path in front of a name, or leave folders out.
            hint = "/" + quote.file.strip().replace("\\", "/")
            alike = [p for p in self.files if hint.endswith(f"/{p}") or f"/{p}".endswith(hint)]
            yield from sorted(alike, key=lambda path: (f"/{path}" != hint, -len(path)))[:MAX_CANDIDATES]
        words = sorted(set(re.findall(r"\w+", quote.text.replace(MARKER, " "))), key=lambda w: (-len(w), w))
        if words:
            shortlist = self._files_with([word[:200] for word in words[:SEARCH_WORDS]])[:MAX_CANDIDATES]
            yield from shortlist[:1]
            with suppress(GitError):
                self.read_ahead(shortlist, sys.maxsize if self._largest is None else self._largest)
            yield from shortlist[1:]

    def _files_with(self, words: Sequence[str]) -> list[str]:
        self._searches += 1
        if (self._searches <= SEARCHES_BY_GIT and len(self.files) > FEW_FILES) or self._held is None:
            return self._snapshots.files_with(self._tree, words)
        wanted = [os.fsencode(word) for word in words]
        return [path for path, data in self._held.items() if all(map(data.__contains__, wanted))]

    @cached_property
    def _held(self) -> dict[str, bytes] | None:
        """The files that git takes for text, in its order. None if they are too large to keep."""
        with suppress(GitError):
            if sum((sizes := self._snapshots.sizes(self.files.values())).values()) <= LARGEST_HELD:
                read = self._snapshots.read_sized(sizes)
                texts = self._fetched = {blob: data for blob, data in read if b"\0" not in data[:8000]}
                return {path: texts[blob] for path, blob in self.files.items() if blob in texts}
        return None


LONGEST_LINE = 1000
LONGEST_MATCH = 240
LONGEST_SEARCH = 200
SEARCH_SECONDS = 10.0
LEAST_ROOM = 600
"""Bytes. Any message fits in this."""
_NOTE_ROOM = 150


class Browser:
    def __init__(self, snapshot_dir: Path, snapshot: Snapshot, key_names: Sequence[str] = ()) -> None:
        self._tree = FrozenTree(snapshot_dir, snapshot, key_names, largest=LARGEST_FILE)

    async def read(self, path: str, first: int | None, last: int | None, room: int) -> str:
        """A file's numbered lines, or a folder's names, in at most `room` bytes."""
        return await asyncio.to_thread(self._read, _tidy(path), max(first or 1, 1), last, room)

    def _read(self, path: str, first: int, last: int | None, room: int) -> str:
        if path in self._tree.files:
            if (text := self._tree.read(path)) is None:
                return NOT_FETCHED if self._tree.count_missing([path]) else UNREADABLE
            lines = _lines(text)
        elif inside := self._under(path):
            names = (name.removeprefix(f"{path}/").partition("/") for name in inside)
            lines = list(dict.fromkeys(printable(head) + slash for head, slash, _ in names))
        else:
            return self._absent()
        numbers = range(first, min(last or len(lines), len(lines)) + 1)
        if not numbers:
            return f"There are no such lines. It has {len(lines)} in all."
        shown, _ = _fitting((f"{n}: {_clipped(lines[n - 1], 0, LONGEST_LINE)}" for n in numbers), room)
        end = first + len(shown) - 1
        more = f" Go on with start_line {end + 1}." if end < numbers[-1] else ""
        return "\n".join([*shown, f"(Lines {first} to {end} of {len(lines)}.{more})"])

    async def search(self, text: str, path: str, room: int) -> str:
        """The lines that hold `text`, whatever its case, in at most `room` bytes."""
        if not text.strip() or len(text) > LONGEST_SEARCH or not text.replace("\t", " ").isprintable():
            return f"Search for one line of plain text, of 1 to {LONGEST_SEARCH} characters."
        deadline = time.monotonic() + SEARCH_SECONDS
        if not (paths := await asyncio.to_thread(self._under, _tidy(path))):
            return self._absent()
        try:
            shown, whole = await asyncio.to_thread(
                _fitting, self._matches(paths, text.lower(), deadline), room
            )
        except GitError:
            return "The search could not run."
        if time.monotonic() > deadline:
            shown.append("(The search ran out of time, so there may be more.)")
        elif not whole:
            shown.append("(There are more matches. Search for longer text, or give a path.)")
        elif missing := await asyncio.to_thread(self._tree.count_missing, paths):
            shown.append(f"(This partial clone lacks {missing} files, so they were not searched.)")
        return "\n".join(shown) or "No line holds this text. It is matched literally, not as a pattern."

    def _matches(self, paths: Sequence[str], text: str, deadline: float) -> Iterator[str]:
        for path, content in self._tree.search(paths, text):
            if time.monotonic() > deadline:
                return
            for number, line in enumerate(_lines(content), 1):
                # A match in a marker would show that the secret behind it holds the same text.
                if (at := line.replace(MARKER, "\0" * len(MARKER)).lower().find(text)) >= 0:
                    start = 0 if len(line) <= LONGEST_MATCH else max(0, at - 40)
                    yield f"{printable(path)}:{number}: {_clipped(line, start, LONGEST_MATCH)}"

    def _under(self, path: str) -> list[str]:
        return [name for name in self._tree.files if not path or f"{name}/".startswith(f"{path}/")]

    def _absent(self) -> str:
        if not self._tree.files:
            return "The repository's files are not available."
        return 'There is no such file or folder. Paths start at the root, "."; links are not followed.'


def _tidy(path: str) -> str:
    return "/".join(name for name in path.split("/") if name not in ("", "."))


def _lines(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _clipped(line: str, start: int, most: int) -> str:
    return "[…] " * (start > 0) + line[start : start + most] + " […]" * (len(line) > start + most)


def _fitting(lines: Iterable[str], room: int) -> tuple[list[str], bool]:
    """As many as leave room for a note, or the start of the first, and whether that is all."""
    kept: list[str] = []
    left = room - _NOTE_ROOM
    for line in lines:
        data = line.encode(errors="replace")
        if len(data) >= left:
            return kept or [data[: left - 6].decode(errors="ignore") + " […]"], False
        kept.append(line)
        left -= len(data) + 1
    return kept, True
