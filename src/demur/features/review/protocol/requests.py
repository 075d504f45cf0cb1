"""The text of a review's requests: instructions, and claims as a seat is shown them.

No seat is shown another's name. What seats wrote is fenced as data, and what code found stands outside the
fence, where no seat can write.
"""

import shlex

from demur.cases.prompts import fence, paragraphs, prompts
from demur.cases.protocol import SeatInfo
from demur.cases.sizing import cut, exhibit
from demur.features.review.protocol.brief import Brief, ContextItem, OpenFinding, Site
from demur.features.review.protocol.claims import OpenClaim, grants
from demur.features.review.protocol.outcome import Claim, Position, Proof
from demur.features.review.protocol.replies import ClaimReply
from demur.subjects.text.queries import Place

prompt = prompts(__package__)

_LONGEST_INTENT = 3000
_LONGEST_TEXT = 2000
_LONGEST_TEST = 8000
_LONGEST_OUTPUT = 3000
_RESULTS = {
    "reproduced": "reproduced: it passed before the change and fails with it",
    "not_reproduced": "not reproduced: it passes with the change",
    "inconclusive": "inconclusive",
}


def basic_system(brief: Brief) -> str:
    language = brief.language and prompt("language", language=brief.language)
    return paragraphs(prompt("system"), language)


def system(brief: Brief) -> str:
    focus = brief.focus and f"The user adds this concern: {brief.focus}"
    return paragraphs(basic_system(brief), "The rubric:", brief.rubric.text, focus)


def task(brief: Brief, seat: SeatInfo, *texts: str | None) -> str:
    return paragraphs(prompt("explores") if seat.explores and brief.subject.snapshot else None, *texts)


def sealed_task(brief: Brief, seat: SeatInfo) -> str:
    """What one seat is asked in the first round. Only the last seat is told the change's purpose."""
    told = seat == brief.panel[-1] and (len(brief.panel) > 1 or brief.context.task)
    intent = show_intent(brief, seat.context_tokens // 4) if told else None
    return task(
        brief,
        seat,
        intent and prompt("intent", intent=intent),
        prompt("followup") if brief.earlier.since else None,
        prompt("review"),
        _role(brief, seat),
        prompt("names") if brief.looks_up else None,
    )


def _role(brief: Brief, seat: SeatInfo) -> str | None:
    """A rubric's roles go to the last seats, and never to the first. Seats take turns at the code angles."""
    position = brief.panel.index(seat)
    if brief.rubric.name == "code" and not brief.rubric.roles and len(brief.panel) > 1:
        return prompt(("angle_inside", "angle_outside")[position % 2])
    roles = dict(zip(range(len(brief.panel) - 1, 0, -1), brief.rubric.roles, strict=False))
    role = roles.get(position)
    return f"Your role: {role.name}. {role.text}" if role else None


def show_intent(brief: Brief, room: int) -> str:
    """What the user asked for and what the author says, as data. Empty if there is neither."""
    said = {"what the user asked for": brief.context.task, "the author's account": brief.context.messages}
    longest = min(room // 2, _LONGEST_INTENT)
    return paragraphs(*(fence(label, cut(text, longest)) for label, text in said.items() if text))


def show_context(item: ContextItem) -> str:
    labels = {"rule": "the project's rules", "caller": f"use of {item.name}"}
    label = labels.get(item.kind, f"definition of {item.name}")
    return fence(f"{label} at {item.file}:{item.first}-{item.last}", item.text)


def show_unlocated_claim(reply: ClaimReply, limit: int | None) -> str:
    said = {"title": reply.title, "severity": reply.severity, "file": reply.file, "reason": reply.reason}
    label = "claim; its quote or its rule is absent" if reply.rule else "claim; quote absent"
    return exhibit(label, limit, **said, quote=reply.quote, rule=reply.rule or "")


def show_claim(claim: OpenClaim, limit: int | None, *, in_full: bool = True) -> str:
    reply = claim.reply
    said = {"title": reply.title, "severity": claim.claimed, "reason": reply.reason}
    if in_full:
        said |= {"quote": reply.quote, "project rule, found by code": reply.rule or ""}
    return exhibit(f"claim {claim.id}; {_fate(claim.place)}", limit, **said)


def show_earlier(finding: Claim, limit: int | None, more: str = "") -> str:
    """A finding of an earlier review. `more` is what other seats added to it."""
    said = {"title": finding.title, "severity": finding.severity, "reason": finding.reason, "also said": more}
    said["quote"] = finding.quote
    state = "open"
    if finding.mark and finding.marked == "dismissed":
        state = "dismissed"
        said["the user's reason"] = finding.mark.reason or "none given"
    return exhibit(f"{state} finding {finding.id} in {finding.file}", limit, **said)


def show_open_finding(finding: OpenFinding) -> str:
    """A finding to recheck, with each place that its evidence named."""
    claim = finding.claim
    said = [
        position
        for position in claim.positions
        if position.reason != claim.reason and position.stance in ("claim", "agree", "maintain", "revise")
    ]
    more = "\n".join(dict.fromkeys(position.reason for position in said))
    sites = dict.fromkeys(text for site in finding.sites for text in _show_site(site))
    return paragraphs(show_earlier(claim, _LONGEST_TEXT, more), *sites)


def _show_site(site: Site) -> list[str]:
    texts = []
    if site.quote and not (site.still_there and site.code):
        state = "is still there" if site.still_there else "is no longer there"
        texts.append(fence(f"this text of {site.file} was evidence, and {state}", site.quote))
    if site.code:
        texts.append(
            fence(f"{site.code.file}:{site.code.first}-{site.code.last} as it is now", site.code.text)
        )
    return texts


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
