"""The text of the fixer's requests. All that seats or checks said is fenced as data."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from demur.cases.prompts import paragraphs, prompts
from demur.cases.protocol import SeatInfo, Turn
from demur.cases.sizing import capacity, cut, reply_tokens
from demur.features.fix.protocol.models import Brief, EditReply, FixReply
from demur.features.review.protocol import lookups
from demur.features.review.protocol.brief import OpenFinding
from demur.features.review.protocol.outcome import Claim
from demur.features.review.protocol.queries import Excerpt, SymbolMatch
from demur.features.review.protocol.requests import show_context, show_earlier, show_intent
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.fences import fence
from demur.subjects.text.parts import trim_context
from demur.subjects.text.queries import CheckResult

prompt = prompts(__package__)

_LONGEST_TEXT = 2000
_SHORTEST_TEXT = 1000
_LONGEST_DIFF = 20_000
_REACHES = (320, 160, 80, 40, 20, 10, 0)
"""For a file that does not fit, the lines shown on each side of the code that a finding names."""


class Pass(NamedTuple):
    """What the requests of one pass are built from. The mappings are by finding."""

    step: str
    to_fix: Sequence[str]
    matches: Mapping[str, Sequence[SymbolMatch]]
    kept: Mapping[str, Sequence[EditReply]]
    failed: Mapping[str, Sequence[EditReply]]
    feedback: Mapping[str, str]


def _show_work(
    brief: Brief, seat: SeatInfo, names: Sequence[str], matches: Mapping[str, Sequence[SymbolMatch]]
) -> str:
    """For these findings: the rules, the change, the files at fault and their callers."""
    room = capacity(seat)
    findings = [finding for finding in brief.earlier.open if finding.claim.id in names]
    named = {site.file for finding in findings for site in finding.sites}
    files = [file for file in brief.files if file.file in named]
    changes = [
        change for change in parse_diff(brief.subject.diff) if any(change.path == file.file for file in files)
    ]
    diff = "".join(change._replace(hunks=tuple(trim_context(change, 2))).text for change in changes)
    rules = paragraphs(*(show_context(item) for item in brief.check.context.items if item.kind == "rule"))
    longest = room // 2 // max(len(files), 1)
    found = [matches[name] for name in matches if name in names]
    return paragraphs(
        rules if len(rules) <= room // 16 else None,
        show_intent(brief.check, room // 32),
        diff
        and fence("what the reviewed change did to these files", cut(diff, min(_LONGEST_DIFF, room // 16))),
        *(_show_file(file, findings, longest) for file in files),
        lookups.show_matches(found, max(room // 8, lookups.LEAST_ROOM)),
    )


def _show_file(file: Excerpt, findings: Sequence[OpenFinding], room: int) -> str:
    """The text whole if it fits, and otherwise around the findings. Their own lines are always shown."""
    if len(file.text) <= room:
        return fence(f"{file.file}:{file.first}-{file.last} as it is now", file.text)
    lines = dict(enumerate(file.text.split("\n"), file.first))
    spans = list(_spans(file.file, findings))
    for reach in _REACHES:
        near = {number for first, last in spans for number in range(first - reach, last + reach + 1)}
        numbers = sorted(near & lines.keys())
        if sum(len(lines[number]) + 1 for number in numbers) <= room:
            break
    shown = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        label = f"{file.file}:{run[0]}-{run[-1]} as it is now; the file has more lines, which did not fit"
        shown.append(fence(label, "\n".join(cut(lines[number], max(room, _LONGEST_TEXT)) for number in run)))
    return paragraphs(*shown)


def _spans(file: str, findings: Sequence[OpenFinding]) -> Iterator[tuple[int, int]]:
    """The first and last line of each place that the findings name in the file."""
    for finding in findings:
        for site in (site for site in finding.sites if site.file == file):
            line = finding.claim.line or 1
            yield (site.code.first, site.code.last) if site.code else (line, line)


def fix_turn(brief: Brief, this_pass: Pass, seat: SeatInfo, to_fix: Sequence[str]) -> Turn[FixReply]:
    """The request for some of a pass's findings. Unless it is split, every pass has the same material."""
    step, _, matches, kept, failed, feedback = this_pass
    is_whole = seat == brief.fixer and len(to_fix) == len(this_pass.to_fix)
    shown = brief.targets if is_whole else to_fix
    limit = max(min(_LONGEST_TEXT, capacity(seat) // 32 // len(shown)), _SHORTEST_TEXT)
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
        material=_show_work(brief, seat, shown, matches),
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
