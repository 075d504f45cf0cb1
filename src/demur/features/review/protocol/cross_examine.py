"""The rounds after the sealed one: cross-examination, and defence.

A seat gets one call for each part in which it has something to answer. It sees no names and no tallies, and
nothing that is said in the same round: positions are added only when every reply is in.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from demur.cases.prompts import digest, listing, paragraphs
from demur.cases.protocol import SeatInfo, Turn
from demur.features.review.protocol import lookups, requests
from demur.features.review.protocol import requests as exhibits
from demur.features.review.protocol.claims import MergedClaim, OpenClaim, grants, grouped, is_lower, plain
from demur.features.review.protocol.outcome import Position
from demur.features.review.protocol.replies import CrossReply, DefenceReply, Defended, Examined
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.parts import Part
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import adds_evidence


class _Call(NamedTuple):
    """What one seat must answer in one part."""

    round: int
    part: Part
    seat: SeatInfo
    points: dict[OpenClaim, MergedClaim]
    own: Sequence[OpenClaim]
    """Those that it may name in `same_as`."""

    def key(self, kind: str) -> str:
        again = f"-{(self.round + 1) // 2}" if self.round > 2 else ""
        return f"part-{self.part.number}/{kind}{again}/{self.seat.name}"

    @property
    def tested(self) -> bool:
        return any(group.proof for group in self.points.values())

    def tests(self, point: OpenClaim, limit: int | None) -> list[str]:
        """The point's own test, and the best of its group."""
        proofs = dict.fromkeys((point.proof, self.points[point].proof))
        return [exhibits.show_proof(point.id, proof, limit) for proof in proofs if proof]


_Heard = tuple[OpenClaim, Position, OpenClaim | None]


async def hold_round(state: ReviewState, points: Sequence[OpenClaim], number: int) -> bool:
    """Odd rounds cross-examine, and even ones hear defences. False when there was nothing to ask."""
    calls = _calls(state, points, number)
    for heard in await state.floor.together(_hear(state, call) for call in calls):
        for point, position, twin in heard:
            point.positions.append(position)
            if twin:
                point.same_as.append(twin)
    return bool(calls)


def _calls(state: ReviewState, points: Sequence[OpenClaim], number: int) -> list[_Call]:
    due: dict[tuple[int, str], dict[OpenClaim, MergedClaim]] = defaultdict(dict)
    for group in grouped(points, state.brief.fail_on):
        for point, name in _called(group, number, state.brief.panel):
            due[point.part, name][point] = group
    calls = []
    for part in state.plan.parts:
        for seat in state.brief.panel:
            if asked := due.get((part.number, seat.name)):
                order = sorted(asked, key=lambda point: digest(state.seed, seat.name, point.id))
                own = _own(points, seat, part, order) if number == 1 else []
                calls.append(_Call(number, part, seat, {point: asked[point] for point in order}, own))
    return calls


def _called(group: MergedClaim, number: int, panel: Sequence[SeatInfo]) -> list[tuple[OpenClaim, str]]:
    """Who speaks on which of the group's points in this round."""
    if number == 1:
        supported = [point for point in group.points if point.place]
        return [(point, seat.name) for point in supported for seat in panel if seat.name != point.seat]
    if group.status != "contested" or (number > 2 and not _moved(group, number - 1)):
        return []
    if number % 2:
        return [(point, said.seat) for point in group.points for said in group.objections(point)]
    return [(point, point.seat) for point in group.points if group.disputes or group.objections(point)]


def _moved(group: MergedClaim, number: int) -> bool:
    """Whether that round brought a revision, or evidence not heard before, for the other side to meet."""
    earlier = [each for each in group.positions if each.round < number]
    quotes = [(each.quote, each.place) for each in earlier if each.quote]
    reasons = {plain(each.reason) for each in earlier}
    return any(
        (each.stance == "revise" and plain(each.reason) not in reasons)
        or adds_evidence(each.quote or "", each.place, quotes)
        for each in group.positions
        if each.round == number and (each.stance in ("dispute", "maintain", "revise") or each.severity)
    )


def _own(
    points: Sequence[OpenClaim], seat: SeatInfo, part: Part, others: Sequence[OpenClaim]
) -> list[OpenClaim]:
    files = {point.place.file for point in others if point.place}
    return [
        point
        for point in points
        if point.seat == seat.name
        and point.place
        and (point.part == part.number or point.place.file in files)
    ]


def _fitted(state: ReviewState, call: _Call, task: Callable[[int | None, str], str]) -> str:
    """What was looked up gets only the room that the claims leave when they are whole."""
    spare = state.room(call.part, call.seat) - len(task(None, ""))
    sightings = [] if call.seat.explores else [state.sightings.get(point.id, ()) for point in call.points]
    found = lookups.shown(sightings, spare)
    return state.fitted(call.part, call.seat, lambda limit: task(limit, found))


def _cross(state: ReviewState, call: _Call) -> Turn[CrossReply]:
    def shown(point: OpenClaim, limit: int | None) -> str:
        mine = [each for each in call.points[point].objections(point) if each.seat == call.seat.name]
        answers = [each.answer for each in call.points[point].points if each.answer]
        return paragraphs(
            exhibits.show_claim(point, limit),
            *call.tests(point, limit),
            *(exhibits.show_position(f"your dispute of {point.id}", each, limit) for each in mine),
            *(exhibits.show_position(f"an author's answer on {point.id}", each, limit) for each in answers),
        )

    def task(limit: int | None, found: str) -> str:
        claims = paragraphs(*(shown(point, limit) for point in call.points))
        own = paragraphs(*(exhibits.show_claim(point, limit) for point in call.own))
        return requests.task(
            state.brief,
            call.seat,
            requests.prompt("again") if call.round > 1 else None,
            requests.prompt("tested") if call.tested else None,
            requests.prompt("cross", claims=paragraphs(claims, found), judging=requests.prompt("judging")),
            own and requests.prompt("own", claims=own),
        )

    choices = {"claim": [point.id for point in call.points], "same_as": [point.id for point in call.own]}
    text = _fitted(state, call, task)
    return state.turn(call.key("cross"), "cross", call.part, call.seat, text, CrossReply, choices)


def _defence(state: ReviewState, call: _Call) -> Turn[DefenceReply]:
    def shown(point: OpenClaim, limit: int | None) -> str:
        group = call.points[point]
        objections = dict.fromkeys((*group.disputes, *group.objections(point)))
        disputes = sorted(objections, key=lambda each: digest(state.seed, each.reason))
        return paragraphs(
            exhibits.show_claim(point, limit),
            *call.tests(point, limit),
            exhibits.show_position(f"your answer on {point.id}", point.answer, limit)
            if point.answer
            else None,
            *dict.fromkeys(
                exhibits.show_position(f"dispute of {point.id}", each, limit) for each in disputes
            ),
        )

    def task(limit: int | None, found: str) -> str:
        claims = paragraphs(*(shown(point, limit) for point in call.points))
        tested = requests.prompt("tested") if call.tested else None
        request = requests.prompt(
            "defence", claims=paragraphs(claims, found), judging=requests.prompt("judging")
        )
        return requests.task(state.brief, call.seat, tested, request)

    choices = {"claim": [point.id for point in call.points]}
    text = _fitted(state, call, task)
    return state.turn(call.key("defence"), "defence", call.part, call.seat, text, DefenceReply, choices)


async def _hear(state: ReviewState, call: _Call) -> list[_Heard]:
    """Only the first response to each claim counts, and none to a claim that the seat was not asked about."""
    turn = _cross(state, call) if call.round % 2 else _defence(state, call)
    reply: CrossReply | DefenceReply | None = await state.floor.ask(turn)  # type: ignore[misc]
    if reply is None:
        return []
    responses: Sequence[Examined | Defended] = reply.responses
    by_id = {response.claim: response for response in reversed(responses)}
    if missing := [point.id for point in call.points if point.id not in by_id]:
        step = "cross-examination" if call.round % 2 else "defence"
        state.warnings.add(f"Seat {call.seat.name} gave no response on {listing(missing)} in {step}.")
    said = {point: by_id[point.id] for point in call.points if point.id in by_id}
    places = await state.locate(turn.key, call.part, [_quote(point, each) for point, each in said.items()])
    own: dict[str | None, OpenClaim] = {point.id: point for point in call.own}
    heard = []
    for (point, response), place in zip(said.items(), places, strict=True):
        position = _position(call, point, response, place)
        # A seat that doubts or denies a claim cannot also vouch that it is the same as its own.
        twin = own.get(response.same_as) if isinstance(response, Examined) and grants(position) else None
        heard.append((point, position, twin))
    return heard


def _quote(point: OpenClaim, response: Examined | Defended) -> Quote:
    near = point.place or point.raised
    return Quote(text=response.quote or "", file=near.file, line=near.line)


def _position(call: _Call, point: OpenClaim, response: Examined | Defended, place: Place | None) -> Position:
    group = call.points[point]
    quote = response.quote if response.quote and response.quote.strip() else None
    position = Position(
        seat=call.seat.name,
        round=call.round,
        stance=response.stance,
        reason=response.reason,
        severity=response.severity,
        severity_only=_is_about_severity(response, point),
        quote=quote,
        place=place,
        evidence=_evidence(quote, place, group),
    )
    if not point.yields(position):
        return position
    earned = any(said.evidence == "found" for said in (position, *_yielded_to(position, point, group)))
    return position.model_copy(update={"capitulation": not earned})


def _yielded_to(position: Position, point: OpenClaim, group: MergedClaim) -> list[Position]:
    """The positions of the other side, whose evidence can justify giving way."""
    if position.seat != point.seat:
        return [said for said in group.positions if said.stance in ("maintain", "revise")]
    if position.stance == "withdraw" and group.disputes:
        return group.disputes
    lower = [rating.position for rating in point.ratings if is_lower(rating.severity, point.severity)]
    return [*group.disputes, *lower]


def _is_about_severity(response: Examined | Defended, point: OpenClaim) -> bool:
    """A seat that calls a fault worse than its author did has not denied it either."""
    if response.severity is None or response.severity == point.claimed:
        return False
    lower = is_lower(response.severity, point.claimed)
    return response.stance == "dispute" or (response.stance == "agree" and lower)


def _evidence(
    quote: str | None, place: Place | None, group: MergedClaim
) -> Literal["found", "echo", "absent", "none"]:
    if quote is None:
        return "none"
    if place is None:
        return "absent"
    own = [(point.raised.quote, point.place) for point in group.points]
    return "found" if adds_evidence(quote, place, own) else "echo"
