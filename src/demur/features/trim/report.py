"""The report of a trim: what to add, cut and move out, what is left to the user, and the net impact.

Every figure is the outcome's, counted from the patch. Growth is said in the headline, a contested proposal
shows both sides, and the report always names the conversation that was read.
"""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from demur.cases.report import Report, awaited
from demur.features.trim.protocol.outcome import Change, Draft, Position, Proposal, Size, Trim
from demur.reports.blocks import (
    Block,
    Bullets,
    Code,
    Command,
    Paragraph,
    Section,
    Sides,
    Span,
    Table,
    Text,
    View,
    literal,
    section,
)
from demur.reports.text import flat
from demur.text import counted, listed

_AGENTS = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "OpenCode"}


def report(trim: Trim, view: View) -> Report:
    if trim.waiting:
        return Report(awaited(trim), [_conversation(trim)], [])

    def shown(title: str, *groups: str) -> list[Block]:
        own = [proposal for proposal in trim.proposals if _group(proposal) in groups]
        return section(title, [in_full(proposal, trim, view) for proposal in own])

    body = [
        *shown("Additions, high priority", "add high"),
        *shown("Additions, medium priority", "add medium"),
        *shown("Removals", "remove"),
        *shown("Rewrites", "rewrite"),
        *shown("Commands to create", "command"),
        *shown("Contested: you decide", "contested"),
        *shown("Rejected after debate", "rejected"),
        *shown("Unsupported: not in the patch", "unsupported"),
        *_set_aside(trim.set_aside, view),
        *_impact(trim),
        *section("Next", _next(trim, view)),
    ]
    return Report(_headline(trim), [*_cautions(trim), _conversation(trim), *_seats(trim)], body)


def _group(proposal: Proposal) -> str:
    if proposal.status != "accepted":
        return proposal.status
    return f"add {proposal.priority}" if proposal.action == "add" else proposal.action


def _headline(trim: Trim) -> str:
    if not trim.proposals:
        return f"nothing to change in {trim.file}" if trim.complete else "no proposal was heard"
    counts = Counter[str](proposal.status for proposal in trim.proposals)
    order = ("accepted", "contested", "rejected", "unsupported")
    tally = ", ".join(f"{counts[status]} {status}" for status in order if counts[status])
    if not trim.patch:
        return f"{tally}; the patch is empty"
    before, after = trim.before.lines, trim.after.lines
    if before == after:
        return f"{tally}; the instructions stay at {counted(after, 'line')}"
    way = "grow" if after > before else "shrink"
    return f"{tally}; the instructions {way} from {before:,} to {counted(after, 'line')}"


def _cautions(trim: Trim) -> list[Block]:
    said: list[Text] = []
    if not trim.complete:
        said.append("The debate did not finish, so this is not all that the seats would have said.")
    if trim.max_lines is not None and (over := trim.after.lines - trim.max_lines) > 0:
        words = f" {counted(over, 'line')} more than the {trim.max_lines:,} allowed, even with the patch."
        said.append([Span("Over budget:", "warn"), words])
    return [Paragraph(text) for text in said]


def _conversation(trim: Trim) -> Paragraph:
    read = trim.conversation
    if read is None:
        return Paragraph("No conversation was read, so only removals and corrections were allowed.")
    kind = f"{_AGENTS[read.agent]} conversation" if read.agent in _AGENTS else "conversation"
    fitted = f" ({read.shown:,} fitted the Improver)" if read.shown < read.messages else ""
    lead = f"Read the last {counted(read.messages, 'message')}{fitted} of the {kind} in "
    return Paragraph([lead, literal(read.source)])


def _seats(trim: Trim) -> list[Block]:
    if not trim.improver:
        return []
    rounds = f" {counted(trim.rounds, 'round')}." if trim.rounds else ""
    return [Paragraph(f"Improver: {trim.improver}. Critic: {trim.critic}.{rounds}")]


def _set_aside(drafts: Sequence[Draft], view: View) -> list[Block]:
    if not drafts:
        return []
    summary = f"{counted(len(drafts), 'proposal')} beyond the fifth, which the Critic never saw."
    inside = [block for draft in drafts for block in drafted(draft)]
    return section("Set aside", [view.fold(summary, inside)])


def _impact(trim: Trim) -> list[Block]:
    if not trim.patch:
        size = f"{counted(trim.before.lines, 'line')}, about {counted(trim.before.tokens, 'token')}"
        return section(
            "Net impact", [Paragraph(f"None. The instructions stay at {size}.")] if trim.files else []
        )
    changes = {"lines": trim.lines, "characters": trim.characters, "tokens (estimated)": trim.tokens}
    blocks: list[Block] = [
        Table(("the patch", "added", "removed", "net"), [_row(*change) for change in changes.items()])
    ]
    files: list[Text] = [
        [literal(file.path), f": {_resized(file.before, file.after)}"]
        for file in trim.files
        if file.before != file.after
    ]
    if files:
        blocks.append(Bullets(files))
    if any(_group(proposal) == "command" for proposal in trim.proposals):
        blocks.append(Paragraph("The patch counts a new command's file, which loads only when it is called."))
    lines, tokens = trim.after.lines - trim.before.lines, trim.after.tokens - trim.before.tokens
    grown = []
    if lines > 0:
        grown.append(counted(lines, "line"))
    if tokens > 0:
        grown.append(f"about {counted(tokens, 'token')}")
    if grown:
        blocks.append(Paragraph([Span("Net growth:", "warn"), f" the instructions gain {listed(grown)}."]))
    if trim.max_lines is not None and trim.after.lines <= trim.max_lines:
        blocks.append(Paragraph(f"That is within the budget of {counted(trim.max_lines, 'line')}."))
    return section("Net impact", blocks)


def _row(name: str, change: Change) -> list[Text]:
    net = Span(f"{change.net:+,}" if change.net else "0", "strong")
    return [name, f"{change.added:,}", f"{change.removed:,}", net]


def _resized(before: Size, after: Size) -> str:
    lines = f"{before.lines:,} to {counted(after.lines, 'line')}"
    return f"{lines}, about {before.tokens:,} to {after.tokens:,} tokens"


def _next(trim: Trim, view: View) -> list[Block]:
    accepted = [proposal.id for proposal in trim.proposals if proposal.status == "accepted"]
    contested = [
        proposal.id for proposal in trim.proposals if proposal.status == "contested" and proposal.edits
    ]
    if not trim.closed or not (accepted or contested):
        return []
    blocks: list[Block] = [Paragraph("This run changed no file.")]
    if accepted:
        blocks.append(Command(f"To apply {listed(accepted)}:", view.command("apply", trim.case)))
    if contested:
        taken = next(proposal for proposal in trim.proposals if proposal.id == contested[0])
        chosen = [*(accepted_id for accepted_id in accepted if accepted_id != taken.overlaps), taken.id]
        way = " as well" if accepted else ""
        if taken.overlaps:
            way = f" in place of {taken.overlaps}"
        lead = f"To take {taken.id}{way}, name all that you want:"
        blocks.append(Command(lead, view.command("apply", trim.case, *chosen)))
    elif accepted[1:]:
        blocks.append(Command("Or only those you name:", view.command("apply", trim.case, accepted[0])))
    return blocks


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
    numbers = listed([str(number) for number in proposal.messages])
    cited = [
        message
        for message in (trim.conversation.cited if trim.conversation else ())
        if message.number in proposal.messages
    ]
    inside: list[Block] = [
        block
        for message in cited
        for block in (Paragraph(f"Message {message.number}, {message.role}:"), Code(message.text))
    ]
    summary: Text = [Span("Cites: ", "quiet"), f"message{'s' * (len(proposal.messages) > 1)} {numbers}"]
    return [*blocks, view.fold(summary, inside)]


def _last(proposal: Proposal, role: str) -> Position | None:
    return next((position for position in reversed(proposal.positions) if position.role == role), None)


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
        [
            Span(f"Round {position.round}, {position.role.title()}, {position.stance}: ", "quiet"),
            flat(position.reason),
        ]
        for position in proposal.positions
    ]
    return [*blocks, *([Bullets(said)] if said else [])]


def _said(label: str, words: str) -> Paragraph:
    return Paragraph([Span(f"{label}: ", "quiet"), flat(words) or "no reason given"])


def _glimpse(text: str) -> str:
    line = flat(text)
    return line if len(line) <= GLIMPSE else f"{line[:GLIMPSE].rstrip()} [...]"
