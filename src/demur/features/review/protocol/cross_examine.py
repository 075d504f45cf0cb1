"""The rounds after the sealed one: cross-examination, and defence.

A request has its claims and the code that they touch. A seat sees no names, no tallies, and nothing else that
is said in the same step: positions are added only when every reply is in.

Claims that two seats made on the same lines mostly need matching, not refuting. So the seat that is later in
the panel goes first, and sees little code for such a claim. If it says that the two are the same fault, they
are merged, and the other seat is asked only about the claims that are left.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from demur.cases.prompts import listing, paragraphs
from demur.cases.protocol import SeatInfo, Turn
from demur.cases.sizing import ask_to_fit, describe_checks
from demur.features.review.protocol import lookups, requests
from demur.features.review.protocol.claims import (
    MergedClaim,
    OpenClaim,
    grants,
    is_lower,
    merge_claims,
    plain,
)
from demur.features.review.protocol.excerpts import AROUND, Excerpts
from demur.features.review.protocol.outcome import Claim, Position
from demur.features.review.protocol.replies import CrossReply, DefenceReply, Defended, Examined
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.fences import digest, fence
from demur.subjects.text.parts import Part
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import adds_evidence

_INTENT_ROOM = 2000
_MOST_EARLIER = 12
"""Earlier findings that one request shows for `same_as`."""
_LONGEST_FOR_MATCHING = 250
"""Characters of each text of a claim that is shown only to be matched."""


class _Question(NamedTuple):
    """One seat is to speak on one claim."""

    seat: str
    claim: OpenClaim
    finding: MergedClaim


class _Call(NamedTuple):
    """The claims that one seat must answer in one part."""

    key: str
    round: int
    part: Part
    seat: SeatInfo
    claims: dict[OpenClaim, MergedClaim]
    own: Sequence[OpenClaim] = ()
    earlier: Sequence[Claim] = ()
    """`own` and `earlier` are what it may name in `same_as`."""
    to_match: Collection[OpenClaim] = ()
    """The claims that are probably the same as one of its own, and so are shown with little code."""

    @property
    def to_examine(self) -> list[OpenClaim]:
        return [claim for claim in self.claims if claim not in self.to_match]


class _Response(NamedTuple):
    claim: OpenClaim
    position: Position
    same_as: OpenClaim | Claim | None


async def run_round(state: ReviewState, claims: Sequence[OpenClaim], number: int) -> bool:
    """Odd rounds cross-examine, and even ones hear defences. False when there was nothing to ask."""
    name = "cross" if number % 2 else "defence"
    if number > 2:
        name += f"-{(number + 1) // 2}"
    if number > 1:
        return await _ask(state, claims, number, name, list(_open_disputes(state, claims, number)))
    questions = list(_unexamined(state, claims))
    waiting = {question.seat for question in questions if _waits_for_match(state, question, claims)}
    await _ask(
        state, claims, number, name, [question for question in questions if question.seat not in waiting]
    )
    rest = [question for question in _unexamined(state, claims) if question.seat in waiting]
    await _ask(state, claims, number, name, rest)
    return bool(questions)


def _unexamined(state: ReviewState, claims: Sequence[OpenClaim]) -> Iterator[_Question]:
    """Every located claim, for each seat that is not among the authors of its finding."""
    for finding in merge_claims(claims, state.brief.fail_on):
        for claim in finding.claims:
            for seat in state.brief.panel:
                if claim.place and seat.name not in finding.authors:
                    yield _Question(seat.name, claim, finding)


def _waits_for_match(state: ReviewState, question: _Question, claims: Sequence[OpenClaim]) -> bool:
    """Whether the seat quoted the same lines, and the other author, who is later in the panel, goes first."""
    order = [seat.name for seat in state.brief.panel]
    if order.index(question.seat) > order.index(question.claim.seat):
        return False
    own = (claim.place for claim in claims if claim.seat == question.seat and claim.place)
    return any(place.overlaps(question.claim.place) for place in own)


def _open_disputes(state: ReviewState, claims: Sequence[OpenClaim], number: int) -> Iterator[_Question]:
    """For each contested finding: its authors in an even round, and its objectors in an odd one."""
    for finding in merge_claims(claims, state.brief.fail_on):
        if (
            finding.status != "contested"
            or finding.dismissal
            or (number > 2 and not _moved(finding, number - 1))
        ):
            continue
        for claim in finding.claims:
            objections = finding.objections(claim)
            if number % 2:
                yield from (_Question(objection.seat, claim, finding) for objection in objections)
            elif finding.disputes or objections:
                yield _Question(claim.seat, claim, finding)


def _moved(finding: MergedClaim, number: int) -> bool:
    """Whether that round brought a revision, or evidence not heard before, for the other side to answer."""
    before = [position for position in finding.positions if position.round < number]
    quotes = [(position.quote, position.place) for position in before if position.quote]
    reasons = {plain(position.reason) for position in before}
    for position in finding.positions:
        if position.round == number and (
            position.stance in ("dispute", "maintain", "revise") or position.severity
        ):
            revised = position.stance == "revise" and plain(position.reason) not in reasons
            if revised or adds_evidence(position.quote or "", position.place, quotes):
                return True
    return False


async def _ask(
    state: ReviewState, claims: Sequence[OpenClaim], number: int, name: str, questions: Sequence[_Question]
) -> bool:
    """Put the questions in one call for each seat and part, and then add every answer."""
    due: dict[tuple[int, str], list[_Question]] = defaultdict(list)
    for question in sorted(
        questions, key=lambda question: digest(state.seed, question.seat, question.claim.id)
    ):
        due[question.claim.part, question.seat].append(question)
    calls = []
    for part in state.plan.parts:
        for seat in state.brief.panel:
            asked = {question.claim: question.finding for question in due[part.number, seat.name]}
            call = _Call(f"part-{part.number}/{name}/{seat.name}", number, part, seat, asked)
            if asked:
                calls.append(_with_candidates(state, call, claims) if number == 1 else call)
    excerpts = Excerpts(state.brief.subject)
    findings = merge_claims(claims, state.brief.fail_on)
    authors = {claim: finding.authors for finding in findings for claim in finding.claims}
    for responses in await state.floor.together(_ask_for_responses(state, call, excerpts) for call in calls):
        for claim, position, same_as in responses:
            claim.positions.append(position)
            if isinstance(same_as, Claim):
                claim.earlier_matches[position.seat] = same_as
            # A second match with the same seat would undo a merge that has spared a claim its examination.
            elif same_as and claim.seat not in authors[same_as]:
                claim.same_as.append(same_as)
    return bool(calls)


def _with_candidates(state: ReviewState, call: _Call, claims: Sequence[OpenClaim]) -> _Call:
    """The call with the seat's own claims and the earlier findings that could be the same fault."""
    files = {claim.place.file for claim in call.claims if claim.place}
    findings = merge_claims(claims, state.brief.fail_on)
    authors = {claim.seat for claim in call.claims}
    merged = {claim for finding in findings if authors <= set(finding.authors) for claim in finding.claims}
    own = [
        claim
        for claim in claims
        if claim.seat == call.seat.name
        and claim not in merged
        and claim.place
        and (claim.part == call.part.number or claim.place.file in files)
    ]
    repeated = {claim.id for claim in claims}
    shown = [finding.claim for finding in state.brief.earlier.open if not finding.excluded]
    earlier = [claim for claim in shown if claim.id not in repeated]
    earlier += [
        dismissal.claim for dismissal in state.brief.earlier.dismissals if dismissal.claim.file in files
    ]

    def distance(finding: Claim) -> tuple[bool, bool]:
        overlaps = any(claim.place and claim.place.overlaps(finding.place) for claim in call.claims)
        return not overlaps, finding.file not in files

    to_match = [claim for claim in call.claims if any(_may_match(claim, mine) for mine in own)]
    return call._replace(own=own, earlier=sorted(earlier, key=distance)[:_MOST_EARLIER], to_match=to_match)


def _may_match(claim: OpenClaim, own: OpenClaim) -> bool:
    """Whether the claim's author has called the two the same, or has yet to speak and they share a line."""
    if any(position.seat == claim.seat for position in own.positions):
        return claim in own.same_as
    return claim.place is not None and claim.place.overlaps(own.place)


def _material(state: ReviewState, call: _Call, excerpts: Excerpts) -> str:
    """The claims' code, in half of the seat's room if it fits there, after what the author meant to do."""
    room = max(state.room(call.seat, "") // 2, 0)
    code = ""
    for around in AROUND:
        code = excerpts.text(call.to_examine, around, call.to_match)
        if len(code) <= room:
            break
    shown = fence(f"the lines of the {state.brief.subject.kind} that the claims are about", code)
    intent = requests.show_intent(state.brief, min(room // 4, _INTENT_ROOM))
    checks = describe_checks(state.checks, min(room // 3, state.plan.check_room))
    return paragraphs(intent, checks, shown if code else None)


def _fit(state: ReviewState, call: _Call, material: str, task: Callable[[int | None, str], str]) -> str:
    """What was looked up gets only the room that the claims leave when they are whole."""
    spare = state.room(call.seat, material) - len(task(None, ""))
    matches = [] if call.seat.explores else [state.matches.get(claim.id, ()) for claim in call.to_examine]
    found = lookups.show_matches(matches, min(spare // 2, lookups.room_for(state.brief)))
    return state.fit(call.seat, material, lambda limit: task(limit, found), len(call.claims))


def _show(call: _Call, claim: OpenClaim, said: Sequence[tuple[str, Position]], limit: int | None) -> str:
    """A claim with its tests, and then each labelled position."""
    proofs = dict.fromkeys((claim.proof, call.claims[claim].proof))
    return paragraphs(
        requests.show_claim(claim, limit),
        *(requests.show_proof(claim.id, proof, limit) for proof in proofs if proof),
        *dict.fromkeys(
            requests.show_position(f"{label} {claim.id}", position, limit) for label, position in said
        ),
    )


def _test_notice(call: _Call) -> str | None:
    return requests.prompt("tested") if any(finding.proof for finding in call.claims.values()) else None


def _cross(state: ReviewState, call: _Call, material: str) -> Turn[CrossReply]:
    def said_on(claim: OpenClaim) -> list[tuple[str, Position]]:
        finding = call.claims[claim]
        own = [objection for objection in finding.objections(claim) if objection.seat == call.seat.name]
        answers = [member.answer for member in finding.claims if member.answer]
        return [
            *(("your dispute of", objection) for objection in own),
            *(("an author's answer on", answer) for answer in answers),
        ]

    def task(limit: int | None, found: str) -> str:
        claims = paragraphs(*(_show(call, claim, said_on(claim), limit) for claim in call.claims), found)
        short = min(limit or _LONGEST_FOR_MATCHING, _LONGEST_FOR_MATCHING)
        own = paragraphs(*(requests.show_claim(claim, short, in_full=False) for claim in call.own))
        earlier = paragraphs(*(requests.show_earlier(finding, short) for finding in call.earlier))
        return requests.task(
            state.brief,
            call.seat,
            requests.prompt("again") if call.round > 1 else None,
            _test_notice(call),
            requests.prompt("cross", claims=claims, judging=requests.prompt("judging")),
            own and requests.prompt("own", claims=own),
            earlier and requests.prompt("earlier", findings=earlier),
        )

    choices = {
        "claim": [claim.id for claim in call.claims],
        "same_as": [*(claim.id for claim in call.own), *(finding.id for finding in call.earlier)],
    }
    text = _fit(state, call, material, task)
    return state.turn(call.key, "cross", call.seat, material, text, CrossReply, choices)


def _defence(state: ReviewState, call: _Call, material: str) -> Turn[DefenceReply]:
    def said_on(claim: OpenClaim) -> list[tuple[str, Position]]:
        finding = call.claims[claim]
        objections = [*finding.disputes, *finding.objections(claim)]
        objections.sort(key=lambda objection: digest(state.seed, objection.reason))
        answered = [("your answer on", claim.answer)] if claim.answer else []
        return [*answered, *(("dispute of", objection) for objection in objections)]

    def task(limit: int | None, found: str) -> str:
        claims = paragraphs(*(_show(call, claim, said_on(claim), limit) for claim in call.claims), found)
        request = requests.prompt("defence", claims=claims, judging=requests.prompt("judging"))
        return requests.task(state.brief, call.seat, _test_notice(call), request)

    choices = {"claim": [claim.id for claim in call.claims]}
    text = _fit(state, call, material, task)
    return state.turn(call.key, "defence", call.seat, material, text, DefenceReply, choices)


def _turn(state: ReviewState, call: _Call, excerpts: Excerpts) -> Turn[Any]:
    material = _material(state, call, excerpts)
    return _cross(state, call, material) if call.round % 2 else _defence(state, call, material)


def _narrowed(call: _Call, seat: SeatInfo, claims: Sequence[OpenClaim]) -> _Call:
    """The call on some of its claims. With less room, only what is on their lines is shown for matching."""
    smaller = call._replace(
        seat=seat,
        claims={claim: call.claims[claim] for claim in claims},
        to_match=[claim for claim in call.to_match if claim in claims],
    )
    if seat == call.seat:
        return smaller
    places = [claim.place for claim in claims if claim.place]
    return smaller._replace(
        own=[
            own
            for own in call.own
            if any(place.overlaps(own.place) for place in places) or set(claims).intersection(own.same_as)
        ],
        earlier=[old for old in call.earlier if any(place.overlaps(old.place) for place in places)],
    )


async def _ask_for_responses(state: ReviewState, call: _Call, excerpts: Excerpts) -> list[_Response]:
    """Ask one seat, and locate its quotes. A response to a claim that it was not asked about is ignored."""

    def build(seat: SeatInfo, claims: Sequence[OpenClaim]) -> Turn[Any]:
        return _turn(state, _narrowed(call, seat, claims), excerpts)

    answers = await ask_to_fit(state.floor, call.seat, list(call.claims), build)
    by_id: dict[str, Examined | Defended] = state.collect_responses(answers, lambda claim: claim.id)
    answered = [claim for answer in answers if answer.reply for claim in answer.items]
    if missing := [claim.id for claim in answered if claim.id not in by_id]:
        step = "cross-examination" if call.round % 2 else "defence"
        state.warnings.add(f"Seat {call.seat.name} gave no response on {listing(missing)} in {step}.")
    said = {claim: by_id[claim.id] for claim in call.claims if claim.id in by_id}
    places = await state.locate(call.key, call.part, [_quote(*pair) for pair in said.items()])
    shown_in = {
        claim: _narrowed(call, answer.seat, answer.items) for answer in answers for claim in answer.items
    }
    heard = []
    for (claim, response), place in zip(said.items(), places, strict=True):
        position = _position(call, claim, response, place)
        named = response.same_as if isinstance(response, Examined) else None
        heard.append(_Response(claim, position, _match(shown_in[claim], position, named)))
    return heard


def _match(call: _Call, position: Position, named: str | None) -> OpenClaim | Claim | None:
    """What `same_as` names. A seat that doubts or denies a claim can match it only with a dismissed one."""
    candidates: list[OpenClaim | Claim] = [*call.own, *call.earlier]
    match = next((candidate for candidate in candidates if candidate.id == named), None)
    if isinstance(match, Claim) and match.marked == "dismissed":
        return match if position.stance != "unsure" else None
    return match if grants(position) else None


def _quote(claim: OpenClaim, response: Examined | Defended) -> Quote:
    near = claim.place or claim.reply
    return Quote(text=response.quote or "", file=near.file, line=near.line)


def _position(call: _Call, claim: OpenClaim, response: Examined | Defended, place: Place | None) -> Position:
    finding = call.claims[claim]
    quote = response.quote if response.quote and response.quote.strip() else None
    position = Position(
        seat=call.seat.name,
        round=call.round,
        stance=response.stance,
        reason=response.reason,
        severity=response.severity,
        severity_only=_is_about_severity(response, claim),
        quote=quote,
        place=place,
        evidence=_evidence(quote, place, finding),
        fix=response.fix if isinstance(response, Examined) else None,
    )
    if not claim.yields(position):
        return position
    earned = any(said.evidence == "found" for said in (position, *_yielded_to(position, claim, finding)))
    return position.model_copy(update={"capitulation": not earned})


def _yielded_to(position: Position, claim: OpenClaim, finding: MergedClaim) -> list[Position]:
    """The positions of the other side, whose evidence can justify giving way."""
    if position.seat != claim.seat:
        return [said for said in finding.positions if said.stance in ("maintain", "revise")]
    if position.stance == "withdraw" and finding.disputes:
        return finding.disputes
    lower = [rating.position for rating in claim.ratings if is_lower(rating.severity, claim.severity)]
    return [*finding.disputes, *lower]


def _is_about_severity(response: Examined | Defended, claim: OpenClaim) -> bool:
    """Whether it disputes only the severity. A seat that calls a fault worse has not denied it either."""
    if response.severity is None or response.severity == claim.claimed:
        return False
    if response.stance == "agree":
        return is_lower(response.severity, claim.claimed)
    return response.stance == "dispute"


def _evidence(
    quote: str | None, place: Place | None, finding: MergedClaim
) -> Literal["found", "echo", "absent", "none"]:
    if quote is None:
        return "none"
    if place is None:
        return "absent"
    own = [(claim.reply.quote, claim.place) for claim in finding.claims]
    return "found" if adds_evidence(quote, place, own) else "echo"
