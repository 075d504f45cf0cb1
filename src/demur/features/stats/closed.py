"""Reads the closed cases of a store, and reduces each review to a summary that can be cached.

A record is verified in full before it counts. A case that is open or damaged is listed and left out.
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
from demur.cases.store.entries import Answered
from demur.cases.store.history import History
from demur.cases.store.record import RECORD
from demur.cases.store.store import Store, Summary
from demur.errors import DemurError
from demur.features.review.protocol.claims import denies
from demur.features.review.protocol.outcome import Claim, Opinion, Position, Review, Status, reaches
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


class SeatSummary(NamedTuple):
    """One seat's verdict, calls and responses in one review."""

    name: str
    label: str
    """Its model, or its name where the model is unknown."""
    verdict: str | None
    calls: tuple[Call, ...]
    responses: tuple[Response, ...]


class ClaimSummary(NamedTuple):
    """One claim's authors, final status and mark."""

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


class ReviewSummary(NamedTuple):
    """What the seats of one closed review did. It keeps only digests of what they said."""

    case: str
    seats: tuple[SeatSummary, ...]
    claims: tuple[ClaimSummary, ...]
    missed: int


def summarize_review(history: History, review: Review) -> ReviewSummary:
    listed = (*review.claims, *review.dismissed, *review.fixed)
    claims = [_as_argued(claim, history, review) for claim in listed]
    closed = {claim.id for claim in review.fixed}
    times = {mark.id: mark.time for mark in history.marks} | dict.fromkeys(closed, history.opened.time)
    said = _PositionDigests(history)
    seats = (
        SeatSummary(
            name=opinion.seat,
            label=_label(opinion),
            verdict=opinion.verdict,
            calls=tuple(_calls(history, opinion.seat)),
            responses=tuple(
                response for claim in claims for response in _responses(claim, opinion.seat, said)
            ),
        )
        for opinion in review.sealed
        if review.verdict != "nothing_to_review"
    )
    raised = (
        ClaimSummary(
            first=claim.first or f"{history.opened.case}/{claim.id}",
            authors=tuple(
                (position.seat, said.digest(position)) for position in claim.positions if not position.round
            ),
            status=claim.status,
            major=reaches(claim.severity, "major"),
            reproduced=claim.reproduced,
            mark="fixed" if claim.id in closed else claim.marked,
            marked_at=times.get(claim.id, ""),
        )
        for claim in claims
    )
    missed = {(miss.file, miss.line) for miss in review.missed}
    ordered = tuple(sorted(seats, key=lambda seat: (seat.label, seat.name)))
    return ReviewSummary(history.opened.case, ordered, tuple(raised), len(missed))


def _as_argued(claim: Claim, history: History, review: Review) -> Claim:
    """The claim without the positions that it carries from earlier reviews, where they were counted."""
    if review.last_id is None or claim.first is None:
        return claim
    said = {(answer.seat, reason) for answer, reason in _reasons(history)}
    positions = tuple(position for position in claim.positions if (position.seat, position.reason) in said)
    return claim.model_copy(update={"positions": positions})


def _reasons(history: History) -> Iterator[tuple[Answered, str | None]]:
    """The reason of each claim and response in a case's replies, leaving out rechecks."""
    for turn, answer in history.answered.items():
        if answer.reply and history.asked[turn].kind != "recheck":
            for point in answer.reply.get("claims") or answer.reply.get("responses") or ():
                yield answer, point.get("reason")


class _PositionDigests:
    """Digests of what seats said.

    A digest includes the case that made the call, so a cached answer has the same digest wherever it is
    reused.
    """

    def __init__(self, history: History) -> None:
        self._case = history.opened.case
        self._origins = {
            (answer.seat, reason): answer.borrowed_from
            for answer, reason in _reasons(history)
            if answer.borrowed_from
        }

    def digest(self, said: Position) -> str:
        origin = self._origins.get((said.seat, said.reason), self._case)
        place = f"{said.place.file}:{said.place.line}" if said.place else ""
        return _digest(origin, said.seat, str(said.round), said.stance, said.quote or "", said.reason, place)


def _label(seat: Opinion) -> str:
    nameless = not seat.model or seat.model == "external" or seat.model.startswith("scripted:")
    return seat.seat if nameless else str(seat.model)


def _calls(history: History, seat: str) -> Iterator[Call]:
    """A seat's calls. A cached answer has the cost of the call that first gave it."""
    for turn, asked in history.asked.items():
        if asked.seat != seat or asked.free:
            continue
        if answered := history.answered.get(turn):
            cost = None if history.broke_off(turn) else answered.answer.cost
            yield Call(_digest(answered.borrowed_from or history.opened.case, turn), cost)
        elif (failed := history.usage(without=history.asked.keys() - {turn})).calls:
            yield Call(_digest(history.opened.case, turn), failed.cost)


def _responses(claim: Claim, seat: str, said: _PositionDigests) -> Iterator[Response]:
    own = [position for position in claim.positions if position.seat == seat and position.round]
    disputed = min((position.round for position in own if denies(position)), default=None)
    yielding = [
        position
        for position in own
        if position.stance == "withdraw"
        or (disputed and position.round > disputed and (position.stance == "agree" or position.severity_only))
    ]
    for position in own:
        concession = bool(yielding) and position is yielding[-1]
        yield Response(
            digest=_digest(claim.quote, claim.reason, said.digest(position)),
            evidence=position.evidence == "found",
            agreement=position.stance == "agree" and seat not in claim.raised_by and not disputed,
            concession=concession,
            capitulation=concession and position.capitulation,
        )


def _digest(*texts: str) -> str:
    return digest(*texts)[:16]


CACHE_VERSION = 3
"""Raise it whenever `summarize_review` would make something else of a stored case."""
FEWEST_TO_CACHE = 100
"""Fewer reviews are read as quickly as they are looked up, and leave no file."""


class SummaryCache:
    """Review summaries in the user's cache. An entry is valid until a file of its case changes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = user_cache_dir() / "stats" / f"{sha256(os.fsencode(store.root)).hexdigest()[:32]}.json"
        self._form = TypeAdapter(dict[str, tuple[str, ReviewSummary]])
        self._known: dict[str, tuple[str, ReviewSummary]] = {}
        self._changed = False
        with suppress(OSError, ValueError):
            self._known = self._form.validate_json(self._path.read_bytes())

    def fingerprint(self, case: str) -> str:
        """A hash of the sizes and times of a case's files.

        Take it before the case is read, so that a change made meanwhile is seen next time.
        """
        folder = f"{self._store.root}/cases/{case}"
        paths = [f"{folder}/{RECORD}"]
        with suppress(OSError):
            paths += sorted(f"{folder}/blobs/{name}" for name in os.listdir(f"{folder}/blobs"))  # noqa: PTH208
        try:
            facts = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(os.stat, paths)]
        except OSError:
            return ""
        return sha256(repr((CACHE_VERSION, facts)).encode()).hexdigest()[:16]

    def get(self, case: str, fingerprint: str) -> ReviewSummary | None:
        known = self._known.get(case)
        return known[1] if known and fingerprint and known[0] == fingerprint else None

    def put(self, case: str, fingerprint: str, review: ReviewSummary) -> None:
        self._known[case], self._changed = (fingerprint, review), True

    def save(self, cases: set[str]) -> None:
        """Write the cache, keeping only the entries of `cases`."""
        if self._changed and len(self._known) >= FEWEST_TO_CACHE:
            kept = {case: position for case, position in self._known.items() if case in cases}
            with suppress(DemurError, ValueError):
                write_atomically(self._path, self._form.dump_json(kept))


Why = Literal["running", "interrupted", "waiting", "damaged", "unreadable"]
"""Unreadable is a sound record whose outcome this version does not understand."""
ProgressCallback = Callable[[int, int], None]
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
    """The cases that were read and those that were left out, each list with the newest first."""

    cases: list[ClosedCase] = field(default_factory=list)
    reviews: list[ReviewSummary] = field(default_factory=list)
    """Only summaries, since a store may hold many thousands."""
    left_out: list[LeftOut] = field(default_factory=list)
    reviews_left_out: list[LeftOut] = field(default_factory=list)


def read_closed(
    store: Store, protocols: Collection[str], since: date | None, progress: ProgressCallback | None = None
) -> Closed:
    closed, summaries, cache = Closed(), store.summaries(), SummaryCache(store)
    try:
        for number, summary in enumerate(summaries):
            if progress:
                progress(number, len(summaries))
            day = _day_of(summary.time)
            # Damage can take a case's protocol and time, and then it may be one of those asked for.
            if (summary.protocol and summary.protocol not in protocols) or (since and day and day < since):
                continue
            found = _read(store, summary, day, cache)
            if isinstance(found, ClosedCase):
                closed.cases.append(found)
            elif isinstance(found, ReviewSummary):
                closed.reviews.append(found)
            else:
                left_out = closed.reviews_left_out if summary.protocol == "review" else closed.left_out
                left_out.append(LeftOut(case=summary.case, why=found))
    finally:
        # Also after Ctrl-C, so that the next run goes on from here.
        cache.save({summary.case for summary in summaries})
    return closed


def _day_of(time: str) -> date | None:
    """The day of a record's time stamp, if it has one."""
    with suppress(ValueError):
        return date.fromisoformat(time[:10])
    return None


def _read(
    store: Store, summary: Summary, day: date | None, cache: SummaryCache
) -> ClosedCase | ReviewSummary | Why:
    if summary.state != "closed":
        return summary.state
    fingerprint = cache.fingerprint(summary.case)
    if known := cache.get(summary.case, fingerprint):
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
    review = summarize_review(history, outcome)
    cache.put(summary.case, fingerprint, review)
    return review
