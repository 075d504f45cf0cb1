"""Reads from the store the reviews and the judgement that were run for one eval case.

This is the only I/O that scoring needs. A cached answer counts as the call that first gave it, so each view
costs what it would cost alone.
"""

from collections.abc import Iterator, Mapping
from typing import Literal, cast

from pydantic import Field, ValidationError

from demur.cases.outcome import Usage
from demur.cases.run import load_outcome
from demur.cases.store.entries import Entry
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.evals.cases import EvalCase
from demur.features.evals.judge.protocol.run import Judgement
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.replies import ReviewReply
from demur.model import Frozen
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.queries import Places, Quote
from demur.subjects.text.quotes import Locator
from demur.subjects.text.subject import Subject

State = Literal["scored", "failed", "skipped", "waiting"]
ChangedLine = tuple[str, Literal["new", "old"], int]


class Call(Frozen):
    """One call to a seat, with its usage and how many of its quotes were not found."""

    origin: str
    """`CASE/TURN` where it was paid for: the same in every case that borrowed it."""
    seat: str
    step: str
    """`review` for the sealed round and its repairs, then `cross`, `defence`, `cross-2` and so on."""
    usage: Usage
    seconds: float = 0
    timed: bool = True
    """False for an external seat, which works while demur is not running."""
    quotes: int = 0
    """The claims of a first sealed reply, before any repair of their quotes."""
    absent: int = 0


class Trial(Frozen):
    """Everything that was run for one eval case."""

    case: EvalCase
    state: State
    reason: str = ""
    reviews: dict[str, Review] = Field(default_factory=dict)
    """By panel."""
    planted: dict[str, Review] = Field(default_factory=dict)
    """By the real seat that met the plant."""
    judged: Judgement | None = None
    cases: dict[str, str] = Field(default_factory=dict)
    """By role: `panel/NAME`, `plant/SEAT` or `judge`. So are `calls`."""
    calls: dict[str, tuple[Call, ...]] = Field(default_factory=dict)
    changed: tuple[ChangedLine, ...] = ()


def load_trial(
    store: Store, case: EvalCase, cases: Mapping[str, str], state: str = "closed", reason: str = ""
) -> Trial:
    """Load the stored cases of one eval case.

    `cases`, `state` and `reason` are those of the row's job. A damaged record fails its row alone.
    """
    found: dict[str, dict[str, Review]] = {"panel": {}, "plant": {}}
    calls: dict[str, tuple[Call, ...]] = {}
    judged, changed = None, list[ChangedLine]()
    for role, name in cases.items():
        kind, _, whose = role.partition("/")
        try:
            history = History(store.read(name))
            calls[role] = tuple(_calls(history))
            outcome = load_outcome(history)
        except (DemurError, ValidationError):
            state, reason = "failed", f"case {name} cannot be read. Run: demur verify {name}"
            continue
        if isinstance(outcome, Judgement):
            judged = outcome
        elif isinstance(outcome, Review):
            found[kind][whose] = outcome
            if not changed:
                subject = _subject(history)
                case, changed = case.aligned(subject.diff), changed_lines(subject)
    return Trial(
        case=case,
        state=cast(State, "scored" if state == "closed" else state),
        reason=reason,
        reviews=found["panel"],
        planted=found["plant"],
        judged=judged,
        cases=dict(cases),
        calls=calls,
        changed=tuple(changed),
    )


def changed_lines(subject: Subject) -> list[ChangedLine]:
    """The non-blank lines that a change adds, or if there are none, those that it removes."""
    lines = [
        (change.path, line)
        for change in parse_diff(subject.diff)
        for hunk in change.hunks
        for line in hunk.lines
        if line.text.strip()
    ]
    added: list[ChangedLine] = [(path, "new", line.new) for path, line in lines if line.marker == "+"]
    return added or [(path, "old", line.old) for path, line in lines if line.marker == "-"]


def _subject(history: History) -> Subject:
    return Subject.model_validate(history.opened.brief["subject"])


def _calls(history: History) -> Iterator[Call]:
    for turn, asked in history.asked.items():
        answered = history.answered.get(turn)
        ends: list[Entry] = [history.failed[turn]] if turn in history.failed else []
        ends += [answered.model_copy(update={"borrowed_from": None})] if answered else []
        payer = (answered and answered.borrowed_from) or history.opened.case
        # Nothing that is sealed gets out, not even a count.
        quotes, absent = _quoted(history, turn) if history.closed and asked.kind == "review" else (0, 0)
        yield Call(
            origin=f"{payer}/{turn}",
            seat=asked.seat,
            step=turn.split("/")[1] if turn.startswith("part-") else asked.kind,
            usage=History([history.opened, asked, *ends]).usage(),
            seconds=answered.seconds if answered else 0,
            timed=not _is_external(history, asked.seat),
            quotes=quotes,
            absent=absent,
        )


def _is_external(history: History, seat: str) -> bool:
    model = history.opened.seats.get(seat, {}).get("model")
    return str(model).strip().lower() == "external"


def _quoted(history: History, turn: str) -> tuple[int, int]:
    """How many quotes a first reply gave, and how many of them were not found.

    The outcome forgets a quote that was absent and then repaired, so the reply itself is read again.
    """
    key = turn.removesuffix("/repair")
    answered = history.answered.get(turn)
    if not answered or answered.reply is None or key != f"{key.split('/')[0]}/review/{answered.seat}":
        return 0, 0
    claims = ReviewReply.model_validate(answered.reply).claims
    if f"{key}/quotes" not in history.asked:
        return len(claims), 0
    locator = Locator(_subject(history))
    quotes = [Quote(text=claim.quote, file=claim.file, line=claim.line) for claim in claims]
    found = sum(bool(quote.text.strip() and locator.locate(quote)) for quote in quotes)
    if elsewhere := history.found.get(f"{key}/places"):
        found += sum(place is not None for place in Places.model_validate(elsewhere.fact).places)
    return len(claims), len(claims) - found
