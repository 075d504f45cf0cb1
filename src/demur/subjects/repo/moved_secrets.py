"""Finding the files to which a change moves or copies a file of secrets, as in `git mv .env notes.txt`.

Masking goes by a file's name, so these are masked under their old name too. Only a file that held secrets
before the change counts, or a change could hide its code by adding a copy of it with a secret name.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from demur.subjects.repo.snapshots import FILE_MODES, SnapshotStore
from demur.subjects.text.diff import FileChange
from demur.subjects.text.masking.files import find_values, holds_secrets, is_source
from demur.subjects.text.subject import Snapshot
from demur.system.git import printable


def with_moved_secrets(
    snapshots: SnapshotStore, snapshot: Snapshot, old_tree: str, changes: Sequence[FileChange] = ()
) -> Snapshot:
    """The snapshot with the old name of each such file. `changes` adds the renames that git has found."""
    before, after = snapshots.files(old_tree), _changed_files(snapshots, old_tree, snapshot.tree)
    # A deleted copy counts too, since the diff shows its text.
    shown = {path: blob or before.get(path, "") for path, blob in after.items()}
    contents = set(shown.values())
    sources = {blob: path for path, blob in before.items() if blob in contents and holds_secrets(path)}
    if sources:
        sources.pop(snapshots.store(b""), None)
    moved = {path: sources[blob] for path, blob in shown.items() if blob in sources}
    deleted = [path for path, blob in after.items() if not blob and path in before and holds_secrets(path)]
    added = [path for path, blob in after.items() if blob and path not in before and not is_source(path)]
    if deleted and added:
        old, new = snapshots.read_texts(old_tree, deleted), snapshots.read_texts(snapshot.tree, added)
        moved.update(_find_rewritten(old, new))
    moved.update((change.path, change.old_path) for change in changes if holds_secrets(change.old_path))
    names = {printable(path): printable(source) for path, source in moved.items() if path != source}
    return snapshot.model_copy(
        update={"moved_secrets": tuple((names | dict(snapshot.moved_secrets)).items())}
    )


def _changed_files(snapshots: SnapshotStore, old: str, new: str) -> dict[str, str]:
    """The new blob of each changed path, or "" if it is no regular file any more."""
    rows = re.findall(
        r":\d+ (\d+) \w+ (\w+) \w+\0([^\0]*)\0", snapshots.git("diff-tree", "-r", "-z", old, new)
    )
    return {path: blob if mode in FILE_MODES else "" for mode, blob, path in rows}


def _find_rewritten(deleted: Mapping[str, str], added: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each new file that has at least half of a deleted file's secret lines, however much else it has."""
    for source, text in deleted.items():
        lines = {line.strip() for line in text.split("\n") if any(find_values(source, line))}
        for path, new_text in added.items():
            if lines and 2 * len(lines.intersection(map(str.strip, new_text.split("\n")))) >= len(lines):
                yield path, source
