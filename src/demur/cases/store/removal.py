"""Removing cases, and what only they needed.

A case goes in one rename, made under its lock, so it is either whole or gone whenever this is interrupted.
Whatever is left over is swept up the next time. No link is followed out of a case's folder.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from demur.cases.store.chain import RECORD
from demur.cases.store.record import LOCK, PATIENCE, cannot_write
from demur.cases.store.store import ID, Store
from demur.subjects.repo.snapshots import sweep
from demur.system.locks import is_locked, locked

GONE = ".pruned-"
"""A folder whose name starts with a dot is no case."""

_KEY = re.compile(r"[0-9a-f]{32,64}")
_OBJECT = re.compile(rb'"([0-9a-f]{40}|[0-9a-f]{64})"')


def length_of(store: Store, case: str) -> int:
    """Of its record, which only grows, so this tells whether anything has been added."""
    try:
        return (store.cases / case / RECORD).stat().st_size
    except OSError:
        return 0


def size_of(folder: str | Path) -> int:
    """Bytes."""
    with suppress(OSError), os.scandir(folder) as listing:
        return sum(
            size_of(each.path) if each.is_dir(follow_symlinks=False) else each.stat().st_size
            for each in listing
        )
    return 0


def remove(store: Store, case: str, length: int) -> bool:
    """False if the case is in use or gone, or its record no longer has this length."""
    folder, gone = store.cases / case, store.cases / f"{GONE}{case}"
    try:
        with locked(folder / LOCK, patience=PATIENCE):
            if length_of(store, case) != length:
                return False
            if sys.platform != "win32":
                folder.rename(gone)
        if sys.platform == "win32":
            # It renames no folder in which a file is open, so that takes the place of the lock.
            folder.rename(gone)
    except (TimeoutError, FileNotFoundError):
        return False
    except OSError as error:
        raise cannot_write(folder, error) from None
    _delete(gone)
    return True


def clear_remains(store: Store) -> None:
    for folder in store.cases.glob(f"{GONE}*"):
        _delete(folder)


def free_unneeded(store: Store) -> int:
    """Drop the index entries and frozen objects that no case needs. Gives the objects' bytes."""
    with suppress(OSError):
        for key in filter(_KEY.fullmatch, os.listdir(store.index)):  # noqa: PTH208
            case = (store.recall(key) or "").partition(" ")[0]
            lock = store.index / f"{key}.lock"
            if ID.fullmatch(case) and not (store.cases / case).exists() and not is_locked(lock):
                (store.index / key).unlink(missing_ok=True)
                lock.unlink(missing_ok=True)
    # A batch may still use trees that it froze long ago, for cases that it has yet to open.
    if any(each.state == "running" for each in store.summaries()):
        return 0
    try:
        return sweep(store.vault, _named_objects(store))
    except OSError:
        return 0


def _named_objects(store: Store) -> Iterator[str]:
    """Read as bytes, so that a damaged record, or one of a newer format, keeps its trees too."""
    for folder in store.cases.iterdir():
        with suppress(FileNotFoundError, NotADirectoryError):
            yield from map(bytes.decode, _OBJECT.findall((folder / RECORD).read_bytes()))


def _delete(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink(missing_ok=True)
    else:
        shutil.rmtree(folder, ignore_errors=True)
