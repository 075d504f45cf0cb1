"""The state of a debate, and the outcome that shows it.

Every turn gets the next number, failed or not. Dissent, unmet demands and failed turns are attached here,
so no reply can leave them out.
"""

from collections.abc import Sequence

from demur.cases.prompts import listing, panel_warnings, too_small_notice
from demur.features.debate.protocol import ledger
from demur.features.debate.protocol.brief import Brief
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
from demur.features.debate.protocol.replies import SpeechReply, SynthesisReply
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
        return ledger.demands(self.turns, met)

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
            "evidence": "found" if place else "absent" if quote else "none",
            "demand": _given(reply.demand),
            "concession": concession,
            "refusal": _given(reply.refuses) if concession == "refused" else None,
            "challenges": replies_to is not None and _challenges(blank, reply, concession, answers_demand),
            "restates": None if sealed else ledger.restated(reply.text, self.turns),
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
        disagreements, demands = ledger.disagreements(self.turns), self.demands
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
            positions=ledger.positions(self.turns, list(self.seats)),
            ledger=Ledger(disagreements=disagreements, demands=demands),
            suggestion=suggestion,
            speaking=speaking,
            steers=tuple(self.steers),
            ended=self.ended,
            answer=answer,
            answered_by="synthesizer" if synthesis else "chair" if answer else None,
            what_would_change_it=synthesis.what_would_change_it if synthesis else None,
            rests_on=tuple(n for n in self.answerable(None) if synthesis and n in (synthesis.rests_on or ())),
            rests_on_unmet_demand=answer is not None and bool(unmet),
            dissent=tuple(each for each in disagreements if each.status == "standing"),
            unmet_demands=unmet,
            failed_turns=failed,
        )

    def debaters_turns(self) -> list[Speech]:
        return [turn for turn in self.turns if turn.seat != CHAIR]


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
    return [f"The transcript was shortened to fit {listing(seats)}. Seat a model with more context_tokens."]
