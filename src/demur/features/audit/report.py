"""The report of an audit, as blocks for people and as annotations for SARIF and GitHub."""

import posixpath

from demur.features.audit.models import Audit, Finding, Paperwork, ProjectAudit
from demur.reports.annotations import (
    CHECK_RULES,
    Annotation,
    Annotations,
    Location,
    Rule,
    number_keys,
)
from demur.reports.blocks import Block, Bullets, Paragraph, Section, Span, Table, Text, Tone, literal
from demur.reports.text import one_line
from demur.text import counted


def report(audit: Audit) -> list[Block]:
    blocks: list[Block] = []
    rows: list[list[Text]] = []
    for project in audit.projects:
        findings = [finding for finding in audit.findings if finding.project == project.project]
        details, name = _details(project, findings), literal(one_line(project.project))
        blocks += [Section(name, details)] if details and audit.projects[1:] else details
        if paperwork := project.paperwork:
            rows.append([name, f"{len(findings):,}", *_comparison(paperwork)])
    header = ("project", "findings", "paperwork", "code", "ratio", "recent lines, docs : code")
    return [*blocks, Table(header, rows), Paragraph(Span(summary(audit), _tone(audit)))]


def summary(audit: Audit) -> str:
    """The counts in a sentence or two. It quotes nothing from the project, so it needs no fence."""
    failed = sum(bool(project.error) for project in audit.projects)
    found = counted(len(audit.findings), "finding") if audit.findings else "No findings"
    sentences = [f"{found} in {counted(len(audit.projects) - failed, 'project')}."]
    if failed:
        sentences.append(f"{counted(failed, 'folder')} could not be audited.")
    if unread := sum(len(project.unread) for project in audit.projects):
        sentences.append(f"{counted(unread, 'path')} could not be read.")
    return " ".join(sentences)


def _tone(audit: Audit) -> Tone:
    return "warn" if audit.exit_code else "good"


def _details(project: ProjectAudit, findings: list[Finding]) -> list[Block]:
    blocks: list[Block] = []
    if findings:
        rows: list[list[Text]] = [
            [_place(finding), finding.kind.replace("_", " "), one_line(finding.message)]
            for finding in findings
        ]
        blocks.append(Table(("where", "kind", "finding"), rows))
    remarks: list[Text] = [Span(f"Not audited: {project.error}", "bad")] if project.error else []
    remarks += [Span(f"Not read: {one_line(path)}.", "warn") for path in project.unread]
    remarks += [Span(note, "quiet") for note in project.notes]
    return [*blocks, Bullets(remarks)] if remarks else blocks


def _place(finding: Finding) -> Text:
    return "the project" if finding.file == "." else literal(f"{one_line(finding.file)}:{finding.line}")


def _comparison(paperwork: Paperwork) -> list[str]:
    changed = paperwork.document_lines_changed
    return [
        f"{counted(paperwork.documents, 'file')}, {_size(paperwork.document_bytes)}",
        f"{counted(paperwork.code_files, 'file')}, {_size(paperwork.code_bytes)}",
        f"{paperwork.document_bytes / paperwork.code_bytes:,.2f}" if paperwork.code_bytes else "no code",
        "unknown" if changed is None else f"{changed:,} : {paperwork.code_lines_changed:,}",
    ]


def _size(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    return f"{size / 1000:.0f} kB" if size < 999_500 else f"{size / 10**6:,.1f} MB"


RULES = {
    "audit/broken-header": Rule("A header cannot be parsed", "Repair the header."),
    "audit/prose-header": Rule("A header contains prose", "Move the prose into the body."),
    "audit/long-header": Rule("A header is too long", "Keep only the fields that something reads."),
    "audit/stale-briefing": Rule(
        "An instruction or status file is out of date", "Bring it up to date, or delete it."
    ),
    "audit/stale-reference": Rule(
        "A document names something that is gone", "Correct or remove the reference."
    ),
    "audit/repeated-section": Rule("A section is repeated", "Keep one copy and link to it."),
    "audit/oversize-log-entry": Rule("A log entry is too long", "Shorten it."),
    "audit/orphan-document": Rule("A document is forgotten", "Link to it, or delete it."),
    "audit/paperwork-size": Rule("There is more documentation than code", "Delete what nobody reads."),
    "audit/paperwork-change": Rule("The documentation grows faster than the code", "Write less of it."),
}


def annotate_audit(audit: Audit) -> Annotations:
    """One warning for each finding. A project or a file that could not be read is a gap."""
    files = [posixpath.normpath(posixpath.join(finding.project, finding.file)) for finding in audit.findings]
    located = list(zip(audit.findings, files, strict=True))
    # A message holds counts of days and lines, which move while the fault stays.
    fingerprints = number_keys((finding.kind, file, finding.reference or "") for finding, file in located)
    found = []
    for (finding, file), fingerprint in zip(located, fingerprints, strict=True):
        rule = f"audit/{finding.kind.replace('_', '-')}"
        location = Location(file, None if finding.file == "." else finding.line)
        found.append(Annotation(rule, "warning", finding.message, "", location, fingerprint))
    gaps = [
        f"{project.project} was not audited: {project.error}" for project in audit.projects if project.error
    ]
    gaps += [
        f"Not read in {project.project}: {path}." for project in audit.projects for path in project.unread
    ]
    verdict = "pass" if audit.complete else "incomplete"
    if found:
        verdict = "fail"
    return Annotations(
        "audit", "", verdict, audit.exit_code, audit.complete, found, gaps, [], CHECK_RULES | RULES
    )
