"""`audit`: the paperwork of one project or of many. No seat is called, and nothing is written.

Each project is judged by its own config. A folder that cannot be audited is reported and stops no other.
"""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from demur.config.load import load_config
from demur.errors import DemurError
from demur.features.audit.checks import (
    briefing_findings,
    compare_with_code,
    header_findings,
    log_findings,
    orphan_findings,
    reference_findings,
    repeats_across,
    repeats_within,
)
from demur.features.audit.documents import Document
from demur.features.audit.models import Audit, AuditSettings, Finding, ProjectAudit
from demur.features.audit.survey import Survey
from demur.subjects.text.masking.keys import mask_keys
from demur.system.git import printable

PathLike = str | os.PathLike[str]
AT_ONCE = 4


def audit(*folders: PathLike, cwd: PathLike | None = None, config: PathLike | None = None) -> Audit:
    """Audit these folders, or the working folder. Raises `DemurError` only if none can be audited."""
    start, now = Path(cwd or ".").absolute(), time.time()
    explicit = None if config is None else start / config
    names: dict[str, str] = {}
    for name in [os.fspath(folder) for folder in folders] or ["."]:
        if not name or "\0" in name:
            raise DemurError(f"{name!r} names no folder. Check the variable that it came from.")
        names.setdefault(os.path.realpath(start / name), printable(name))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(
            pool.map(lambda folder: _audit_folder(Path(folder), names[folder], explicit, now), names)
        )
    projects = tuple(project for project, _ in results)
    if all(project.error for project in projects):
        raise DemurError(" ".join(dict.fromkeys(str(project.error) for project in projects)))
    return Audit(
        findings=tuple(finding for _, findings in results for finding in findings), projects=projects
    )


def _audit_folder(
    folder: Path, name: str, config: Path | None, now: float
) -> tuple[ProjectAudit, list[Finding]]:
    try:
        os.scandir(folder).close()
        return examine_project(Survey(folder, load_config(folder, config).table(AuditSettings)), name, now)
    except FileNotFoundError:
        problem = f"{name} does not exist. Check the path."
    except NotADirectoryError:
        problem = f"{name} is not a folder. Name the project's folder."
    except OSError as error:
        problem = f"{name} cannot be read: {error.strerror}. Check the path and its permissions."
    except DemurError as error:
        problem = printable(str(error))
    return ProjectAudit(project=name, error=problem), []


def examine_project(survey: Survey, name: str, now: float) -> tuple[ProjectAudit, list[Finding]]:
    paperwork, findings = compare_with_code(survey)
    findings += _check_documents(survey.documents, survey)
    findings += repeats_across(survey.documents, survey.settings.repeat_chars)
    findings += orphan_findings(survey, now)
    unread = tuple(map(printable, survey.unread))
    project = ProjectAudit(project=name, paperwork=paperwork, notes=tuple(survey.notes), unread=unread)
    return project, _clean_and_sort(findings, survey, name)


def examine_briefing(survey: Survey, path: str, text: str) -> list[Finding]:
    """The findings for one text, read as a briefing at `path` (from `survey.root`) whatever its name."""
    return _clean_and_sort(list(_check_documents([Document(path, "briefing", text)], survey)), survey, ".")


def _check_documents(documents: Sequence[Document], survey: Survey) -> Iterator[Finding]:
    for document in documents:
        yield from header_findings(document, survey.settings)
        yield from briefing_findings(document, survey)
        yield from repeats_within(document, survey.settings.repeat_chars)
        yield from log_findings(document, survey.settings.log_entry_chars)
    yield from reference_findings(documents, survey)


def _clean_and_sort(findings: list[Finding], survey: Survey, name: str) -> list[Finding]:
    def clean(finding: Finding) -> Finding:
        texts = {key: mask_keys(printable(value)) for key, value in finding if isinstance(value, str)}
        file = printable(survey.local(finding.file))
        return finding.model_copy(update=texts | {"project": name, "file": file})

    return sorted(map(clean, findings), key=lambda finding: (finding.file, finding.line, finding.kind))
