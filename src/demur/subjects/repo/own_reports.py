"""The reports that demur has saved in a project, so that a later case does not take them for the user's work.

Seats would otherwise read the last review's findings in the sealed round. A case's report is known by its
digest wherever it lies, and other output by its place and its digest. Nothing else can pass for one, and it
becomes the user's as soon as they edit it. A channel's files are known by place and digest too. They belong
to no store, so their notes are in the user's state folder.
"""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from demur.errors import DemurError
from demur.system.files import user_state_dir, write_atomically

NOTES, CONTENTS, REPLACED = "reports", "report-digests", "replaced"
CHANNELS = "channels"


def note(snapshot_dir: Path, path: Path, data: bytes) -> None:
    _note_digest(snapshot_dir, path, _digest(data))


def _note_digest(snapshot_dir: Path, path: Path, digest: str) -> None:
    place = os.fsencode(os.path.realpath(path))
    write_atomically(snapshot_dir / NOTES / _digest(place), f"{digest} ".encode() + place)


def note_content(snapshot_dir: Path, data: bytes) -> None:
    """Remember a case's report, which may reach a file through a pipe, a copy or a move."""
    write_atomically(snapshot_dir / CONTENTS / f"{len(data)}-{_digest(data)}", b"")


def copies_among(snapshot_dir: Path, paths: Iterable[Path]) -> list[Path]:
    """The real paths of the files that hold exactly a case's report. Without reports, `paths` is not read."""
    try:
        known = {entry.name for entry in (snapshot_dir / CONTENTS).iterdir()}
    except OSError:
        return []
    sizes = {name.partition("-")[0] for name in known}
    found = []
    for path in paths:
        with suppress(OSError):
            status = path.lstat()
            is_candidate = stat.S_ISREG(status.st_mode) and str(status.st_size) in sizes
            if is_candidate and f"{status.st_size}-{_file_digest(path)}" in known:
                found.append(path.resolve())
    return found


def own_reports(snapshot_dir: Path) -> list[Path]:
    """The real paths of those that are still as demur wrote them."""
    found = []
    with suppress(OSError):
        for saved in (snapshot_dir / NOTES).iterdir():
            with suppress(OSError, ValueError):
                digest, _, place = os.fsdecode(saved.read_bytes()).partition(" ")
                if (path := Path(place)).is_file() and _file_digest(path) == digest:
                    found.append(path)
    return found


def note_channel_files(paths: Iterable[Path]) -> None:
    """Remember a channel's files as they are now. If that fails, they are only reviewed like any others."""
    for path in paths:
        with suppress(OSError, RuntimeError, DemurError):
            if not path.is_symlink() and user_state_dir().is_absolute():
                _note_digest(user_state_dir() / CHANNELS, path, _file_digest(path))


def own_channel_files() -> list[Path]:
    """The real paths of the channel files that are still as demur left them on this machine."""
    with suppress(RuntimeError):
        if user_state_dir().is_absolute():
            return own_reports(user_state_dir() / CHANNELS)
    return []


def set_aside(snapshot_dir: Path, path: Path) -> Path | None:
    """Copy a file of the user's that a report is about to replace. No copy replaces another."""
    if not path.is_file() or path in own_reports(snapshot_dir) or not (data := path.read_bytes()):
        return None
    copy = snapshot_dir / REPLACED / _digest(data)[:12] / path.name
    write_atomically(copy, data)
    return copy


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
