"""Keeping the values in a frozen tree's secrets files, such as `.env`, out of what commands print.

In a command's output a value has no file name beside it, so masking alone would not recognise it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from demur.subjects.repo.lookup import UNREADABLE
from demur.subjects.repo.snapshots import Entry, SnapshotStore
from demur.subjects.text.masking.api import mask_file
from demur.subjects.text.masking.files import find_values
from demur.subjects.text.subject import Snapshot
from demur.system.decoding import decode
from demur.system.git import GitError


def read_secret_values(snapshot_dir: Path, snapshot: Snapshot) -> list[str]:
    """The values in the snapshot's secrets files. A tree whose objects are gone has none."""
    values: list[str] = []
    with suppress(GitError):
        holder = SnapshotStore.holding(snapshot_dir, snapshot)
        for path, text in _read_secret_files(holder, snapshot, snapshot.tree):
            if text:
                secrets = find_values(snapshot.secret_name(path) or path, text)
                values += [text[start:end] for secret in secrets for start, end in secret]
    return values


def mask_secret_files(snapshot_dir: Path, snapshot: Snapshot, known: Sequence[str]) -> Snapshot:
    """The snapshot with its secrets files masked, both before and after the change."""
    holder = SnapshotStore.holding(snapshot_dir, snapshot)

    def mask_tree(tree: str) -> str:
        entries = []
        for path, text in _read_secret_files(holder, snapshot, tree):
            masked = (
                UNREADABLE if text is None else mask_file(path, text, known, snapshot.secret_name(path))[0]
            )
            entries.append(Entry("100644", holder.store(masked.encode()), path))
        return holder.replacing(tree, entries)

    return snapshot.model_copy(
        update={"tree": mask_tree(snapshot.tree), "base": snapshot.base and mask_tree(snapshot.base)}
    )


def _read_secret_files(
    snapshots: SnapshotStore, snapshot: Snapshot, tree: str
) -> Iterator[tuple[str, str | None]]:
    """The path and text of each secrets file. The text of one that is binary or cannot be fetched is None."""
    blobs = {path: blob for path, blob in snapshots.files(tree).items() if snapshot.secret_name(path)}
    missing = snapshots.fetch(blobs.values())
    for path, blob in blobs.items():
        yield path, None if blob in missing else decode(snapshots.read(blob))
