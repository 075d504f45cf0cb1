"""An agent's side of taking turns: waiting for its turn, and posting after the watcher has started it.

A started agent's post is accepted only while the entry that it answers is the latest. A waiting agent holds
a lock and records the time before releasing it, so the watcher knows that it is there. The signal file is
polled as well as watched, since a network folder may send no events.
"""

import math
import os
import shlex
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Refused, Signal
from demur.features.channel.refs import list_changes
from demur.system.locks import is_locked, locked

AFTER, ROOT, NAME, FOLDER = (f"DEMUR_CHANNEL_{word}" for word in ("AFTER", "ROOT", "NAME", "WORKTREE"))
NEWS_HEADING = "Checked with git by demur when this was posted:"


def agent_variables(mailbox: Mailbox, after: int, folder: Path) -> dict[str, str]:
    return {
        AFTER: str(after),
        ROOT: str(mailbox.root.resolve()),
        NAME: mailbox.name or "",
        FOLDER: str(folder.resolve()),
    }


def is_started_agent(mailbox: Mailbox) -> bool:
    """By this channel: the agent may well use others, as the tests that it runs do."""
    return (
        os.environ.get(AFTER, "").isdecimal()
        and os.environ.get(ROOT) == str(mailbox.root.resolve())
        and os.environ.get(NAME, "") == (mailbox.name or "")
    )


def prepare_post(mailbox: Mailbox, body: str) -> tuple[str, int | None]:
    """The body to post, and the `after` to post it with. Anyone else's post is left as it is."""
    if not is_started_agent(mailbox):
        _refuse_a_copy(mailbox)
        return body, None
    if body.strip() and (changes := list_changes(mailbox, mailbox.thread())):
        lines = "\n".join(f"- {' '.join(change.split())}" for change in changes)
        body = f"{body.rstrip()}\n\n{NEWS_HEADING}\n{lines}"
    return body, int(os.environ[AFTER])


def _refuse_a_copy(mailbox: Mailbox) -> None:
    """A committed channel is also in the worktree, where a relative `--root` finds it and nobody reads."""
    root, folder, here = os.environ.get(ROOT), os.environ.get(FOLDER), mailbox.root.resolve()
    if root and folder and here != Path(root) and here.is_relative_to(folder):
        inside = here.relative_to(folder).parts
        if inside and Path(root).parts[-len(inside) :] == inside:
            fix = f"Post with --root {shlex.quote(root)}"
            raise Refused(f"{here} is only your worktree's copy of the channel. {fix}")


POLL_SECONDS = 0.1
SETTLE_MS = 10


@contextmanager
def on_change(path: Path, react: Callable[[], object]) -> Iterator[None]:
    """Call `react`, from another thread, after any change to the file from now on."""
    stop = threading.Event()

    def follow(known: object) -> None:
        for _ in _wake_ups(path, stop):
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


def _wake_ups(path: Path, stop: threading.Event) -> Iterator[object]:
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


LOOK_SECONDS = 5.0


def has_turn(signal: Signal, party: str) -> bool:
    return bool(signal.thread) and signal.turn in (party, "")


def wait_for_turn(
    mailbox: Mailbox, party: str, *, timeout: float | None = None, until_close: bool = False
) -> Signal:
    """The signal once it is the party's turn, the time is up or, with `until_close`, no thread is open."""
    if party not in mailbox.parties:
        raise Refused(f"{party!r} is no party here, so it gets no turn. Use {' or '.join(mailbox.parties)}.")
    if is_started_agent(mailbox):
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
