"""The diff between two frozen trees, and the subject made from it.

Each changed file is in the diff, or is listed as skipped. The base tree says which files are generated.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from demur.subjects.repo.digest import with_digest
from demur.subjects.repo.moved_secrets import list_masked_additions, with_moved_secrets
from demur.subjects.repo.own_files import leave_out_own_files
from demur.subjects.repo.snapshots import FILE_MODES, Entry, SnapshotStore
from demur.subjects.repo.submodules import SUBMODULE, describe, list_declared
from demur.subjects.text.diff import FileChange, decode_diff, parse_diff
from demur.subjects.text.file_types import (
    NOT_TEXT,
    Base,
    has_generated_header,
    is_binary_format,
    why_unread,
)
from demur.subjects.text.intake import BINARY, LIMIT, check_size, show_nul, subject_from_diff
from demur.subjects.text.masking.api import needs_whole_file
from demur.subjects.text.masking.markers import WholeFiles
from demur.subjects.text.notebooks import compare_cells, is_notebook, show_cells
from demur.subjects.text.subject import Skipped, Snapshot, Subject
from demur.system.decoding import decode
from demur.system.files import MAX_FILE_BYTES
from demur.system.git import printable

ABSENT = "000000"
MAX_FUNCTION_CONTEXT = 24_000
"""Bytes for each file. In data files git takes the whole file for one function."""
READ_UNSEEN = 10_000_000
"""A larger file that git calls binary is read only if its start is text."""
SAMPLE = 8000
SAME_CELLS = "a notebook in which no cell changed"


def diff_between(snapshots: SnapshotStore, old: str, new: str, *options: str) -> tuple[str, list[Skipped]]:
    snapshots.fetch_change(old, new)
    patch = _patch(snapshots, old, new, options)
    if b"\nBinary files " not in patch and SUBMODULE.encode() not in patch:
        return _text(patch), []
    changes = _changes(snapshots, old, new)
    decoded, too_large = _decoded(snapshots, changes)
    nested = {entry.path for pair, _ in changes for entry in pair if entry.mode == SUBMODULE}
    declared = nested & list_declared(snapshots, old, new) if nested else set()
    reason = "a nested repository that .gitmodules does not list; review it from inside"
    unread = dict.fromkeys(sorted(nested - declared), reason)
    huge = {e.path for pair, binary in changes if binary for e in pair if e.id in too_large}
    before, after = _readable(changes, decoded, huge)
    for pair, _ in changes:
        for side, entry in zip((before, after), pair, strict=True):
            if entry.mode == SUBMODULE and entry.path in declared:
                side.append(describe(snapshots, entry, pair[0]))
    if before or after:
        patch = _patch(snapshots, snapshots.replacing(old, before), snapshots.replacing(new, after), options)
    unread |= dict.fromkeys(sorted(huge), f"text over the limit of {MAX_FILE_BYTES // 10**6} MB for a file")
    diff = _text(patch)
    skipped = [Skipped(file=printable(path), reason=why) for path, why in unread.items()]
    return diff, skipped + _skip_binaries(snapshots, diff, changes, decoded)


def _text(patch: bytes) -> str:
    return decode_diff(patch) or patch.decode(errors="replace")


def _patch(snapshots: SnapshotStore, old: str, new: str, given: tuple[str, ...]) -> bytes:
    def diff(*options: str) -> bytes:
        flags = ("-r", "-p", "-M", *given, *options)
        return snapshots.start_of("-c", "core.quotePath=false", "diff-tree", *flags, old, new, most=LIMIT + 1)

    def sections(patch: bytes) -> list[bytes]:
        return re.split(rb"(?m)^(?=diff --git )", patch)

    wide = diff("--function-context")
    if len(wide) > LIMIT:
        del wide
        check_size(len(narrow := diff("--unified=10")))
        return narrow
    if max(map(len, sections(wide))) <= MAX_FUNCTION_CONTEXT:
        return wide
    check_size(len(narrow := diff("--unified=10")))
    return b"".join(
        whole if len(whole) - len(part) <= MAX_FUNCTION_CONTEXT else part
        for whole, part in zip(sections(wide), sections(narrow), strict=True)
    )


Change = tuple[tuple[Entry, Entry], bool]
"""A path before and after, and whether git calls it binary."""


def _changes(snapshots: SnapshotStore, old: str, new: str) -> list[Change]:
    fields = snapshots.git("diff-tree", "-r", "-z", "--raw", "--numstat", old, new).split("\0")[:-1]
    count = len(fields) // 3
    changes = []
    for raw, path, lines in zip(
        fields[: 2 * count : 2], fields[1 : 2 * count : 2], fields[2 * count :], strict=True
    ):
        old_mode, new_mode, old_id, new_id, _ = raw[1:].split()
        changes.append(((Entry(old_mode, old_id, path), Entry(new_mode, new_id, path)), lines[0] == "-"))
    return changes


def _decoded(snapshots: SnapshotStore, changes: list[Change]) -> tuple[dict[str, str], set[str]]:
    """Of the blobs that git calls binary: the id of each text in UTF-8, and the texts too large to read."""
    sizes = snapshots.sizes(
        {e.id for pair, binary in changes if binary for e in pair if e.mode in FILE_MODES}
    )
    likely = {
        blob: size for blob, size in sizes.items() if size <= READ_UNSEEN or _starts_as_text(snapshots, blob)
    }
    fitting = {blob: size for blob, size in likely.items() if size <= MAX_FILE_BYTES}
    decoded = {
        blob: snapshots.store(show_nul(text).encode())
        for blob, data in snapshots.read_sized(fitting)
        if (text := decode(data)) is not None
    }
    gone = {old.id for (old, new), _ in changes if new.mode == ABSENT}
    moved = {
        new.id for (old, new), _ in changes if old.id == new.id or (old.mode == ABSENT and new.id in gone)
    }
    return decoded, likely.keys() - fitting.keys() - moved


def _starts_as_text(snapshots: SnapshotStore, blob: str) -> bool:
    start = snapshots.start_of("cat-file", "blob", blob, most=SAMPLE)
    # The sample may end in the middle of a character.
    return any(decode(sample) is not None for sample in (start, start[:-2]))


def _readable(
    changes: list[Change], decoded: dict[str, str], huge: set[str]
) -> tuple[list[Entry], list[Entry]]:
    """For each side, the entries that take out what is not read, and put in text that git can compare."""
    sides: tuple[list[Entry], list[Entry]] = [], []
    for pair, binary in changes:
        for side, entry in zip(sides, pair, strict=True):
            if entry.mode == SUBMODULE or (entry.path in huge and entry.mode in FILE_MODES):
                side.append(entry._replace(mode="0"))
            elif entry.id in decoded:
                side.append(entry._replace(id=decoded[entry.id]))
        old, new = pair
        if binary and old.mode in FILE_MODES and old.id not in decoded and new.id in decoded:
            # Text that replaces a binary file is shown as a new file.
            sides[0].append(old._replace(mode="0"))
    return sides


def _skip_binaries(
    snapshots: SnapshotStore, diff: str, changes: list[Change], decoded: dict[str, str]
) -> list[Skipped]:
    """The entries for files that are still binary. All but assets and deleted files count as unread.

    A file that is binary by both its bytes and its name is left to `subject_from_diff`.
    """
    pairs = {printable(pair[0].path): pair for pair, _ in changes}
    skipped = []
    for change in parse_diff(diff):
        if not change.binary or not {change.old_path, change.path} <= pairs.keys():
            continue
        old, new = pairs[change.old_path][0], pairs[change.path][1]
        was_text = old.id in decoded and snapshots.start_of("cat-file", "blob", old.id, most=1) != b""
        if change.status == "deleted":
            skipped.append(Skipped(file=change.path, reason=BINARY, harmless=True))
        elif was_text or new.id in decoded:
            skipped.append(Skipped(file=change.path, reason=NOT_TEXT))
        elif reason := why_unread(change.path, snapshots.start_of("cat-file", "blob", new.id, most=SAMPLE)):
            skipped.append(Skipped(file=change.path, reason=reason))
    return skipped


CONVERSIONS = ("filter", "working-tree-encoding")
"""The attributes that make git store other text than a checkout holds."""


def subject_from_change(
    diff: str,
    snapshots: SnapshotStore | None,
    snapshot: Snapshot | None,
    *,
    title: str,
    skipped: Sequence[Skipped] = (),
    known_secrets: Sequence[str] = (),
    checkout: Path | None = None,
) -> Subject:
    """The subject for a diff. `checkout` is the folder that the snapshot was just taken from, if any."""
    base = whole = None
    check_size(len(diff))
    old_tree = (snapshot.merged or snapshot.base) if snapshot else None
    if snapshots and snapshot and old_tree:
        whole_tree = snapshot.tree
        snapshot, own = leave_out_own_files(snapshots, snapshot, old_tree)
        if snapshot.tree != whole_tree:
            diff, unread = diff_between(snapshots, old_tree, snapshot.tree)
            skipped = list({skip.file: skip for skip in (*skipped, *unread, *own)}.values())
    diff, unchanged = _show_notebooks(diff, snapshots, old_tree, snapshot.tree if snapshot else None)
    skipped = [*skipped, *unchanged]
    if snapshots and snapshot and snapshot.base and old_tree:
        changes = parse_diff(diff)
        base = _read_base(snapshots, snapshot.branch_start or snapshot.base, changes)
        skipped = [*skipped, *_newly_converted(snapshots, snapshot.base, snapshot.tree, changes, checkout)]
        snapshot = with_moved_secrets(snapshots, snapshot, old_tree, changes, snapshot.branch_start)
        skipped = [*skipped, *list_masked_additions(snapshots, snapshot, old_tree, changes)]
        edited = [change for change in changes if change.hunks and change.status not in ("added", "deleted")]
        whole = WholeFiles(
            old=_read_for_masking(snapshots, old_tree, [change.old_path for change in edited]),
            new=_read_for_masking(snapshots, snapshot.tree, [change.path for change in edited]),
            moved_secrets=dict(snapshot.moved_secrets),
        )
    subject = subject_from_diff(
        diff,
        title=title,
        snapshot=snapshot,
        base=base,
        whole=whole,
        skipped=skipped,
        known_secrets=known_secrets,
    )
    return with_digest(subject, [diff])


def _show_notebooks(
    diff: str, snapshots: SnapshotStore | None, old_tree: str | None, new_tree: str | None
) -> tuple[str, list[Skipped]]:
    """The diff with notebooks compared by their cells, and the notebooks in which no cell changed."""
    changes = parse_diff(diff) if ".ipynb" in diff.lower() else []
    paths = [change.path for change in changes]
    notebooks = [
        change
        for change in changes
        if change.hunks and is_notebook(change.path) and is_notebook(change.old_path)
        if paths.count(change.path) == 1
    ]
    if not notebooks:
        return diff, []
    old: dict[str, str] = {}
    new: dict[str, str] = {}
    if snapshots and old_tree and new_tree:
        old = snapshots.read_texts(old_tree, [change.old_path for change in notebooks])
        new = snapshots.read_texts(new_tree, [change.path for change in notebooks])
    texts, skipped = [change.text for change in changes], []
    for change in notebooks:
        # With no tree to read, the diff itself may hold the whole file.
        lines = [line for hunk in change.hunks for line in hunk.lines]
        before = old.get(change.old_path) or "\n".join(line.text for line in lines if line.marker != "+")
        after = new.get(change.path) or "\n".join(line.text for line in lines if line.marker != "-")
        if (hunks := compare_cells(change, before, after)) is not None:
            texts[paths.index(change.path)] = change._replace(hunks=hunks).text if hunks else ""
            if not hunks:
                skipped.append(Skipped(file=change.path, reason=SAME_CELLS, harmless=True))
    return "".join(texts), skipped


def _read_for_masking(snapshots: SnapshotStore, tree: str, paths: Sequence[str]) -> dict[str, str]:
    """The text of those files whose hunks alone do not show what is a secret, by path."""
    texts = {path: show_cells(path, text) for path, text in snapshots.read_texts(tree, paths).items()}
    return {path: show_nul(text) for path, text in texts.items() if needs_whole_file(path, text)}


def _read_base(snapshots: SnapshotStore, tree: str, changes: Sequence[FileChange]) -> Base:
    files = snapshots.files(tree)
    paths = {path for change in changes for path in (change.old_path, change.path)}
    has_attributes = any(map(_is_attributes_file, files))
    values = snapshots.attributes(tree, paths, "linguist-generated") if has_attributes else {}
    blobs = {change.path: files[change.path] for change in changes if change.hunks and change.path in files}
    marked = {
        blob
        for blob, data in snapshots.read_each(blobs.values(), MAX_FILE_BYTES)
        if b"generated" in data and has_generated_header(decode(data) or "")
    }
    return Base(
        linguist_generated={path: value in ("set", "true") for (path, _), value in values.items()},
        with_header={path for path, blob in blobs.items() if blob in marked},
    )


def _newly_converted(
    snapshots: SnapshotStore, base: str, tree: str, changes: Sequence[FileChange], checkout: Path | None
) -> list[Skipped]:
    """The files whose real text is hidden by a conversion that the change itself turns on.

    The text on disk is not sent instead, since the filter may be there to encrypt it.
    """
    if not any(_is_attributes_file(change.path) for change in changes):
        return []
    files = snapshots.files(tree)
    paths = {change.path for change in changes if change.path in files and not is_binary_format(change.path)}
    before, after = (snapshots.attributes(side, paths, *CONVERSIONS) for side in (base, tree))
    return [
        Skipped(
            file=path, reason=f"the change gives it {name}={value}, so git holds other text than a checkout"
        )
        for (path, name), value in after.items()
        if value not in ("set", "unset", before.get((path, name)))
        and not (checkout and _holds(checkout / path, snapshots.read(files[path])))
    ]


def _is_attributes_file(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitattributes"


def _holds(path: Path, data: bytes) -> bool:
    try:
        return decode(path.read_bytes()) == decode(data)
    except OSError:
        return False
