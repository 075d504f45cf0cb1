"""Small file operations. `workspace.files` would cost a post more in imports than the post itself takes."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from demur.workspace.renaming import replace_file


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Swap the whole file, or the one it links to. The caller holds the lock, so one draft name will do."""
    target = path.resolve() if path.is_symlink() else path
    draft = target.with_name(target.name + ".tmp")
    with draft.open("wb") as file:
        with suppress(OSError):
            draft.chmod(target.stat().st_mode)
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    replace_file(draft, target)
    if durable and sys.platform != "win32":
        with suppress(OSError):  # Not every file system can sync a folder.
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
