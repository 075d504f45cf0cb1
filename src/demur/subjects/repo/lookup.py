"""Reading and searching a frozen tree.

Files come from git's objects, never from the disk, so no path or link leads out of the tree. Text is masked
before anything looks at it, so a quote can neither reveal a secret nor confirm a guess at one.
"""

import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.decoding import decode
from demur.subjects.text.masking import MARKER, mask_file
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import locate_in_file
from demur.subjects.text.subject import Snapshot
from demur.system.environment import secret_values
from demur.system.git import GitError, printable

LARGEST_FILE = 2_000_000
"""The size in bytes of the largest file that a seat may read."""
UNREADABLE = f"This file is binary or over {LARGEST_FILE // 10**6} MB, so it cannot be read."
MAX_CANDIDATES = 40
SEARCH_WORDS = 6
SEARCHES_BY_GIT = 4
"""Git reads the whole tree for each search. After this many, a tree that is small enough is read once."""
LARGEST_HELD = 20_000_000
FEW_FILES = 300
"""Reading so few takes about as long as one search."""


class FrozenTree:
    """A tree whose objects are gone reads as empty, and a file of over `largest` bytes as absent."""

    def __init__(
        self, vault: Path, snapshot: Snapshot, key_names: Sequence[str] = (), largest: int | None = None
    ) -> None:
        self._largest = largest
        self._vault = SnapshotStore.holding(vault, snapshot)
        self._tree = snapshot.tree
        self._secrets = secret_values(key_names)
        self._texts: dict[str, str | None] = {}
        self._fetched: dict[str, bytes] = {}
        self._searches, self._finding = 0, threading.Lock()

    @cached_property
    def files(self) -> dict[str, str]:
        try:
            return self._vault.files(self._tree)
        except GitError:
            return {}

    def read(self, path: str) -> str | None:
        if path not in self._texts:
            try:
                text = self._decoded(self.files[path]) if path in self.files else None
            except GitError:
                text = None
            self._texts[path] = text and mask_file(path, text, self._secrets)[0]
        return self._texts[path]

    def read_ahead(self, paths: Iterable[str], largest: int) -> None:
        """Fetch many files at once. Those of over `largest` bytes then read as absent."""
        blobs = {path: self.files[path] for path in paths if path in self.files and path not in self._texts}
        held, absent = self._fetched, set(blobs.values()) - self._fetched.keys()
        read = {blob: held[blob] for blob in blobs.values() if blob in held and len(held[blob]) <= largest}
        read.update(self._vault.read_each(absent, largest) if absent else ())
        for path, blob in blobs.items():
            text = decode(read[blob]) if blob in read else None
            self._texts[path] = text and mask_file(path, text, self._secrets)[0]

    def search(self, paths: Iterable[str], text: str) -> Iterator[tuple[str, str]]:
        """Each readable file, with its masked text if it may hold `text` in any case, and otherwise with "".

        Raises `GitError` if the files are gone.
        """
        by_blob: dict[str, list[str]] = {}
        for path in paths:
            by_blob.setdefault(self.files[path], []).append(path)
        for blob, data in self._vault.read_each(by_blob, LARGEST_FILE):
            content = decode(data) or ""
            may_match = text.lower() in content.lower()
            for path in by_blob[blob]:
                yield path, mask_file(path, content, self._secrets)[0] if may_match else ""

    def _decoded(self, blob: str) -> str | None:
        if (data := self._fetched.get(blob)) is not None:
            return decode(data) if self._largest is None or len(data) <= self._largest else None
        if self._largest is not None and int(self._vault.git("cat-file", "-s", blob)) > self._largest:
            return None
        return decode(self._vault.read(blob))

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
            return self._vault.files_with(self._tree, words)
        wanted = [os.fsencode(word) for word in words]
        return [path for path, data in self._held.items() if all(map(data.__contains__, wanted))]

    @cached_property
    def _held(self) -> dict[str, bytes] | None:
        """The files that git takes for text, in its order. None if they are too large to keep."""
        with suppress(GitError):
            if sum((sizes := self._vault.sizes(self.files.values())).values()) <= LARGEST_HELD:
                read = self._vault.read_sized(sizes)
                texts = self._fetched = {blob: data for blob, data in read if b"\0" not in data[:8000]}
                return {path: texts[blob] for path, blob in self.files.items() if blob in texts}
        return None
