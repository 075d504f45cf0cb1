"""The reports that demur has saved in a project, so that a later case does not take them for the user's work.

Seats would otherwise read the last review's findings in the sealed round. A case's report is known by its
digest wherever it lies, and other output by its place and its digest. Nothing else can pass for one, and it
becomes the user's as soon as they edit it.

The notes in the store are enough for a file that git does not track. A branch could ship such notes, so for
a tracked file only those in the user's state folder count.
"""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from demur.subjects.repo.own_channels import is_channel_version, list_channel_files
from demur.system.files import user_state_dir, write_atomically

NOTES, CONTENTS, REPLACED = "reports", "report-digests", "replaced"


def note(snapshot_dir: Path, path: Path, data: bytes) -> None:
    """Remember output that was written to this file."""
    real = Path(os.path.realpath(path))
    _note_for_user(data, real)
    place, digest = os.fsencode(real), _digest(data)
    write_atomically(snapshot_dir / NOTES / _digest(place), f"{digest} ".encode() + place)


def note_content(snapshot_dir: Path, data: bytes) -> None:
    """Remember a case's report, which may reach a file through a pipe, a copy or a move."""
    _note_for_user(data, None)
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


def own_channel_files() -> list[Path]:
    """The real paths of the channel files that are still as demur left them on this machine."""
    found = []
    for path in list_channel_files():
        with suppress(OSError, ValueError):
            if path.is_file() and is_channel_version(path, path.read_bytes()):
                found.append(path)
    return found


def list_report_sizes() -> set[int]:
    """The sizes in bytes of the reports that `is_report` knows."""
    with suppress(OSError, RuntimeError):
        return {int(folder.name) for folder in _user_notes().iterdir() if folder.name.isdecimal()}
    return set()


def is_report(path: Path, data: bytes) -> bool:
    """Whether this user's demur wrote these bytes as a case's report, or to this real path."""
    with suppress(OSError, RuntimeError):
        return _user_note(data, None).exists() or _user_note(data, path).exists()
    return False


def _note_for_user(data: bytes, path: Path | None) -> None:
    with suppress(OSError, RuntimeError):
        empty = _user_note(data, path)
        empty.parent.mkdir(parents=True, exist_ok=True)
        empty.touch()


def _user_note(data: bytes, path: Path | None) -> Path:
    place = f"-{_digest(os.fsencode(path))}" if path else ""
    return _user_notes() / str(len(data)) / f"{_digest(data)}{place}"


def _user_notes() -> Path:
    if not (state := user_state_dir()).is_absolute():
        raise RuntimeError("the user has no home folder")
    return state / NOTES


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
