"""The state of a debate, and the rules for who speaks next.

Every turn gets the next number, even a failed one. Code adds dissent, unmet demands and failed turns to the
outcome, so no reply can leave them out.

The referee suggests a speaker and code corrects the suggestion: nobody speaks twice in a row or is left out,
every seat speaks once in round two, and a speaker answers another seat's turn.
"""

from collections.abc import Sequence
from typing import Literal

from demur.cases.prompts import listing, panel_warnings, too_small_notice
from demur.features.debate.protocol.ledger import (
    find_demands,
    find_disagreements,
    find_positions,
    find_restated,
)
from demur.features.debate.protocol.models import Brief, RefereeReply, SpeechReply, SynthesisReply
from demur.features.debate.protocol.outcome import (
    CHAIR,
    Debate,
    Debater,
    Demand,
    Ending,
    Ledger,
    Speech,
    Stage,
    Steer,
    Suggestion,
)
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import Locator
from demur.subjects.text.subject import Document, Subject

_NOTHING = ("", "null", "none", "n/a")


class DebateState:
    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.seats = {seat.name: seat for seat in brief.panel}
        self.sources = list(brief.sources)
        self.turns: list[Speech] = []
        self.steers: list[Steer] = []
        self.stage: Stage = "opening"
        self.ended: Ending | None = None
        self.decision: str | None = None
        self.synthesis: SynthesisReply | None = None
        self.shortened_for: set[str] = set()

    @property
    def next_number(self) -> int:
        return len(self.turns) + 1

    @property
    def demands(self) -> tuple[Demand, ...]:
        met = {steer.meets for steer in self.steers if steer.meets and not steer.refused}
        return find_demands(self.turns, met)

    @property
    def unmet(self) -> tuple[Demand, ...]:
        return tuple(demand for demand in self.demands if not demand.met)

    def seat_named(self, name: str | None) -> str | None:
        return next((seat for seat in self.seats if seat.casefold() == (name or "").strip().casefold()), None)

    def answerable(self, seat: str | None) -> list[int]:
        """The turns that this seat may answer: anyone else's that did not fail."""
        return [turn.number for turn in self.turns if turn.seat != seat and not turn.failed]

    def blank(self, seat: str, order: Suggestion | None) -> Speech:
        """The next turn, with nothing said yet. An opening has no order."""
        if order is None:
            return Speech(number=self.next_number, seat=seat, move="open")
        assert order.move != "end"
        return Speech(
            number=self.next_number,
            seat=seat,
            move=order.move,
            round=2 if self.stage == "round_two" else 3,
            target=order.target,
            called_by=order.by,
            note=order.note,
        )

    def enter_failure(self, blank: Speech, reason: str | None) -> None:
        self.turns.append(blank.model_copy(update={"failed": True, "failure": reason}))

    def enter(self, blank: Speech, reply: SpeechReply) -> None:
        sealed = blank.move == "open"
        chosen = not sealed and reply.replies_to in self.answerable(blank.seat)
        replies_to = reply.replies_to if chosen else blank.target
        quote = _given(reply.quote)
        place = self._locate(quote) if quote else None
        concession = None if replies_to is None else _concession(blank, reply)
        answers_demand = replies_to is not None and bool(self.turns[replies_to - 1].demand)
        said = {
            "text": reply.text,
            "replies_to": replies_to,
            "quote": quote,
            "place": place,
            "evidence": _classify_evidence(quote, place),
            "demand": _given(reply.demand),
            "concession": concession,
            "refusal": _given(reply.refuses) if concession == "refused" else None,
            "challenges": replies_to is not None and _challenges(blank, reply, concession, answers_demand),
            "restates": None if sealed else find_restated(reply.text, self.turns),
        }
        self.turns.append(blank.model_copy(update=said))

    def _locate(self, quote: str) -> Place | None:
        subject = Subject(
            kind="documents",
            title="",
            diff="".join(source.text for source in self.sources if source.is_diff),
            documents=tuple(Document(path=s.name, text=s.text) for s in self.sources if not s.is_diff),
        )
        return Locator(subject).locate(Quote(text=quote))

    def outcome(self, *, suggestion: Suggestion | None = None, speaking: Suggestion | None = None) -> Debate:
        brief, synthesis = self.brief, self.synthesis
        disagreements, demands = find_disagreements(self.turns), self.demands
        unmet = tuple(demand for demand in demands if not demand.met)
        failed = tuple(turn.number for turn in self.turns if turn.failed)
        answer = synthesis.answer if synthesis else self.decision
        complete = answer is not None and not failed
        return Debate(
            verdict="done" if complete else "incomplete",
            complete=complete,
            title=brief.title,
            notice=too_small_notice(brief.panel),
            warnings=(*panel_warnings(brief.panel), *_shortening(sorted(self.shortened_for))),
            question=brief.question,
            origin=brief.finding,
            auto=brief.auto,
            seats=tuple(Debater(seat=seat.name, model=seat.model, lab=seat.lab) for seat in brief.panel),
            referee=brief.referee.name,
            synthesizer=brief.synthesizer.name,
            sources=tuple(source.name for source in self.sources),
            stage=self.stage,
            turns=tuple(self.turns),
            positions=find_positions(self.turns, list(self.seats)),
            ledger=Ledger(disagreements=disagreements, demands=demands),
            suggestion=suggestion,
            speaking=speaking,
            steers=tuple(self.steers),
            ended=self.ended,
            answer=answer,
            answered_by=self._answered_by(),
            what_would_change_it=synthesis.what_would_change_it if synthesis else None,
            rests_on=tuple(n for n in self.answerable(None) if synthesis and n in (synthesis.rests_on or ())),
            rests_on_unmet_demand=answer is not None and bool(unmet),
            dissent=tuple(dispute for dispute in disagreements if dispute.status == "standing"),
            unmet_demands=unmet,
            failed_turns=failed,
        )

    def _answered_by(self) -> Literal["synthesizer", "chair"] | None:
        if self.synthesis:
            return "synthesizer"
        return "chair" if self.decision else None

    def debaters_turns(self) -> list[Speech]:
        return [turn for turn in self.turns if turn.seat != CHAIR]


def _classify_evidence(quote: str | None, place: Place | None) -> str:
    if place:
        return "found"
    return "absent" if quote else "none"


def _given(text: str | None) -> str | None:
    """Some models write a word where they mean null."""
    return None if text is None or text.strip().lower() in _NOTHING else text.strip()


def _concession(turn: Speech, reply: SpeechReply) -> str | None:
    if turn.move == "concede":
        return "refused" if _given(reply.refuses) else "ordered"
    return "free" if reply.concedes and not reply.disagrees else None


def _challenges(turn: Speech, reply: SpeechReply, concession: str | None, answers_demand: bool) -> bool:
    if concession == "free":
        return False
    if concession == "refused" or turn.move == "counter":
        return True
    if reply.disagrees is not None:
        return reply.disagrees
    return turn.move == "question" or (turn.move == "ground" and not answers_demand)


def _shortening(seats: Sequence[str]) -> list[str]:
    if not seats:
        return []
    return [f"The transcript was shortened to fit {listing(seats)}. Use a model with more context_tokens."]


def eligible(state: DebateState) -> list[str]:
    """Those who may speak next, the longest silent first."""
    spoken = state.debaters_turns()
    last = {turn.seat: at for at, turn in enumerate(spoken)}
    seats = sorted((seat for seat in state.seats if seat != spoken[-1].seat), key=last.__getitem__)
    if state.stage == "round_two":
        seats = [seat for seat in seats if spoken[last[seat]].round == 1]
    elif len(spoken) - 1 - last[seats[0]] > len(state.seats):
        seats = seats[:1]
    return [seat for seat in seats if state.answerable(seat)] or seats


def usual_target(state: DebateState, speaker: str, move: str) -> int | None:
    """For `ground`, the latest demand that the speaker owes. Otherwise the last thing that another said."""
    owed = [demand.turn for demand in state.unmet if demand.of == speaker] if move == "ground" else []
    return max(owed or state.answerable(speaker), default=None)


def ruled(state: DebateState, reply: RefereeReply | None) -> Suggestion:
    allowed = eligible(state)
    if reply is None:
        return _default(state, allowed[0], "the referee gave no usable ruling")
    if reply.move == "end":
        if state.stage == "round_two":
            return _default(state, allowed[0], "the referee would have ended, but round two is never skipped")
        return Suggestion(move="end")
    named = state.seat_named(reply.speaker)
    if named is None or named not in allowed:
        # The move and the target were meant for someone else.
        return _default(state, allowed[0], _why_not(state, named, allowed[0]))
    if reply.target in state.answerable(named):
        return Suggestion(speaker=named, move=reply.move, target=reply.target)
    target = usual_target(state, named, reply.move)
    note = f"the referee named no turn that {named} can answer, so code chose the target"
    return Suggestion(speaker=named, move=reply.move, target=target, by="default", note=note)


def _default(state: DebateState, speaker: str, why: str) -> Suggestion:
    target = usual_target(state, speaker, "counter")
    return Suggestion(speaker=speaker, move="counter", target=target, by="default", note=why)


def _why_not(state: DebateState, named: str | None, instead: str) -> str:
    if named is None:
        return "the referee named nobody who is in the debate"
    if named == state.debaters_turns()[-1].seat:
        return f"the referee named {named}, who had just spoken"
    return f"the referee named {named}, but {instead} was still waiting to speak"
