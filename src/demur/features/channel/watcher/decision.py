"""What the watcher does next: a pure function of the signal, the state and the time.

An entry gets one start and one retry, and is then escalated, once. A live party has the first go.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from demur.features.channel.models import Signal
from demur.features.channel.watcher.config import WatcherConfig

MOST_STARTS = 2

Action = Literal["idle", "wait", "start", "retry", "escalate", "stuck"]


@dataclass(frozen=True)
class Attempts:
    """What has been done about the latest entry. Times are seconds since the epoch."""

    count: int = 0
    last_at: float = 0
    failure: str = ""
    """Why the last start failed, if it is known to have."""
    escalated: bool = False


@dataclass(frozen=True)
class Observation:
    """The channel at one moment."""

    signal: Signal
    parties: Sequence[str]
    posted_at: float
    seen_waiting: Mapping[str, float] = field(default_factory=dict)
    """When each party was last in `wait`."""
    running: Collection[str] = ()


@dataclass(frozen=True)
class Decision:
    action: Action
    reason: str
    party: str = ""
    due: float | None = None
    """When the decision changes even if nothing else does."""
    fallback: bool = False


def decide(scene: Observation, attempts: Attempts, config: WatcherConfig, now: float) -> Decision:
    signal, entry = scene.signal, f"MSG-{scene.signal.seq}"
    if not signal.thread:
        return Decision("idle", "no thread is open")
    if attempts.escalated:
        return Decision("stuck", f"{entry} in {signal.thread} was escalated; a post will move it on")
    # A thread that the supervisor opened is anybody's to answer.
    candidates = [signal.turn] if signal.turn else list(scene.parties)
    party = next(filter(config.can_start, candidates), None)
    if party is None:
        return Decision("wait", f"{entry} waits for {' or '.join(candidates)}, with no command or seat")
    if party in scene.running:
        return Decision("wait", f"{party} is at work", party)
    live = any(_is_live(candidate, scene, config) for candidate in candidates)
    if attempts.count:
        return _after_a_start(party, signal, attempts, config, now, live)
    delay = max(config.debounce_seconds.get(party, 0), config.fallback_seconds if live else 0)
    due = scene.posted_at + delay
    if delay and now < due:
        why = "a live agent has the first go" if live else "debounce"
        return Decision("wait", f"{party} starts on {entry} in {due - now:.0f} s ({why})", party, due)
    return Decision("start", f"{entry} is for {party}", party, due, live)


def _is_live(party: str, scene: Observation, config: WatcherConfig) -> bool:
    """`wait` returns as the turn comes, so a party that was there lately is taken to be at work."""
    seen = scene.seen_waiting.get(party)
    return party in config.live or (seen is not None and seen >= scene.posted_at - config.fallback_seconds)


def _after_a_start(
    party: str, signal: Signal, attempts: Attempts, config: WatcherConfig, now: float, live: bool
) -> Decision:
    """A command that ended well may only have nudged an agent, so it is given the whole `retry_seconds`."""
    due = attempts.last_at + config.retry_seconds
    spent = attempts.count >= MOST_STARTS
    starts = "1 start" if attempts.count == 1 else f"{attempts.count} starts"
    story = f"{party} has not answered MSG-{signal.seq} in {signal.thread} after {starts}"
    if attempts.failure:
        story += f" ({attempts.failure})"
    if spent and (attempts.failure or now >= due):
        return Decision("escalate", story, party, attempts.last_at if attempts.failure else due)
    if now >= due:
        return Decision("retry", story, party, due, live)
    return Decision("wait", f"{story}; {'escalation' if spent else 'retry'} in {due - now:.0f} s", party, due)
