"""How the paperwork compares with the code. It is always measured, and a finding only past a threshold.

Where documents are the product, as in a project with no code or on a site's pages, they are no paperwork.
"""

from collections.abc import Mapping

from demur.features.audit.history import lines_changed
from demur.features.audit.results import Finding, Paperwork
from demur.features.audit.roles import PAPERWORK
from demur.features.audit.survey import Survey

_OVERHEAD = PAPERWORK - {"page", "prompt"}
_CODE = frozenset({"code"})


def compare(survey: Survey) -> tuple[Paperwork, list[Finding]]:
    def total(amounts: Mapping[str, int], roles: frozenset[str]) -> int:
        return sum(amount for path, amount in amounts.items() if survey.role(path) in roles)

    settings = survey.settings
    sizes = {path: each.st_size for path, each in survey.files.items() if survey.is_regular(path)}
    changed = lines_changed(survey.root, survey.history, settings.recent_days)
    ones = dict.fromkeys(sizes, 1)
    paperwork = Paperwork(
        documents=total(ones, PAPERWORK),
        document_bytes=total(sizes, PAPERWORK),
        code_files=total(ones, _CODE),
        code_bytes=total(sizes, _CODE),
        recent_days=settings.recent_days,
        document_lines_changed=None if changed is None else total(changed, PAPERWORK),
        code_lines_changed=None if changed is None else total(changed, _CODE),
    )
    findings: list[Finding] = []
    if not (code := paperwork.code_bytes):
        return paperwork, findings
    size = total(sizes, _OVERHEAD)
    if size >= settings.size_bytes and size > settings.size_ratio * code:
        message = f"The paperwork is {size / code:,.1f} times the size of the code."
        findings.append(Finding(kind="paperwork_size", file=".", message=message))
    lines, code_lines = total(changed or {}, _OVERHEAD), paperwork.code_lines_changed or 0
    if lines >= settings.change_lines and lines > settings.change_ratio * code_lines:
        message = (
            f"In the last {settings.recent_days} days of commits, {lines:,} lines of paperwork changed, "
            f"against {code_lines:,} of code."
        )
        findings.append(Finding(kind="paperwork_change", file=".", message=message))
    return paperwork, findings
