"""The closed cases of a store, each read once and with its marks taken in.

Summaries choose the cases, so no other record is opened. A chosen record is checked whole, prompts too:
no figure rests on one that `demur verify` would call damaged. A case that cannot count is named, never fatal.
"""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from hashlib import sha256
from typing import Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError

from demur.cases.outcome import Outcome
from demur.cases.run import load_outcome
from demur.cases.store.chain import RECORD
from demur.cases.store.history import History
from demur.cases.store.store import Store, Summary
from demur.errors import DemurError
from demur.features.review.protocol.claims import denies
from demur.features.review.protocol.outcome import Claim, Opinion, Position, Review, Status, reaches
from demur.features.stats.periods import day_of
from demur.model import Frozen
from demur.subjects.text.fences import digest
from demur.system.files import user_cache_dir, write_atomically


class Call(NamedTuple):
    digest: str
    cost: float | None


class Response(NamedTuple):
    """What a seat said after the sealed round."""

    digest: str
    evidence: bool
    agreement: bool
    """To a claim that the seat had not raised itself."""
    concession: bool
    capitulation: bool


class Sitter(NamedTuple):
    name: str
    label: str
    """Its model, or its name where the model is unknown."""
    verdict: str | None
    calls: tuple[Call, ...]
    responses: tuple[Response, ...]


class Raised(NamedTuple):
    first: str
    """`CASE/ID` of the claim when it was first made."""
    authors: tuple[tuple[str, str], ...]
    """Each one's name, and the digest of its sealed words."""
    status: Status
    major: bool
    reproduced: bool
    mark: str | None
    marked_at: str
    """Empty for a mark that came from an earlier case."""


class Reviewed(NamedTuple):
    case: str
    seats: tuple[Sitter, ...]
    claims: tuple[Raised, ...]
    missed: int


def reviewed(history: History, review: Review) -> Reviewed:
    claims = (*review.claims, *review.dismissed)
    times = {each.id: each.time for each in history.marks}
    said = _Words(history)
    seats = (
        Sitter(
            name=each.seat,
            label=_label(each),
            verdict=each.verdict,
            calls=tuple(_calls(history, each.seat)),
            responses=tuple(response for claim in claims for response in _responses(claim, each.seat, said)),
        )
        for each in review.sealed
        if review.verdict != "nothing_to_review"
    )
    raised = (
        Raised(
            first=claim.first or f"{history.opened.case}/{claim.id}",
            authors=tuple((each.seat, said.digest(each)) for each in claim.positions if not each.round),
            status=claim.status,
            major=reaches(claim.severity, "major"),
            reproduced=claim.reproduced,
            mark=claim.marked,
            marked_at=times.get(claim.id, ""),
        )
        for claim in claims
    )
    missed = {(each.file, each.line) for each in review.missed}
    ordered = tuple(sorted(seats, key=lambda each: (each.label, each.name)))
    return Reviewed(history.opened.case, ordered, tuple(raised), len(missed))


class _Words:
    def __init__(self, history: History) -> None:
        self._case = history.opened.case
        self._lenders = {
            (each.seat, point.get("reason")): each.borrowed_from
            for each in history.answered.values()
            if each.borrowed_from and each.reply
            for point in each.reply.get("claims") or each.reply.get("responses") or ()
        }

    def digest(self, said: Position) -> str:
        origin = self._lenders.get((said.seat, said.reason), self._case)
        place = f"{said.place.file}:{said.place.line}" if said.place else ""
        return _digest(origin, said.seat, str(said.round), said.stance, said.quote or "", said.reason, place)


def _label(seat: Opinion) -> str:
    nameless = not seat.model or seat.model == "external" or seat.model.startswith("scripted:")
    return seat.seat if nameless else str(seat.model)


def _calls(history: History, seat: str) -> Iterator[Call]:
    """A borrowed answer has the cost that its lender paid."""
    for turn, asked in history.asked.items():
        if asked.seat != seat or asked.free:
            continue
        if answered := history.answered.get(turn):
            cost = None if history.broke_off(turn) else answered.answer.cost
            yield Call(_digest(answered.borrowed_from or history.opened.case, turn), cost)
        elif (failed := history.usage(without=history.asked.keys() - {turn})).calls:
            yield Call(_digest(history.opened.case, turn), failed.cost)


def _responses(claim: Claim, seat: str, said: _Words) -> Iterator[Response]:
    own = [each for each in claim.positions if each.seat == seat and each.round]
    disputed = min((each.round for each in own if denies(each)), default=None)
    yielding = [
        each
        for each in own
        if each.stance == "withdraw"
        or (disputed and each.round > disputed and (each.stance == "agree" or each.severity_only))
    ]
    for each in own:
        concession = bool(yielding) and each is yielding[-1]
        yield Response(
            digest=_digest(claim.quote, claim.reason, said.digest(each)),
            evidence=each.evidence == "found",
            agreement=each.stance == "agree" and seat not in claim.raised_by and not disputed,
            concession=concession,
            capitulation=concession and each.capitulation,
        )


def _digest(*texts: str) -> str:
    return digest(*texts)[:16]


EDITION = 2
"""Raise it whenever `reviewed` would make something else of a stored case."""
FEWEST = 100
"""Fewer reviews are read as quickly as they are looked up, and leave no file."""


class Remembered:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = user_cache_dir() / "stats" / f"{sha256(os.fsencode(store.root)).hexdigest()[:32]}.json"
        self._form = TypeAdapter(dict[str, tuple[str, Reviewed]])
        self._known: dict[str, tuple[str, Reviewed]] = {}
        self._changed = False
        with suppress(OSError, ValueError):
            self._known = self._form.validate_json(self._path.read_bytes())

    def stamp(self, case: str) -> str:
        """Take it before the case is read, so that a change made meanwhile is seen next time."""
        folder = f"{self._store.root}/cases/{case}"
        paths = [f"{folder}/{RECORD}"]
        with suppress(OSError):
            paths += sorted(f"{folder}/blobs/{name}" for name in os.listdir(f"{folder}/blobs"))  # noqa: PTH208
        try:
            facts = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(os.stat, paths)]
        except OSError:
            return ""
        return sha256(repr((EDITION, facts)).encode()).hexdigest()[:16]

    def recall(self, case: str, stamp: str) -> Reviewed | None:
        known = self._known.get(case)
        return known[1] if known and stamp and known[0] == stamp else None

    def keep(self, case: str, stamp: str, review: Reviewed) -> None:
        self._known[case], self._changed = (stamp, review), True

    def save(self, cases: set[str]) -> None:
        """`cases` are those that the store still has."""
        if self._changed and len(self._known) >= FEWEST:
            kept = {case: each for case, each in self._known.items() if case in cases}
            with suppress(DemurError, ValueError):
                write_atomically(self._path, self._form.dump_json(kept))


Why = Literal["running", "interrupted", "waiting", "damaged", "unreadable"]
"""Unreadable is a sound record whose outcome this version does not understand."""
Reading = Callable[[int, int], None]
"""Is told how many cases have been read, and of how many."""


@dataclass(frozen=True)
class ClosedCase:
    day: date
    """When it opened."""
    outcome: Outcome


class LeftOut(Frozen):
    case: str
    why: Why


@dataclass
class Closed:
    """Each list has the newest first."""

    cases: list[ClosedCase] = field(default_factory=list)
    reviews: list[Reviewed] = field(default_factory=list)
    """Apart, and boiled down, since a store may hold many thousands."""
    left_out: list[LeftOut] = field(default_factory=list)
    reviews_left_out: list[LeftOut] = field(default_factory=list)


def read_closed(
    store: Store, protocols: Collection[str], since: date | None, progress: Reading | None = None
) -> Closed:
    closed, summaries, remembered = Closed(), store.summaries(), Remembered(store)
    try:
        for number, summary in enumerate(summaries):
            if progress:
                progress(number, len(summaries))
            day = day_of(summary.time)
            # Damage can take a case's protocol and time, and then it may be one of those asked for.
            if (summary.protocol and summary.protocol not in protocols) or (since and day and day < since):
                continue
            found = _read(store, summary, day, remembered)
            if isinstance(found, ClosedCase):
                closed.cases.append(found)
            elif isinstance(found, Reviewed):
                closed.reviews.append(found)
            else:
                left_out = closed.reviews_left_out if summary.protocol == "review" else closed.left_out
                left_out.append(LeftOut(case=summary.case, why=found))
    finally:
        # Also after Ctrl-C, so that the next run goes on from here.
        remembered.save({each.case for each in summaries})
    return closed


def _read(
    store: Store, summary: Summary, day: date | None, remembered: Remembered
) -> ClosedCase | Reviewed | Why:
    if summary.state != "closed":
        return summary.state
    stamp = remembered.stamp(summary.case)
    if known := remembered.recall(summary.case, stamp):
        return known
    try:
        history = History(store.read(summary.case))
        outcome = load_outcome(history)
    except DemurError:
        return "damaged"
    except ValidationError:
        return "unreadable"
    if not (day and outcome):
        return "damaged"
    if not isinstance(outcome, Review):
        return ClosedCase(day, outcome)
    review = reviewed(history, outcome)
    remembered.keep(summary.case, stamp, review)
    return review
