"""SIGINT, SIGTERM and SIGHUP all mean the same: stop, and leave the case fit to resume."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

ECHO_SECONDS = 2.0
"""A closing terminal and `timeout` both signal twice, so signals this close together count as one."""

_heard: list[float] = []


class Interrupted(KeyboardInterrupt):
    """Its message says how to go on."""


@contextmanager
def on_signals(react: Callable[[], None]) -> Iterator[None]:
    """An ignored SIGHUP stays ignored, as `nohup` asks."""

    def hear(*_: object) -> None:
        if not _heard or time.monotonic() - _heard[-1] > ECHO_SECONDS:
            _heard.append(time.monotonic())
            react()

    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in SIGNALS:
            if number.name != "SIGHUP" or signal.getsignal(number) is not signal.SIG_IGN:
                before[number] = signal.signal(number, hear)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def shield() -> None:
    """Outside `on_signals` the process is about to exit, and a signal could only spoil its exit code."""
    for number in SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
