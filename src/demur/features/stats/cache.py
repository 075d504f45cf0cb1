"""What `demur stats` made of each review last time, kept in the user's cache so that it is checked only once.

An entry holds only while no file of its case has changed. Losing the cache costs only time.
"""

import os
from contextlib import suppress
from hashlib import sha256

from pydantic import TypeAdapter

from demur.cases.store.chain import RECORD
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.stats.reviewed import Reviewed
from demur.system.files import user_cache_dir, write_atomically

EDITION = 2
"""Raise it whenever `reviewed` would make something else of a stored case."""
FEWEST = 100
"""Fewer reviews are read as quickly as they are looked up, and leave no file."""


class Remembered:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = user_cache_dir() / "stats" / f"{sha256(os.fsencode(store.root)).hexdigest()[:32]}.json"
        self._form = TypeAdapter(dict[str, tuple[str, Reviewed]])
        self._known: dict[str, tuple[str, Reviewed]] = {}
        self._changed = False
        with suppress(OSError, ValueError):
            self._known = self._form.validate_json(self._path.read_bytes())

    def stamp(self, case: str) -> str:
        """Take it before the case is read, so that a change made meanwhile is seen next time."""
        folder = f"{self._store.root}/cases/{case}"
        paths = [f"{folder}/{RECORD}"]
        with suppress(OSError):
            paths += sorted(f"{folder}/blobs/{name}" for name in os.listdir(f"{folder}/blobs"))  # noqa: PTH208
        try:
            facts = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(os.stat, paths)]
        except OSError:
            return ""
        return sha256(repr((EDITION, facts)).encode()).hexdigest()[:16]

    def recall(self, case: str, stamp: str) -> Reviewed | None:
        known = self._known.get(case)
        return known[1] if known and stamp and known[0] == stamp else None

    def keep(self, case: str, stamp: str, review: Reviewed) -> None:
        self._known[case], self._changed = (stamp, review), True

    def save(self, cases: set[str]) -> None:
        """`cases` are those that the store still has."""
        if self._changed and len(self._known) >= FEWEST:
            kept = {case: each for case, each in self._known.items() if case in cases}
            with suppress(DemurError, ValueError):
                write_atomically(self._path, self._form.dump_json(kept))
