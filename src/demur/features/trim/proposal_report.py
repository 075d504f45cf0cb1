"""One proposal of a trim: its small diff, its reason, and what the seats said of it.

A long removal is shown by its two ends. New text is never cut, since the user is asked to approve it.
"""

from difflib import SequenceMatcher

from demur.cases.report import View
from demur.features.trim.protocol.outcome import Draft, Position, Proposal, Trim
from demur.reports.blocks import Block, Bullets, Code, Paragraph, Section, Sides, Span, Text, literal
from demur.reports.text import flat
from demur.text import listed

ENDS = 4
"""How many lines are shown at each end of a long run that is removed or kept."""
GLIMPSE = 60


def in_full(proposal: Proposal, trim: Trim, view: View) -> Section:
    """The heading starts with the id, by which an agent asks for one proposal."""
    standing = proposal.status in ("accepted", "contested")
    blocks: list[Block] = []
    if standing or view.everything:
        blocks += [*_change(proposal, trim, whole=view.everything), *_why(proposal, trim, view)]
    else:
        blocks.append(Paragraph(Span(f'"{_glimpse(proposal.new or proposal.old)}"', "quiet")))
    if proposal.note:
        blocks.append(Paragraph(proposal.note))
    if proposal.status == "contested" and proposal.ending != "overlap":
        blocks.append(Sides(_side("improver", proposal, trim), _side("critic", proposal, trim)))
    elif not view.everything and (last := _last(proposal, "critic")):
        blocks.append(_said(f"Critic, {last.stance}", last.reason))
    if view.everything:
        blocks += _debate(proposal)
    return Section(_title(proposal), blocks)


def drafted(draft: Draft) -> list[Block]:
    return [
        _said(draft.action.title(), draft.reason),
        Code("\n".join(_diff(draft.old, draft.new, whole=True))),
    ]


def _title(proposal: Proposal) -> Text:
    what = f"command /{proposal.name}" if proposal.action == "command" and proposal.name else proposal.action
    title: list[str | Span] = [literal(proposal.id), f" {what}"]
    if proposal.edits and proposal.status in ("accepted", "contested"):
        lines = proposal.lines
        title.append(Span(f" (+{lines.added:,} -{lines.removed:,} lines)", "quiet"))
    return title


def _change(proposal: Proposal, trim: Trim, *, whole: bool) -> list[Block]:
    """From the placed edits, which are what would be written. Without any, from the Improver's words."""
    if not (proposal.edits and trim.instructions):
        rows = _diff(proposal.old, proposal.new, whole=whole)
        return [Code("\n".join(rows))] if rows else []
    blocks: list[Block] = []
    for edit in proposal.edits:
        if edit.path:
            lines = trim.instructions.file(edit.path).lines
            # An addition is shown under the line that it follows.
            context = [] if edit.start < edit.end else lines[max(edit.start - 1, 0) : edit.start]
            rows = _rows([*context, *lines[edit.start : edit.end]], [*context, *edit.lines], whole=whole)
            blocks += [Paragraph(literal(f"{edit.path}:{edit.start + 1}")), Code("\n".join(rows))]
        if edit.creates:
            blocks += [Paragraph(["New file ", literal(edit.creates.path)]), Code(edit.creates.text)]
    return blocks


def _diff(old: str, new: str, *, whole: bool) -> list[str]:
    return _rows(_lines(old), _lines(new), whole=whole)


def _rows(before: list[str], after: list[str], *, whole: bool) -> list[str]:
    rows: list[str] = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        sign = " " if tag == "equal" else "-"
        run = [f"{sign} {line}" for line in before[start:end]]
        if not whole and (hidden := len(run) - 2 * ENDS) > 1:
            run[ENDS:-ENDS] = [f"[{hidden:,} more lines {'kept' if tag == 'equal' else 'removed'}]"]
        rows += run
        if tag != "equal":
            rows += [f"+ {line}" for line in after[new_start:new_end]]
    return rows


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _why(proposal: Proposal, trim: Trim, view: View) -> list[Block]:
    blocks: list[Block] = [_said("Why", proposal.reason)]
    if not proposal.messages:
        return blocks
    numbers = listed([str(each) for each in proposal.messages])
    cited = [
        each
        for each in (trim.conversation.cited if trim.conversation else ())
        if each.number in proposal.messages
    ]
    inside: list[Block] = [
        block
        for each in cited
        for block in (Paragraph(f"Message {each.number}, {each.role}:"), Code(each.text))
    ]
    summary: Text = [Span("Cites: ", "quiet"), f"message{'s' * (len(proposal.messages) > 1)} {numbers}"]
    return [*blocks, view.fold(summary, inside)]


def _last(proposal: Proposal, role: str) -> Position | None:
    return next((each for each in reversed(proposal.positions) if each.role == role), None)


def _side(role: str, proposal: Proposal, trim: Trim) -> Section:
    seat = trim.improver if role == "improver" else trim.critic
    if last := _last(proposal, role):
        return Section(f"{role.title()} ({seat}): {last.stance}", [Paragraph(flat(last.reason))])
    words = flat(proposal.reason) if role == "improver" else "It gave no ruling."
    return Section(f"{role.title()} ({seat})", [Paragraph(words)])


def _debate(proposal: Proposal) -> list[Block]:
    blocks: list[Block] = []
    if first := proposal.first:
        blocks += [Paragraph("As first proposed:"), Code("\n".join(_diff(first.old, first.new, whole=True)))]
    said: list[Text] = [
        [Span(f"Round {each.round}, {each.role.title()}, {each.stance}: ", "quiet"), flat(each.reason)]
        for each in proposal.positions
    ]
    return [*blocks, *([Bullets(said)] if said else [])]


def _said(label: str, words: str) -> Paragraph:
    return Paragraph([Span(f"{label}: ", "quiet"), flat(words) or "no reason given"])


def _glimpse(text: str) -> str:
    line = flat(text)
    return line if len(line) <= GLIMPSE else f"{line[:GLIMPSE].rstrip()} [...]"
