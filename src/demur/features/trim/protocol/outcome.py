"""The outcome of a trim. Every figure is counted from the patch, which has not been applied."""

from typing import Literal

from demur.cases.outcome import Outcome
from demur.model import Frozen
from demur.subjects.text.edits import ChangeSet, Edit, OfferedChange
from demur.subjects.text.instructions import Instructions

Action = Literal["add", "remove", "rewrite", "command"]
Priority = Literal["high", "medium"]
Status = Literal["accepted", "rejected", "contested", "unsupported"]
Ending = Literal[
    "agreed",  # accepted
    "withdrawn",  # rejected
    "merged",  # rejected
    "maintained",  # contested
    "unsettled",  # contested: the rounds ran out
    "unheard",  # contested: a ruling or an answer never came
    "overlap",  # contested: accepted, but it changes the same text as one in the patch
    "misfit",  # unsupported: code could not place it in the file
    "uncited",  # unsupported: it adds text and cites no message that exists
]


class Change(Frozen):
    added: int = 0
    removed: int = 0
    net: int = 0


class Size(Frozen):
    lines: int = 0
    characters: int = 0
    tokens: int = 0
    """An estimate."""


class FileSize(Frozen):
    """One instruction file, as it is and as the patch would leave it."""

    path: str
    before: Size
    after: Size


class Position(Frozen):
    """One thing that a seat said of a proposal."""

    round: int
    role: Literal["improver", "critic"]
    seat: str
    stance: Literal["accept", "revise", "reject", "maintain", "withdraw"]
    reason: str
    new: str | None = None
    """The text that a revision offered."""


class Draft(Frozen):
    """A change in the Improver's words."""

    action: Action
    old: str = ""
    new: str = ""
    after: str | None = None
    name: str | None = None
    priority: Priority = "medium"
    reason: str = ""
    messages: tuple[int, ...] = ()


class Proposal(Draft):
    """In its final form. `messages` holds only those that exist, and `reason` is the Improver's first."""

    id: str
    status: Status
    ending: Ending
    note: str = ""
    """A sentence by code on how it ended. Empty when the seats simply agreed."""
    first: Draft | None = None
    """As first proposed, if it was revised."""
    positions: tuple[Position, ...] = ()
    """The debate, in order."""
    merged_into: str | None = None
    overlaps: str | None = None
    """The proposal in the patch that kept this one out."""
    edits: tuple[Edit, ...] = ()
    """All or none are applied: its own, then the removals of those it merged. Empty when unsupported."""
    lines: Change = Change()
    """Of this proposal alone, in the instruction files."""


class Cited(Frozen):
    number: int
    role: str
    text: str


class ConversationRead(Frozen):
    agent: str
    source: str
    messages: int
    """How many were read."""
    shown: int
    """How many of those fitted the Improver."""
    cited: tuple[Cited, ...] = ()


class Trim(Outcome):
    """The verdict is the first that holds of waiting, incomplete, over_budget and done."""

    protocol: str = "trim"
    file: str = ""
    """From the top of the project, like every path here."""
    improver: str = ""
    critic: str = ""
    conversation: ConversationRead | None = None
    rounds: int = 0
    """How many critiques were asked for."""
    proposals: tuple[Proposal, ...] = ()
    set_aside: tuple[Draft, ...] = ()
    """Those beyond the fifth, which the Critic never saw."""
    patch: str = ""
    """The accepted proposals, for `git apply` at the top of the project."""
    lines: Change = Change()
    """Of the whole patch, new command files included, as are `characters` and `tokens`."""
    characters: Change = Change()
    tokens: Change = Change()
    files: tuple[FileSize, ...] = ()
    before: Size = Size()
    """All instruction files together. A command's file is loaded only on demand, and is not among them."""
    after: Size = Size()
    max_lines: int | None = None
    instructions: Instructions | None = None
    """The files that the edits were placed in."""

    def offer(self) -> ChangeSet | None:
        changes = (
            OfferedChange(
                id=proposal.id, status=proposal.status, reason=proposal.reason, edits=proposal.edits
            )
            for proposal in self.proposals
        )
        if self.instructions is None:
            return None
        return ChangeSet(changes=tuple(changes), files=self.instructions.files, root=self.instructions.root)
