"""SARIF 2.1.0, within what GitHub's code scanning accepts.

Every result has a rule, a location and a fingerprint. The rules depend on the protocol alone, never on what
was found. Text from a model or a diff can make no link and no placeholder.
"""

import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from demur.reports.annotations import Annotation, Annotations, Location, Rule
from demur.reports.text import plain

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
MOST_RESULTS = 25_000
"""Code scanning rejects a run with more."""


def log(found: Annotations) -> dict[str, Any]:
    rules = list(found.rules)
    gaps = list(found.gaps)
    if left_out := len(found.annotations[MOST_RESULTS:]):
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
        "tool": {
            "driver": {
                "name": "demur",
                "version": version("demur"),
                "rules": [_rule(name, rule) for name, rule in found.rules.items()],
            }
        },
        "automationDetails": {"id": f"demur/{found.name}/{found.case}"},
        "invocations": [invocation],
        "results": [
            _result(annotation, rules.index(annotation.rule))
            for annotation in found.annotations[:MOST_RESULTS]
        ],
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(name: str, rule: Rule) -> dict[str, Any]:
    short, advice = rule
    return {
        "id": name,
        "name": re.sub("[/-]", "", name.title()),
        "shortDescription": {"text": f"{short}."},
        "fullDescription": {"text": f"{short}. {advice}"},
        "help": {"text": advice},
    }


def _result(annotation: Annotation, rule: int) -> dict[str, Any]:
    result = {
        "ruleId": annotation.rule,
        "ruleIndex": rule,
        "level": annotation.level,
        "message": _message(f"{' '.join(annotation.title.split())}\n\n{annotation.body}".strip()),
        "locations": [_location(annotation.spot)],
        # The only key that code scanning reads.
        "partialFingerprints": {"primaryLocationLineHash": annotation.fingerprint},
        "suppressions": [],
    }
    if annotation.dismissed is not None:
        why = plain(annotation.dismissed)
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": why}]
    if annotation.evidence:
        result["relatedLocations"] = [
            {"id": number, **_location(spot), "message": _message(text)}
            for number, (spot, text) in enumerate(annotation.evidence, 1)
        ]
    if annotation.id:
        result["properties"] = {"id": annotation.id}
    return result


def _location(spot: Location) -> dict[str, Any]:
    """Code scanning wants a line even for a annotation on a whole file."""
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
