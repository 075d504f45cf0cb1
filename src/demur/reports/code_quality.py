"""GitLab's Code Quality report: a JSON list with one entry for each finding.

The format has no place for a verdict. So an incomplete result gets an entry that says so, and an empty list
always means that nothing was found.
"""

from typing import Any

from demur.reports.annotations import Annotation, Annotations, Location, number_keys
from demur.reports.text import flat, one_line

_SEVERITIES = {"error": "major", "warning": "minor", "note": "info"}


def list_issues(found: Annotations) -> list[dict[str, Any]]:
    shown = [annotation for annotation in found.annotations if annotation.dismissed is None]
    if not found.complete:
        rule = f"{found.name}/incomplete"
        title = " ".join([f"demur {found.name} is incomplete, so there may be more.", *found.gaps])
        shown.insert(0, Annotation(rule, "error", title, "", Location(), number_keys([[rule]])[0]))
    return [_describe(annotation) for annotation in shown]


def _describe(annotation: Annotation) -> dict[str, Any]:
    """GitLab wants a line even for a finding about a whole file."""
    file, line, end_line = annotation.spot
    first = max(line or 1, 1)
    return {
        "description": flat(annotation.title),
        "check_name": f"demur/{annotation.rule}",
        "fingerprint": annotation.fingerprint,
        "severity": _SEVERITIES[annotation.level],
        "location": {
            "path": one_line(file or "."),
            "lines": {"begin": first, "end": max(end_line or 1, first)},
        },
    }
