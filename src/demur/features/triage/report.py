"""The report of a triage: every comment under what became of it, with the evidence."""

from collections.abc import Iterator

from demur.cases.report import Report, awaited
from demur.cases.sizing import cut
from demur.features.review.finding_report import describe_positions
from demur.features.review.protocol.outcome import SEVERITIES, reaches
from demur.features.triage.protocol.models import Comment, Triage, TriagedClaim
from demur.reports.annotations import (
    Annotation,
    Level,
    Location,
    Rule,
    block_lines,
    locate,
    with_fingerprints,
)
from demur.reports.blocks import Block, Code, Command, Paragraph, Section, Span, View, literal, section
from demur.reports.locations import excerpt, file_line, where
from demur.text import counted, listed

RULES = {
    "triage/comment": Rule(
        "Another reviewer's comment was not refuted",
        "Read what the seats said. Fix it, or run: demur mark CASE ID dismissed",
    ),
}
_GROUPS = ("confirmed", "contested", "unchallenged", "true but not a fault", "refuted", "dismissed")
_LONGEST_UNFOLDED = 1200


def sort_into_groups(triage: Triage) -> dict[str, list[TriagedClaim]]:
    """By heading, the claims under it, the most serious first. An empty group is left out."""
    claims = sorted(triage.claims, key=lambda claim: SEVERITIES.index(claim.severity))
    groups = {name: [claim for claim in claims if _find_group(claim) == name] for name in _GROUPS}
    return {name: members for name, members in groups.items() if members}


def _find_group(claim: TriagedClaim) -> str:
    if claim.is_dismissed:
        return "dismissed"
    return "true but not a fault" if claim.not_a_fault and claim.status != "contested" else claim.status


def count_groups(triage: Triage) -> str:
    """Such as `5 comments: 1 confirmed, 3 refuted, 1 duplicate`."""
    total = sum(len(claim.comments) for claim in triage.claims)
    counts = [f"{len(claims)} {name}" for name, claims in sort_into_groups(triage).items()]
    if duplicates := total - len(triage.claims):
        counts.append(counted(duplicates, "duplicate"))
    return f"{counted(total, 'comment')}: {', '.join(counts)}" if total else "there is no comment to check"


def report(triage: Triage, view: View) -> Report:
    if triage.verdict == "waiting":
        return Report(awaited(triage), [], [])
    body = [
        block
        for name, claims in sort_into_groups(triage).items()
        for block in section(name.capitalize(), [describe_claim(claim, view) for claim in claims])
    ]
    closing: list[Block] = []
    if named := [word for name in triage.to_fix for word in ("--finding", name)]:
        line = view.command("fix", *triage.fix_with or (), *named)
        closing.append(Command("To have a model fix the confirmed ones:", line))
    return Report(count_groups(triage), [], body, closing=closing)


def describe_claim(claim: TriagedClaim, view: View) -> Section:
    blocks: list[Block] = []
    if claim.problem:
        blocks.append(Paragraph(Span(f"No lines go with this comment: {claim.problem}.", "warn")))
    elif claim.place:
        blocks += [Paragraph(where(claim.place)), excerpt(claim.place)]
    for comment in claim.comments:
        blocks += _describe_comment(comment, claim, view)
    for answer in claim.positions:
        label = f"Not a fault ({answer.not_a_fault}). " if answer.not_a_fault else ""
        said = describe_positions([answer.model_copy(update={"reason": label + answer.reason})])
        quotes_same_lines = answer.evidence == "found" and answer.place == claim.place and not claim.problem
        blocks += [said[0], Paragraph(Span("It quotes those lines.", "quiet"))] if quotes_same_lines else said
    if claim.unanswered_by:
        blocks.append(Paragraph(Span(f"No answer from {listed(claim.unanswered_by)}.", "warn")))
    if claim.fix and claim.may_be_fault:
        blocks.append(Paragraph([Span("Fix:", "strong"), f" {claim.fix}"]))
    if claim.mark:
        reason = f": {claim.mark.reason}" if claim.mark.reason else "."
        blocks.append(Paragraph(Span(f"Marked {claim.mark.mark}{reason}", "strong")))
    return Section(name_claim(claim), blocks)


def name_claim(claim: TriagedClaim) -> str:
    rating = "" if claim.status == "refuted" else f" {claim.not_a_fault or claim.severity}"
    return f"{claim.id}{rating}: {claim.title}"


def _describe_comment(comment: Comment, claim: TriagedClaim, view: View) -> list[Block]:
    """Its author and link, and its text unless the heading has all of that."""
    about: list[str | Span] = ["Comment"]
    if comment.author:
        about += [" by ", literal(comment.author)]
    if comment.file and (claim.problem or (comment.file, comment.line) != (claim.file, claim.line)):
        about += [" on ", file_line(comment.file, comment.line)]
    if comment.url:
        about += [", ", literal(comment.url)]
    if comment.text == claim.title:
        return [Paragraph(about)] if about[1:] or claim.comments[1:] else []
    if view.everything or len(comment.text) <= _LONGEST_UNFOLDED:
        return [Paragraph([*about, ":"]), Code(comment.text)]
    whole = view.fold(f"The whole comment has {len(comment.text):,} characters.", [Code(comment.text)])
    return [Paragraph([*about, ":"]), Code(cut(comment.text, _LONGEST_UNFOLDED, "…")), whole]


def annotate(triage: Triage) -> list[Annotation]:
    """The comments that were not refuted."""
    annotations = []
    for claim in triage.claims:
        if claim.status == "refuted":
            continue
        level: Level = "note"
        if claim.may_be_fault and reaches(claim.severity, triage.fail_on):
            level = "warning" if claim.status == "contested" else "error"
        title = f"{claim.status.capitalize()} {claim.not_a_fault or claim.severity}: {claim.title}"
        body = "\n".join(block_lines(describe_claim(claim, View()).blocks))
        spot = locate(claim.place) if claim.place else Location()
        dismissed = (claim.mark.reason or "Dismissed.") if claim.mark and claim.is_dismissed else None
        annotations.append(
            Annotation("triage/comment", level, title, body, spot, claim.reason, claim.id, dismissed)
        )
    return with_fingerprints(annotations)


def describe_gaps(triage: Triage) -> Iterator[str]:
    for claim in triage.claims:
        if claim.unanswered_by:
            yield f"{claim.id} has no answer from {listed(claim.unanswered_by)}."
