"""The result of an audit. A folder or document that could not be read makes it incomplete."""

from typing import Literal

from pydantic import computed_field

from demur.model import Frozen

Kind = Literal[
    "broken_header",
    "prose_header",
    "long_header",
    "stale_briefing",
    "stale_reference",
    "repeated_section",
    "oversize_log_entry",
    "orphan_document",
    "paperwork_size",
    "paperwork_change",
]


class Finding(Frozen):
    project: str = ""
    kind: Kind
    file: str
    """From the project's folder; `.` for the project as a whole."""
    line: int = 1
    message: str
    reference: str | None = None
    moved_to: str | None = None
    days: int | None = None
    commits: int | None = None


class Paperwork(Frozen):
    """The size and recent changes of a project's documents, next to those of its code."""

    documents: int
    document_bytes: int
    code_files: int
    code_bytes: int
    recent_days: int
    document_lines_changed: int | None
    """None when there is no history to count from."""
    code_lines_changed: int | None


class ProjectAudit(Frozen):
    project: str
    """The folder, as it was named."""
    paperwork: Paperwork | None = None
    notes: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    error: str | None = None


class Audit(Frozen):
    findings: tuple[Finding, ...]
    projects: tuple[ProjectAudit, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        return not any(project.error or project.unread for project in self.projects)

    @property
    def exit_code(self) -> int:
        if self.findings:
            return 1
        return 0 if self.complete else 3
