"""A review as annotations at files and lines, for SARIF and GitHub Actions."""

from collections.abc import Iterator

from demur.features.review import finding_report
from demur.features.review.fingerprints import fingerprints
from demur.features.review.protocol.outcome import Claim, Followed, Review, reaches
from demur.reports.annotations import (
    LEVELS,
    Annotation,
    Level,
    Location,
    Rule,
    annotate_failed_checks,
    block_lines,
    describe_unread_files,
    describe_unrun_checks,
    locate,
    with_fingerprints,
)
from demur.reports.blocks import View

RULES = {
    "review/finding": Rule(
        "A reviewer found a fault",
        "Its quote was found, which does not show that it is right. If it is contested, read both sides. "
        "Fix it, or run: demur mark CASE ID dismissed",
    ),
}


def annotate(review: Review) -> list[Annotation]:
    """The findings that stand or were dismissed, and the checks that failed."""
    claims = (*review.claims, *review.dismissed)
    by_id = fingerprints(claims)
    shown = [claim for claim in claims if claim.status not in ("withdrawn", "unsupported")]
    shown.sort(key=finding_report.rank)
    findings = _with_failing([_claim(claim, review, by_id[claim.id]) for claim in shown], review)
    return [*findings, *annotate_failed_checks(review.checks)]


def describe_gaps(review: Review) -> Iterator[str]:
    """What kept the review from being complete, and which files it was told to leave out."""
    yield from describe_unrun_checks(review.checks)
    yield from describe_unread_files(review.coverage.skipped)
    if excluded := review.coverage.excluded:
        yield f"Excluded: {', '.join(excluded)}"
    for claim in review.claims:
        if claim.status == "unsupported" and reaches(claim.severity, review.fail_on):
            yield f"The quote of {claim.id} was not found: {claim.title}"
    for finding in finding_report.unsettled(review):
        yield f"The test of {finding.id} of case {finding.case} settled nothing this time: {finding.title}"


def _claim(claim: Claim, review: Review, fingerprint: str) -> Annotation:
    contested = claim.status == "contested"
    told = finding_report.disagreement(claim, View()) if contested else finding_report.finding(claim, View())
    level: Level = "note" if claim.severity == "minor" else "warning"
    if reaches(claim.severity, review.fail_on):
        level = "warning" if contested else "error"
    evidence = tuple(
        (locate(position.place), f"Quoted by {position.seat}.")
        for position in claim.positions
        if position.evidence == "found" and position.place and position.stance != "claim"
    )
    title = f"{'Contested ' + claim.severity if contested else claim.severity.title()}: {claim.title}"
    if claim.reproduced:
        title = f"Reproduced, {title[0].lower()}{title[1:]}"
    spot = locate(claim.place) if claim.place else Location(claim.file, claim.line)
    dismissed = (claim.mark.reason or "Dismissed.") if claim.mark and claim.marked == "dismissed" else None
    body = "\n".join(block_lines(told.blocks))
    # One rule for every status: code scanning opens a new alert when the rule changes.
    remark = Annotation(
        "review/finding", level, title, body, spot, fingerprint, claim.id, dismissed, evidence
    )
    return remark._replace(reproduced=claim.reproduced and dismissed is None)


def _with_failing(remarks: list[Annotation], review: Review) -> list[Annotation]:
    """A finding whose test still fails keeps its fingerprint, so that its alert stays the same one."""
    merged = list(remarks)
    for finding in finding_report.still_failing(review):
        (remark,) = with_fingerprints([_failing(finding, review)])
        key = finding.fingerprint or remark.fingerprint
        other = next((annotation for annotation in merged if annotation.fingerprint == key), None)
        if other:
            merged.remove(other)
        if other and other.id == finding.claim:
            level = min(remark.level, other.level, key=LEVELS.index)
            remark = other._replace(level=level, body=f"{other.body}\n\n{remark.body}", reproduced=True)
        elif other:
            merged.append(other._replace(fingerprint=remark.fingerprint))
        merged.append(remark._replace(fingerprint=key))
    return merged


def _failing(finding: Followed, review: Review) -> Annotation:
    level: Level = "note" if finding.severity == "minor" else "warning"
    if reaches(finding.severity, review.fail_on):
        level = "warning" if finding.status == "contested" else "error"
    title = f"Still failing, {finding.severity}: {finding.title}"
    body = "\n".join(block_lines(finding_report.failing(finding, View()).blocks))
    spot, name = Location(finding.file, finding.line), f"{finding.case}/{finding.id}"
    return Annotation("review/finding", level, title, body, spot, name, name, reproduced=True)
