"""The report of a trim: what to add, cut and move out, what is left to the user, and the net impact.

Every figure is the outcome's, counted from the patch. Growth is said in the headline, a contested proposal
shows both sides, and the report always names the conversation that was read.
"""

from collections import Counter
from collections.abc import Sequence

from demur.cases.report import Report, View, awaited
from demur.features.trim import proposal_report
from demur.features.trim.protocol.outcome import Change, Draft, Proposal, Size, Trim
from demur.reports.blocks import Block, Bullets, Command, Paragraph, Span, Table, Text, literal, section
from demur.text import counted, listed

_AGENTS = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "OpenCode"}


def report(trim: Trim, view: View) -> Report:
    if trim.waiting:
        return Report(awaited(trim), [_conversation(trim)], [])

    def shown(title: str, *groups: str) -> list[Block]:
        own = [each for each in trim.proposals if _group(each) in groups]
        return section(title, [proposal_report.in_full(each, trim, view) for each in own])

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
    counts = Counter[str](each.status for each in trim.proposals)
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
    return [Paragraph(each) for each in said]


def _conversation(trim: Trim) -> Paragraph:
    read = trim.conversation
    if read is None:
        return Paragraph("No conversation was read, so only removals and corrections could stand.")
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
    inside = [block for each in drafts for block in proposal_report.drafted(each)]
    return section("Set aside", [view.fold(summary, inside)])


def _impact(trim: Trim) -> list[Block]:
    if not trim.patch:
        size = f"{counted(trim.before.lines, 'line')}, about {counted(trim.before.tokens, 'token')}"
        return section(
            "Net impact", [Paragraph(f"None. The instructions stay at {size}.")] if trim.files else []
        )
    changes = {"lines": trim.lines, "characters": trim.characters, "tokens (estimated)": trim.tokens}
    blocks: list[Block] = [
        Table(("the patch", "added", "removed", "net"), [_row(*each) for each in changes.items()])
    ]
    files: list[Text] = [
        [literal(each.path), f": {_resized(each.before, each.after)}"]
        for each in trim.files
        if each.before != each.after
    ]
    if files:
        blocks.append(Bullets(files))
    if any(_group(each) == "command" for each in trim.proposals):
        blocks.append(Paragraph("The patch counts a new command's file, which loads only when it is called."))
    lines, tokens = trim.after.lines - trim.before.lines, trim.after.tokens - trim.before.tokens
    grown = [counted(lines, "line")] * (lines > 0) + [f"about {counted(tokens, 'token')}"] * (tokens > 0)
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
    accepted = [each.id for each in trim.proposals if each.status == "accepted"]
    contested = [each.id for each in trim.proposals if each.status == "contested" and each.edits]
    if not trim.closed or not (accepted or contested):
        return []
    blocks: list[Block] = [Paragraph("This run changed no file.")]
    if accepted:
        blocks.append(Command(f"To apply {listed(accepted)}:", view.command("apply", trim.case)))
    if contested:
        taken = next(each for each in trim.proposals if each.id == contested[0])
        chosen = [*(each for each in accepted if each != taken.overlaps), taken.id]
        way = f" in place of {taken.overlaps}" if taken.overlaps else " as well" * bool(accepted)
        lead = f"To take {taken.id}{way}, name all that you want:"
        blocks.append(Command(lead, view.command("apply", trim.case, *chosen)))
    elif accepted[1:]:
        blocks.append(Command("Or only those you name:", view.command("apply", trim.case, accepted[0])))
    return blocks
