"""What code requires of a proposal before the Critic sees it.

It must fit the file, and whatever adds must cite a message, under whichever action it comes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from demur.features.trim.protocol.brief import Brief
from demur.features.trim.protocol.outcome import Draft, Ending
from demur.features.trim.protocol.placement import Misfit, place
from demur.features.trim.protocol.sizes import clash
from demur.subjects.text.edits import Edit, patch

_LEAST_SLACK, _MOST_SLACK = 40, 160
"""The characters that a correction may gain uncited: a quarter of what it replaces, within these."""
_COMMAND_SLACK = 300
"""Room for a command's title and description, beyond twice the text that it takes from the file."""


@dataclass(frozen=True)
class Fault:
    ending: Ending
    note: str


def check(brief: Brief, draft: Draft, absorbed: Sequence[str]) -> tuple[Edit, ...] | Fault:
    """The draft's edit, then those that remove what it absorbed."""
    own = place(brief.instructions, draft.action, draft.old, draft.new, draft.after, draft.name)
    if isinstance(own, Misfit):
        return Fault("misfit", own.reason)
    edits = [own]
    for text in absorbed:
        cut = place(brief.instructions, "remove", text)
        if isinstance(cut, Misfit):
            return Fault("misfit", cut.reason)
        if not clash([cut], edits):
            edits.append(cut)
        elif cut.lines:
            return Fault("misfit", "It merges proposals that change parts of the same line.")
        else:
            edits += list(_rest_of(cut, edits))
    if not draft.messages and (adds := _adds(brief, draft, absorbed, edits)):
        lacking = "cites no message that exists" if brief.conversation else "no conversation was read"
        return Fault("uncited", f"{adds}, and {lacking}.")
    return tuple(edits)


def _rest_of(cut: Edit, made: Sequence[Edit]) -> Iterator[Edit]:
    """The cut, less the lines that other edits already change."""

    def taken(line: int) -> bool:
        return any(each.path == cut.path and each.start <= line < each.end for each in made)

    for is_taken, run in groupby(range(cut.start, cut.end), taken):
        if not is_taken:
            lines = list(run)
            yield Edit(path=cut.path, start=lines[0], end=lines[-1] + 1)


def _adds(brief: Brief, draft: Draft, absorbed: Sequence[str], edits: Sequence[Edit]) -> str | None:
    if draft.action == "add" and not absorbed:
        return "It is an addition"
    leaving = sum(len(each.strip()) for each in (draft.old * (draft.action != "add"), *absorbed))
    if draft.action == "command":
        grows = not leaving or len(draft.new.strip()) > 2 * leaving + _COMMAND_SLACK
        return "Its command says much more than it takes from the file" if grows else None
    change = patch(brief.instructions, edits).own
    only_appends = change.lines.net > 0 and draft.old.strip() in draft.new
    slack = 0 if only_appends else min(max(leaving // 4, _LEAST_SLACK), _MOST_SLACK)
    gain = change.characters.net
    return f"It adds {gain:,} characters, which is more than a correction" if gain > slack else None
