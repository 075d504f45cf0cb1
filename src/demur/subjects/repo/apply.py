"""Writing offered changes into the project: all that were asked for, or none.

A file is written only while its bytes are as the case read them or as an earlier apply left them. A line that
stays is copied from the disk, never from the record, whose text is masked.
"""

import codecs
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from demur.errors import DemurError
from demur.subjects.repo.instructions import digest, inside
from demur.subjects.text.edits import BOM, Edit, NewFile, Offer, rows
from demur.subjects.text.instructions import InstructionFile
from demur.system.files import read_bytes, write_atomically

States = Mapping[tuple[str, str], Sequence[str]]
"""By path and digest, the ids that a file with those bytes holds."""


@dataclass(frozen=True)
class Write:
    path: str
    before: bytes | None
    after: bytes
    holds: tuple[str, ...]
    adds: tuple[str, ...]


def plan(root: Path, offer: Offer, ids: Sequence[str], states: States) -> list[Write]:
    """What is still to write, new files first so that a crash loses no text. It changes nothing."""
    edits = {each.id: each.edits for each in offer.changes}
    news = [(name, edit.creates) for name in ids for edit in edits[name] if edit.creates]
    writes = [_creation(root, new, name, states) for name, new in news]
    for file in offer.instructions.files:
        if wanted := [name for name in ids if any(edit.path == file.path for edit in edits[name])]:
            writes.append(_revision(root, file, wanted, edits, states))
    return [each for each in writes if each]


@contextmanager
def written(root: Path, writes: Sequence[Write]) -> Iterator[None]:
    """If a write or the block fails, every file is put back."""
    folders = {up for each in writes for up in (root / each.path).parents if not up.exists()}
    done: list[Write] = []
    try:
        for each in writes:
            write_atomically(root / each.path, each.after)
            done.append(each)
        yield
    except BaseException:
        for each in reversed(done):
            if each.before is None:
                (root / each.path).unlink()
            else:
                write_atomically(root / each.path, each.before)
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise


def _target(root: Path, name: str) -> Path:
    if inside(root, root / name) != name:
        raise DemurError(f"{name} leads through a link or out of the project. Start a new case.")
    return root / name


def _creation(root: Path, new: NewFile, name: str, states: States) -> Write | None:
    path, data = _target(root, new.path), new.text.encode()
    if not os.path.lexists(path):
        return Write(new.path, None, data, (name,), (name,))
    if name in states.get((new.path, digest(data)), ()):
        return None
    raise DemurError(f"{name} would create {new.path}, which exists. Move it away, or leave {name} out.")


def _revision(
    root: Path, file: InstructionFile, wanted: list[str], edits: Mapping[str, Sequence[Edit]], states: States
) -> Write | None:
    path = _target(root, file.path)
    data = read_bytes(path, "instruction file")
    held = () if digest(data) == file.digest else states.get((file.path, digest(data)))
    if held is None:
        raise DemurError(
            f"{file.path} has changed since the case read it, so nothing was applied. "
            "Undo that change, or run demur trim again."
        )
    adds = tuple(name for name in wanted if name not in held)
    if not adds:
        return None
    if not os.access(path, os.W_OK):
        raise DemurError(f"{file.path} is read-only, so nothing was applied. Check its permissions.")
    holds = tuple(name for name in edits if name in (*held, *adds))
    made, making = (
        [edit for name in edits if name in some for edit in edits[name]] for some in (held, holds)
    )
    return Write(file.path, data, _edited(data, file, made, making), holds, adds)


def _edited(data: bytes, file: InstructionFile, made: list[Edit], making: list[Edit]) -> bytes:
    """`data` holds the edits `made`, and the result holds `making`."""
    # Latin-1 carries any bytes there and back, and no narrow encoding has a line end inside a character.
    carrier = file.encoding if file.wide else "latin-1"
    mark = (BOM if file.wide else codecs.BOM_UTF8.decode(carrier)) * file.bom
    pieces = data.decode(carrier).removeprefix(mark).split(file.newline[-1])
    real = {
        row.origin: piece.removesuffix(row.end[:-1])
        for row, piece in zip(rows(file, made), pieces, strict=False)
        if row.origin is not None
    }
    lines = (
        (real[row.origin] if row.origin in real else row.text.encode(file.encoding).decode(carrier)) + row.end
        for row in rows(file, making)
    )
    return (mark + "".join(lines)).encode(carrier)
