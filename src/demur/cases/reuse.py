"""When a stored case can take the place of a new one, so that nothing is paid for twice.

The store keeps, for each cache key, the last case that opened with it. A `Policy` says how the key is made,
and what to do with the case that it leads to. Only cases that this machine signed are ever used.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from hashlib import sha256
from secrets import token_hex
from typing import Any

from demur.cases.outcome import Outcome
from demur.cases.protocol import find_protocol
from demur.cases.run import load_outcome
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.system.signing import is_ours, sign

RULES_REVISION = 2
"""Raise it when a verdict could come out differently, so that no result of the older rules is reused."""


@dataclass(frozen=True)
class Reuse:
    """The step that returns a stored case's outcome, and calls no seat."""

    stored: History


@dataclass(frozen=True)
class Resume:
    """The step that goes on with a stored case which is still open."""

    stored: History
    as_recorded: bool = False
    """Whether it goes on with the seats and the limit in its record, and not with those of the request."""
    retry: "Start | None" = None
    """The step that follows if the case then closes with turns missing."""


@dataclass(frozen=True)
class Start:
    """The step that opens a new case."""

    borrow_from: tuple[str, ...] = ()
    """Earlier cases whose answers it takes, wherever it would send the very same request."""


Step = Reuse | Resume | Start


def signed(opened: Opened) -> Opened:
    """The first entry of a record, with this machine's signature."""
    opened = opened.model_copy(update={"signs_lines": True})
    return opened.model_copy(update={"signature": sign(_as_signed(opened))})


def is_signed_locally(opened: Opened) -> bool:
    """Whether this machine opened the case. Anyone can put a record in the store, a reviewed branch too."""
    return is_ours(_as_signed(opened), opened.signature)


def _as_signed(opened: Opened) -> bytes:
    """The bytes that are signed. Defaults are left out, so that a new field voids no stored signature."""
    fields = opened.model_dump(exclude={"time", "signature"}, exclude_defaults=True)
    return json.dumps(fields, sort_keys=True).encode()


def cache_key(opened: Opened) -> str:
    """The key that the case's protocol gives it."""
    make_key = find_protocol(opened.protocol).cache_key or fingerprint
    return make_key(opened)


def fingerprint(opened: Opened, *, ignore: Collection[str] = (), reads_tree: bool = True) -> str:
    """A hash of a case's settings and brief, without the brief's fields in `ignore`.

    The subject's title and commit never count. The rest of its repository counts if the protocol reads it
    (`reads_tree`), if a check runs, or if a seat explores.
    """
    brief = {name: value for name, value in opened.brief.items() if name not in ignore}
    if isinstance(brief.get("subject"), dict):
        counts_tree = reads_tree or opened.checks or _has_exploring_seat(brief)
        brief["subject"] = [subject_content(brief["subject"]), opened.tree if counts_tree else None]
    settings = opened.model_dump(include={"protocol", "version", "seats", "checks", "max_cost"})
    return hash_of([RULES_REVISION, settings, brief])


def subject_content(subject: dict[str, Any]) -> dict[str, Any]:
    """What a recorded subject holds, without its title and its place in the repository."""
    content = {name: value for name, value in subject.items() if name not in ("title", "snapshot")}
    if subject.get("masked") and not subject.get("unmasked_digest"):
        # Nothing shows what the secrets were, so this subject must equal no other.
        content["unmasked_digest"] = token_hex()
    return content


def hash_of(facts: object) -> str:
    """A cache key made from any JSON value."""
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _has_exploring_seat(value: Any) -> bool:
    if isinstance(value, dict):
        return value.get("explores") is True or any(map(_has_exploring_seat, value.values()))
    return isinstance(value, list) and any(map(_has_exploring_seat, value))


def failure_key(opened: Opened) -> str:
    """The key of a case with failed turns, by which it is found after a seat or the budget has been changed.

    Only the answers of the seats whose settings are the same are then taken from it.
    """
    unset = {"seats": {}, "max_cost": None, "brief": opened.brief | {"panel": None}}
    return hash_of(["failed", cache_key(opened.model_copy(update=unset))])


def timed_out(outcome: Outcome) -> bool:
    return any(failure.cause == "timeout" for failure in outcome.failures)


def lacks_turns(outcome: Outcome) -> bool:
    """Whether the case closed incomplete because a turn failed."""
    return outcome.closed and bool(outcome.failures) and not outcome.complete


def retry_key(case: str) -> str:
    """The key of the case that tried the failed turns of this one again."""
    return hash_of(["retry of", case])


def can_retry(history: History) -> bool:
    """Whether the case closed with failed turns, and `demur resume` may open another to try them again."""
    outcome, opened = load_outcome(history), history.opened
    protocol = find_protocol(opened.protocol)
    is_scripted = any(str(table.get("model")).startswith("scripted:") for table in opened.seats.values())
    return (
        outcome is not None
        and lacks_turns(outcome)
        and protocol.retries
        and protocol.version == opened.version
        and not is_scripted
        and is_signed_locally(opened)
    )


def choose_step(opened: Opened, stored: History | None, store: Store) -> Step:
    """The usual rule: reuse a complete case, resume an interrupted one, and otherwise start."""
    if stored is None:
        earlier = store.recall(failure_key(opened))
        return Start((earlier,) if earlier else ())
    if outcome := load_outcome(stored):
        if outcome.complete:
            return Reuse(stored)
        # A case that a timeout closed cannot be resumed, so its rerun takes the answers that did come.
        return Start((stored.opened.case,) if timed_out(outcome) else ())
    if stored.pending() or store.is_running(stored.opened.case):
        return Start()
    # After Ctrl-C, people run the same command again as often as they resume. The whole brief must be
    # the same, since the case would go on with the recorded one.
    return Resume(stored) if stored.opened.brief == opened.brief else Start()


@dataclass(frozen=True)
class Policy:
    """How the runner finds a stored case for a request, and what it does with that case."""

    key: Callable[[Opened], str] = cache_key
    choose: Callable[[Opened, History | None, Store], Step] = choose_step
    """It is given the request, and the stored case if there is one."""
    search: Callable[[Opened, Store], History | None] | None = None
    """A wider search for the stored case, which is tried before the key."""
    exclusive: bool = False
    """Whether requests with one key wait for each other, even across processes, so that only one pays."""

    def find_stored(self, opened: Opened, store: Store) -> History | None:
        """The last case that this machine opened for the same request."""
        if self.search and (found := self.search(opened, store)):
            return found
        key = self.key(opened)
        case = store.recall(key)
        # Another worktree's case would run its checks, and apply its edits, in that worktree.
        if not (case and store.is_own(case)):
            return None
        try:
            history = History(store.read(case))
        except DemurError:
            return None
        if is_signed_locally(history.opened) and self.key(history.opened) == key:
            return history
        return None
