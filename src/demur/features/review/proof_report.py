"""A seat's test and what running it showed, alike in every format.

Only a reproduction is evidence: any other attempt is shown with its cause, and refutes nothing. The command
is drawn as code to read, never as a line for the reader's shell, since a model wrote it.
"""

import shlex

from demur.cases.report import View
from demur.features.review.protocol.outcome import SEVERITIES, Claim, Followed, Proof, Review, reaches
from demur.reports.blocks import Block, Code, Paragraph, Section, Span, literal
from demur.reports.locations import file_line
from demur.reports.text import one_line
from demur.text import counted

LAST_LINES = 20


def rank(claim: Claim) -> tuple[bool, int]:
    """Reproduced first, and then the gravest."""
    return not claim.reproduced, SEVERITIES.index(claim.severity)


def still_failing(review: Review) -> list[Followed]:
    return _rerun(review, "still_there")


def unsettled(review: Review) -> list[Followed]:
    """Earlier findings that count, and whose tests gave no answer this time."""
    return [each for each in _rerun(review, "inconclusive") if reaches(each.severity, review.fail_on)]


def command(proof: Proof) -> str:
    return one_line(shlex.join(proof.command))


def result(proof: Proof) -> tuple[str, str]:
    """The result in a word or two, and what it means."""
    if proof.result == "reproduced":
        return "Reproduced:", f"a test by {proof.seat} passes before the change and fails with it."
    caveat = "That does not refute the claim."
    if proof.result == "not_reproduced":
        return "Not reproduced:", f"a test by {proof.seat} passes with the change. {caveat}"
    cause = f" ({proof.cause.strip().rstrip('.')})" if proof.cause.strip() else ""
    return "Inconclusive:", f"a test by {proof.seat} settled nothing{cause}. {caveat}"


def attempt(proof: Proof | None, view: View) -> list[Block]:
    if proof is None:
        return []
    word, meaning = result(proof)
    shown = _test(proof, proof.output, view)
    if proof.base_output.strip():
        shown.append(view.fold(Span("Its output before the change.", "quiet"), [Code(proof.base_output)]))
    if proof.result == "reproduced":
        return [Paragraph([Span(word, "bad"), f" {meaning}"]), *shown]
    folded = view.fold(Span("The test, its command and its output.", "quiet"), shown)
    return [Paragraph([Span(word, "strong"), f" {meaning}"]), folded]


def is_theater(review: Review) -> bool:
    """Whether to say so. Beside a finding that a test reproduced, it would read as doubt about that."""
    return review.theater and not any(claim.reproduced for claim in review.claims)


def failing(finding: Followed, view: View) -> Section:
    """The title opens with no id, since that id may be another claim's in this review."""
    again = f" It was raised again as {finding.claim}." if finding.claim else ""
    said = f" it reproduced {finding.id} of case {finding.case}, and was run again.{again}"
    blocks: list[Block] = [
        Paragraph(file_line(finding.file, finding.line)),
        Paragraph([Span("Its test still fails:", "bad"), said]),
    ]
    if finding.proof and finding.rerun:
        blocks += _test(finding.proof, finding.rerun.output, view)
    return Section(f"Earlier {finding.severity}: {' '.join(finding.title.split())}", blocks)


def _rerun(review: Review, outcome: str) -> list[Followed]:
    dismissed = {claim.id for claim in review.dismissed}
    found = [
        each
        for each in review.earlier
        if each.rerun and each.rerun.result == outcome and not (each.dismissed or each.claim in dismissed)
    ]
    return sorted(found, key=lambda each: SEVERITIES.index(each.severity))


def _test(proof: Proof, output: str, view: View) -> list[Block]:
    blocks: list[Block] = [
        Paragraph([Span("Test ", "quiet"), literal(proof.file), Span(":", "quiet")]),
        Code(proof.content.rstrip("\r\n")),
        Paragraph(Span("Command:", "quiet")),
        Code(command(proof)),
    ]
    if not output.strip():
        return [*blocks, Paragraph(Span("No output.", "quiet"))]
    lines = output.rstrip().split("\n")
    blocks.append(Paragraph(Span("Output:", "quiet")))
    if earlier := lines[:-LAST_LINES]:
        summary = Span(f"{counted(len(earlier), 'earlier line')}, then:", "quiet")
        blocks.append(view.fold(summary, [Code("\n".join(earlier))]))
    return [*blocks, Code("\n".join(lines[-LAST_LINES:]))]
