"""Noticing that the signal has changed.

File events make it prompt. The file is also looked at on a timer, since a network folder accepts a watch
and then says nothing, and where no watch can be had the timer is all there is.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

POLL_SECONDS = 0.1
SETTLE_MS = 10


@contextmanager
def on_change(path: Path, react: Callable[[], object]) -> Iterator[None]:
    """Call `react`, from another thread, after any change to the file from now on."""
    stop = threading.Event()

    def follow(known: object) -> None:
        for _ in _moments(path, stop):
            if (current := _fingerprint(path)) != known:
                known = current
                react()

    thread = threading.Thread(target=follow, args=(_fingerprint(path),), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _moments(path: Path, stop: threading.Event) -> Iterator[object]:
    with suppress(ImportError, OSError, RuntimeError, ValueError):
        import watchfiles

        yield from watchfiles.watch(
            path.parent,
            watch_filter=None,
            recursive=False,
            step=SETTLE_MS,
            debounce=SETTLE_MS,
            rust_timeout=int(POLL_SECONDS * 1000),
            yield_on_timeout=True,
            stop_event=stop,
        )
    while not stop.wait(POLL_SECONDS):
        yield None


def _fingerprint(path: Path) -> object:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size
