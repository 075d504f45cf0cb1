"""The HTML page of a review: the list of findings, and each finding under its line in the diff.

A finding is drawn from the same blocks as in the terminal report, so the two cannot differ.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher

from demur.features.review import finding_report
from demur.features.review.page_list import Entry, draw_list, group_findings, seat_names
from demur.features.review.protocol.outcome import Claim, Review
from demur.features.review.report import report, show_finding
from demur.reports import locations
from demur.reports.annotations import block_lines
from demur.reports.blocks import Block, Fold, Paragraph, Section, Span, View, spans
from demur.reports.html.markup import FoldedView, Part, details, drawn, escaped, inline, name
from demur.reports.html.subject import Note, annotated
from demur.subjects.text.subject import Subject


def parts(review: Review, subject: Subject | None, view: View) -> list[Part]:
    groups = group_findings(review)
    entries = [entry for group in groups for entry in group.entries]
    # The lines of a fixed finding have changed, so it has no place in the diff.
    fixed = [_note(entry, review, view) for entry in entries if entry.status == "fixed"]
    notes = [_note(entry, review, view) for entry in entries if entry.status != "fixed"]
    files, unplaced = annotated(subject, notes)
    label = "Documents" if subject and subject.kind == "documents" else "Diff"
    outside = f"Outside the {label.lower()}" if files else "Each finding in full"
    rest = report(_without_findings(review), view).body
    return [
        Part("findings", "Findings", draw_list(review, groups)),
        Part("gaps", "", drawn([block for block in rest if _warns(block)])),
        Part("suggestions", "", _suggestions(review)),
        Part("subject", label, files and f"<h2>{label}</h2>{files}"),
        Part("elsewhere", "", _under_heading(outside, unplaced)),
        Part("fixed", "", _under_heading("Fixed", fixed)),
        Part("process", "Details", drawn([block for block in rest if not _warns(block)])),
    ]


def _without_findings(review: Review) -> Review:
    """The review less what the page lays out itself, so that its report holds only the rest."""
    dismissed = {claim.id for claim in review.dismissed}
    emptied = dict.fromkeys(("claims", "fixed", "elsewhere", "dismissed", "suggestions"), ())
    kept = {
        "earlier": tuple(old for old in review.earlier if old.claim not in dismissed),
        "theater": finding_report.is_theater(review),
    }
    return review.model_copy(update={**emptied, **kept})


def _warns(block: Block) -> bool:
    """Whether the block reports a problem, such as a failed check, and so belongs above the diff."""
    if isinstance(block, Paragraph):
        return any(span.tone in ("warn", "bad") for span in spans(block.text))
    return isinstance(block, Section) and any(map(_warns, block.blocks))


def _under_heading(title: str, notes: Sequence[Note]) -> str:
    cards = "\n".join(note.draw_alone() for note in notes)
    return cards and f"<h2>{title}</h2>{cards}"


def _suggestions(review: Review) -> str:
    if not review.suggestions:
        return ""
    items = "".join(
        f'<li data-file="{name(point.file)}">{inline(finding_report.suggestion(point))} '
        f'<span class="quiet">Suggested by {seat_names(point.raised_by)}.</span></li>'
        for point in review.suggestions
    )
    summary = (
        f'<b>Suggestions ({len(review.suggestions)})</b> <span class="quiet">do not affect the verdict</span>'
    )
    return f"<section>{details(summary, f'<ul>{items}</ul>', opened=True)}</section>"


def _describe(entry: Entry, review: Review, view: View) -> Section:
    if entry.status == "fixed":
        return finding_report.fixed(entry.claim, view)
    if entry.is_open:
        return show_finding(entry.claim, review, view)
    return finding_report.finding(entry.claim, view)


def _note(entry: Entry, review: Review, view: View) -> Note:
    claim = entry.claim
    short = _describe(entry, review, view)
    full = _describe(entry, review, view if view.everything else FoldedView(True, view.flags))
    blocks = [_with_author(block, claim) for block in _with_the_rest(short.blocks, full.blocks)]
    heading = f'<h3><a href="#{name(claim.id)}">{name(claim.id)}</a> {entry.title} {entry.badges}</h3>'
    tools = '<a href="#findings">Back to the list</a>'
    if entry.is_open:
        text = "\n".join(block_lines([short])).strip()
        tools += f'<button class="copy" type="button" data-text="{escaped(text)}" hidden>Copy</button>'
    byline = f'<div class="byline"><span>{entry.byline}</span><span class="tools">{tools}</span></div>'

    def draw_card(shown: Sequence[Block]) -> str:
        html = drawn(shown, 4)
        if not entry.is_open and entry.status != "fixed":
            html = details("Show the discussion", html, opened=view.everything)
        return f'<article class="claim" tabindex="-1" {entry.attributes}>{heading}{byline}{html}</article>'

    without_code = list(blocks)
    if claim.place and (code := locations.excerpt(claim.place)) in without_code:
        without_code.remove(code)
    return Note(claim.id, claim.place, entry.is_open, draw_card(without_code), draw_card(blocks))


def _with_author(block: Block, claim: Claim) -> Block:
    """The block, with its author's name if it is the finding's explanation or its fix."""
    if not isinstance(block, Paragraph):
        return block
    text = spans(block.text)
    for said in reversed(claim.positions):
        explains = block.text == said.reason and (said.reason == claim.reason or said.stance == "revise")
        if explains or (said.fix and text[-1].text == f" {said.fix}"):
            return Paragraph([*text, Span(f" (written by {said.seat})", "quiet")])
    return block


def _with_the_rest(short: Sequence[Block], full: Sequence[Block]) -> list[Block]:
    """What the terminal shows of a finding, and then, folded, what only `--all` would add."""
    edits = SequenceMatcher(None, [*map(_key, short)], [*map(_key, full)], autojunk=False).get_opcodes()
    rest = [block for edit, _, _, start, end in edits if edit != "equal" for block in full[start:end]]
    return [*short, Fold("More from the reviewers", rest)] if rest else list(short)


def _key(block: Block) -> str:
    """What blocks are compared by. A fold is the same block whether it is open or closed."""
    return repr(block.summary if isinstance(block, Fold) else block)
