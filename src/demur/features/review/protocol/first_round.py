"""The sealed round: each seat reads each part alone, and code locates what it quotes.

No request here holds a word of another seat's. A claim whose quote is absent gets one repair turn, which
cannot touch the claims that were found.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from demur.cases.prompts import paragraphs
from demur.cases.protocol import SeatInfo
from demur.features.review.protocol import requests
from demur.features.review.protocol import requests as exhibits
from demur.features.review.protocol.claims import OpenClaim, highest, is_lower, plain
from demur.features.review.protocol.outcome import SEVERITIES, Position
from demur.features.review.protocol.replies import ClaimReply, ClaimsReply, ReviewReply
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.parts import Part
from demur.subjects.text.queries import Place, Quote


class LocatedClaim(NamedTuple):
    raised: ClaimReply
    place: Place | None
    part: Part
    """In which it was raised."""


class Reading(NamedTuple):
    """What one seat made of one part."""

    seat: str
    part: Part
    verdict: Literal["approve", "request_changes"] | None
    """None when the turn failed."""
    claims: Sequence[LocatedClaim] = ()
    dropped: Sequence[ClaimReply] = ()


async def read_alone(state: ReviewState, part: Part, seat: SeatInfo) -> Reading:
    key = f"part-{part.number}/review/{seat.name}"

    async def ask(key: str, task: str, kind: type[ClaimsReply]) -> Reading:
        reply = await state.floor.ask(state.turn(key, "review", part, seat, task, kind))
        if reply is None:
            return Reading(seat.name, part, None)
        quotes = [Quote(text=each.quote, file=each.file, line=each.line) for each in reply.claims]
        places = await state.locate(key, part, quotes)
        claims = [
            LocatedClaim(raised, place, part) for raised, place in zip(reply.claims, places, strict=True)
        ]
        return Reading(seat.name, part, reply.verdict, claims)

    first = await ask(key, requests.sealed_task(state.brief, seat), ReviewReply)
    absent = [claim.raised for claim in first.claims if claim.place is None]
    if not absent:
        return first

    def task(limit: int | None) -> str:
        claims = paragraphs(*(exhibits.show_unlocated_claim(raised, limit) for raised in absent))
        return requests.task(state.brief, seat, requests.prompt("quotes", claims=claims))

    second = await ask(f"{key}/quotes", state.fitted(part, seat, task), ClaimsReply)
    return _repaired(first, absent, second) if second.verdict else first


def _repaired(first: Reading, absent: list[ClaimReply], second: Reading) -> Reading:
    """Each claim of the second reply stands in for the absent one most like it. The rest were dropped.

    Correcting a quote cannot lower a claim: under its old title it keeps its severity, and a lesser claim
    under a new title stands in for nothing.
    """
    found = [claim for claim in first.claims if claim.place]
    known = {(plain(claim.raised.title), claim.place) for claim in found}
    given = [claim for claim in second.claims if (plain(claim.raised.title), claim.place) not in known]
    corrected = [_with_first_severity(claim, absent) for claim in given]
    titles = {plain(raised.title) for raised in absent}
    left = list(absent)
    for claim in sorted(corrected, key=lambda claim: plain(claim.raised.title) not in titles):
        if replaceable := [raised for raised in left if not is_lower(claim.raised.severity, raised.severity)]:
            left.remove(max(replaceable, key=lambda raised: _likeness(raised, claim.raised)))
    claims = found + corrected
    return Reading(first.seat, first.part, first.verdict if claims else second.verdict, claims, left)


def _with_first_severity(claim: LocatedClaim, absent: Sequence[ClaimReply]) -> LocatedClaim:
    before = [raised.severity for raised in absent if plain(raised.title) == plain(claim.raised.title)]
    severity = highest([claim.raised.severity, *before])
    return claim._replace(raised=claim.raised.model_copy(update={"severity": severity}))


def _likeness(one: ClaimReply, other: ClaimReply) -> tuple[bool, int]:
    words, others = (set(plain(f"{each.title} {each.file} {each.reason}").split()) for each in (one, other))
    return plain(one.title) == plain(other.title), len(words & others)


def number_claims(readings: Sequence[Reading], parts: Sequence[Part]) -> list[OpenClaim]:
    """Ids follow the location, so they say nothing of the author. Unsupported claims come last.

    One seat's claims are one only if they have the same title and the same place.
    """
    repeats: dict[tuple[str, Place | str, str], list[LocatedClaim]] = defaultdict(list)
    for reading in readings:
        for claim in reading.claims:
            spot = claim.place or plain(claim.raised.quote)
            repeats[reading.seat, spot, plain(claim.raised.title)].append(claim)
    merged = [
        (seat, sorted(copies, key=lambda claim: SEVERITIES.index(claim.raised.severity)))
        for (seat, _, _), copies in repeats.items()
    ]
    merged.sort(key=lambda each: _location(each[1][0]))
    return [_point(f"C{number}", seat, copies, parts) for number, (seat, copies) in enumerate(merged, 1)]


def _location(claim: LocatedClaim) -> tuple[bool, str, int, str]:
    where = claim.place or claim.raised
    return claim.place is None, where.file, where.line or 0, claim.raised.title


def _point(name: str, seat: str, copies: list[LocatedClaim], parts: Sequence[Part]) -> OpenClaim:
    raised, place, part = copies[0]
    if place:
        candidates = [*(each.part for each in copies), *parts]
        part = next((each for each in candidates if each.holds(place)), part)
    positions = [
        Position(
            seat=seat,
            round=0,
            stance="claim",
            title=each.raised.title,
            reason=each.raised.reason,
            severity=each.raised.severity,
            quote=each.raised.quote,
            place=place,
            evidence="found" if place else "absent",
        )
        for each in copies
    ]
    return OpenClaim(name, seat, part.number, raised, place, list(dict.fromkeys(positions)))
