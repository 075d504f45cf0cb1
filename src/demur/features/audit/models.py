"""The settings and the result of an audit."""

from typing import Literal

from pydantic import ConfigDict, Field, computed_field

from demur.model import Frozen


class AuditSettings(Frozen):
    """The `[audit]` table. It only moves thresholds and leaves paths out, so any project may set it."""

    model_config = ConfigDict(extra="forbid")

    exclude: tuple[str, ...] = ()
    header_lines: int = Field(default=60, ge=1)
    header_prose_share: float = Field(default=0.5, ge=0, le=1)
    header_prose_chars: int = Field(default=800, ge=1)
    briefing_days: int = Field(default=21, ge=0)
    briefing_commits: int = Field(default=10, ge=1)
    repeat_chars: int = Field(default=300, ge=1)
    log_entry_chars: int = Field(default=4000, ge=1)
    orphan_days: int = Field(default=90, ge=0)
    size_ratio: float = Field(default=3, gt=0)
    size_bytes: int = Field(default=50_000, ge=0)
    change_ratio: float = Field(default=3, gt=0)
    change_lines: int = Field(default=1000, ge=0)
    recent_days: int = Field(default=30, ge=1)
    history_commits: int = Field(default=5000, ge=1, le=10**9)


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
    """The result of an audit. A folder or document that could not be read makes it incomplete."""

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
