"""A record's entries, read as the state of its case. Nothing that is sealed gets out of here."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from demur.cases.outcome import Exchange, Failure, LookedUp, Pending, Transcript, Usage
from demur.cases.store.entries import (
    Answered,
    Asked,
    Closed,
    Entry,
    Failed,
    Found,
    Marked,
    Opened,
    Reserved,
    Sealed,
    Unsealed,
)
from demur.errors import DemurError
from demur.seats.seat import IT_SAID, Answer
from demur.subjects.text.parts import estimate_tokens

SEALED = "sealed until every seat has answered"


class History:
    def __init__(self, entries: Sequence[Entry]) -> None:
        if not entries or not isinstance(entries[0], Opened):
            raise DemurError("the record does not start by opening a case. Run: demur verify")
        self.opened: Opened = entries[0]
        self.asked: dict[str, Asked] = {}
        self.answered: dict[str, Answered] = {}
        self.failed: dict[str, Failed] = {}
        self.found: dict[str, Found] = {}
        self.closed: Closed | None = None
        self.marks: list[Marked] = []
        self.seal: Sealed | Unsealed | None = None
        self.sealed_rounds = 0
        self.spoken: set[str] = set()
        """The seats whose replies are under the seal."""
        self._hidden: set[str] = set()
        self._echoing: set[str] = set()
        """Sealed requests that may repeat their seat's own words, as a repair turn does."""
        self._reserved: dict[str, list[float]] = {}
        """By turn, what the budget held for each call whose end is not recorded."""
        self.running: set[str] = set()
        """The turns whose calls this process is making now."""
        self.add(entries)

    @property
    def sealed(self) -> bool:
        return isinstance(self.seal, Sealed)

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            match entry:
                case Asked():
                    self.asked[entry.turn] = entry
                    if entry.seat in self.spoken:
                        self._echoing.add(entry.turn)
                case Reserved():
                    if entry.raised:
                        self._release(entry.turn)
                    self._reserved.setdefault(entry.turn, []).append(entry.cost)
                case Answered():
                    self._add_answer(entry)
                case Failed():
                    self._add_failure(entry)
                case Found():
                    self.found[entry.key] = entry
                case Sealed() | Unsealed():
                    self.seal = entry
                    self.sealed_rounds += isinstance(entry, Sealed)
                    self.spoken, self._hidden, self._echoing = set(), set(), set()
                case Closed():
                    self.closed = entry
                case Marked():
                    self.marks.append(entry)

    def _release(self, turn: str) -> None:
        """Drop the reservation of the turn's latest call, since a later entry gives its cost."""
        del self._reserved.get(turn, [])[-1:]

    def _interrupted(self, turn: str) -> list[float]:
        """What the budget held for each of the turn's calls that was interrupted."""
        reserved = self._reserved.get(turn, [])
        return reserved[:-1] if turn in self.running else reserved

    def _add_answer(self, entry: Answered) -> None:
        if not (entry.borrowed_from or entry.turn in self.failed):
            self._release(entry.turn)
        self.answered[entry.turn] = entry
        if self.sealed:
            self.spoken.add(entry.seat)
            self._hidden.add(entry.turn)

    def _add_failure(self, entry: Failed) -> None:
        if entry.called:
            self._release(entry.turn)
        self.failed[entry.turn] = entry
        if self.sealed and entry.telling:
            self.spoken.add(entry.seat)
            self._hidden.add(entry.turn)

    def failure(self, turn: str) -> Failure:
        failed = self.failed[turn]
        reason = failed.reason
        if failed.quotes_seat and turn in self._hidden:
            reason = f"{reason.partition(IT_SAID)[0]} What it said is {SEALED}."
        return Failure(turn=turn, seat=failed.seat, cause=failed.cause, reason=reason)

    def failures(self) -> tuple[Failure, ...]:
        """A turn that was split is no failure. Its smaller turns succeed or fail in its place."""
        return tuple(
            self.failure(turn)
            for turn, failed in sorted(self.failed.items())
            if failed.split_to is None and not (failed.is_lost_objection and turn in self._hidden)
        )

    def pending(self) -> tuple[Pending, ...]:
        """Under the seal, requests that repeat a seat's words come last, and for one seat at a time."""
        done = self.answered.keys() | self.failed.keys()
        waiting = [asked for asked in self.asked.values() if asked.later and asked.turn not in done]
        fresh = [pending for pending in waiting if pending.turn not in self._echoing]
        return tuple(
            Pending(
                case=self.opened.case,
                turn=pending.turn,
                seat=pending.seat,
                kind=pending.kind,
                system=pending.system,
                prompt=pending.material + pending.task,
                schema=pending.reply_schema,
            )
            for pending in fresh or [pending for pending in waiting if pending.seat == waiting[0].seat]
        )

    def spent(self) -> float:
        """What the turns so far count against the budget. An interrupted call counts at its worst case."""
        ended = sum(self._charge_for(turn) for turn in self.asked if not self._borrowed_from(turn))
        interrupted = sum(sum(self._interrupted(turn)) for turn in self._reserved)
        return self.opened.spent_before + ended + interrupted

    def _charge_for(self, turn: str) -> float:
        answer, failed = self._answer_to(turn), self.failed.get(turn)
        lost = self.answered[turn].lost if turn in self.answered else 0.0
        return max(lost + (answer.cost or 0.0) if answer else 0.0, failed.charged if failed else 0.0)

    def _borrowed_from(self, turn: str) -> str | None:
        return self.answered[turn].borrowed_from if turn in self.answered else None

    def reusable_answers(self) -> list[tuple[Asked, Answered]]:
        """The unsealed answers that could be used, and those that a repair turn made good."""
        shown = {k: v for k, v in self.answered.items() if k not in self._hidden and k not in self.failed}
        usable = {turn for turn, entry in shown.items() if entry.reply is not None}
        usable -= {turn.removesuffix("/lost") for turn in self.failed}
        return [
            (self.asked[turn], entry) for turn, entry in shown.items() if {turn, f"{turn}/repair"} & usable
        ]

    def exploring_warnings(self) -> list[str]:
        """A seat that meets its own caps has explored. One that is stopped from outside may not have."""
        fixes = {"budget": "--max-cost", "context": "its context_tokens", "time": "its timeout"}
        shown = (answered for turn, answered in self.answered.items() if turn not in self._hidden)
        stopped = {(entry.seat, fixes[entry.answer.limit]) for entry in shown if entry.answer.limit in fixes}
        return [f"Seat {seat} could not explore freely. Raise {fix}." for seat, fix in sorted(stopped)]

    def cost_warnings(self) -> list[str]:
        """No provider says what it billed for a reply that broke off, so only the rest can be given."""
        seats = sorted({asked.seat for asked in self.asked.values() if self._hides_cost(asked.turn)})
        if not seats:
            return []
        paid = [asked for asked in self.asked.values() if not (asked.free or self._borrowed_from(asked.turn))]
        known = sum(answer.cost or 0.0 for asked in paid if (answer := self._answer_to(asked.turn)))
        warning = (
            f"A call to {' and '.join(seats)} did not finish and may have been billed, so the cost is "
            f"unknown. It is at least ${known:.4f}"
        )
        counted = self.spent() - self.opened.spent_before
        if self.opened.max_cost is not None and counted > known:
            warning += f", and ${counted:.4f} counts against --max-cost"
        return [f"{warning}."]

    def _hides_cost(self, turn: str) -> bool:
        """Whether the turn's cost would be known, but for a call that did not finish."""
        if answered := self.answered.get(turn):
            return answered.answer.cost is not None and self.broke_off(turn)
        failed = self.failed.get(turn)
        return self.broke_off(turn) or bool(failed and failed.cost_unknown and failed.charged)

    def broke_off(self, turn: str) -> bool:
        """Whether an attempt broke off or was interrupted. Older records show the first only in `lost`."""
        if self._interrupted(turn):
            return True
        if answered := self.answered.get(turn):
            return answered.broke_off or answered.lost > 0
        return turn in self.failed and self.failed[turn].broke_off

    def _answer_to(self, turn: str) -> Answer | None:
        if turn in self.answered:
            return self.answered[turn].answer
        return self.failed[turn].so_far if turn in self.failed else None

    def usage(self, without: Collection[str] = ()) -> Usage:
        return total(self._usage_of(asked) for asked in self.asked.values() if asked.turn not in without)

    def usage_by_kind(self) -> dict[str, Usage]:
        kinds = defaultdict(list)
        for asked in self.asked.values():
            kinds[asked.kind].append(self._usage_of(asked))
        return {kind: total(usages) for kind, usages in kinds.items()}

    def _usage_of(self, asked: Asked) -> Usage:
        unanswered = Usage(calls=1, cost=None) if self._interrupted(asked.turn) else Usage()
        if asked.free or self._borrowed_from(asked.turn):
            return unanswered
        if answered := self.answered.get(asked.turn):
            answer = answered.answer
            return Usage(
                calls=1,
                input_tokens=answer.input_tokens
                or estimate_tokens(asked.system + asked.material + asked.task),
                output_tokens=answer.output_tokens or estimate_tokens(answer.text),
                cost=None if self.broke_off(asked.turn) else answer.cost,
                estimated=answer.estimated or answer.input_tokens is None,
            )
        failed = self.failed.get(asked.turn)
        if failed and failed.called:
            paid = failed.so_far or Answer(text="", cost=0.0)
            unknown = failed.cost_unknown or self.broke_off(asked.turn) or failed.cause == "timeout"
            return Usage(
                calls=1,
                input_tokens=paid.input_tokens or 0,
                output_tokens=paid.output_tokens or 0,
                cost=None if unknown else paid.cost,
                estimated=paid.estimated,
            )
        return unanswered

    def transcript(self) -> Transcript:
        withheld = self._echoing - {pending.turn for pending in self.pending()}
        exchanges = (self._exchange(asked) for asked in self.asked.values() if asked.turn not in withheld)
        return Transcript(case=self.opened.case, exchanges=tuple(exchanges))

    def _exchange(self, asked: Asked) -> Exchange:
        answered, failed = self.answered.get(asked.turn), self.failed.get(asked.turn)
        reply = model = None
        if asked.turn in self._hidden:
            problem: str | None = SEALED
        elif answered:
            reply, model = answered.answer.text, answered.answer.model
            problem = answered.problem or (failed.reason if failed else None)
        else:
            problem = failed.reason if failed else "no answer yet"
        answer = None if asked.turn in self._hidden else self._answer_to(asked.turn)
        return Exchange(
            turn=asked.turn,
            seat=asked.seat,
            kind=asked.kind,
            system=asked.system,
            prompt=asked.material + asked.task,
            reply=reply,
            model=model,
            problem=problem,
            lookups=tuple(LookedUp(**dict(lookup)) for lookup in answer.lookups) if answer else (),
            limit=answer.limit if answer else None,
            borrowed_from=self._borrowed_from(asked.turn),
        )


def total(usages: Iterable[Usage]) -> Usage:
    every = list(usages)
    costs = [usage.cost for usage in every if usage.cost is not None]
    return Usage(
        calls=sum(usage.calls for usage in every),
        input_tokens=sum(usage.input_tokens for usage in every),
        output_tokens=sum(usage.output_tokens for usage in every),
        cost=round(sum(costs), 8) if len(costs) == len(every) else None,
        estimated=any(usage.estimated for usage in every),
    )
