"""Choosing old cases, and removing them. Choosing writes nothing, and only what was chosen can go."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from demur.cases.run import load_outcome
from demur.cases.store import removal
from demur.cases.store.entries import Marked, Opened
from demur.cases.store.head import read_head
from demur.cases.store.history import History
from demur.cases.store.store import ID, Store, Summary
from demur.errors import DemurError
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review
from demur.features.stats.periods import first_day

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
    old = [each for each in cases[keep:] if ID.fullmatch(each.case) and (day is None or each.case < day)]
    spared: dict[str, str] = {
        each.case: each.state
        for each in old
        if each.state == "running" or not (unfinished or each.state == "closed")
    }
    going = {each.case: each for each in old if each.case not in spared}
    kept = [each for each in cases if each.case not in going]
    for why, needed in {"lending": _lenders(store, kept), "followed": _followed(store, kept)}.items():
        for case in needed if going else ():
            if going.pop(case, None):
                spared[case] = why
    return Choice([_chosen(store, each) for each in going.values()], spared, len(cases))


def prune(store: Store, choice: Choice) -> tuple[list[Chosen], int]:
    """The cases that went, and the bytes freed. One that has been touched since the choice stays."""
    removal.clear_remains(store)
    # The oldest first, so that an interruption leaves no gap in a branch's reviews.
    gone = [each for each in reversed(choice.going) if removal.remove(store, each.summary.case, each.length)]
    return gone[::-1], sum(each.size for each in gone) + removal.free_unneeded(store)


def _lenders(store: Store, cases: Sequence[Summary]) -> Iterator[str]:
    """The cases whose answers an open one would have to pay for again."""
    for each in cases:
        with suppress(DemurError):
            if each.state != "closed" and isinstance(opened := store.read(each.case)[0], Opened):
                yield from opened.lenders


def _followed(store: Store, cases: Sequence[Summary]) -> Iterator[str]:
    """The cases whose reproduced findings are still open. Without them, the next review would run no test."""
    seen = {""}
    for each in (each for each in cases if each.protocol == "review"):
        head = read_head(store.cases / each.case)
        if head and head.closed:
            if head.thread in seen:
                continue
            seen.add(head.thread)
        with suppress(DemurError, ValueError):
            history = History(store.read(each.case))
            if isinstance(review := load_outcome(history), Review):
                yield from (x.case for x in review.earlier if x.proof and not (x.fixed or x.dismissed))
            else:
                yield from (x.case for x in Brief.model_validate(history.opened.brief).earlier.testable)


def _chosen(store: Store, summary: Summary) -> Chosen:
    length, folder = removal.length_of(store, summary.case), store.cases / summary.case
    head, marks = read_head(folder), {}
    if head is None or head.marked or head.size != length:
        with suppress(DemurError):
            marks = {each.id: each.mark for each in store.read(summary.case) if isinstance(each, Marked)}
    return Chosen(summary, length, removal.size_of(folder), list(marks.values()).count("dismissed"))
