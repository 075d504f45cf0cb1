"""A live agent's wait for its turn, and the trace by which the watcher knows that it is there.

A waiter holds a lock. It notes the time before it lets go, so the watcher never sees a gap between the two.
"""

import math
import threading
import time
from contextlib import ExitStack, suppress

from demur.features.channel.mailbox import Mailbox
from demur.features.channel.model import Refused, Signal
from demur.features.channel.watcher.events import on_change
from demur.features.channel.watcher.woken import was_woken
from demur.system.locks import is_locked, locked

LOOK_SECONDS = 5.0


def has_turn(signal: Signal, party: str) -> bool:
    return bool(signal.thread) and signal.turn in (party, "")


def wait_for_turn(
    mailbox: Mailbox, party: str, *, timeout: float | None = None, until_close: bool = False
) -> Signal:
    """The signal once it is the party's turn, the time is up or, with `until_close`, no thread is open."""
    if party not in mailbox.parties:
        raise Refused(f"{party!r} is no party here, so it gets no turn. Use {' or '.join(mailbox.parties)}.")
    if was_woken(mailbox):
        raise Refused("the watcher started you for one post, and will start you again. Post, then stop.")
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    changed, holding = threading.Event(), False
    with ExitStack() as stack:
        stack.enter_context(on_change(mailbox.signal_path, changed.set))
        while True:
            if not holding:
                # Another waiter for this party may have it, or the folder may be read-only.
                with suppress(OSError):
                    stack.enter_context(locked(mailbox.side_file(f"waiting-{party}.lock"), patience=0.05))
                    holding = True
            changed.clear()
            signal, left = mailbox.signal(), deadline - time.monotonic()
            if has_turn(signal, party) or left <= 0 or (until_close and not signal.thread):
                with suppress(OSError):
                    mailbox.side_file(f"waited-{party}").touch()
                return signal
            changed.wait(min(left, LOOK_SECONDS))


def seen_waiting(mailbox: Mailbox, now: float) -> dict[str, float]:
    seen = {}
    for party in mailbox.parties:
        with suppress(OSError):
            waiting = is_locked(mailbox.side_file(f"waiting-{party}.lock"))
            seen[party] = now if waiting else mailbox.side_file(f"waited-{party}").stat().st_mtime
    return seen
