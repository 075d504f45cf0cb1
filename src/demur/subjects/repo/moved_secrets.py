"""Finding the files to which a change moves or copies a file of secrets, as in `git mv .env notes.txt`.

Masking goes by a file's name, so these are masked under their old name too. Only a file that held secrets
before the change counts, or a change could hide its code by adding a copy of it with a secret name. Code that
the change adds to such a file is masked with the rest, so it is reported as unread.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from demur.subjects.repo.snapshots import FILE_MODES, SnapshotStore
from demur.subjects.text.diff import FileChange
from demur.subjects.text.masking.files import find_values, holds_secrets, is_code, is_source, is_template
from demur.subjects.text.subject import Skipped, Snapshot
from demur.system.decoding import decode
from demur.system.files import MAX_FILE_BYTES
from demur.system.git import printable

LARGEST_EDITED_COPY = 20_000
"""Bytes. Larger files are compared only when a file of secrets is deleted."""
_SETTING_OR_COMMENT = re.compile(r'#.*|(?:export )?"?[\w.-]+"? ?[=:] ?\S*')


def with_moved_secrets(
    snapshots: SnapshotStore,
    snapshot: Snapshot,
    old_tree: str,
    changes: Sequence[FileChange] = (),
    branch_start: str | None = None,
) -> Snapshot:
    """The snapshot with the old name of each such file. `changes` adds the renames that git has found.

    With `branch_start`, moves between there and `old_tree` count too, since a diff shows its old side.
    """
    steps = [(branch_start, old_tree), (branch_start, snapshot.tree)] if branch_start else []
    for old, new in (*steps, (old_tree, snapshot.tree)):
        snapshot = _with_names(snapshot, _find_moved(snapshots, snapshot, old, new))
    return _with_names(snapshot, {change.path: change.old_path for change in changes})


def list_masked_additions(
    snapshots: SnapshotStore, snapshot: Snapshot, old_tree: str, changes: Sequence[FileChange]
) -> list[Skipped]:
    """The files that gain lines, other than settings, which are masked only because of the old name."""
    skipped, moved = [], dict(snapshot.moved_secrets)
    for change in changes:
        path, source = change.path, moved.get(change.path)
        if not source or holds_secrets(path) or (is_template(path) and not is_code(path)):
            continue
        added = {line.text.strip() for hunk in change.hunks for line in hunk.lines if line.marker == "+"}
        for tree in filter(None, (old_tree, snapshot.branch_start)):
            added -= _lines_of(snapshots.read_texts(tree, [source]).get(source, ""))
        unread = (line for line in added if is_code(path) or not _SETTING_OR_COMMENT.fullmatch(line))
        if any(any(find_values(source, line)) for line in unread):
            reason = f"its new lines are masked, since it holds secrets from {source}; take those out"
            skipped.append(Skipped(file=path, reason=reason))
    return skipped


def _with_names(snapshot: Snapshot, sources: Mapping[str, str]) -> Snapshot:
    """`sources` gives the path that each file came from. Only files of secrets among those count."""
    names = {
        printable(path): printable(name)
        for path, source in sources.items()
        if path != source and (name := snapshot.secret_name(source))
    }
    moved = tuple((names | dict(snapshot.moved_secrets)).items())
    return snapshot.model_copy(update={"moved_secrets": moved})


def _find_moved(snapshots: SnapshotStore, snapshot: Snapshot, old: str, new: str) -> dict[str, str]:
    """By path, the file of secrets in `old` that a changed file came from."""
    before = snapshots.files(old)
    secrets = {path: name for path in before if (name := snapshot.secret_name(path))}
    if not secrets:
        return {}
    after = _changed_files(snapshots, old, new)
    # A deleted copy counts too, since the diff shows its text.
    shown = {path: blob or before.get(path, "") for path, blob in after.items()}
    sources = {before[path]: path for path in secrets}
    sources.pop(snapshots.store(b""), None)
    moved = {path: sources[blob] for path, blob in shown.items() if blob in sources}
    return dict(_find_edited(snapshots, before, after, secrets)) | moved


def _changed_files(snapshots: SnapshotStore, old: str, new: str) -> dict[str, str]:
    """The new blob of each changed path, or "" if it is no regular file any more."""
    rows = re.findall(
        r":\d+ (\d+) \w+ (\w+) \w+\0([^\0]*)\0", snapshots.git("diff-tree", "-r", "-z", old, new)
    )
    return {path: blob if mode in FILE_MODES else "" for mode, blob, path in rows}


def _find_edited(
    snapshots: SnapshotStore, before: Mapping[str, str], after: Mapping[str, str], secrets: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Each file that gains at least half of the secret lines of one of `secrets`, and that file.

    Those must be half of its own lines too, unless it is new, is not source code, and the other is deleted.
    """
    changed = {path: blob for path, blob in after.items() if blob and path not in secrets}
    deleted = {path for path in secrets if after.get(path) == ""}
    blobs = {*changed.values(), *(before[path] for path in (*secrets, *changed) if path in before)}
    if deleted:
        snapshots.fetch(blobs)
    contents = snapshots.read_each(blobs, MAX_FILE_BYTES if deleted else LARGEST_EDITED_COPY)
    lines = {blob: _lines_of(decode(data) or "") for blob, data in contents}
    for source, name in secrets.items():
        values = {line for line in lines.get(before[source], ()) if any(find_values(name, line))}
        for path, blob in changed.items():
            gained = len((values & lines.get(blob, set())) - lines.get(before.get(path, ""), set()))
            replaces_it = source in deleted and path not in before and not is_source(path)
            if gained and 2 * gained >= max(len(values), 0 if replaces_it else len(lines[blob])):
                yield path, source


def _lines_of(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n")} - {""}
