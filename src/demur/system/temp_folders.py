"""Private temporary folders for seats and checks, outside the user's tree.

Each is removed however its block ends. Its owner holds a lock on it, which the system drops when the
owner dies, so the next use can tell what `kill -9` left behind from what is still in use.
"""

import asyncio
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from demur.system.locks import locked

T = TypeVar("T")
PREFIX = "demur-copy-"


@asynccontextmanager
async def empty_folder() -> AsyncIterator[Path]:
    """Its parent is private too, and goes with it."""
    _sweep()
    holder = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
    try:
        with locked(holder / "lock"):
            (holder / "work").mkdir()
            try:
                yield holder / "work"
            finally:
                _remove(holder / "work")
    finally:
        _remove(holder)


async def run_to_end(work: Callable[[], T]) -> T:
    """Run in a thread, and wait even when cancelled: the writing must stop before its folder can go."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(task)
    finally:
        await asyncio.wait([task])


def _sweep() -> None:
    for holder in Path(tempfile.gettempdir()).glob(PREFIX + "*"):
        with suppress(OSError):
            # `work` is made under the lock, so a holder without it may be starting up.
            if _is_our_folder(holder) and (holder / "work").exists():
                with locked(holder / "lock", patience=0):
                    _remove(holder / "work")
                _remove(holder)


def _is_our_folder(path: Path) -> bool:
    status = path.lstat()
    return stat.S_ISDIR(status.st_mode) and (sys.platform == "win32" or status.st_uid == os.getuid())


def _remove(folder: Path) -> None:
    """Remove read-only files and folders too, and follow no link."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink() or not folder.exists():
        return
    with suppress(OSError):
        folder.chmod(0o700)
    for parent, folders, files in os.walk(folder):
        # Only Windows refuses to delete a read-only file.
        for name in folders + files if sys.platform == "win32" else folders:
            with suppress(OSError):
                if not (path := Path(parent, name)).is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
