"""The channel's lock, shared with PyPI `debate`: a file that exists while someone writes.

That file alone cannot tell a live holder from a dead one, so demur first takes a gate that the kernel
frees when its holder dies, and signs the lock file. Whoever has the gate and finds that signature has
found a dead holder. An unsigned lock is another tool's, and is honoured for its whole lease.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from demur.features.channel import disk
from demur.features.channel.layout import Layout
from demur.features.channel.model import Refused
from demur.system import locks

LEASE_SECONDS = 30.0
PATIENCE_SECONDS = 5.0


class Busy(Refused):
    """Someone else held the lock for as long as we would wait."""


def _host() -> str:
    if sys.platform == "win32":
        return os.environ.get("COMPUTERNAME", "")
    return os.uname().nodename


@contextmanager
def held(layout: Layout, patience: float | None = None) -> Iterator[None]:
    began = time.monotonic()
    layout.make_side()
    gate = os.open(layout.side / "gate", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        # A holder of the gate is known to be alive, so a queue behind it is worth a longer wait.
        while not locks.take(gate, byte=0):
            _pause(layout, began + (LEASE_SECONDS if patience is None else patience))
        # Another machine may not share our gate, so only this machine's signature proves a death.
        signature = f"demur {_host()} {os.fstat(gate).st_ino}\n".encode()
        deadline = time.monotonic() + (PATIENCE_SECONDS if patience is None else patience)
        while not _take(layout, signature):
            _pause(layout, deadline)
        done = threading.Event()
        try:
            threading.Thread(target=_renew, args=(layout, done), daemon=True).start()
            yield
        finally:
            done.set()
            if disk.read(layout.lock) == signature:
                layout.lock.unlink(missing_ok=True)
    finally:
        os.close(gate)


def _pause(layout: Layout, deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise Busy(
            f"another writer holds {layout.lock}. Try again: a lock that its holder has abandoned"
            f" is cleared {LEASE_SECONDS:.0f} s after it was taken."
        )
    time.sleep(0.01)


def _take(layout: Layout, signature: bytes) -> bool:
    with suppress(FileNotFoundError):
        if layout.lock.read_bytes() == signature:
            os.utime(layout.lock)
            return layout.lock.read_bytes() == signature
        if time.time() - layout.lock.stat().st_mtime <= LEASE_SECONDS:
            return False
        layout.lock.unlink()
    try:
        _create(layout, signature)
    except FileExistsError:
        return False
    return True


def _create(layout: Layout, signature: bytes) -> None:
    """By a link, so that the lock never exists unsigned."""
    draft = layout.side / "lock.tmp"
    draft.unlink(missing_ok=True)
    draft.write_bytes(signature)
    try:
        os.link(draft, layout.lock)
    except OSError:  # No hard links here; or the lock is taken, which this finds out again.
        with layout.lock.open("xb") as file:
            file.write(signature)
    finally:
        draft.unlink(missing_ok=True)


def _renew(layout: Layout, done: threading.Event) -> None:
    """Keep the other tool from taking a long `verify` or `compact` for a dead one."""
    while not done.wait(LEASE_SECONDS / 6):
        with suppress(OSError):
            os.utime(layout.lock)
