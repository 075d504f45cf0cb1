"""One closed review, boiled down to what its seats did. Of what anyone said, it keeps only digests.

A digest takes in the case that made the call, so borrowed work has the same one wherever it appears, and
work that was done again has another.
"""

from collections.abc import Iterator
from typing import NamedTuple

from demur.cases.store.history import History
from demur.features.review.protocol.claims import denies
from demur.features.review.protocol.outcome import Claim, Opinion, Position, Review, Status, reaches
from demur.subjects.text.fences import digest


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
