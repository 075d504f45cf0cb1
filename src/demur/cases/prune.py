"""Choosing old cases, and removing them. Choosing writes nothing, and only what was chosen can go."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from demur.cases.store import store as removal
from demur.cases.store.entries import Marked, Opened
from demur.cases.store.head import read_head
from demur.cases.store.store import ID, Store, Summary
from demur.errors import DemurError
from demur.registry import find_hook
from demur.system.dates import first_day

USUAL_AGE = "30d"


@dataclass(frozen=True)
class Chosen:
    summary: Summary
    length: int
    size: int
    """Bytes."""
    dismissals: int


@dataclass(frozen=True)
class Choice:
    going: Sequence[Chosen]
    """The newest first."""
    spared: dict[str, str]
    """Cases that are old enough and stay, each with its state, or `lending` or `followed`."""
    total: int


def choose(store: Store, older_than: str | None, keep: int | None, *, unfinished: bool) -> Choice:
    """A case must be both older than `older_than` and beyond the newest `keep`."""
    if older_than is None and keep is None:
        older_than = USUAL_AGE
    day = None if older_than is None else first_day(older_than, "--older-than").isoformat().replace("-", "")
    cases = store.summaries()
    # An id starts with its day, which even a damaged case still has. A renamed folder is the user's.
    old = [
        summary
        for summary in cases[keep:]
        if ID.fullmatch(summary.case) and (day is None or summary.case < day)
    ]
    spared: dict[str, str] = {
        summary.case: summary.state
        for summary in old
        if summary.state == "running" or not (unfinished or summary.state == "closed")
    }
    going = {summary.case: summary for summary in old if summary.case not in spared}
    kept = [summary for summary in cases if summary.case not in going]
    for why, needed in {
        "lending": _borrowed_from(store, kept),
        "followed": find_hook("cases_to_keep")(store),
    }.items():
        for case in needed if going else ():
            if going.pop(case, None):
                spared[case] = why
    return Choice([_chosen(store, summary) for summary in going.values()], spared, len(cases))


def prune(store: Store, choice: Choice) -> tuple[list[Chosen], int]:
    """The cases that went, and the bytes freed. One that has been touched since the choice stays."""
    removal.clear_remains(store)
    # The oldest first, so that an interruption leaves no gap in a branch's reviews.
    gone = [
        chosen
        for chosen in reversed(choice.going)
        if removal.remove(store, chosen.summary.case, chosen.length)
    ]
    return gone[::-1], sum(chosen.size for chosen in gone) + removal.free_unneeded(store)


def _borrowed_from(store: Store, cases: Sequence[Summary]) -> Iterator[str]:
    """The cases whose answers an open one would have to pay for again."""
    for summary in cases:
        with suppress(DemurError):
            if summary.state != "closed" and isinstance(opened := store.read(summary.case)[0], Opened):
                yield from opened.lenders


def _chosen(store: Store, summary: Summary) -> Chosen:
    length, folder = removal.length_of(store, summary.case), store.cases / summary.case
    head, marks = read_head(folder), {}
    if head is None or head.marked or head.size != length:
        with suppress(DemurError):
            marks = {entry.id: entry.mark for entry in store.read(summary.case) if isinstance(entry, Marked)}
    return Chosen(summary, length, removal.size_of(folder), list(marks.values()).count("dismissed"))
