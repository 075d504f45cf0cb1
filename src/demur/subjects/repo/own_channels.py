"""The versions of a channel's files that demur has left on this machine, so that reviews can leave them out.

Each file has a note in the user's state folder, where no branch can put one. It holds the file's path, and
then one record for each version. A file is hashed block by block, each hash covering the one before, and the
record keeps the hash that precedes the last block. So after an append only the end of the file is read.

A reader always hashes the whole file. If something else has changed an earlier block, no record matches, and
the file is reviewed like any other.
"""

import io
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple

from demur.system.files import user_state_dir

BLOCK = 16_384
_RECORD = struct.Struct(">Q32s32s")


class _Version(NamedTuple):
    size: int = 0
    before_last_block: bytes = bytes(32)
    digest: bytes = sha256(bytes(32)).digest()


def note_channel_files(paths: Iterable[Path]) -> None:
    """Remember a channel's files as they are now. If that fails, they are only reviewed like any others."""
    for path in paths:
        with suppress(OSError, RuntimeError):
            if not path.is_symlink():
                _note(Path(os.path.realpath(path)))


def list_channel_files() -> Iterator[Path]:
    """The real path of each file that has a note, whatever has become of it."""
    with suppress(OSError, RuntimeError):
        for note in _folder().iterdir():
            with suppress(OSError), note.open("rb") as file:
                yield Path(os.fsdecode(file.read(4096).partition(b"\0")[0]))


def is_channel_version(path: Path, data: bytes) -> bool:
    """Whether demur once left exactly these bytes in the channel file with this real path."""
    with suppress(OSError, RuntimeError):
        return _RECORD.pack(*_hash(io.BytesIO(data), _Version())) in _note_for(path).read_bytes()
    return False


def _note(path: Path) -> None:
    with path.open("rb") as file:
        _folder().mkdir(parents=True, exist_ok=True)
        with _note_for(path).open("ab+") as note:
            heading, last = os.fsencode(path) + b"\0", None
            if (size := note.seek(0, os.SEEK_END)) == 0:
                note.write(heading)
            elif size >= len(heading) + _RECORD.size:
                note.seek(-_RECORD.size, os.SEEK_END)
                last = _Version(*_RECORD.unpack(note.read()))
            now = _hash(file, last if last and _still_ends_in(file, last) else _Version())
            if now != last:
                note.write(_RECORD.pack(*now))


def _still_ends_in(file: BinaryIO, version: _Version) -> bool:
    """Whether the version's last block is still in its place."""
    if version.size > file.seek(0, os.SEEK_END):
        return False
    start = file.seek(_last_block_at(version))
    return sha256(version.before_last_block + file.read(version.size - start)).digest() == version.digest


def _hash(file: BinaryIO, earlier: _Version) -> _Version:
    """The file's version, if all that comes before the last block of `earlier` is unchanged."""
    file.seek(_last_block_at(earlier))
    version, previous = earlier, earlier.before_last_block
    while block := file.read(BLOCK):
        version = _Version(file.tell(), previous, sha256(previous + block).digest())
        previous = version.digest
    return version


def _last_block_at(version: _Version) -> int:
    return max(version.size - 1, 0) // BLOCK * BLOCK


def _note_for(path: Path) -> Path:
    return _folder() / sha256(os.fsencode(path)).hexdigest()


def _folder() -> Path:
    if not (state := user_state_dir()).is_absolute():
        raise RuntimeError("the user has no home folder")
    return state / "channels" / "versions"
