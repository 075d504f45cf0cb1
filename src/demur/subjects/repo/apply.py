"""Writing a change set into the project: all the changes that were asked for, or none.

A file is written only while its bytes are as the case read them, or as an earlier apply left them. A
notebook only needs the same cells, since running it or a git filter such as nbstripout changes the rest.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from demur.errors import DemurError
from demur.subjects.text.edits import (
    BOM,
    ChangeSet,
    Edit,
    NewFile,
    TextFile,
    digest,
    edit_bytes,
    patch,
    read_text_file,
)
from demur.subjects.text.notebook_edits import repeat_edits
from demur.subjects.text.notebooks import has_cells
from demur.system.decoding import decode_exactly
from demur.system.files import inside, read_bytes, write_atomically

States = Mapping[tuple[str, str], Sequence[str]]
"""By path and digest, the ids of the changes that a file with those bytes already has."""


@dataclass(frozen=True)
class Write:
    """One file to create or replace."""

    path: str
    before: bytes | None
    after: bytes
    holds: tuple[str, ...]
    """The ids of all the changes that the file has afterwards."""
    adds: tuple[str, ...]
    """The ids of those that this write makes."""


def plan(root: Path, change_set: ChangeSet, ids: Sequence[str], states: States) -> list[Write]:
    """List what is still to write, new files first so that a crash loses no text. It changes nothing."""
    writes = []
    for name in ids:
        for edit in change_set.edits_of([name]):
            if edit.creates:
                writes.append(_plan_new_file(root, edit.creates, name, states))
    for file in change_set.files:
        wanted = [name for name in ids if any(edit.path == file.path for edit in change_set.edits_of([name]))]
        if wanted:
            writes.append(_plan_edits(root, file, wanted, change_set, states))
    due = [write for write in writes if write]
    _refuse_conflicting_links(root, due)
    return due


@contextmanager
def written(root: Path, writes: Sequence[Write]) -> Iterator[None]:
    """Make the writes. If one of them or the block fails, every file is put back."""
    new_folders = {
        folder for write in writes for folder in (root / write.path).parents if not folder.exists()
    }
    done: list[Write] = []
    try:
        for write in writes:
            write_atomically(root / write.path, write.after, like_editor=True)
            done.append(write)
        yield
    except BaseException:
        _undo(root, done)
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise


def _undo(root: Path, done: Sequence[Write]) -> None:
    """Put the files back. If one cannot be, those written before it stay too, as they may hold its text."""
    for count, write in reversed(list(enumerate(done, 1))):
        try:
            if write.before is None:
                (root / write.path).unlink()
            else:
                write_atomically(root / write.path, write.before, like_editor=True)
        except DemurError as error:
            raise DemurError(
                f"the changes were only partly applied, and could not be undone: {error} "
                f"These files have their edits: {', '.join(kept.path for kept in done[:count])}. "
                "Make the other edits by hand."
            ) from None


def _refuse_conflicting_links(root: Path, writes: Sequence[Write]) -> None:
    """Raise if two names of one file are edited differently, since the second write would undo the first."""
    for one, other in combinations([write for write in writes if write.before is not None], 2):
        if one.after != other.after and (root / one.path).samefile(root / other.path):
            raise DemurError(
                f"{one.path} and {other.path} are hard links to one file, and their edits differ, so nothing "
                "was applied. Make the edits by hand, or replace one of the two with a copy."
            )


def _target(root: Path, name: str) -> Path:
    if inside(root, root / name) != name:
        raise DemurError(f"{name} leads through a link or out of the project. Start a new case.")
    return root / name


def _plan_new_file(root: Path, new: NewFile, name: str, states: States) -> Write | None:
    path, data = _target(root, new.path), new.text.encode()
    if not os.path.lexists(path):
        return Write(new.path, None, data, (name,), (name,))
    if name in states.get((new.path, digest(data)), ()):
        return None
    raise DemurError(f"{name} would create {new.path}, which exists. Move it away, or leave {name} out.")


def _plan_edits(
    root: Path, file: TextFile, wanted: list[str], change_set: ChangeSet, states: States
) -> Write | None:
    path = _target(root, file.path)
    if not path.exists():
        raise DemurError(
            f"{file.path} is not in the working tree, so nothing was applied. Restore it, "
            "or in a sparse checkout add its folder with `git sparse-checkout add`."
        )
    data = read_bytes(path, "file")
    # Git may check out with CRLF a file that it stores, and that the case read, with LF.
    is_as_read = file.digest in (digest(data), digest(data.replace(b"\r\n", b"\n")))
    applied = () if is_as_read else states.get((file.path, digest(data)))
    by_cells = not is_as_read and has_cells(file.path, file.text)
    if applied is None and not by_cells:
        raise _describe_changed(file)
    applied = applied or ()
    adds = tuple(name for name in wanted if name not in applied)
    if not adds:
        return None
    if not os.access(path, os.W_OK):
        raise DemurError(f"{file.path} is read-only, so nothing was applied. Check its permissions.")
    holds = tuple(change.id for change in change_set.changes if change.id in (*applied, *adds))
    edits, already = change_set.edits_of(holds), change_set.edits_of(applied)
    if by_cells:
        return Write(file.path, data, _edit_cells(file, data, edits, already), holds, adds)
    if file.newline == "\n" and not file.odd_ends and (on_disk := read_text_file(file.path, data)):
        ends = {"newline": on_disk.newline, "odd_ends": () if applied else on_disk.odd_ends}
        file = file.model_copy(update=ends)
    return Write(file.path, data, edit_bytes(file, data, edits, already), holds, adds)


def _edit_cells(file: TextFile, data: bytes, edits: Sequence[Edit], already: Sequence[Edit]) -> bytes:
    """A notebook's bytes with `edits` made. Its cells must be those of `file` with the edits `already`."""
    saved = decode_exactly(data)
    before, after = (patch([file], made).after[file.path] for made in (already, edits))
    is_notebook = saved and all(has_cells(file.path, text) for text in (saved.text, before, after))
    if saved and is_notebook and (text := repeat_edits(saved.text, before, after)):
        with suppress(UnicodeError):
            return (BOM * saved.bom + text).encode(saved.encoding)
    raise _describe_changed(file)


def _describe_changed(file: TextFile) -> DemurError:
    return DemurError(
        f"{file.path} has changed since the case read it, so nothing was applied. "
        "Undo that change, or start a new case."
    )
