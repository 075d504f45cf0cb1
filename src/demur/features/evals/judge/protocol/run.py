"""The judge protocol: a seat compares every claim with a known bug.

The judge sees no names, no severities and no debate. The order of the claims follows from their words alone.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from pydantic import Field

from demur.cases.outcome import Outcome
from demur.cases.prompts import digest, fence, listing, paragraphs, prompts, too_small_notice
from demur.cases.protocol import Floor, SeatInfo, Turn
from demur.cases.sizing import ask_to_fit, capacity, exhibit, reply_tokens
from demur.features.review.protocol.outcome import Position
from demur.model import Frozen
from demur.subjects.text.queries import Place

Label = Literal["same_fault", "other_fault", "unclear"]


def claim_key(position: Position) -> str:
    """Names a sealed claim by what it says, so that it has one name in every panel."""
    place = position.place
    where = f"{place.file}:{place.line}:{place.side}" if place else ""
    return digest(position.quote or "", where, position.reason)[:16]


class Submitted(Frozen):
    """A sealed claim, with nothing of its author or of what the debate made of it."""

    key: str
    title: str = ""
    quote: str
    reason: str
    place: Place | None = None


class Judgement(Outcome):
    """The judge's label for each claim. The labels are a model's, and reports must say so."""

    protocol: Literal["judge"] = "judge"
    verdict: Literal["waiting", "incomplete", "done"] = "done"
    seat: str = ""
    model: str | None = None
    bug: str = ""
    claims: tuple[Submitted, ...] = ()
    labels: dict[str, Label] = Field(default_factory=dict)
    """By `claim_key`. Empty when the judge failed, which is neither a hit nor a miss."""
    reasons: dict[str, str] = Field(default_factory=dict)


_prompt = prompts(__package__)
_LONGEST_TEXT = 4000
"""Characters of each of a claim's texts. Claims that do not fit together are divided among requests."""


class Brief(Frozen):
    title: str
    seat: SeatInfo
    bug: str
    where: str
    diffs: tuple[str, ...] = ()
    """Ever smaller parts of the change around the bug. The first that fits is shown."""
    claims: tuple[Submitted, ...]


class Ruled(Frozen):
    claim: str
    reason: str = Field(description="What the claim says goes wrong, set against the known bug.")
    label: Label


class JudgeReply(Frozen):
    labels: tuple[Ruled, ...]


async def judge(floor: Floor, brief: Brief) -> Judgement:
    order = sorted(brief.claims, key=lambda claim: digest(brief.bug, claim.key))
    named = {f"C{number}": claim for number, claim in enumerate(order, 1)}
    unjudged = Judgement(
        verdict="incomplete",
        complete=False,
        title=brief.title,
        notice=too_small_notice([brief.seat]),
        seat=brief.seat.name,
        model=brief.seat.model,
        bug=brief.bug,
        claims=tuple(order),
    )
    floor.so_far(unjudged)
    build = partial(_build_turn, brief)
    answers = await ask_to_fit(floor, brief.seat, list(named.items()), build) if named else []
    ruled: dict[str, Ruled] = {}
    for answer in answers:
        if answer.reply is None:
            return unjudged
        shown = dict(answer.items)
        ruled |= {
            labelled.claim: labelled for labelled in reversed(answer.reply.labels) if labelled.claim in shown
        }
    missing = [name for name in named if name not in ruled]
    warnings = sorted({warning for answer in answers for warning in answer.warnings})
    if missing:
        warnings.append(f"The judge gave no label for {listing(missing)}: counted as unclear.")
    update = {
        "verdict": "done",
        "complete": True,
        "labels": {
            claim.key: ruled[name].label if name in ruled else "unclear" for name, claim in named.items()
        },
        "reasons": {named[name].key: labelled.reason for name, labelled in ruled.items()},
        "warnings": tuple(warnings),
    }
    return unjudged.model_copy(update=update)


def _build_turn(brief: Brief, seat: SeatInfo, named: Sequence[tuple[str, Submitted]]) -> Turn[JudgeReply]:
    system, known = _prompt("system"), fence("the known bug", f"at: {brief.where}\nfault: {brief.bug}")
    task = _prompt("task", claims=paragraphs(*(_format_claim(name, claim) for name, claim in named)))
    room = capacity(seat) - len(system + known + task)
    change = None
    for diff in brief.diffs:
        change = fence("the change, around the bug", diff)
        if len(change) < room:
            break
    # The bug's description is enough to judge by, so a last attempt on one claim does without the change.
    if len(named) == 1 and change and len(change) >= room:
        change = None
    return Turn(
        key=f"judge/{brief.seat.name}",
        seat=brief.seat.name,
        kind="judge",
        system=system,
        material=paragraphs(change, known),
        task=task,
        reply=JudgeReply,
        choices={"claim": [name for name, _ in named]},
        max_output_tokens=reply_tokens(brief.seat),
    )


def _format_claim(name: str, claim: Submitted) -> str:
    place = claim.place
    fate = f"quote found at {place.file}:{place.line or 1}" if place else "quote absent"
    removed = ", in removed lines" if place and place.side == "old" else ""
    return exhibit(
        f"claim {name}; {fate}{removed}",
        _LONGEST_TEXT,
        title=claim.title,
        reason=claim.reason,
        quote=claim.quote,
    )
