"""Locks on files. The system drops one the moment its owner dies, so none is ever stale."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOCKED_BYTE = 1 << 16
"""On Windows a locked byte cannot be read or written, so it lies past the end. PyPI `debate` agrees."""


@contextmanager
def locked(path: Path, *, patience: float = float("inf"), byte: int = LOCKED_BYTE) -> Iterator[None]:
    """Raises `TimeoutError` if another still holds the lock after `patience` seconds."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + patience
        while not take(descriptor, byte=byte):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{path} is locked")
            time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


def is_locked(path: str | Path) -> bool:
    """Writes nothing. It holds the lock for an instant, so whoever wants it needs a little patience."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return not take(descriptor, shared=True)
        finally:
            os.close(descriptor)
    return False


def take(descriptor: int, *, shared: bool = False, byte: int = LOCKED_BYTE) -> bool:
    """Without waiting. Closing the descriptor gives the lock up."""
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, byte, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
