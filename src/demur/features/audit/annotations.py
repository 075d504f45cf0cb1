"""An audit as annotations at files and lines, for SARIF and GitHub Actions."""

import posixpath

from demur.features.audit.results import Audit
from demur.reports.annotations import (
    CHECK_RULES,
    Annotation,
    Annotations,
    Location,
    Rule,
    number_keys,
)

RULES = {
    "audit/broken-header": Rule("A header cannot be parsed", "Repair the header."),
    "audit/prose-header": Rule("A header holds prose", "Move the prose into the body."),
    "audit/long-header": Rule("A header is too long", "Keep only the fields that something reads."),
    "audit/stale-briefing": Rule("The code has left a briefing behind", "Bring it up to date, or delete it."),
    "audit/stale-reference": Rule(
        "A document names something that is gone", "Correct or remove the reference."
    ),
    "audit/repeated-section": Rule("A section is repeated", "Keep one copy and link to it."),
    "audit/oversize-log-entry": Rule("A log entry is too long", "Shorten it."),
    "audit/orphan-document": Rule("A document is forgotten", "Link to it, or delete it."),
    "audit/paperwork-size": Rule("The paperwork outweighs the code", "Delete what nobody reads."),
    "audit/paperwork-change": Rule("The paperwork grows faster than the code", "Write less of it."),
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
