"""SARIF 2.1.0, within what GitHub's code scanning accepts.

Every result has a rule, a location and a fingerprint. The rules depend on the protocol alone, never on what
was found. Text from a model or a diff can make no link and no placeholder.
"""

import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from demur.reports.annotations import Annotation, Annotations, Location
from demur.reports.text import plain

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
MOST_RESULTS = 25_000
"""Code scanning rejects a run with more."""

_RULES = {
    "review/finding": (
        "A reviewer found a fault",
        "Its quote was found, which does not show that it is right. If it is contested, read both sides. "
        "Fix it, or run: demur mark CASE ID dismissed",
    ),
    "counter-read/objection": ("The reader objected", "Read the builder's answer and judge it."),
    "counter-read/decision": ("The work is not to ship yet", "See why with: demur show CASE"),
    "trim/proposal": ("A change to an instruction file", "Make it with: demur apply CASE ID"),
    "trim/over-budget": ("The instructions are over budget", "Cut them, or raise the budget."),
    "debate/answer": ("The debate's answer", "Read it together with the dissent and the unmet demands."),
    "debate/dissent": ("A disagreement stands", "Read both sides and decide."),
    "debate/unmet-demand": ("Evidence was asked for and not given", "Find it before you rely on the answer."),
    "check/failed": ("A check failed", "Run the check to see why."),
    "audit/broken-header": ("A header cannot be parsed", "Repair the header."),
    "audit/prose-header": ("A header holds prose", "Move the prose into the body."),
    "audit/long-header": ("A header is too long", "Keep only the fields that something reads."),
    "audit/stale-briefing": ("The code has left a briefing behind", "Bring it up to date, or delete it."),
    "audit/stale-reference": ("A document names something that is gone", "Correct or remove the reference."),
    "audit/repeated-section": ("A section is repeated", "Keep one copy and link to it."),
    "audit/oversize-log-entry": ("A log entry is too long", "Shorten it."),
    "audit/orphan-document": ("A document is forgotten", "Link to it, or delete it."),
    "audit/paperwork-size": ("The paperwork outweighs the code", "Delete what nobody reads."),
    "audit/paperwork-change": ("The paperwork grows faster than the code", "Write less of it."),
}


def log(found: Annotations) -> dict[str, Any]:
    rules = [name for name in _RULES if name.split("/")[0] in (found.name, "check")]
    gaps = list(found.gaps)
    if left_out := len(found.remarks[MOST_RESULTS:]):
        gaps.append(f"{left_out:,} more results are left out. See them with --format json.")
    notifications = [
        {"level": level, "message": _message(text)}
        for level, texts in (("error", gaps), ("warning", found.warnings))
        for text in texts
    ]
    invocation = {
        "executionSuccessful": not gaps,
        "exitCode": found.exit_code,
        "exitCodeDescription": found.verdict,
        "toolExecutionNotifications": notifications,
    }
    run = {
        "tool": {"driver": {"name": "demur", "version": version("demur"), "rules": [*map(_rule, rules)]}},
        "automationDetails": {"id": f"demur/{found.name}/{found.case}"},
        "invocations": [invocation],
        "results": [_result(each, rules.index(each.rule)) for each in found.remarks[:MOST_RESULTS]],
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(name: str) -> dict[str, Any]:
    short, advice = _RULES[name]
    return {
        "id": name,
        "name": re.sub("[/-]", "", name.title()),
        "shortDescription": {"text": f"{short}."},
        "fullDescription": {"text": f"{short}. {advice}"},
        "help": {"text": advice},
    }


def _result(remark: Annotation, rule: int) -> dict[str, Any]:
    result = {
        "ruleId": remark.rule,
        "ruleIndex": rule,
        "level": remark.level,
        "message": _message(f"{' '.join(remark.title.split())}\n\n{remark.body}".strip()),
        "locations": [_location(remark.spot)],
        # The only key that code scanning reads.
        "partialFingerprints": {"primaryLocationLineHash": remark.fingerprint},
        "suppressions": [],
    }
    if remark.dismissed is not None:
        why = plain(remark.dismissed)
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": why}]
    if remark.evidence:
        result["relatedLocations"] = [
            {"id": number, **_location(spot), "message": _message(text)}
            for number, (spot, text) in enumerate(remark.evidence, 1)
        ]
    if remark.id:
        result["properties"] = {"id": remark.id}
    return result


def _location(spot: Location) -> dict[str, Any]:
    """Code scanning wants a line even for a remark on a whole file."""
    try:
        path = quote(spot.file or ".", errors="surrogateescape")
    except UnicodeEncodeError:
        path = quote(spot.file, errors="replace")
    uri = f"file:///{path.lstrip('/')}" if path.startswith("/") else path
    first = max(spot.line or 1, 1)
    region = {"startLine": first, "startColumn": 1, "endLine": max(spot.end_line or 1, first)}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(text: str) -> dict[str, str]:
    """Backslashes before a bracket are doubled, or they would undo the one that escapes it."""
    unlinked = re.sub(r"(\\+)([][]?)|[][]", _escaped, plain(text))
    return {"text": unlinked.replace("{", "{{").replace("}", "}}") or "No text."}


def _escaped(match: re.Match[str]) -> str:
    return match[0] if match[0].endswith("\\") else f"{(match[1] or '') * 2}\\{match[0][-1]}"
