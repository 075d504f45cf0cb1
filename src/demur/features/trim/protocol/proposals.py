"""The state of a trim's proposals, the checks that each must pass, and the sizes of their edits.

Only the Critic's ruling accepts a proposal, and only the text that it ruled on. A changed proposal is checked
again and goes back to the Critic. A proposal must fit the file, and cite a message if it adds text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from demur.cases.prompts import listing
from demur.features.trim.protocol.models import Brief, Proposed, Response, Ruling
from demur.features.trim.protocol.outcome import Change, Draft, Ending, FileSize, Position, Size
from demur.features.trim.protocol.placement import Misfit, place
from demur.subjects.text.edits import Edit, overlaps, patch
from demur.subjects.text.instructions import Instructions
from demur.subjects.text.parts import estimate_tokens

MOST_PROPOSALS = 5
_HARSHEST_FIRST = ("reject", "revise", "accept")


@dataclass
class ProposalState:
    id: str
    first: Draft
    draft: Draft
    absorbed: tuple[str, ...] = ()
    """The text of merged proposals, which leaves the file with this one."""
    edits: tuple[Edit, ...] = ()
    positions: list[Position] = field(default_factory=list)
    ending: Ending | None = None
    note: str = ""
    merged_into: str | None = None
    overlaps: str | None = None

    def end(self, ending: Ending, note: str = "") -> None:
        self.ending, self.note = ending, note


class TrimState:
    def __init__(self, brief: Brief, citable: Sequence[int]) -> None:
        self._brief, self._citable = brief, set(citable)
        self.entries: list[ProposalState] = []
        self.set_aside: tuple[Draft, ...] = ()
        self.round = 0
        self.warnings: set[str] = set()

    @property
    def open(self) -> list[ProposalState]:
        return [entry for entry in self.entries if entry.ending is None]

    @property
    def standing(self) -> list[ProposalState]:
        """Those that are open or accepted."""
        return [entry for entry in self.entries if entry.ending in (None, "agreed")]

    def enter(self, proposals: Sequence[Proposed]) -> None:
        drafts = [
            Draft.model_validate(dict(proposal, messages=self._cited(proposal.messages)))
            for proposal in proposals
        ]
        self.set_aside = tuple(drafts[MOST_PROPOSALS:])
        for number, draft in enumerate(drafts[:MOST_PROPOSALS], 1):
            self.entries.append(ProposalState(f"P{number}", draft, draft))
            self._check(self.entries[-1])

    def rule(self, rulings: Sequence[Ruling]) -> None:
        for entry in self.open:
            own = [ruling for ruling in rulings if ruling.proposal == entry.id]
            if not own:
                entry.end("unheard", "The Critic did not rule on its latest version.")
                continue
            said = min(own, key=lambda ruling: _HARSHEST_FIRST.index(ruling.ruling))
            seat = self._brief.critic.name
            entry.positions.append(
                Position(round=self.round, role="critic", seat=seat, stance=said.ruling, reason=said.reason)
            )
            if said.ruling == "accept":
                entry.end("agreed")

    def answer(self, responses: Sequence[Response]) -> None:
        latest = {response.proposal: response for response in responses}
        answered = [(entry, latest[entry.id]) for entry in self.open if entry.id in latest]
        # Merges go first, so that a proposal withdrawn in favour of a merge is known as merged.
        for entry, said in sorted(answered, key=lambda pair: not self._merged_by(*pair)):
            self._apply_response(entry, said)
        for entry in self.open:
            if entry.id not in latest:
                entry.end("unheard", "The Improver gave no answer to the Critic.")

    def end_unsettled(self) -> None:
        for entry in self.open:
            if entry.positions[-2].stance == "maintain":
                entry.end("maintained", "The Improver maintained it, and the Critic still objects.")
            else:
                entry.end("unsettled", "The rounds ran out before the Critic accepted a revision.")

    def _apply_response(self, entry: ProposalState, said: Response) -> None:
        before, merged, argues = entry.draft, self._merged_by(entry, said), _has_new_argument(entry, said)
        revises = said.stance == "revise" or bool(merged)
        entry.positions.append(
            Position(
                round=self.round,
                role="improver",
                seat=self._brief.improver.name,
                stance="revise" if revises else said.stance,
                reason=said.reason,
                new=said.new if revises and said.new.strip() else None,
            )
        )
        if entry.ending:
            return
        if said.stance == "withdraw":
            entry.end("withdrawn", "The Improver withdrew it.")
            return
        cited = [*before.messages, *said.messages, *(n for entry in merged for n in entry.draft.messages)]
        draft = _revised(before, said) if revises else before
        entry.draft = draft.model_copy(update={"messages": self._cited(cited)})
        leaving = (text for entry in merged for text in (_replaced(entry.draft), *entry.absorbed))
        entry.absorbed = (*entry.absorbed, *filter(None, leaving))
        if entry.draft == before and not merged and not argues:
            entry.end("maintained", "The Improver maintained it with nothing new, against the Critic.")
        elif self._check(entry):
            for other in merged:
                other.end("merged", f"The Improver merged it into {entry.id}.")
                other.merged_into = entry.id
        elif merged:
            entry.note += f" So {listing([entry.id for entry in merged])} could not be merged into it."

    def _merged_by(self, entry: ProposalState, said: Response) -> list[ProposalState]:
        named = () if said.stance == "withdraw" or entry.ending else said.merges or ()
        return [other for other in self.standing if other.id in named and other is not entry]

    def _check(self, entry: ProposalState) -> bool:
        found = check(self._brief, entry.draft, entry.absorbed)
        if isinstance(found, Fault):
            entry.edits = ()
            entry.end(found.ending, found.note)
            return False
        entry.edits = found
        return True

    def _cited(self, numbers: Sequence[int]) -> tuple[int, ...]:
        return tuple(sorted(self._citable.intersection(numbers)))


def _revised(draft: Draft, said: Response) -> Draft:
    action = said.action or draft.action
    new = said.new if said.new.strip() else draft.new
    if action == "remove":
        new = ""
    changes = {"action": action, "new": new, "old": _replaced(draft)}
    if action == "add" and draft.action != "add":
        changes |= {"old": "", "after": draft.old}
    if action == "command" and not draft.name:
        # A revision has no field for a name, so the command's title gives it.
        title = next((line for line in new.splitlines() if _words(line)), "")
        changes["name"] = "-".join(re.findall(r"[^\W_]+", title.lower().removeprefix("description:"))[:4])
    return draft if (action, new) == (draft.action, draft.new) else draft.model_copy(update=changes)


def _replaced(draft: Draft) -> str:
    return "" if draft.action == "add" else draft.old


def _has_new_argument(entry: ProposalState, said: Response) -> bool:
    """Words alone earn one more ruling, once. Code cannot tell a third argument from a rewording."""
    earlier = [position for position in entry.positions if position.role == "improver"]
    heard = {
        _words(reason) for reason in ("", entry.first.reason, *(position.reason for position in earlier))
    }
    return _words(said.reason) not in heard and all(position.stance != "maintain" for position in earlier)


def _words(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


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
        return any(edit.path == cut.path and edit.start <= line < edit.end for edit in made)

    for is_taken, run in groupby(range(cut.start, cut.end), taken):
        if not is_taken:
            lines = list(run)
            yield Edit(path=cut.path, start=lines[0], end=lines[-1] + 1)


def _adds(brief: Brief, draft: Draft, absorbed: Sequence[str], edits: Sequence[Edit]) -> str | None:
    if draft.action == "add" and not absorbed:
        return "It is an addition"
    leaving = sum(len(text.strip()) for text in (_replaced(draft), *absorbed))
    if draft.action == "command":
        grows = not leaving or len(draft.new.strip()) > 2 * leaving + _COMMAND_SLACK
        return "Its command says much more than it takes from the file" if grows else None
    change = patch(brief.instructions.files, edits).own
    only_appends = change.lines.net > 0 and draft.old.strip() in draft.new
    slack = 0 if only_appends else min(max(leaving // 4, _LEAST_SLACK), _MOST_SLACK)
    gain = change.characters.net
    return f"It adds {gain:,} characters, which is more than a correction" if gain > slack else None


def sizes(instructions: Instructions, edits: Sequence[Edit]) -> tuple[FileSize, ...]:
    after = patch(instructions.files, edits).after
    return tuple(
        FileSize(path=file.path, before=_size(file.text), after=_size(after[file.path]))
        for file in instructions.files
    )


def total(file_sizes: Iterable[Size]) -> Size:
    parts = list(file_sizes)
    return Size(**{name: sum(getattr(part, name) for part in parts) for name in Size.model_fields})


def own_lines(instructions: Instructions, edits: Sequence[Edit]) -> Change:
    """In the instruction files, without a new command's."""
    return Change(**dict(patch(instructions.files, edits).own.lines))


def clash(these: Sequence[Edit], those: Sequence[Edit]) -> bool:
    return any(overlaps(a, b) for a in these for b in those)


def _size(text: str) -> Size:
    lines = text.removesuffix("\n").count("\n") + 1 if text else 0
    return Size(lines=lines, characters=len(text), tokens=estimate_tokens(text))
