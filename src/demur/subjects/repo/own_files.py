"""Keeping the reports and channel files that git tracks out of a subject, and away from its seats.

A file is demur's own only if a note in the user's state folder has its exact bytes, so a branch cannot make
one. It must also be a plain file with a name that a report could have. What it replaces is still reviewed.
"""

from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from demur.subjects.repo.own_channels import is_channel_version, list_channel_files
from demur.subjects.repo.own_reports import is_report, list_report_sizes
from demur.subjects.repo.snapshots import Entry, SnapshotStore
from demur.subjects.text.file_types import is_rules_file
from demur.subjects.text.subject import Skipped, Snapshot
from demur.system.git import printable

PLAIN_FILE = "100644"
REPORT, CHANNEL = "demur's report", "demur's channel"
_REPORT_SUFFIXES = (".md", ".markdown", ".txt", ".text", ".log", ".out", ".json", ".jsonl", ".sarif", ".html")


class WithoutOwnFiles(NamedTuple):
    snapshot: Snapshot
    skipped: list[Skipped]


def leave_out_own_files(snapshots: SnapshotStore, snapshot: Snapshot, old_tree: str) -> WithoutOwnFiles:
    """Undo the change's edits to demur's own files, and hide from seats those that stay in the tree."""
    before, after = (
        {entry.path: entry for entry in snapshots.entries(tree)} for tree in (old_tree, snapshot.tree)
    )
    own = _find_own(snapshots, snapshot, list({*before.values(), *after.values()}))
    hidden, undone, skipped = [], [], []
    for path in sorted({entry.path for entry in own}):
        old, new = before.get(path), after.get(path)
        if old == new:
            hidden.append(path)
        elif new and new not in own:
            continue
        elif old and new and old not in own and (own[new] == REPORT or old.mode != PLAIN_FILE):
            # The user's file is gone, and the review must see that.
            undone.append(new._replace(mode="0"))
        elif new or not _is_in_the_way(path, after):
            entry = new or before[path]
            undone.append(old or entry._replace(mode="0"))
            skipped.append(Skipped(file=printable(path), reason=own[entry], harmless=True))
            hidden += [path] if old else []
    update = {
        "tree": snapshots.replacing(snapshot.tree, undone),
        "own_files": tuple(sorted({*snapshot.own_files, *map(printable, hidden)})),
    }
    return WithoutOwnFiles(snapshot.model_copy(update=update), skipped)


def list_own_files(snapshots: SnapshotStore, snapshot: Snapshot) -> tuple[str, ...]:
    """The paths of demur's own files in the snapshot."""
    return tuple(
        printable(entry.path) for entry in _find_own(snapshots, snapshot, snapshots.entries(snapshot.tree))
    )


def _is_in_the_way(path: str, others: Collection[str]) -> bool:
    """Whether putting a deleted file back would displace a file of the change."""
    return any(other.startswith(f"{path}/") or path.startswith(f"{other}/") for other in others)


def _find_own(snapshots: SnapshotStore, snapshot: Snapshot, entries: Sequence[Entry]) -> dict[Entry, str]:
    """Those of the entries that demur wrote, and what each is."""
    top, report_sizes = Path(snapshot.root).resolve(), list_report_sizes()
    channels = {path.relative_to(top).as_posix() for path in list_channel_files() if path.is_relative_to(top)}
    candidates = [
        entry
        for entry in entries
        if entry.mode == PLAIN_FILE
        and (entry.path in channels or (report_sizes and _may_be_report(entry.path)))
    ]
    sizes = snapshots.sizes({entry.id for entry in candidates}) if candidates else {}
    by_blob: dict[str, list[Entry]] = {}
    for entry in candidates:
        if entry.id in sizes and (entry.path in channels or sizes[entry.id] in report_sizes):
            by_blob.setdefault(entry.id, []).append(entry)
    own = {}
    for blob, data in snapshots.read_sized({blob: sizes[blob] for blob in by_blob}):
        for entry in by_blob[blob]:
            if entry.path in channels and is_channel_version(top / entry.path, data):
                own[entry] = CHANNEL
            elif _may_be_report(entry.path) and is_report(top / entry.path, data):
                own[entry] = REPORT
    return own


def _may_be_report(path: str) -> bool:
    """A report quotes the change, so under the name of code or of instructions it could be either."""
    if not path.lower().endswith(_REPORT_SUFFIXES):
        return False
    return not (PurePosixPath(path).name.startswith(".") or is_rules_file(path))
