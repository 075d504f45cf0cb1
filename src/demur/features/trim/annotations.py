"""A trim as annotations at files and lines, for SARIF and GitHub Actions."""

from collections.abc import Iterator

from demur.features.trim.protocol.outcome import Proposal, Trim
from demur.reports.annotations import (
    Annotation,
    Location,
    Rule,
    with_fingerprints,
)

RULES = {
    "trim/proposal": Rule("A change to an instruction file", "Make it with: demur apply CASE ID"),
    "trim/over-budget": Rule("The instructions are over budget", "Cut them, or raise the budget."),
}


def annotate(trim: Trim) -> list[Annotation]:
    """The proposals that can be applied, and an error if the files stay over budget."""
    return with_fingerprints(_proposals(trim))


def _proposals(trim: Trim) -> Iterator[Annotation]:
    for proposal in trim.proposals:
        if proposal.status in ("accepted", "contested"):
            said = [f"{one.seat} ({one.stance}): {one.reason}" for one in proposal.positions]
            texts = [
                f"{name}: {text}" for name, text in (("Old", proposal.old), ("New", proposal.new)) if text
            ]
            title = f"{proposal.status.title()} proposal ({proposal.action}): {proposal.reason}"
            body = "\n".join(filter(None, [*texts, *said, proposal.note]))
            yield Annotation(
                "trim/proposal",
                "note",
                title,
                body,
                _edited(trim, proposal),
                proposal.old or proposal.new,
                proposal.id,
            )
    if trim.verdict == "over_budget":
        title = f"The instructions would have {trim.after.lines} lines, and the budget is {trim.max_lines}."
        yield Annotation("trim/over-budget", "error", title, "", Location(trim.file), "")


def _edited(trim: Trim, proposal: Proposal) -> Location:
    for edit in proposal.edits:
        if edit.path:
            return Location(edit.path, min(edit.start + 1, edit.end) or 1, edit.end or 1)
    return Location(trim.file)
