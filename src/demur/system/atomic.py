"""Writing a file whole or not at all. It imports only the standard library, so a channel post stays quick."""

import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

PAUSES = (0.005, 0.02, 0.05, 0.1, 0.3, 0.5, 1.0) if sys.platform == "win32" else ()
"""Windows refuses while anyone has the file open, as a reader or a virus scanner does for a moment."""


def replace_contents(path: Path, data: bytes, *, durable: bool = True, like_editor: bool = False) -> None:
    """Write a draft beside the file, then rename it. Raises `OSError`.

    The file keeps its mode and, where that is allowed, its owner and extended attributes. A symbolic link at
    `path` is replaced, not followed. Unless `durable`, it does not wait for the disk.

    With `like_editor`, a file whose hard links or owner a rename would lose is overwritten instead. That is
    undone if it fails, and a crash in the middle of it leaves the whole new text in the draft.
    """
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            can_replace = _copy_metadata(path, draft)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if like_editor and not can_replace:
            _overwrite(path, data)
            draft.unlink()
        else:
            replace_file(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    if durable:
        sync_folder(path.parent)


def _copy_metadata(path: Path, draft: Path) -> bool:
    """Returns whether the draft can take the file's place with no loss of an owner or a hard link."""
    try:
        old = path.lstat()
    except FileNotFoundError:
        return True
    if not stat.S_ISREG(old.st_mode):
        return True
    if sys.platform != "win32":
        # One at a time, since a user who may not give a file away may still set its group.
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, *owner)
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(path):
                with suppress(OSError):
                    os.setxattr(draft, name, os.getxattr(path, name))
    draft.chmod(stat.S_IMODE(old.st_mode))
    new = draft.stat()
    return old.st_nlink <= 1 and (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid)


def _overwrite(path: Path, data: bytes) -> None:
    def write(contents: bytes) -> None:
        with path.open("r+b") as file:
            file.write(contents)
            file.truncate()
            os.fsync(file.fileno())

    before = path.read_bytes()
    try:
        write(data)
    except BaseException:
        write(before)
        raise


def replace_file(draft: Path, target: Path) -> None:
    """Rename the draft over the target."""
    for pause in PAUSES:
        try:
            draft.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    draft.replace(target)


def sync_folder(folder: Path) -> None:
    """Make a rename durable, on the file systems that can."""
    if sys.platform != "win32":
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
