"""A change whose trees are at hand, as a subject: the base says what is generated."""

from collections.abc import Sequence
from pathlib import Path

from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.decoding import decode
from demur.subjects.text.diff import FileChange, parse_diff
from demur.subjects.text.file_types import is_binary_format
from demur.subjects.text.generated import Base, has_generated_header
from demur.subjects.text.intake import check_size, subject_from_diff
from demur.subjects.text.subject import Skipped, Snapshot, Subject
from demur.system.files import MAX_FILE_BYTES

CONVERSIONS = ("filter", "working-tree-encoding")
"""The attributes that make git store other text than a checkout holds."""


def subject_from_change(
    diff: str,
    vault: SnapshotStore | None,
    snapshot: Snapshot | None,
    *,
    title: str,
    skipped: Sequence[Skipped] = (),
    known_secrets: Sequence[str] = (),
    checkout: Path | None = None,
) -> Subject:
    """The subject for a diff. `checkout` is the folder that the snapshot was just taken from, if any."""
    base = None
    if vault and snapshot and snapshot.base:
        check_size(len(diff))
        changes = parse_diff(diff)
        base = _read_base(vault, snapshot.base, changes)
        skipped = [*skipped, *_newly_converted(vault, snapshot.base, snapshot.tree, changes, checkout)]
    return subject_from_diff(
        diff, title=title, snapshot=snapshot, base=base, skipped=skipped, known_secrets=known_secrets
    )


def _read_base(vault: SnapshotStore, tree: str, changes: Sequence[FileChange]) -> Base:
    files = vault.files(tree)
    paths = {path for change in changes for path in (change.old_path, change.path)}
    has_attributes = any(map(_is_attributes_file, files))
    values = vault.attributes(tree, paths, "linguist-generated") if has_attributes else {}
    blobs = {change.path: files[change.path] for change in changes if change.hunks and change.path in files}
    marked = {
        blob
        for blob, data in vault.read_each(blobs.values(), MAX_FILE_BYTES)
        if b"generated" in data and has_generated_header(decode(data) or "")
    }
    return Base(
        linguist_generated={path: value in ("set", "true") for (path, _), value in values.items()},
        with_header={path for path, blob in blobs.items() if blob in marked},
    )


def _newly_converted(
    vault: SnapshotStore, base: str, tree: str, changes: Sequence[FileChange], checkout: Path | None
) -> list[Skipped]:
    """The files whose real text is hidden by a conversion that the change itself turns on.

    The text on disk is not sent instead, since the filter may be there to encrypt it.
    """
    if not any(_is_attributes_file(change.path) for change in changes):
        return []
    files = vault.files(tree)
    paths = {change.path for change in changes if change.path in files and not is_binary_format(change.path)}
    before, after = (vault.attributes(side, paths, *CONVERSIONS) for side in (base, tree))
    return [
        Skipped(
            file=path, reason=f"the change gives it {name}={value}, so git holds other text than a checkout"
        )
        for (path, name), value in after.items()
        if value not in ("set", "unset", before.get((path, name)))
        and not (checkout and _holds(checkout / path, vault.read(files[path])))
    ]


def _is_attributes_file(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitattributes"


def _holds(path: Path, data: bytes) -> bool:
    try:
        return decode(path.read_bytes()) == decode(data)
    except OSError:
        return False
