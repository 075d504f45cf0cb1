"""Taking the chair of a debate. However the screen is left, the seats end and the case can be resumed."""

import asyncio
import signal
import sys
import threading

from demur.cases.outcome import Outcome
from demur.cases.project import PathLike
from demur.features.debate.tui.screen import DebateScreen, Start
from demur.features.debate.tui.stored import StoredCase


def take_chair(
    start: Start, *, config: PathLike | None, store: PathLike | None, cwd: PathLike | None = None
) -> Outcome | None:
    """`start` opens or resumes a debate. Gives the case as it was left, or None if it never opened."""
    case = StoredCase(config, store, cwd)
    screen = DebateScreen(start, case)
    # Not `asyncio.run`, which would wait for a thread that is downloading a model.
    loop = asyncio.new_event_loop()
    before = {number: signal.getsignal(number) for number in _signals()}
    try:
        for number in before:
            loop.add_signal_handler(number, screen.exit)
        loop.run_until_complete(screen.run_async())
        loop.run_until_complete(loop.shutdown_asyncgens())
    finally:
        loop.close()
        for number, handler in before.items():
            signal.signal(number, handler)
    if screen.failure:
        raise screen.failure
    return case.show()


def _signals() -> list[signal.Signals]:
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        return []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    return [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
