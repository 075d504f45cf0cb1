"""When a stored counter-reading takes the place of a new one: work that has had its rounds gets no more."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from demur.cases.reuse import Policy, Resume, Reuse, Start, Step, hash_of, is_signed_locally, subject_content
from demur.cases.run import load_outcome
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.counter_read.protocol.outcome import CounterRead

MOST_SEARCHED = 100
"""Older counter-readings are found only by the work that they opened on."""


def work_key(opened: Opened) -> str:
    return _key_for_subject(opened, opened.brief["subject"])


def _key_for_subject(opened: Opened, subject: dict[str, Any]) -> str:
    """A hash of the work, the seats and the goal. A new account, streak or budget buys no further round."""
    # Only a check reads other files.
    tree = (subject.get("snapshot") or {}).get("tree") if opened.checks else None
    settings = opened.model_dump(include={"protocol", "version", "seats", "checks"})
    roles = [opened.brief[role]["name"] for role in ("reader", "builder")]
    return hash_of([settings, roles, opened.brief.get("goal"), _work(subject), tree])


def _work(subject: dict[str, Any]) -> list[Any]:
    content = subject_content(subject)
    return [
        content.get(name) or None for name in ("diff", "generated", "documents", "skipped", "unmasked_digest")
    ]


def _search(opened: Opened, store: Store) -> History | None:
    """The last counter-reading here that has seen this work, at its opening or after a revision."""
    wanted = work_key(opened)
    cases = [summary.case for summary in store.own_summaries() if summary.protocol == opened.protocol]
    for case in cases[:MOST_SEARCHED]:
        with suppress(DemurError):
            history = History(store.read(case))
            keys = (_key_for_subject(history.opened, subject) for subject in _subjects_read(history))
            if is_signed_locally(history.opened) and wanted in keys:
                return history
    return None


def _subjects_read(history: History) -> Iterator[dict[str, Any]]:
    """Each version of the work for which the case's result stands."""
    last = history.opened.brief["subject"]
    yield last
    failed = history.closed and history.closed.outcome.get("verdict") == "fail"
    for subject in filter(None, (found.fact.get("subject") for found in history.found.values())):
        # A failed check ran again only on revised work, so it says nothing of a fix made beside the work.
        if not failed or _work(subject) != _work(last):
            yield subject
        last = subject


def _choose_step(opened: Opened, stored: History | None, store: Store) -> Step:
    if stored is None or _may_be_retried(stored):
        return Start()
    if stored.closed or stored.pending():
        return Reuse(stored)
    return Resume(stored, as_recorded=True)


def _may_be_retried(stored: History) -> bool:
    """Whether a broken seat or check left the case undecided."""
    outcome = cast(CounterRead | None, load_outcome(stored))
    if outcome is None or outcome.decision:
        return False
    return bool(outcome.failures) or any(check.result == "could_not_run" for check in outcome.checks)


REUSE_POLICY = Policy(search=_search, choose=_choose_step)
