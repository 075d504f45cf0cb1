"""The report of a fix: what became of each finding, the patch, and what to run next."""

from demur.cases.report import Report, awaited
from demur.features.fix.protocol.models import FindingResult, Fix
from demur.features.review.definition import REVIEW
from demur.features.review.finding_report import heading, one_line_summary, why_fixed
from demur.features.review.protocol.outcome import Review
from demur.reports.annotations import Annotation
from demur.reports.blocks import (
    Block,
    Bullets,
    Code,
    Command,
    Paragraph,
    Section,
    Span,
    View,
    literal,
    section,
)
from demur.reports.locations import checks, file_line
from demur.subjects.text.edits import as_read, patch
from demur.text import counted, listed


def report(fix: Fix, view: View) -> Report:
    if fix.verdict == "waiting":
        return Report(awaited(fix), [], [])
    fixed = [_finding(fix, result) for result in fix.findings if result.result == "fixed"]
    others = [_finding(fix, result) for result in fix.findings if result.result != "fixed"]
    minor = [claim for claim in fix.check.claims if claim.first is None] if fix.check else []
    body = [
        *section("Fixed" if fix.applied else "Fixed by the patch", fixed),
        *section("Still open", others),
        *section("Patch", _patch(fix)),
        *section(
            "Smaller faults in the patch", [Bullets(list(map(one_line_summary, minor)))] if minor else []
        ),
        *checks(fix.check.checks if fix.check else (), view),
    ]
    closing = _next_commands(fix, view)
    return Report(_headline(fix), [], body, closing=closing if body or closing else None)


def annotate(fix: Fix) -> list[Annotation]:
    """The findings that are open in the user's tree, as a review would annotate them."""
    claims = [result.claim for result in fix.findings if not (fix.applied and result.result == "fixed")]
    return list(
        REVIEW.annotations(Review(case=fix.case, verdict="fail", complete=True, claims=tuple(claims)))
    )


def _headline(fix: Fix) -> str:
    if not fix.findings:
        return "nothing to fix" if fix.verdict == "pass" else "no finding to fix, but the review did not pass"
    fixed = f"{counted(len(fix.fixed), 'finding')} fixed"
    if fix.fixed and not fix.applied:
        fixed += " by a patch that is not applied yet"
    return f"{fixed}, {len(fix.open)} still open" if fix.open else fixed


def _next_commands(fix: Fix, view: View) -> list[Block]:
    blocks: list[Block] = []
    if fix.offer() and not fix.applied:
        blocks.append(Command("To make these edits in your files:", view.command("apply", fix.case)))
    unfixed = [name for name in fix.open if name not in fix.fixed]
    if unfixed and fix.failures and not fix.complete:
        blocks.append(
            Paragraph("A call to a model failed. Correct the cause, then run the same command again.")
        )
    elif unfixed and fix.follows:
        lead = "Fix what is still open yourself, and review again. Or dismiss a finding that is wrong:"
        blocks.append(
            Command(lead, view.command("mark", fix.follows, unfixed[0], "dismissed", "--reason", "WHY"))
        )
    elif not fix.findings and fix.verdict != "pass" and fix.follows:
        blocks.append(Command("To see why:", view.command("show", fix.follows)))
    return blocks


def _finding(fix: Fix, result: FindingResult) -> Section:
    claim = result.claim
    blocks: list[Block] = [Paragraph(file_line(claim.file, claim.line))]
    if result.result == "fixed":
        blocks += why_fixed(claim)
    elif result.result == "declined":
        blocks.append(Paragraph([Span(f"{fix.fixer} declined to fix it:", "strong"), f" {result.reason}"]))
    elif result.reason:
        blocks.append(Paragraph(result.reason))
    else:
        cause = "the models disagree on it" if claim.status == "contested" else "you chose other findings"
        lead = f"Skipped, because {cause}. To have it fixed, run again with "
        blocks.append(Paragraph([lead, literal(f"--finding {claim.id}"), "."]))
    return Section(heading(claim), blocks)


def _patch(fix: Fix) -> list[Block]:
    change_set = fix.change_set
    if not (change_set.changes and fix.check):
        return []
    edits = change_set.edits_of([change.id for change in change_set.changes])
    checkers = listed([opinion.seat for opinion in fix.check.sealed])
    blocks: list[Block] = [
        Paragraph(
            f"{fix.fixer} wrote it in {counted(fix.passes, 'pass', 'passes')}, and {checkers} checked it."
        )
    ]
    if fix.edited_tests:
        warning = f"It edits an existing test: {listed(fix.edited_tests)}. Check that the test is no weaker."
        blocks.append(Paragraph(Span(warning, "warn")))
    return [*blocks, Code(patch(map(as_read, change_set.files), edits).text.rstrip("\n"))]
