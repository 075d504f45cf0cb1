"""From a survey to its findings: for the whole project, or for one document."""

from collections.abc import Iterator, Sequence

from demur.features.audit.briefings import briefing_findings
from demur.features.audit.headers import header_findings
from demur.features.audit.logs import log_findings
from demur.features.audit.markup import Document
from demur.features.audit.orphans import orphan_findings
from demur.features.audit.proportion import compare
from demur.features.audit.repeats import repeats_across, repeats_within
from demur.features.audit.results import Finding, ProjectAudit
from demur.features.audit.stale import reference_findings
from demur.features.audit.survey import Survey
from demur.subjects.text.masking import mask_keys
from demur.system.git import printable


def examine_project(survey: Survey, name: str, now: float) -> tuple[ProjectAudit, list[Finding]]:
    paperwork, findings = compare(survey)
    findings += _of_documents(survey.documents, survey)
    findings += repeats_across(survey.documents, survey.settings.repeat_chars)
    findings += orphan_findings(survey, now)
    unread = tuple(map(printable, survey.unread))
    project = ProjectAudit(project=name, paperwork=paperwork, notes=tuple(survey.notes), unread=unread)
    return project, _finished(findings, survey, name)


def examine_briefing(survey: Survey, path: str, text: str) -> list[Finding]:
    """The findings for one text, read as a briefing at `path` (from `survey.root`) whatever its name."""
    return _finished(list(_of_documents([Document(path, "briefing", text)], survey)), survey, ".")


def _of_documents(documents: Sequence[Document], survey: Survey) -> Iterator[Finding]:
    for document in documents:
        yield from header_findings(document, survey.settings)
        yield from briefing_findings(document, survey)
        yield from repeats_within(document, survey.settings.repeat_chars)
        yield from log_findings(document, survey.settings.log_entry_chars)
    yield from reference_findings(documents, survey)


def _finished(findings: list[Finding], survey: Survey, name: str) -> list[Finding]:
    def fit(finding: Finding) -> Finding:
        texts = {key: mask_keys(printable(value)) for key, value in finding if isinstance(value, str)}
        file = printable(survey.local(finding.file))
        return finding.model_copy(update=texts | {"project": name, "file": file})

    return sorted(map(fit, findings), key=lambda each: (each.file, each.line, each.kind))
