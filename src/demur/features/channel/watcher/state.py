"""The watcher's state file, the locks that allow one watcher for a channel, and the status that they show.

The state file and its lock are those of PyPI `debate`, so either tool can take over from the other. A second
lock, in the channel, stops a demur watcher that was given another state file.
"""

import hashlib
import json
import os
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from demur.errors import DemurError
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Signal
from demur.features.channel.watcher.config import WatcherConfig
from demur.features.channel.watcher.decision import Attempts, Observation, decide
from demur.features.channel.watcher.turns import seen_waiting
from demur.system.files import read_text, user_state_dir, write_atomically
from demur.system.locks import is_locked, locked

LOCK_WAIT_SECONDS = 0.2
"""`watch-status` holds a lock for an instant to probe it."""


class OtherWatcher(DemurError):
    """The channel is already being watched."""


class State:
    def __init__(self, mailbox: Mailbox, config: WatcherConfig) -> None:
        self.root = mailbox.root.resolve()
        self.name = mailbox.name
        digest = hashlib.sha256(os.fsencode(self.root / (self.name or ""))).hexdigest()[:16]
        self._usual = user_state_dir() / "watchers" / f"{digest}.json"
        self.path = config.state_path or self._usual
        if config.state_path and self.path.resolve().is_relative_to(self.root):
            raise DemurError(
                f"state_path {self.path} is inside the channel's folder, which agents write to. "
                "Move it, or remove the key to use the default."
            )
        self._locks = [mailbox.side_file("watcher.lock"), Path(f"{self.path}.lock")]

    def attempts(self, signal: Signal) -> Attempts:
        found = [self._attempts_in(self.path, signal)]
        # Our own copy, which keeps a change of state_path from repeating a start.
        if self._usual != self.path:
            with suppress(DemurError):
                found.append(self._attempts_in(self._usual, signal))
        return max(found, key=lambda attempts: (attempts.escalated, attempts.count))

    def record(self, signal: Signal, attempts: Attempts) -> None:
        """Only the latest entry can be acted on, so it is the only one kept."""
        started = {
            "count": attempts.count,
            "last_at": _stamp(attempts.last_at),
            "failure": attempts.failure,
            "posted_at": signal.updated_at,
        }
        data = self._read(self.path) | {
            "channel_root": str(self.root),
            "channel_name": self.name,
            "invocations": {str(signal.seq): started},
            "escalated": [f"{signal.thread}:{signal.seq}"] if attempts.escalated else [],
            "last_mirrored_seq": signal.seq,
        }
        text = json.dumps(data, indent=2).encode()
        write_atomically(self.path, text)
        if self._usual != self.path:
            with suppress(DemurError):
                write_atomically(self._usual, text)

    def holder(self) -> str | None:
        """The watcher that is running now, if one is."""
        return next((_holder(lock) for lock in self._locks if is_locked(lock)), None)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with ExitStack() as held:
            for lock in self._locks:
                try:
                    lock.parent.mkdir(parents=True, exist_ok=True)
                    held.enter_context(locked(lock, patience=LOCK_WAIT_SECONDS))
                    # The note is only a courtesy.
                    with suppress(OSError):
                        now = datetime.now(UTC).isoformat(timespec="seconds")
                        lock.write_bytes(os.fsencode(f"{os.getpid()}\n{now}\n{self.root}\n"))
                except TimeoutError:
                    raise OtherWatcher(
                        f"another watcher ({_holder(lock)}) holds {lock}. A channel has one watcher: "
                        "stop that one first, or leave the channel to it."
                    ) from None
                except OSError as error:
                    raise DemurError(
                        f"cannot lock {lock}: {error.strerror}. Check the path and its permissions."
                    ) from None
            yield

    def _attempts_in(self, path: Path, signal: Signal) -> Attempts:
        data = self._read(path)
        try:
            escalated = f"{signal.thread}:{signal.seq}" in data.get("escalated", [])
            started = data.get("invocations", {}).get(str(signal.seq))
            if started is None:
                return Attempts(escalated=escalated)
            if started.get("posted_at", signal.updated_at) != signal.updated_at:
                # The channel was made anew, and this number belonged to another entry.
                return Attempts()
            last_at = datetime.fromisoformat(started["last_at"]).timestamp()
            return Attempts(int(started["count"]), last_at, str(started.get("failure", "")), escalated)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            raise _damaged(path) from None

    def _read(self, path: Path) -> dict[str, Any]:
        if not os.path.lexists(path):
            return {}
        try:
            data = json.loads(read_text(path, "watcher state").strip() or "{}")
        except ValueError:
            raise _damaged(path) from None
        if not isinstance(data, dict):
            raise _damaged(path)
        root, name = data.get("channel_root", str(self.root)), data.get("channel_name")
        # A channel with no name gains one from `migrate`, and is the same channel.
        if root != str(self.root) or name not in (None, self.name):
            raise DemurError(
                f"watcher state {path} belongs to the channel {name or 'in'} {root}. "
                "Give each channel its own state_path; if the channel has moved, delete that file."
            )
        return data


def _damaged(path: Path) -> DemurError:
    return DemurError(
        f"{path} is not a watcher's state. Check state_path; if the file is damaged, delete it, "
        "and the latest entry may be started again."
    )


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _holder(lock: Path) -> str:
    with suppress(OSError, ValueError):
        pid, since, *_ = lock.read_text(encoding="utf-8", errors="replace").splitlines()
        return f"pid {int(pid)}, since {since}"
    return "pid unknown"


Verdict = Literal["IDLE", "DRIVING", "WAITING", "STALE", "ESCALATED"]


@dataclass(frozen=True)
class Status:
    verdict: Verdict
    reason: str
    signal: Signal
    watcher: str | None
    state_path: str
    starts: int

    @property
    def needs_attention(self) -> bool:
        return self.verdict in ("STALE", "ESCALATED")


def observe(mailbox: Mailbox, running: Collection[str] = ()) -> Observation:
    signal, now = mailbox.signal(), time.time()
    posted_at = _posted_at(mailbox, signal, now)
    return Observation(signal, mailbox.parties, posted_at, seen_waiting(mailbox, now), running)


def watch_status(mailbox: Mailbox, config: WatcherConfig, grace: float = 120) -> Status:
    """`grace` is how late a step may be, in seconds, before nothing is taken to be driving."""
    state, scene, now = State(mailbox, config), observe(mailbox), time.time()
    attempts, watcher = state.attempts(scene.signal), state.holder()
    decision = decide(scene, attempts, config, now)
    verdict: Verdict = "DRIVING"
    reason = decision.reason
    if decision.action == "idle":
        verdict = "IDLE"
    elif decision.action == "stuck":
        verdict, reason = "ESCALATED", reason + (f" (last: {attempts.failure})" if attempts.failure else "")
    elif decision.due is None:
        late = now - scene.posted_at > config.fallback_seconds + grace
        verdict, reason = "STALE" if late else "WAITING", f"{reason}, for {now - scene.posted_at:.0f} s"
    elif watcher and attempts.count and not attempts.failure:
        reason = f"{decision.party} was started {now - attempts.last_at:.0f} s ago"
        if now > max(decision.due, attempts.last_at + config.timeout_seconds) + grace:
            verdict = "STALE"
    elif now > decision.due + grace:
        verdict = "STALE"
        reason += f"; the {decision.action} is {now - decision.due:.0f} s late. " + (
            "See the watcher's output" if watcher else "Run: demur channel watch"
        )
    elif not watcher:
        verdict, reason = "WAITING", f"{reason}; no watcher runs now, so this rests on a scheduled watch-once"
    return Status(verdict, reason, scene.signal, watcher, str(state.path), attempts.count)


def _posted_at(mailbox: Mailbox, signal: Signal, now: float) -> float:
    """The file's time is finer than the entry's, and stands in when that is unreadable or in the future."""
    written = now
    with suppress(OSError):
        written = mailbox.signal_path.stat().st_mtime
    with suppress(ValueError, OverflowError):
        stated = datetime.fromisoformat(signal.updated_at).timestamp()
        if written > stated + 2:
            return stated
    return written
