"""Small file operations. `workspace.files` would cost a post more in imports than the post itself takes."""

import os
from pathlib import Path

from demur.system.atomic import replace_contents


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
    """Swap the whole file, or the one it links to."""
    target = path.resolve() if path.is_symlink() else path
    replace_contents(target, data, durable=durable)
