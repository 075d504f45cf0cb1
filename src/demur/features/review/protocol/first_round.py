"""The sealed round: each seat reads each part alone, and code locates what it quotes.

No request here has a word from another seat or an earlier review. A claim whose quote is absent gets one
repair turn, which cannot touch the claims that were found.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from demur.cases.prompts import paragraphs
from demur.cases.protocol import SeatInfo, Split, Turn
from demur.cases.sizing import cut_to_fit, describe_checks, with_shorter_task
from demur.features.review.protocol import requests
from demur.features.review.protocol.brief import Earlier, StoredFinding
from demur.features.review.protocol.claims import OpenClaim, highest, is_lower, plain
from demur.features.review.protocol.outcome import SEVERITIES, Claim, Position, Suggestion
from demur.features.review.protocol.plan import smaller_materials
from demur.features.review.protocol.queries import ReserveIds
from demur.features.review.protocol.replies import ClaimReply, ClaimsReply, ReviewReply, SuggestionReply
from demur.features.review.protocol.state import LocatedClaim, Reading, ReviewState
from demur.subjects.text.parts import Part
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import locate_in_file

ClaimsT = TypeVar("ClaimsT", bound=ClaimsReply)

_LIMITS = (4000, 2000, 1000, 500, 250, 120)
"""The lengths to which a seat's own claims may be cut when it is asked to correct their quotes."""


async def read_alone(state: ReviewState, part: Part, seat: SeatInfo) -> None:
    """Ask one seat to review one part, and add what it said to the state."""
    key = f"part-{part.number}/review/{seat.name}"
    material = state.material(part)
    task = requests.sealed_task(state.brief, seat)
    turn = state.turn(key, "review", seat, material, task, ReviewReply)
    pieces = await state.floor.ask_in_pieces(_with_split(state, turn, part))
    replies = [piece.reply for piece in pieces if piece.reply is not None]
    if len(replies) < len(pieces):
        state.add_reading(Reading(seat.name, part, None))
        return
    if pieces[0].turn.material != material:
        state.warnings.add(
            f"A request was too long for seat {seat.name}, so it read the subject in smaller parts, with "
            "less room for rules and related code. A fault that spans parts may be missed."
        )
    reply = _join_replies(replies)
    claims = await _locate_claims(state, key, part, reply.claims)
    suggestions = await _locate_suggestions(state, f"{key}/suggestions", part, seat, reply.suggestions)
    reading = Reading(seat.name, part, reply.verdict, claims, suggestions=suggestions)
    if any(claim.place is None for claim in claims):
        reading = await _correct_quotes(state, f"{key}/quotes", seat, reading)
    state.add_reading(reading)


def _with_split(
    state: ReviewState, turn: Turn[ClaimsT], part: Part, task: Callable[[int], str] | None = None
) -> Turn[ClaimsT]:
    """The turn, with the way to read its part in smaller ones should the seat hold less than was assumed.

    `task` gives the turn's task for so many characters, if it can be shortened.
    """

    def smaller_turns(share: float) -> list[Turn[ClaimsT]]:
        if task and (shorter := with_shorter_task(turn, share, task)):
            return [_with_split(state, shorter, part, task)]
        room = int(share * len(turn.material))
        checks = describe_checks(state.checks, min(room // 8, state.plan.check_room))
        return [
            _with_split(state, replace(turn, material=paragraphs(material, checks)), piece, task)
            for piece, material in smaller_materials(state.brief, part, room - len(checks))
        ]

    return replace(turn, part=part, split=Split(smaller_turns, _join_replies))


def _join_replies(replies: Sequence[ClaimsT]) -> ClaimsT:
    approved = all(reply.verdict == "approve" for reply in replies)
    joined: dict[str, object] = {
        "claims": tuple(claim for reply in replies for claim in reply.claims),
        "verdict": "approve" if approved else "request_changes",
    }
    if reviews := [reply for reply in replies if isinstance(reply, ReviewReply)]:
        joined["suggestions"] = tuple(suggestion for reply in reviews for suggestion in reply.suggestions)
    return replies[0].model_copy(update=joined)


async def _locate_claims(
    state: ReviewState, key: str, part: Part, replies: Sequence[ClaimReply]
) -> list[LocatedClaim]:
    """A claim that cites a rule which the project does not have counts as one whose quote is absent."""
    quotes = [Quote(text=reply.quote, file=reply.file, line=reply.line) for reply in replies]
    places = await state.locate(key, part, quotes)
    return [
        LocatedClaim(reply, place if _rule_exists(state, reply.rule) else None, part)
        for reply, place in zip(replies, places, strict=True)
    ]


def _rule_exists(state: ReviewState, rule: str | None) -> bool:
    rules = [item.text for item in state.brief.context.items if item.kind == "rule"]
    if not (rule and rule.strip()):
        return True
    sources = (*rules, state.system, *state.plan.materials)
    return any(locate_in_file("rules", text, Quote(text=rule)) for text in sources)


async def _locate_suggestions(
    state: ReviewState, key: str, part: Part, seat: SeatInfo, replies: Sequence[SuggestionReply]
) -> list[Suggestion]:
    """One whose quote is absent is left out. It stays in the record, in the seat's reply."""
    quotes = [Quote(text=reply.quote, file=reply.file, line=reply.line) for reply in replies]
    places = await state.locate(key, part, quotes)
    return [
        Suggestion(
            title=reply.title,
            file=place.file,
            line=place.line,
            quote=reply.quote,
            place=place,
            reason=reply.reason,
            raised_by=(seat.name,),
        )
        for reply, place in zip(replies, places, strict=True)
        if place
    ]


async def _correct_quotes(state: ReviewState, key: str, seat: SeatInfo, first: Reading) -> Reading:
    """Ask for the absent quotes again. Each claim of the reply replaces the absent one most like it.

    The rest were dropped. Correcting a quote cannot lower a claim: under its old title it keeps its severity,
    and a lesser claim under a new title replaces nothing.
    """
    absent = [claim.reply for claim in first.claims if claim.place is None]

    def task(limit: int | None) -> str:
        claims = paragraphs(*(requests.show_unlocated_claim(reply, limit) for reply in absent))
        return requests.task(state.brief, seat, requests.prompt("quotes", claims=claims))

    material = state.material(first.part)
    within = partial(cut_to_fit, task, limits=_LIMITS)
    text = within(state.room(seat, material))
    if text != task(None):
        state.warnings.add(f"Some claims were shortened to fit seat {seat.name}. The record has them whole.")
    turn = state.turn(key, "review", seat, material, text, ClaimsReply)
    second = await state.floor.ask(_with_split(state, turn, first.part, within))
    if second is None:
        return first
    found = [claim for claim in first.claims if claim.place]
    known = {(plain(claim.reply.title), claim.place) for claim in found}
    corrected = [
        _with_first_severity(claim, absent)
        for claim in await _locate_claims(state, key, first.part, second.claims)
        if (plain(claim.reply.title), claim.place) not in known
    ]
    titles = {plain(reply.title) for reply in absent}
    dropped = list(absent)
    for claim in sorted(corrected, key=lambda claim: plain(claim.reply.title) not in titles):
        if replaceable := [reply for reply in dropped if not is_lower(claim.reply.severity, reply.severity)]:
            dropped.remove(max(replaceable, key=lambda reply: _similarity(reply, claim.reply)))
    claims = found + corrected
    return first._replace(verdict=first.verdict if claims else second.verdict, claims=claims, dropped=dropped)


def _with_first_severity(claim: LocatedClaim, absent: Sequence[ClaimReply]) -> LocatedClaim:
    before = [reply.severity for reply in absent if plain(reply.title) == plain(claim.reply.title)]
    severity = highest([claim.reply.severity, *before])
    return claim._replace(reply=claim.reply.model_copy(update={"severity": severity}))


def _similarity(one: ClaimReply, other: ClaimReply) -> tuple[bool, int]:
    words, others = (
        set(plain(f"{reply.title} {reply.file} {reply.reason}").split()) for reply in (one, other)
    )
    return plain(one.title) == plain(other.title), len(words & others)


async def number_claims(state: ReviewState) -> list[OpenClaim]:
    """The first round's claims with their ids, which follow the location and so say nothing of the author.

    One seat's claims are one only if they have the same title and place. A claim that repeats an earlier
    finding in the same way takes that finding's id. Unsupported claims come last.
    """
    repeats: dict[tuple[str, Place | str, str], list[LocatedClaim]] = defaultdict(list)
    for reading in state.readings:
        for located in reading.claims:
            spot = located.place or plain(located.reply.quote)
            repeats[reading.seat, spot, plain(located.reply.title)].append(located)
    claims = [_open_claim(seat, copies, state.plan.parts) for (seat, _, _), copies in repeats.items()]
    claims.sort(key=_location)
    for claim in claims:
        claim.repeats = _repeated_finding(claim, state.brief.earlier)
        claim.stored_dismissal = _stored_dismissal(claim, state.brief.earlier)
        if claim.repeats:
            claim.id = claim.repeats.id

    new_claims = [claim for claim in claims if claim.repeats is None]
    first, earlier = 1, state.brief.earlier
    if new_claims and earlier.last_id is not None:
        query = ReserveIds(thread=earlier.thread, after=earlier.last_id, count=len(new_claims))
        first = (await state.floor.query("ids", query)).first
    for number, claim in enumerate(new_claims, first):
        claim.id = f"C{number}"
        state.last_id = number
    return claims


def _repeated_finding(claim: OpenClaim, earlier: Earlier) -> Claim | None:
    """The earlier finding with the same title on the same lines.

    A dismissed one must stand in unchanged code, and be at least as serious.
    """
    findings = [finding.claim for finding in earlier.open]
    for dismissal in earlier.dismissals:
        if dismissal.unchanged and not is_lower(dismissal.claim.severity, claim.severity):
            findings.append(dismissal.claim)
    for finding in findings:
        titles = {finding.title, *(position.title for position in finding.positions if position.title)}
        if (
            claim.place
            and claim.place.overlaps(finding.place)
            and plain(claim.reply.title) in map(plain, titles)
        ):
            return finding
    return None


def _stored_dismissal(claim: OpenClaim, earlier: Earlier) -> StoredFinding | None:
    for finding in earlier.findings:
        holds = finding.mark and finding.mark.mark == "dismissed" and finding.code == "same"
        is_there = claim.place and claim.place.overlaps(finding.now)
        same = is_there and plain(claim.reply.title) == plain(finding.title)
        if holds and same and not is_lower(finding.severity, claim.severity):
            return finding
    return None


def _location(claim: OpenClaim) -> tuple[bool, str, int, str]:
    where = claim.place or claim.reply
    return claim.place is None, where.file, where.line or 0, claim.reply.title


def _open_claim(seat: str, copies: Sequence[LocatedClaim], parts: Sequence[Part]) -> OpenClaim:
    copies = sorted(copies, key=lambda copy: SEVERITIES.index(copy.reply.severity))
    reply, place, part = copies[0]
    if place:
        candidates = [*(copy.part for copy in copies), *parts]
        part = next((candidate for candidate in candidates if candidate.holds(place)), part)
    positions = [
        Position(
            seat=seat,
            round=0,
            stance="claim",
            title=copy.reply.title,
            reason=copy.reply.reason,
            severity=copy.reply.severity,
            quote=copy.reply.quote,
            place=place,
            evidence="found" if place else "absent",
            fix=copy.reply.fix,
        )
        for copy in copies
    ]
    return OpenClaim("", seat, part.number, reply, place, list(dict.fromkeys(positions)))
