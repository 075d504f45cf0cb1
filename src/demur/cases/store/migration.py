"""Moving a linked worktree's own store into the one that all worktrees of the repository share."""

import os
import shutil
from pathlib import Path

from demur.cases.store.record import LOCK
from demur.system.locks import is_locked

_IN_EVERY_STORE = {".gitignore", "cases", "git", "streak.lock"}


def can_move(old: Path, shared: Path) -> bool:
    """False while one of its cases runs, or if both stores hold a streak or eval files of their own."""
    clashes = any((shared / path.name).exists() for path in old.iterdir() if path.name not in _IN_EVERY_STORE)
    return not (clashes or any(map(is_locked, old.glob(f"cases/*/{LOCK}"))))


def move_store(old: Path, shared: Path) -> None:
    """Move everything that `shared` lacks, and delete the rest. It can be repeated after an interruption."""
    # A case must not arrive before the snapshots that it needs.
    for path in sorted(old.iterdir(), key=lambda path: path.name == "cases"):
        _move(path, shared / path.name)
    shutil.rmtree(old)


def _move(source: Path, target: Path) -> None:
    if source.name in (".index", ".latest", ".gitignore"):
        return
    if not os.path.lexists(target):
        shutil.move(source, target)
    elif source.is_dir() and not source.is_symlink():
        for path in source.iterdir():
            _move(path, target / path.name)
