"""Telling that a case has been held before, so that it is not paid for twice."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from secrets import token_hex
from typing import Any

from demur.cases.protocol import find_protocol
from demur.cases.queries import QueryContext
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.system.signing import is_ours, sign

RULES_REVISION = 2
"""Raise it when a verdict could come out differently, so that no result of the older rules is reused."""
MOST_SEARCHED = 100
"""Older counter-readings are found only by the work that they opened on."""


def signed(opened: Opened) -> Opened:
    opened = opened.model_copy(update={"signs_lines": True})
    return opened.model_copy(update={"signature": sign(_as_signed(opened))})


def is_signed_locally(opened: Opened) -> bool:
    """A record is a file that anyone could have put in the store, a branch under review included."""
    return is_ours(_as_signed(opened), opened.signature)


def fingerprint(opened: Opened) -> str:
    """All that the outcome depends on. What a subject is called, or which commit holds it, is not."""
    if opened.protocol == "counter-read":
        return _of_the_work(opened, opened.brief["subject"])
    # `ends_alone` changes no complete debate.
    brief = {key: value for key, value in opened.brief.items() if key not in ("earlier", "ends_alone")}
    if not brief.get("look_up"):
        # Cases from before there was such a field have the same fingerprint as those that turn it off.
        brief.pop("look_up", None)
    if opened.protocol == "post":
        # What git said counts, and not when it was asked.
        brief["git"] = re.sub(r"\d{4}-\d\d-\d\dT[\d:+]+", "", brief["git"], count=1)
    if isinstance(subject := brief.get("subject"), dict):
        tree = opened.tree if _looks_around(opened) else None
        brief["subject"] = subject | {"title": None, "snapshot": tree}
        if hidden := _behind_markers(subject):
            brief["behind_markers"] = hidden
    terms = opened.model_dump(include={"protocol", "version", "seats", "checks", "max_cost"})
    return sha256(json.dumps([RULES_REVISION, terms, brief], sort_keys=True).encode()).hexdigest()


def find_cached_case(wanted: str, store: Store) -> History | None:
    """The last case that this machine opened with this fingerprint."""
    try:
        history = History(store.read(case)) if (case := store.recall(wanted)) else None
    except DemurError:
        return None
    return (
        history
        if history and is_signed_locally(history.opened) and fingerprint(history.opened) == wanted
        else None
    )


def timeouts_aside(opened: Opened) -> str:
    """The key of a case that timed out, which must be found again once the timeout has been raised."""
    seats = {name: each | {"timeout": None} for name, each in opened.seats.items()}
    return sha256(f"timed out {fingerprint(opened.model_copy(update={'seats': seats}))}".encode()).hexdigest()


async def finds_the_same(twin: History, opened: Opened, workspace: QueryContext) -> bool:
    """Whether the code that the twin looked up is still as its seats saw it. Other files may have changed."""
    from demur.features.review.protocol.queries import NAMES_KEY, LookUpNames, SymbolMatches

    found = twin.found.get(NAMES_KEY)
    if not found:
        return True
    before, snapshot = (each.brief["subject"]["snapshot"] for each in (twin.opened, opened))
    # The commit decides which of the tree's files may be shown.
    if all(before.get(name) == snapshot.get(name) for name in ("tree", "commit")):
        return True
    then = SymbolMatches.model_validate(found.fact)
    return then == await workspace.answer(
        LookUpNames(snapshot=snapshot, search=then.search), find_protocol(opened.protocol).queries
    )


def earlier_reading(opened: Opened, store: Store) -> History | None:
    """The last counter-reading here that has seen this work, at its opening or after a revision."""
    wanted = fingerprint(opened)
    cases = [each.case for each in store.summaries() if each.protocol == opened.protocol]
    for case in cases[:MOST_SEARCHED]:
        with suppress(DemurError):
            history = History(store.read(case))
            seen = (_of_the_work(history.opened, subject) for subject in _subjects(history))
            if is_signed_locally(history.opened) and wanted in seen:
                return history
    return find_cached_case(wanted, store)


def _subjects(history: History) -> Iterator[dict[str, Any]]:
    last = history.opened.brief["subject"]
    yield last
    failed = history.closed and history.closed.outcome.get("verdict") == "fail"
    for subject in filter(None, (found.fact.get("subject") for found in history.found.values())):
        # A failed check ran again only on revised work, so it says nothing of a fix made beside the work.
        if not failed or _content(subject) != _content(last):
            yield subject
        last = subject


def _of_the_work(opened: Opened, subject: dict[str, Any]) -> str:
    """A new account, streak or budget buys no further round. Only a check makes other files count."""
    tree = (subject.get("snapshot") or {}).get("tree") if opened.checks else None
    terms = opened.model_dump(include={"protocol", "version", "seats", "checks"})
    roles = [opened.brief[role]["name"] for role in ("reader", "builder")]
    facts = [terms, roles, opened.brief.get("goal"), _content(subject), tree]
    facts += _behind_markers(subject)
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _behind_markers(subject: dict[str, Any]) -> list[str]:
    """What tells apart two subjects that differ only in masked text. Empty if nothing was masked.

    A hash of the secrets would let a reader of the record test guesses, so git's trees stand for them.
    A subject that is not the difference between two trees matches no other.
    """
    if not subject.get("masked"):
        return []
    snapshot = subject.get("snapshot") or {}
    if subject.get("diff") and snapshot.get("base"):
        return [snapshot["base"], snapshot["tree"]]
    return [token_hex()]


def _content(subject: dict[str, Any]) -> list[Any]:
    return [subject.get(name) for name in ("diff", "generated", "documents", "skipped")]


def _looks_around(opened: Opened) -> bool:
    """Whether anything beyond the subject is read or run."""
    return bool(opened.checks or opened.brief.get("prove")) or _explores(opened.brief)


def _explores(value: Any) -> bool:
    if isinstance(value, dict):
        return value.get("explores") is True or any(map(_explores, value.values()))
    return isinstance(value, list) and any(map(_explores, value))


def _as_signed(opened: Opened) -> bytes:
    """Defaults are left out, so that a field added later does not void the signatures of stored cases."""
    fields = opened.model_dump(exclude={"time", "signature"}, exclude_defaults=True)
    return json.dumps(fields, sort_keys=True).encode()
