"""The floor: it answers a protocol from the record when it can, and otherwise asks, checks and records.

`Replay` only reads, and stops at the first thing that the record lacks. `LiveFloor` fills those gaps.
"""

import asyncio
import time
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from demur.cases.answer_cache import AnswerCache
from demur.cases.budget import Budget
from demur.cases.calls import Calls
from demur.cases.outcome import Failure, Outcome
from demur.cases.progress import Listener, Progress, State
from demur.cases.prompts import fence, packaged
from demur.cases.prose import without_reasoning
from demur.cases.protocol import Decision, Piece, ReplyT, T, Turn, find_protocol
from demur.cases.queries import QueryContext
from demur.cases.replies import UnusableError, schema_for, understand, without_secrets
from demur.cases.seal import Seal
from demur.cases.sizing import (
    SMALLER,
    advise_on_refusal,
    capacity,
    is_shown_in,
    smaller_turns,
    why_unread,
    why_unsendable,
)
from demur.cases.store.entries import (
    Answered,
    Asked,
    Entry,
    Failed,
    Found,
    Reserved,
    Sealed,
    Unsealed,
)
from demur.cases.store.history import History
from demur.cases.store.record import Record
from demur.seats.seat import Answer, Request, Seat, SeatError, View, most_tokens
from demur.subjects.text.parts import Part, estimate_tokens
from demur.subjects.text.queries import FactT, Query, RunCheck

ON_TRUST = "{} may not be independent: another seat's reply was on disk before it answered."
LONGEST_ECHO = 6000
"""Characters of an unusable reply that its repair turn shows."""
LOST_OBJECTION = (
    "its first reply could not be used and seems to hold an objection that its second lacks. "
    "Read both with: demur show --transcript"
)
MOVED_PART = (
    "the case was begun by another version of demur, which divided the subject differently, so some lines "
    "may be unread."
)


class Waiting(Exception):
    """The case cannot go on until a seat answers."""


class Replay:
    def __init__(self, history: History) -> None:
        self.history = history
        self.partial: Outcome | None = None
        self._rounds = 0
        """How many sealed rounds this run of the protocol has reached."""
        self.unanswered: dict[str, Turn[Any]] = {}

    @property
    def failures(self) -> Sequence[Failure]:
        return self.history.failures()

    def so_far(self, outcome: Outcome) -> None:
        self.partial = outcome

    async def ask(self, turn: Turn[ReplyT]) -> ReplyT | None:
        pieces = await self.ask_in_pieces(turn)
        replies = [piece.reply for piece in pieces if piece.reply is not None]
        if len(replies) < len(pieces):
            return None
        return turn.split.join(replies) if turn.split and turn.split.join else replies[0]

    async def ask_in_pieces(self, turn: Turn[ReplyT]) -> list[Piece[ReplyT]]:
        heard = await self._recall(turn)
        if heard and heard.reply is None:
            return await self._repair(turn, heard)
        return await self._ask_smaller_turns(turn) or [Piece(turn, _reply_of(turn, heard))]

    async def _ask_smaller_turns(self, turn: Turn[ReplyT]) -> list[Piece[ReplyT]]:
        """Empty if the turn was not split.

        The first goes alone, so that a server which refuses any size is not sent all of them.
        """
        failed = self.history.failed.get(turn.key)
        if not (failed and failed.split_to and turn.split):
            return []
        if not (turns := smaller_turns(turn, failed.split_to)):
            return []
        first = await self.ask_in_pieces(turns[0])
        answered = [piece.reply is not None for piece in first]
        if not (all(answered) if turn.split.join else any(answered)):
            return first
        others = await self.together(map(self.ask_in_pieces, turns[1:]))
        return [*first, *(piece for pieces in others for piece in pieces)]

    async def _repair(self, first: Turn[ReplyT], unusable: Answered) -> list[Piece[ReplyT]]:
        turn = _repair_of(first, unusable)
        heard = await self._recall(turn)
        if heard and heard.reply is None:
            reason = f"its reply could not be used, even after a repair turn: {heard.problem}."
            fix = (
                self._advice_on_cut(turn) if heard.answer.cut_off else "See it with: demur show --transcript"
            )
            self._fail(turn, "bad_reply", f"{reason} {fix}", called=False)
        pieces = await self._ask_smaller_turns(turn) or [Piece(first, _reply_of(turn, heard))]
        decisions = [piece.reply for piece in pieces if isinstance(piece.reply, Decision)]
        said = without_reasoning(unusable.answer.text)
        if not (decisions and all(decision.omits_objection(said) for decision in decisions)):
            return pieces
        # The findings that are left still count, so the failure is recorded under a key of its own.
        lost = replace(turn, key=f"{turn.key}/lost")
        if lost.key not in self.history.failed:
            self._fail(lost, "bad_reply", LOST_OBJECTION, called=False)
        return [
            Piece(piece.turn, None) if isinstance(piece.reply, Decision) and piece.reply.approves else piece
            for piece in pieces
        ]

    def _advice_on_cut(self, turn: Turn[Any]) -> str:
        raise Waiting

    async def _recall(self, turn: Turn[Any]) -> Answered | None:
        if turn.key not in self.history.answered and turn.key not in self.history.failed:
            await self._take_turn(turn)
        return None if turn.key in self.history.failed else self.history.answered[turn.key]

    async def query(self, key: str, query: Query[FactT]) -> FactT:
        if key not in self.history.found:
            await self._run_query(key, query)
        return cast(FactT, query.fact.model_validate(self.history.found[key].fact))

    async def together(self, work: Iterable[Awaitable[T]]) -> list[T]:
        tasks = [asyncio.ensure_future(step) for step in work]
        try:
            for finished in asyncio.as_completed(tasks):
                try:
                    await finished
                except Waiting:
                    continue
        finally:
            for task in tasks:
                task.cancel()
            # Whatever was cancelled must have stopped its child processes before anything else happens.
            await asyncio.gather(*tasks, return_exceptions=True)
        return [task.result() for task in tasks]

    async def sealed(self, work: Iterable[Awaitable[T]], kinds: Sequence[str] = ()) -> list[T]:
        self._rounds += 1
        results = await self.together(work)
        if self.history.sealed and self.history.sealed_rounds == self._rounds:
            raise Waiting
        return results

    async def _take_turn(self, turn: Turn[Any]) -> None:
        self.unanswered[turn.key] = turn
        raise Waiting

    async def _run_query(self, key: str, query: Query[Any]) -> None:
        raise Waiting

    def _fail(self, turn: Turn[Any], cause: str, reason: str, *, called: bool) -> None:
        raise Waiting


class LiveFloor(Replay):
    def __init__(
        self,
        record: Record,
        calls: Calls,
        workspace: QueryContext,
        budget: Budget,
        listener: Listener | None,
        earlier_cases: Sequence[History] = (),
    ) -> None:
        super().__init__(History(record.entries))
        self._record, self._calls, self._workspace, self._budget = record, calls, workspace, budget
        self._listener = listener
        self._seal = Seal(self._write)
        self._cache = AnswerCache(self.history.opened, earlier_cases)
        self._on_disk = self.history.spoken | self._cache.seats
        """The seats whose sealed replies can be read from the disk."""

    def so_far(self, outcome: Outcome) -> None:
        super().so_far(outcome)
        if self._listener:
            self._listener(
                Progress(
                    self._record.case, "changed", outcome=add_failures_and_usage(outcome, self.history, {})
                )
            )

    async def sealed(self, work: Iterable[Awaitable[T]], kinds: Sequence[str] = ()) -> list[T]:
        self._rounds += 1
        if self.history.sealed_rounds < self._rounds:
            self._on_disk = set(self._cache.seats)
            self._save(Sealed(kinds=tuple(kinds)))
        results = await self.together(self._seal.run_task(step) for step in work)
        if self.history.sealed and self.history.sealed_rounds == self._rounds:
            self._save(Unsealed())
        return results

    async def _recall(self, turn: Turn[Any]) -> Answered | None:
        """If the subject is no longer divided as in the record, the replies still count, but cannot pass."""
        if turn.part and self._has_moved(turn, turn.part):
            moved = replace(turn, key=f"{turn.key}/moved")
            if moved.key not in self.history.failed:
                self._fail(moved, "unread", MOVED_PART, called=False)
        return await super()._recall(turn)

    def _has_moved(self, turn: Turn[Any], part: Part) -> bool:
        """Whether the answered request lacked some of the part, or the sealed round closed without it."""
        if turn.key in self.history.answered:
            sent = self.history.asked[turn.key].material
            return sent != turn.material and not is_shown_in(part, sent)
        is_open = self.history.sealed and self.history.sealed_rounds == self._rounds
        return self._rounds > 0 and not is_open and turn.key not in self.history.failed

    def accept(self, turn: Turn[Any], text: str) -> None:
        """Record a waiting seat's reply. One that cannot be used raises, and leaves the turn open."""
        request = self._request(turn)
        answer = self._calls.cleaned(Answer(text=text), request)
        reply = understand(answer, turn.reply, request.schema)
        if turn.users_say:
            answer = without_secrets(answer, reply)
        self._answered(turn, request, answer, seconds=0, on_trust=self._is_exposed(turn.seat))

    async def _take_turn(self, turn: Turn[Any]) -> None:
        seat, request = self._calls.seats[turn.seat], self._request(turn)
        if cached := self._cache.answer_to(request, explores=seat.explores):
            self._asked(request, later=False)
            self._save(cached, reveals_reply=True)
            self._report_progress("finished", turn)
            return
        if not self._fail_if_too_long(turn):
            await self._ask_seat(turn, seat, request)

    async def _ask_seat(self, turn: Turn[Any], seat: Seat, request: Request) -> None:
        self._seal.asking(seat.name, reads_disk=seat.reads_disk and not seat.answers_later)
        if seat.answers_later:
            if turn.key not in self.history.asked:
                self._asked(request, later=True, free=turn.users_say)
            self._report_progress("waiting", turn)
            raise Waiting
        started: list[float] = []

        def reserve(*, raised: bool = True) -> None:
            # It shows nothing of a reply, so it is written at once, even under the seal.
            if seat.reports_cost or seat.price(1, 1):
                entry = Reserved(turn=turn.key, seat=turn.seat, cost=allowance.cost, raised=raised)
                self._write(entry)
                self.history.add([entry])
                self.history.running.add(turn.key)

        def start() -> None:
            reserve(raised=False)
            started.append(time.monotonic())
            self._report_progress("started", turn)

        draft = self._calls.draft(lambda text: self._report_progress("writing", turn, text))
        request = replace(request, status=lambda state, text: self._report_progress(state, turn, text))
        if turn.streams and self._listener and not self.history.sealed:
            request = replace(request, writing=draft.write)
        on_trust = seat.reads_disk and self._is_exposed(seat.name)
        tokens, charged = _tokens_to_reserve(seat, request), 0.0
        try:
            async with self._budget.allow(seat, tokens, request.max_output_tokens) as allowance:
                budget = self._budget.for_turn(allowance, seat, reserve)
                request = replace(request, max_output_tokens=allowance.output_tokens, budget=budget)
                self._asked(request, later=False, free=seat.name in self._calls.scripted)
                try:
                    answer = await self._calls.call(request, start)
                except SeatError as error:
                    paid = allowance.lost + ((budget.so_far.cost or 0.0) if budget.so_far else 0.0)
                    allowance.cost = charged = max(allowance.cost, paid) if error.billed else paid
                    raise
                finally:
                    draft.stop()
                    self.history.running.discard(turn.key)
                allowance.cost = allowance.lost + (answer.cost or 0.0)
        except SeatError as error:
            so_far = request.budget.so_far and self._calls.cleaned(request.budget.so_far, request)
            unknown = bool(started) and (error.billed or seat.price(1, 1) is None)
            spent = {"so_far": so_far, "cost_unknown": unknown, "charged": charged}
            spent["broke_off"] = bool(started) and allowance.broke_off
            reason = str(error)
            if error.cause == "too_large" and not error.billed:
                spent["split_to"] = _usable_share(turn, SMALLER)
                if not spent["split_to"]:
                    reason = str(error.with_fix(advise_on_refusal(seat.context_tokens)))
            self._fail(turn, error.cause, reason, called=bool(started), **spent)
        else:
            seconds = round(time.monotonic() - started[0], 3)
            spent = {"lost": allowance.lost, "broke_off": allowance.broke_off}
            try:
                draft.flush()
            finally:
                # It is paid for, whatever the listener does.
                self._answered(turn, request, answer, seconds=seconds, on_trust=on_trust, **spent)

    def _fail_if_too_long(self, turn: Turn[Any]) -> bool:
        """Split or fail, with no call, a turn that is estimated not to fit. False if it is to be sent."""
        seat = turn.split.seat if turn.split else None
        is_under_way = turn.key in self.history.asked or turn.key.endswith("/repair")
        if seat is None or is_under_way or turn.size <= capacity(seat):
            return False
        if share := _usable_share(turn, SMALLER):
            reason = "the request is longer than the seat's context_tokens allow."
            self._fail(turn, "too_large", reason, called=False, split_to=share)
        elif why := why_unsendable(turn, seat):
            self._fail(turn, "too_large", why, called=False)
        return turn.key in self.history.failed

    async def _run_query(self, key: str, query: Query[Any]) -> None:
        check = Progress(self._record.case, "started", key, kind="check")
        if isinstance(query, RunCheck) and self._listener:
            self._listener(replace(check, detail=query.name))
        fact = await self._workspace.answer(query, find_protocol(self.history.opened.protocol).queries)
        self._save(Found(key=key, fact=fact.model_dump(mode="json")), reveals_reply=True)
        if isinstance(query, RunCheck) and self._listener:
            self._listener(replace(check, state="finished", detail=query.name))

    def _request(self, turn: Turn[Any]) -> Request:
        return Request(
            case=self._record.case,
            turn=turn.key,
            seat=turn.seat,
            kind=turn.kind,
            system=turn.system,
            material=turn.material,
            task=turn.task,
            schema=schema_for(turn.reply, turn.choices),
            max_output_tokens=self._output_cap(turn),
            view=View(self._workspace.snapshot_dir, turn.snapshot) if turn.snapshot else None,
        )

    def _output_cap(self, turn: Turn[Any]) -> int:
        """A repair turn gets a higher cap if the first reply was cut off."""
        seat = self._calls.seats[turn.seat]
        first = self.history.answered.get(turn.key.removesuffix("/repair"))
        if first and first.answer.cut_off and seat.cap_after_cut:
            return seat.cap_after_cut
        return min(turn.max_output_tokens or seat.max_output_tokens, seat.max_output_tokens)

    def _advice_on_cut(self, turn: Turn[Any]) -> str:
        cap = self.history.asked[turn.key].max_output_tokens
        if cap < self._output_cap(turn):
            return f"The budget left room for only {cap:,} tokens. Raise --max-cost."
        return (
            f"Thinking counts against that limit. Set the seat's max_output_tokens above {cap:,}, with "
            'context_tokens to match, or set effort = "low".'
        )

    def _asked(self, request: Request, *, later: bool, free: bool = False) -> None:
        asked = Asked(
            turn=request.turn,
            seat=request.seat,
            kind=request.kind,
            system=request.system,
            material=request.material,
            task=request.task,
            reply_schema=request.schema,
            max_output_tokens=request.max_output_tokens,
            later=later,
            free=free,
        )
        self._save(asked, reveals_reply=request.seat in self.history.spoken)

    def _answered(self, turn: Turn[Any], request: Request, answer: Answer, **how: Any) -> None:
        entry = Answered(turn=turn.key, seat=turn.seat, answer=answer, **how)
        if unread := why_unread(request.system + request.prompt, answer.prompt_tokens or answer.input_tokens):
            # The pieces are sized for the worst case, since a server that drops text gives no warning.
            read = answer.prompt_tokens or answer.input_tokens or 0
            fixed = turn.system + turn.task + request.schema_instruction
            if turn.split and turn.split.seat:
                share = _usable_share(turn, read / most_tokens(fixed + turn.material))
            else:
                share = _usable_share(turn, (read - most_tokens(fixed)) / max(most_tokens(turn.material), 1))
            self._fail(turn, "unread", unread, called=True, split_to=share)
        try:
            reply = understand(answer, turn.reply, request.schema)
            entry = entry.model_copy(update={"reply": reply.model_dump(mode="json")})
        except UnusableError as problem:
            entry = entry.model_copy(update={"problem": str(problem)})
        self._save(entry, reveals_reply=True)
        if not unread:
            self._report_progress("finished", turn)

    def _fail(self, turn: Turn[Any], cause: str, reason: str, *, called: bool, **spent: Any) -> None:
        failed = Failed(turn=turn.key, seat=turn.seat, cause=cause, reason=reason, called=called, **spent)
        self._save(failed, reveals_reply=failed.telling)
        if failed.split_to:
            self._report_progress("finished", turn)
        elif not (failed.is_lost_objection and self.history.sealed):
            self._report_progress("failed", turn, self.history.failure(turn.key).reason)

    def _is_exposed(self, seat: str) -> bool:
        return self.history.sealed and bool(self._on_disk - {seat})

    def _save(self, entry: Entry, *, reveals_reply: bool = False) -> None:
        self.history.add([entry])
        self._seal.write(entry, reveals_reply=reveals_reply)

    def _write(self, *entries: Entry) -> None:
        self._record.append(*entries)
        if self.history.sealed:
            self._on_disk |= {entry.seat for entry in entries if isinstance(entry, Answered)}
            self._on_disk |= {entry.seat for entry in entries if isinstance(entry, Failed) and entry.telling}

    def _report_progress(self, state: State, turn: Turn[Any], detail: str = "") -> None:
        if self._listener and not (state == "writing" and self.history.sealed):
            self._listener(Progress(self._record.case, state, turn.key, turn.seat, turn.kind, detail))


def _reply_of(turn: Turn[ReplyT], heard: Answered | None) -> ReplyT | None:
    return turn.reply.model_validate(heard.reply) if heard and heard.reply is not None else None


def _repair_of(turn: Turn[ReplyT], heard: Answered) -> Turn[ReplyT]:
    """If the repair is too long, the first turn is asked again in smaller ones."""
    shown = heard.answer.text[: min(LONGEST_ECHO, max(len(turn.material) // 4, 1500))]
    words = packaged("demur.cases", "repair.md")
    addition = words.format(problem=heard.problem, reply=fence("the start of your last reply", shown))
    split = turn.split and replace(turn.split, turns=partial(smaller_turns, turn))
    return replace(turn, key=f"{turn.key}/repair", task=turn.task + addition, split=split)


def _usable_share(turn: Turn[Any], share: float) -> float | None:
    return share if smaller_turns(turn, share) else None


def _tokens_to_reserve(seat: Seat, request: Request) -> int:
    sent = request.system + request.prompt
    return most_tokens(sent + request.schema_instruction) if seat.metered else estimate_tokens(sent)


def add_failures_and_usage(outcome: Outcome, history: History, state: Mapping[str, Any]) -> Outcome:
    """Attach the failed turns, warnings and usage, which no protocol can leave out of its outcome."""
    trusted = sorted({answered.seat for answered in history.answered.values() if answered.on_trust})
    seal = [ON_TRUST.format(" and ".join(trusted))] if trusted else []
    own = (*history.exploring_warnings(), *history.cost_warnings(), *seal)
    process: dict[str, Any] = {
        "case": history.opened.case,
        "failures": history.failures(),
        "warnings": (*outcome.warnings, *history.opened.warnings, *own),
        "usage": history.usage(),
        "usage_by_kind": history.usage_by_kind(),
    }
    # A protocol may have a default for an unusable reply. Nothing makes up for a seat that gave none.
    if outcome.exit_code == 0 and any(failure.cause != "bad_reply" for failure in history.failures()):
        process |= {"verdict": "incomplete", "complete": False}
    return outcome.model_copy(update={**process, **state})
