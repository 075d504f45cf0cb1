"""Writing a file whole or not at all. It imports only the standard library, so a channel post stays quick."""

import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

PAUSES = (0.005, 0.02, 0.05, 0.1, 0.3, 0.5, 1.0) if sys.platform == "win32" else ()
"""Windows refuses while anyone has the file open, as a reader or a virus scanner does for a moment."""


def replace_contents(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Write a draft beside the file, then rename it. The file keeps its mode. Raises `OSError`.

    A link at `path` is replaced, not followed. Unless `durable`, it does not wait for the disk.
    """
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                mode = path.lstat().st_mode
                if stat.S_ISREG(mode):
                    draft.chmod(stat.S_IMODE(mode))
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        replace_file(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    if durable:
        sync_folder(path.parent)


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
