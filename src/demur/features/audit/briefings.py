"""Briefings that stood still while their code moved.

Days run to the last change of that code, not to today, so a project at rest never goes stale.
"""

import re
from collections.abc import Iterator

from demur.features.audit.history import DAY
from demur.features.audit.markup import Document
from demur.features.audit.results import Finding
from demur.features.audit.survey import Survey

_ABOUT_THE_FOLDER_ABOVE = re.compile(r"(?:(?<=/)|^)(?:\.[^/]+|docs?|notes|planning)/.*", re.I)
_POINTER = re.compile(r"(?:AGENTS|CLAUDE|GEMINI|CONTRIBUTING|README)\.md|^@\S+$", re.M)
_POINTER_CHARS = 200


def briefing_findings(document: Document, survey: Survey) -> Iterator[Finding]:
    history, settings = survey.history, survey.settings
    if document.role != "briefing" or _only_points_elsewhere(document):
        return
    if (touch := history.last_touch(document.path)) is None:
        return
    scope = _ABOUT_THE_FOLDER_ABOVE.sub("", document.path[: document.path.rfind("/") + 1])
    times = [
        commit.time
        for commit in history.commits[:touch]
        if any(path.startswith(scope) and survey.role(path) == "code" for path in commit.paths)
    ]
    days = (max(times, default=0) - history.commits[touch].time) // DAY
    if len(times) >= settings.briefing_commits and days >= settings.briefing_days:
        least, where = "" if history.is_exact(touch) else "at least ", f" in {scope}" if scope else ""
        message = f"Untouched for {least}{days:,} days while {len(times):,} commits changed the code{where}."
        yield Finding(
            kind="stale_briefing", file=document.path, message=message, days=days, commits=len(times)
        )


def _only_points_elsewhere(document: Document) -> bool:
    body = "\n".join(line for section in document.sections for _, line, _ in section.body).strip()
    return not document.text.strip() or (len(body) < _POINTER_CHARS and bool(_POINTER.search(body)))
