"""Small file operations. `workspace.files` would cost a post more in imports than the post itself takes."""

import os
from contextlib import suppress
from pathlib import Path

from demur.system.atomic import replace_file, sync_folder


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
    if durable:
        sync_folder(target.parent)
