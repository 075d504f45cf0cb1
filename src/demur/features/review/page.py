"""A review's layout: an index of its claims, how they came about, and each claim at its line.

A claim is drawn from the blocks that the review's report made for it, so the page says no more and no less.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import get_args

from demur.features.review import finding_report
from demur.features.review.protocol.outcome import SEVERITIES, STANDING, Claim, Review, Status
from demur.features.review.report import report
from demur.reports import locations
from demur.reports.blocks import Block, Fold, Paragraph, Section, View, spans
from demur.reports.html.markup import Part, details, drawn, inline, name
from demur.reports.html.subject import Note, annotated
from demur.subjects.text.subject import Subject
from demur.text import counted

_STATUSES = (*get_args(Status), "dismissed")
_LIVE = (*STANDING, "contested")


def parts(review: Review, body: Sequence[Block], subject: Subject | None, view: View) -> list[Part]:
    """`body` is the report with every position in it."""
    claims = sorted(
        (*review.claims, *review.dismissed),
        key=lambda claim: (_status(claim) not in _LIVE, finding_report.rank(claim)),
    )
    asked = report(review, view).body
    short, full = ({_id_of(each): each.blocks for each in _sections(blocks)} for blocks in (asked, body))
    notes = [
        _note(number, claim, _with_the_rest(short[claim.id], full[claim.id]), view.everything)
        for number, claim in enumerate(claims, 1)
    ]
    files, left = annotated(subject, notes)
    word = "Documents" if subject and subject.kind == "documents" else "Diff"
    outside = f"Outside the {word.lower()}" if files else "Claims"
    elsewhere = "\n".join(note.alone for note in left)
    process = _without({claim.id for claim in claims}, asked)
    return [
        Part("findings", "Findings", _index(claims)),
        Part("gaps", "", drawn([block for block in process if _warns(block)])),
        Part("subject", word, files and f"<h2>{word}</h2>{files}"),
        Part("elsewhere", "", elsewhere and f"<h2>{outside}</h2>{elsewhere}"),
        Part("process", "Process", drawn([block for block in process if not _warns(block)])),
    ]


def _status(claim: Claim) -> str:
    return "dismissed" if claim.marked == "dismissed" else claim.status


def _id_of(block: Block) -> str:
    """A claim's section opens its title with the id and a space."""
    if isinstance(block, Section) and isinstance(block.title, list):
        return spans(block.title)[0].text.strip()
    return ""


def _warns(block: Block) -> bool:
    """A failed check or an unread file must not lie under thousands of lines of diff."""
    if isinstance(block, Paragraph):
        return any(span.tone in ("warn", "bad") for span in spans(block.text))
    return isinstance(block, Section) and any(map(_warns, block.blocks))


def _with_the_rest(short: Sequence[Block], full: Sequence[Block]) -> list[Block]:
    """What a report shows of a claim, and then, folded, what only `--all` would add."""
    edits = SequenceMatcher(None, [*map(_gist, short)], [*map(_gist, full)], autojunk=False).get_opcodes()
    rest = [block for edit, _, _, start, end in edits if edit != "equal" for block in full[start:end]]
    return [*short, Fold("What else the seats said", rest)] if rest else list(short)


def _gist(block: Block) -> str:
    """On the page a fold can be opened, so it is the same block either way."""
    return repr(block.summary if isinstance(block, Fold) else block)


def _sections(blocks: Sequence[Block]) -> Iterator[Section]:
    for block in blocks:
        if isinstance(block, Section) and _id_of(block):
            yield block
        elif isinstance(block, Section | Fold):
            yield from _sections(block.blocks)


def _without(ids: set[str], blocks: Sequence[Block]) -> list[Block]:
    """The report less its claims. A fold that counts some still names them."""
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, Fold):
            named = [
                Paragraph(each.title) if isinstance(each, Section) and _id_of(each) in ids else each
                for each in block.blocks
            ]
            kept.append(block._replace(blocks=named))
        elif not isinstance(block, Section):
            kept.append(block)
        elif _id_of(block) not in ids and (inside := _without(ids, block.blocks)):
            kept.append(block._replace(blocks=inside))
    return kept


def _facets(claim: Claim) -> str:
    return f'data-status="{_status(claim)}" data-severity="{claim.severity}"'


def _badge(word: str) -> str:
    return f'<span class="badge {word}">{word}</span>'


def _proved(claim: Claim) -> str:
    return f" {_badge('reproduced')}" if claim.reproduced else ""


def _title(claim: Claim) -> str:
    return inline(" ".join(claim.title.split()))


def _note(number: int, claim: Claim, said: Sequence[Block], everything: bool) -> Note:
    live = _status(claim) in _LIVE
    badges = f"{_badge(claim.severity)} {_badge(_status(claim))}{_proved(claim)}"
    title = f'<h3><a href="#claim-{number}">{name(claim.id)}</a> {_title(claim)} {badges}</h3>'

    def card(blocks: Sequence[Block]) -> str:
        html = drawn(blocks, 4)
        html = html if live else details("What was said", html, opened=everything)
        opening = f'<article class="claim" id="claim-{number}" tabindex="-1" {_facets(claim)}>'
        return f"{opening}{title}{html}</article>"

    beside = list(said)
    if claim.place and (code := locations.excerpt(claim.place)) in beside:
        beside.remove(code)
    return Note(claim.place, card(beside), card(said))


def _index(claims: Sequence[Claim]) -> str:
    if not claims:
        return ""
    rows = "\n".join(
        f'<li {_facets(claim)}><a href="#claim-{number}"><span class="id">{name(claim.id)}</span>'
        f'{_badge(claim.severity)}<span class="title">{_title(claim)}{_proved(claim)} '
        f"{inline(locations.file_line(claim.file, claim.line))}</span>{_badge(_status(claim))}</a></li>"
        for number, claim in enumerate(claims, 1)
    )
    filters = _filter("severity", SEVERITIES, [claim.severity for claim in claims])
    filters += _filter("status", _STATUSES, [_status(claim) for claim in claims])
    return (
        f'<h2>Findings</h2><div id="filters" hidden>{filters}'
        f'<p class="quiet"><span id="shown" role="status">{counted(len(claims), "claim")}</span>'
        '<span class="keys">. <kbd>j</kbd> next, <kbd>k</kbd> previous</span></p></div>'
        f'<ol id="index">{rows}</ol>'
    )


def _filter(facet: str, order: Sequence[str], values: Sequence[str]) -> str:
    counts = Counter(values)
    boxes = "".join(
        f'<label><input type="checkbox" name="{facet}" value="{value}" checked autocomplete="off">'
        f'{value} <span class="quiet">{counts[value]}</span></label>'
        for value in order
        if counts[value]
    )
    return f'<div role="group" aria-label="Filter by {facet}">{boxes}</div>'
