"""One round of the reader, which reads every part of the work and sends at most one objection.

An objection must quote the work, be about the work and name a consequence. One that does not gets one repair
turn, and is then parked. The round's answer is the reader's most severe, so parking never softens a `hold`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from demur.cases.prompts import fence, paragraphs
from demur.cases.protocol import Split, Turn
from demur.cases.sizing import LEAST_PART, exhibit, reply_tokens, with_shorter_task
from demur.features.counter_read.protocol import requests
from demur.features.counter_read.protocol.models import ObjectionReply, ReaderReply
from demur.features.counter_read.protocol.outcome import Answer, Idleness, Objection, Round, Unsent
from demur.features.counter_read.protocol.requests import note_on, share
from demur.features.counter_read.protocol.state import CounterReadState
from demur.subjects.text.parts import Part, split_part
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import Locator


@dataclass(frozen=True)
class JudgedReply:
    """One reply, as code judged it."""

    answer: Answer
    raised: ObjectionReply
    place: Place | None
    idle: Idleness | None
    """None when its objection can be sent."""
    parked: tuple[str, ...] = ()


async def read(state: CounterReadState) -> JudgedReply | None:
    """Hold the next round. The result has its answer and its objection, or is None when no reply came."""
    number, locator = len(state.rounds) + 1, Locator(state.subject)
    parts = await state.floor.together(_read_part(state, number, part, locator) for part in state.plan.parts)
    last = sorted((replies[-1] for replies in parts if replies), key=_severity, reverse=True)
    chosen = next((said for said in last if said.idle is None), None)
    for said in (said for replies in parts for said in replies):
        point = said.raised.point.strip()
        if point and said is not chosen:
            state.unsent.append(Unsent(round=number, point=point, why=said.idle or "not_gravest"))
            state.parked.append(point)
        state.parked += [point.strip() for point in said.parked]
    state.rounds.append(Round(number=number, answer=last[0].answer if last else None, parts=len(parts)))
    if chosen and chosen.place:
        objection = Objection(
            id=f"O{len(state.objections) + 1}",
            round=number,
            point=chosen.raised.point.strip(),
            quote=chosen.raised.quote,
            place=chosen.place,
            if_right=chosen.raised.if_right.strip(),
        )
        state.objections.append(objection)
    state.show()
    return replace(chosen or last[0], answer=last[0].answer) if last else None


def _severity(said: JudgedReply) -> int:
    return get_args(Answer).index(said.answer)


async def _read_part(state: CounterReadState, number: int, part: Part, locator: Locator) -> list[JudgedReply]:
    def locate(raised: ObjectionReply) -> Place | None:
        return locator.locate(Quote(text=raised.quote), part.files) if raised.quote.strip() else None

    def join(replies: Sequence[ReaderReply]) -> ReaderReply:
        return _join_replies(replies, lambda raised: why_idle(raised, locate(raised)) is None)

    async def ask(suffix: str = "", addition: str = "") -> JudgedReply | None:
        def task(room: int) -> str:
            return paragraphs(_task(state, number, part, room), addition)

        turn = _turn(state, number, part, task(share(state.brief.reader)))
        turn = _with_split(state, replace(turn, key=turn.key + suffix), part, task, join)
        reply = await state.floor.ask(turn)
        if reply is None:
            return None
        raised = reply.objection or ObjectionReply.model_validate({})
        place = locate(raised)
        idle = why_idle(raised, place)
        if reply.decision != "close":
            return JudgedReply(reply.decision, raised, place, idle, reply.parked)
        if idle is None:
            # A reply that closes and also makes a sound objection is no clean approval.
            return JudgedReply("close_with_change", raised, place, None, reply.parked)
        return JudgedReply("close", raised, place, "closed", reply.parked)

    first = await ask()
    if first is None or first.idle is None or first.idle == "closed":
        return [first] if first else []
    shown = exhibit("your objection", share(state.brief.reader) // 4, **dict(first.raised))
    again = requests.prompt("idle", answer=first.answer, why=f"{requests.WHY[first.idle]}.")
    second = await ask("/idle", paragraphs(shown, again))
    if second and second.idle == "no_point" and first.idle != "no_point":
        # It stands by its answer without restating the point, so the point is still the first.
        second = replace(first, answer=second.answer, parked=second.parked)
    return [first, second] if second else [first]


def _task(state: CounterReadState, number: int, part: Part, room: int) -> str:
    """`room` is for each of the facts and the named files. The objections keep their usual room."""
    seat = state.brief.reader
    return paragraphs(
        requests.facts(list(state.checks.values()), state.mentions, room),
        requests.named_files(state.named_files, room),
        requests.exchange(state.objections, share(seat)),
        note_on(part, state.plan),
        requests.prompt("explores") if seat.explores and state.subject.snapshot else None,
        requests.prompt("first") if number == 1 else requests.prompt("second", state=_state(state)),
    )


def _turn(state: CounterReadState, number: int, part: Part, task: str) -> Turn[ReaderReply]:
    brief, seat, snapshot = state.brief, state.brief.reader, state.subject.snapshot
    room = share(seat)
    return Turn(
        key=f"round-{number}/part-{part.number}/read",
        seat=seat.name,
        kind="counter_read",
        system=requests.prompt("reader"),
        material=paragraphs(
            requests.aim(brief), requests.account(brief, room), state.plan.materials[part.number - 1]
        ),
        task=task,
        reply=ReaderReply,
        max_output_tokens=reply_tokens(seat),
        snapshot=snapshot,
    )


def _with_split(
    state: CounterReadState,
    turn: Turn[ReaderReply],
    part: Part,
    task: Callable[[int], str],
    join: Callable[[Sequence[ReaderReply]], ReaderReply],
) -> Turn[ReaderReply]:
    """The turn, with the way to read its part in smaller ones if the reader cannot hold it."""

    def smaller_turns(fraction: float) -> list[Turn[ReaderReply]]:
        if shorter := with_shorter_task(turn, fraction, lambda room: task(room // 2)):
            return [_with_split(state, shorter, part, task, join)]
        room = int(fraction * len(turn.material))
        opening = paragraphs(requests.aim(state.brief), requests.account(state.brief, room // 8))
        room -= len(opening) + LEAST_PART
        label = f"one of several pieces of the work: {state.subject.kind}"
        return [
            _with_split(
                state,
                replace(turn, material=paragraphs(opening, fence(label, piece.text))),
                piece,
                task,
                join,
            )
            for piece in (split_part(part, room) if room >= LEAST_PART else ())
        ]

    return replace(turn, part=part, split=Split(smaller_turns, join))


def _join_replies(replies: Sequence[ReaderReply], can_send: Callable[[ObjectionReply], bool]) -> ReaderReply:
    """The gravest answer, and the gravest objection that can be sent. The other points are parked."""

    def gravity(reply: ReaderReply) -> tuple[int, bool]:
        return get_args(Answer).index(reply.decision), bool(reply.objection)

    ranked = sorted(replies, key=gravity, reverse=True)
    chosen = next((reply for reply in ranked if reply.objection and can_send(reply.objection)), ranked[0])
    points = (reply.objection.point for reply in ranked if reply.objection and reply is not chosen)
    parked = (*(point for reply in replies for point in reply.parked), *points)
    return chosen.model_copy(update={"decision": ranked[0].decision, "parked": parked})


def _state(state: CounterReadState) -> str:
    changed = state.objections[-1].work_changed
    if changed is None:
        return "The work came through a pipe and cannot be read again, so you see it as it first stood."
    return f"The work has {'been revised' if changed else 'not changed'}, and you see it as it stands now."


_FILLER = """
a about above actually all already also am an and any anything applicable apply are as at be because been
better but by can change changed changes consequence consequences correct could d did didn differ difference
different differently do does doesn don effect either else etc for from good happen happens has have here i
idk if impact improve improved improvement improves in is isn it its just know likely little ll m material
materially matter matters maybe mean means might minor much n na negligible nil no none not nothing null of
on or outcome particular per point possibly practical practically practice probably real really remain remains
result right s said same see significant significantly so some something stated stay stays still substantial
sure t tba tbd that the then there thing things this to todo true unaffected unchanged unclear unknown very
was way we whatsoever will with won would yes
"""
_FILLER_WORDS = frozenset(_FILLER.split())
_DENIAL = re.compile(
    r"\W*(?:if i(?: am|'m) right\W*)?(?:nothing|none|n/a|no (?:change|impact|effect|difference))"
    r"(?: (?:really|much|would|will|changes?))*\s*(?:[,;:.(\u2013\u2014]|- )",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+")
_TEST_FILE = re.compile(
    r"(?i:(?:^|/)(?:tests?|__tests__|spec|e2e)/|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+)$"
    r"|[._-](?:tests?|spec)\.\w+$)|[a-z]Tests?\.\w+$"
)
_PROSE = (".md", ".markdown", ".rst", ".adoc", ".txt")


def why_idle(raised: ObjectionReply | None, place: Place | None) -> Idleness | None:
    if raised is None or not _WORD.search(raised.point):
        return "no_point"
    if raised.target == "check" and not (place and is_test(place.file)):
        return "about_a_check"
    if place is None:
        return "quote_absent"
    if _DENIAL.match(raised.if_right) or not _substance(raised.if_right) - _substance(raised.point):
        return "no_consequence"
    return None


def is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path)) and not path.lower().endswith(_PROSE)


def _substance(text: str) -> set[str]:
    """The words that say something, without their endings."""
    words = set(_WORD.findall(text.casefold())) - _FILLER_WORDS
    return {re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", word) for word in words}
