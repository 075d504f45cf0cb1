"""Freeing the vault's objects that no frozen tree holds. The user's own objects are only ever borrowed.

A subject is frozen before its case opens, so a recent object stays even if nothing names it. Git renews the
time of an object whenever it would write it again.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from demur.subjects.repo.snapshots import SnapshotStore
from demur.system.git import GitError

GRACE = 24 * 3600
"""Seconds."""


def sweep(path: Path, named: Iterable[str]) -> int:
    """Gives the bytes freed. `named` are the ids still in use, and are read only if something could go."""
    vaults = {
        vault: _own_objects(vault)
        for vault in (SnapshotStore.of_format(path, each) for each in ("sha1", "sha256"))
    }
    before = time.time() - GRACE
    if not any(file.stat().st_mtime < before for own in vaults.values() for file in own.values()):
        return 0
    roots, freed = set(named), 0
    for vault, own in vaults.items():
        # If git cannot say what a tree holds, everything stays.
        with suppress(GitError):
            for name in own.keys() - _held(vault, roots & own.keys()):
                freed += _free(own[name], before)
    return freed


def _own_objects(vault: SnapshotStore) -> dict[str, Path]:
    """None in a repository of the user's that merely lies where a vault would."""
    if not (vault.directory / "setup.lock").exists():
        return {}
    files = (vault.directory / "objects").glob("[0-9a-f][0-9a-f]/[0-9a-f]*")
    return {file.parent.name + file.name: file for file in files}


def _held(vault: SnapshotStore, roots: set[str]) -> set[str]:
    """What was borrowed may be missing by now, since the user's git knows nothing of these trees."""
    if not roots:
        return set()
    flags = ("--objects", "--no-walk", "--missing=allow-any", "--stdin")
    listing = vault.git("rev-list", *flags, stdin="".join(f"{each}\n" for each in roots).encode())
    return {line.partition(" ")[0] for line in listing.split("\n")}


def _free(file: Path, before: float) -> int:
    with suppress(OSError):
        if (facts := file.stat()).st_mtime < before:
            if os.name == "nt":
                # Git makes its objects read-only, and Windows deletes no such file.
                file.chmod(0o600)
            file.unlink()
            return facts.st_size
    return 0
