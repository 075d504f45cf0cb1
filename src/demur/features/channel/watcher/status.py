"""Whether anything is driving a channel. Looking starts nothing and changes no state."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from demur.features.channel.mailbox import Mailbox
from demur.features.channel.model import Signal
from demur.features.channel.watcher.config import WatcherConfig
from demur.features.channel.watcher.decision import Scene, decide
from demur.features.channel.watcher.state import State
from demur.features.channel.watcher.waiting import seen_waiting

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


def look(mailbox: Mailbox, running: Collection[str] = ()) -> Scene:
    signal, now = mailbox.signal(), time.time()
    posted_at = _posted_at(mailbox, signal, now)
    return Scene(signal, mailbox.parties, posted_at, seen_waiting(mailbox, now), running)


def watch_status(mailbox: Mailbox, config: WatcherConfig, grace: float = 120) -> Status:
    """`grace` is how late a step may be, in seconds, before nothing is taken to be driving."""
    state, scene, now = State(mailbox, config), look(mailbox), time.time()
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
