"""The text of a review's requests: instructions, and claims as a seat is shown them.

No seat is shown another's name. What seats wrote is fenced as data, and what code found stands outside the
fence, where no seat can write.
"""

import shlex

from demur.cases.prompts import fence, paragraphs, prompts
from demur.cases.protocol import SeatInfo
from demur.cases.sizing import exhibit
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.claims import OpenClaim, grants
from demur.features.review.protocol.outcome import Position, Proof
from demur.features.review.protocol.replies import ClaimReply
from demur.subjects.text.queries import Place

prompt = prompts(__package__)


def system(brief: Brief) -> str:
    focus = brief.focus and f"The user adds this concern: {brief.focus}"
    return paragraphs(prompt("system"), "The rubric:", brief.rubric.text, focus)


def task(brief: Brief, seat: SeatInfo, *texts: str | None) -> str:
    return paragraphs(prompt("explores") if seat.explores and brief.subject.snapshot else None, *texts)


def sealed_task(brief: Brief, seat: SeatInfo) -> str:
    """Roles go to the last seats, and never to the first, so that one reading is always plain."""
    roles = dict(zip(reversed(brief.panel[1:]), brief.rubric.roles, strict=False))
    role = roles.get(seat)
    played = f"Your role: {role.name}. {role.text}" if role else None
    return task(brief, seat, played, prompt("review"), prompt("names") if brief.looks_up else None)


_LONGEST_TEST = 8000
_LONGEST_OUTPUT = 3000
_RESULTS = {
    "reproduced": "reproduced: it passed before the change and fails with it",
    "not_reproduced": "not reproduced: it passes with the change",
    "inconclusive": "inconclusive",
}


def show_unlocated_claim(raised: ClaimReply, limit: int | None) -> str:
    said = {"title": raised.title, "severity": raised.severity, "file": raised.file, "reason": raised.reason}
    return exhibit("claim; quote absent", limit, **said, quote=raised.quote)


def show_claim(point: OpenClaim, limit: int | None) -> str:
    raised = point.raised
    said = {"title": raised.title, "severity": point.claimed, "reason": raised.reason, "quote": raised.quote}
    return exhibit(f"claim {point.id}; {_fate(point.place)}", limit, **said)


def show_position(label: str, position: Position, limit: int | None) -> str:
    fate = _fate(position.place) if position.quote else "no quote"
    stance = "the fault is real, at another severity" if grants(position) else position.stance
    said = {"stance": stance, "severity": position.severity or "", "reason": position.reason}
    said["quote"] = position.quote or ""
    return exhibit(f"{label}; {fate}", limit, **said)


def show_proof(claim: str, proof: Proof, limit: int | None) -> str:
    """A test can print anything, so its output has fences of its own."""
    said = {"file": proof.file, "command": shlex.join(proof.command), "why inconclusive": proof.cause}
    said["content"] = f"\n{proof.content}"
    room = min(limit or _LONGEST_OUTPUT, _LONGEST_OUTPUT)
    outputs = {"with the change": proof.output}
    if proof.result == "inconclusive":
        outputs["before the change"] = proof.base_output
    return paragraphs(
        exhibit(f"test of {claim}; {_RESULTS[proof.result]}", limit or _LONGEST_TEST, **said),
        *(fence(f"its output {when}", _end(text, room)) for when, text in outputs.items() if text.strip()),
    )


def _end(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"[cut] {text[-limit:]}"


def _fate(place: Place | None) -> str:
    if place is None:
        return "quote absent"
    line = "" if place.line is None else f":{place.line}"
    removed = ", in removed lines" if place.side == "old" else ""
    outside = ", outside the subject" if place.within == "repository" else ""
    return f"quote found at {place.file}{line}{removed}{outside}"
