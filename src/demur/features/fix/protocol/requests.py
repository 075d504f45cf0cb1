"""The text of the fixer's requests. All that seats or checks said is fenced as data."""

import json
from collections.abc import Mapping, Sequence

from demur.cases.prompts import paragraphs, prompts
from demur.cases.protocol import Floor, Turn
from demur.cases.sizing import capacity, cut, reply_tokens
from demur.features.fix.protocol.models import Brief, EditReply, FixReply
from demur.features.review.protocol import lookups
from demur.features.review.protocol.outcome import Claim
from demur.features.review.protocol.requests import show_context, show_earlier, show_intent
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.fences import fence
from demur.subjects.text.parts import trim_context
from demur.subjects.text.queries import CheckResult

prompt = prompts(__package__)

_LONGEST_TEXT = 2000
_LONGEST_DIFF = 20_000


async def show_work(floor: Floor, brief: Brief) -> str:
    """What the fixer sees in every pass: the rules, the change, the files at fault and their callers."""
    room = capacity(brief.fixer)
    targets = [finding for finding in brief.earlier.open if finding.claim.id in brief.targets]
    check = brief.check.model_copy(update={"subject": brief.subject, "panel": (brief.fixer,)})
    matches = await lookups.look_up_findings(floor, check, targets)
    named = {file.file for file in brief.files}
    changes = [change for change in parse_diff(brief.subject.diff) if change.path in named]
    diff = "".join(change._replace(hunks=tuple(trim_context(change, 2))).text for change in changes)
    rules = paragraphs(*(show_context(item) for item in check.context.items if item.kind == "rule"))
    longest = room // 2 // max(len(brief.files), 1)
    return paragraphs(
        rules if len(rules) <= room // 16 else None,
        show_intent(check, room // 32),
        diff
        and fence("what the reviewed change did to these files", cut(diff, min(_LONGEST_DIFF, room // 16))),
        *(
            fence(f"{file.file}:{file.first}-{file.last} as it is now", cut(file.text, longest))
            for file in brief.files
        ),
        lookups.show_matches(list(matches.values()), room // 8),
    )


def fix_turn(
    brief: Brief,
    step: str,
    work: str,
    to_fix: Sequence[str],
    kept: Mapping[str, Sequence[EditReply]],
    failed: Mapping[str, Sequence[EditReply]],
    feedback: Mapping[str, str],
) -> Turn[FixReply]:
    limit = min(_LONGEST_TEXT, capacity(brief.fixer) // 32 // len(brief.targets))
    findings = []
    for claim in (finding.claim for finding in brief.earlier.open if finding.claim.id in to_fix):
        said = (text for position in claim.positions for text in (position.reason, position.fix) if text)
        left = (answer.reason for answer in claim.rechecks if answer.stance != "fixed")
        more = [text for text in dict.fromkeys((*said, *left)) if text != claim.reason]
        findings.append(show_earlier(claim, limit, "\n".join(more)))
        if claim.proof and claim.reproduced:
            findings.append(
                fence(f"a test that must pass once {claim.id} is fixed", cut(claim.proof.content, 2 * limit))
            )
        if claim.id in feedback:
            findings.append(
                _show_edits(f"your last edits for {claim.id}, now undone", failed[claim.id], limit)
            )
            findings.append(fence("why they failed", cut(feedback[claim.id], 2 * limit)))
    held = paragraphs(*(_show_edits(f"your edits for {name}", edits, limit) for name, edits in kept.items()))
    language = brief.check.language and f"Write your reasons in this language: {brief.check.language}."
    return Turn(
        key=f"{step}/fix/{brief.fixer.name}",
        seat=brief.fixer.name,
        kind="fix",
        system=paragraphs(prompt("system"), language),
        material=work,
        task=paragraphs(
            prompt("explores") if brief.fixer.explores else None,
            held and prompt("kept", edits=held),
            prompt("fix", findings=paragraphs(*findings)),
        ),
        reply=FixReply,
        choices={"claim": [*to_fix, *kept]},
        max_output_tokens=reply_tokens(brief.fixer),
        snapshot=brief.subject.snapshot,
    )


def describe_failure(cause: Claim | CheckResult) -> str:
    """Why edits did not hold: a check failed, they have a new fault, or their finding is still open."""
    if isinstance(cause, CheckResult):
        return f"The check {cause.name} failed ({cause.detail}):\n{cause.output[-_LONGEST_TEXT:]}"
    if cause.first is None:
        return f"The edits have a new fault in {cause.file}: {cause.title}. {cause.reason}"
    if cause.rerun and cause.rerun.result == "still_there":
        return f"Its test still fails:\n{cause.rerun.output[-_LONGEST_TEXT:]}"
    doubts = [f"It is not fixed: {answer.reason}" for answer in cause.rechecks if answer.stance != "fixed"]
    return "\n".join(doubts) or "It was raised again, or a seat could not quote the text that fixes it."


def _show_edits(label: str, edits: Sequence[EditReply], limit: int) -> str:
    lines = (json.dumps(edit.model_dump(exclude={"claim"}), ensure_ascii=False) for edit in edits)
    return fence(label, cut("\n".join(lines), 2 * limit))
