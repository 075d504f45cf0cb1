"""The requests of a trim, sized to fit each seat.

The instruction files and a proposal's new text are always sent whole. The conversation, the outline and the
audit's findings are shortened if needed, and proposals are divided among requests.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from demur.cases.prompts import fence, listing, paragraphs, prompts
from demur.cases.protocol import ReplyT, SeatInfo, Turn
from demur.cases.sizing import capacity, reply_tokens
from demur.errors import DemurError
from demur.features.trim.protocol.models import Brief, Critique, Message, Proposals, Revision
from demur.features.trim.protocol.proposals import ProposalState, TrimState, clash, own_lines, sizes, total
from demur.subjects.text.parts import estimate_tokens

FRAMING = 2500
"""Characters of instructions and headings."""
_LEAST_ROOM = 1500
_SHORTEST_MESSAGE = 300
_FENCE = 90


@dataclass(frozen=True)
class Plan:
    for_improver: str
    for_critic: str
    messages: tuple[Message, ...]
    """As the Improver sees them. No other can be cited."""
    warnings: tuple[str, ...]
    most: int
    """The most characters that a request may have, whichever seat it is for."""


def plan(brief: Brief) -> Plan:
    """Raises `DemurError` when a seat cannot hold the files."""
    for seat in (brief.improver, brief.critic):
        _check_room(seat, _files(brief))
    return plan_within(brief, room(brief.improver))


def plan_within(brief: Brief, most: int) -> Plan:
    """The plan for requests of at most so many characters, as far as the files allow that."""
    files = _files(brief)
    spare = min(most, room(brief.improver), room(brief.critic)) - len(files)
    facts = _first(brief.facts, spare // 5)
    outline = _first(brief.outline, spare // 8)
    shared = paragraphs(
        files,
        fence("what an audit by code found", "\n".join(facts)) if facts else None,
        fence("outline of the project", "\n".join(outline)) if outline else None,
    )
    whole = brief.conversation.messages if brief.conversation else ()
    # Half of what is left is kept for the debate, which follows the same material.
    messages = fitted(whole, (most - len(shared)) // 2)
    warnings = []
    if messages != whole:
        warnings.append(
            f"The conversation was shortened to fit seat {brief.improver.name}, which saw "
            f"{len(messages)} of {len(whole)} messages, some perhaps in part. A larger model would see all."
        )
    if facts != brief.facts or outline != brief.outline:
        warnings.append("The audit's findings or the project's outline were shortened to fit the seats.")
    return Plan(paragraphs(shared, *map(quoted, messages)), shared, messages, tuple(warnings), most)


def room(seat: SeatInfo) -> int:
    """The characters that the material and the debate may take together."""
    return capacity(seat) - FRAMING


def quoted(message: Message) -> str:
    return fence(f"message {message.number} ({message.role})", message.text)


def fitted(messages: Sequence[Message], characters: int) -> tuple[Message, ...]:
    """The longest are shortened first. Only then are the oldest left out."""
    kept = list(messages)
    most = max((len(message.text) for message in kept), default=0)
    while kept and sum(min(len(message.text), most) + _FENCE for message in kept) > characters:
        if most > _SHORTEST_MESSAGE:
            most = max(most * 4 // 5, _SHORTEST_MESSAGE)
        else:
            del kept[0]
    return tuple(message.model_copy(update={"text": shortened(message.text, most)}) for message in kept)


def shortened(text: str, most: int) -> str:
    gap = " [... left out ...] "
    half = max((most - len(gap)) // 2, 1)
    return text if len(text) <= most else f"{text[:half]}{gap}{text[-half:]}"


def _files(brief: Brief) -> str:
    size = (
        f"The instructions have {total(file.before for file in sizes(brief.instructions, ())).lines} lines."
    )
    if brief.max_lines is not None:
        size += f" The owner's budget is {brief.max_lines} lines, which the result must not exceed."
    shown = (fence(f"instruction file {file.path}", file.text) for file in brief.instructions.files)
    return paragraphs(*shown, size)


def _check_room(seat: SeatInfo, files: str) -> None:
    if room(seat) - len(files) < _LEAST_ROOM:
        raise DemurError(
            f"seat {seat.name} holds {seat.context_tokens:,} tokens: too few for about "
            f"{estimate_tokens(files):,} of instructions, the debate and a reply. The files are never cut to "
            "fit. Raise its context_tokens, or use a larger model."
        )


def _first(lines: tuple[str, ...], characters: int) -> tuple[str, ...]:
    for count, line in enumerate(lines):
        characters -= len(line) + 1
        if characters < _FENCE:
            return (*lines[:count], f"and {len(lines) - count} more") if count else ()
    return lines


_prompt = prompts(__package__)
MOST_ROUNDS = 3
_LENGTHS = (1_000_000, 2000, 600, 200, 80)
"""Tried in turn for reasons, and for text that the files show anyway."""
_ROOM_FOR_A_MESSAGE = 400


def proposals_turn(brief: Brief, seat: SeatInfo) -> Turn[Proposals]:
    planned = plan_within(brief, room(seat))
    task = _prompt("proposals", evidence=_prompt("citing" if planned.messages else "unciting"))
    return _turn("proposals", brief.improver, "improver", planned.for_improver, task, Proposals, {})


def fits_critic(brief: Brief, state: TrimState, entry: ProposalState) -> bool:
    """Whether the Critic is estimated to hold this proposal and its evidence beside the files."""
    free = room(brief.critic) - len(_files(brief)) - _least_room(_cited(brief, [entry]))
    return len(_shown(brief, state, [entry], free)) <= free


def critique_turn(
    brief: Brief, state: TrimState, seat: SeatInfo, entries: Sequence[ProposalState]
) -> Turn[Critique]:
    """However little room there is, no message that a proposal cites is left out."""
    material = plan_within(brief, room(seat)).for_critic
    free, cited = room(seat) - len(material), _cited(brief, entries)
    shown = _shown(brief, state, entries, free - _least_room(cited))
    ids = [entry.id for entry in entries]
    asked = _prompt("critique", round=str(state.round), rounds=str(MOST_ROUNDS), ids=listing(ids))
    task = paragraphs(*map(quoted, fitted(cited, max(free - len(shown), _least_room(cited)))), shown, asked)
    key = f"round-{state.round}/critique"
    return _turn(key, brief.critic, "critic", material, task, Critique, {"proposal": ids})


def _cited(brief: Brief, entries: Sequence[ProposalState]) -> list[Message]:
    numbers = {number for entry in entries for number in entry.draft.messages}
    whole = brief.conversation.messages if brief.conversation else ()
    return [message for message in whole if message.number in numbers]


def _least_room(messages: Sequence[Message]) -> int:
    return sum(min(len(message.text) + 100, _ROOM_FOR_A_MESSAGE) for message in messages)


def revision_turn(
    brief: Brief, first: Plan, state: TrimState, seat: SeatInfo, entries: Sequence[ProposalState]
) -> Turn[Revision]:
    """`first` is the plan with which the proposals were made. No other message can be cited."""
    planned = plan_within(brief, min(first.most, room(seat)))
    ids = [entry.id for entry in entries]
    visible = [entry for entry in state.standing if entry.ending or entry in entries]
    shown = _shown(brief, state, visible, room(seat) - len(planned.for_improver))
    asked = _prompt("revision", ids=listing(ids), left=str(MOST_ROUNDS - state.round))
    task = paragraphs(shown, asked, _prompt("citing" if planned.messages else "unciting"))
    key = f"round-{state.round}/revision"
    choices = {"proposal": ids, "merges": [entry.id for entry in visible]}
    return _turn(key, brief.improver, "improver", planned.for_improver, task, Revision, choices)


def _shown(brief: Brief, state: TrimState, entries: Sequence[ProposalState], characters: int) -> str:
    others = [entry for entry in state.standing if entry.ending and entry not in entries]
    settled = [f"{entry.id} is already accepted: {_summary(brief, entry)}." for entry in others]
    for most in _LENGTHS:
        text = paragraphs(*(_describe_proposal(brief, state, entry, most) for entry in entries), *settled)
        if len(text) <= characters:
            break
    return text


def _describe_proposal(brief: Brief, state: TrimState, entry: ProposalState, most: int) -> str:
    draft = entry.draft
    rivals = [other.id for other in state.standing if other is not entry and clash(other.edits, entry.edits)]
    cites = f"messages {', '.join(map(str, draft.messages))}" if draft.messages else "no message"
    heading = f"{entry.id}{' (accepted)' if entry.ending else ''}: {_summary(brief, entry)}; cites {cites}."
    if rivals:
        heading += f" It changes the same text as {listing(rivals)}, so only one can enter the patch."
    adds = draft.action == "add"
    texts = [
        ("name", draft.name if draft.action == "command" else ""),
        ("inserted after" if adds else "old", shortened((draft.after or "") if adds else draft.old, most)),
        *(("also removes, by a merge", shortened(text, most)) for text in entry.absorbed),
        ("new", "" if draft.action == "remove" else draft.new),
        ("the Improver's reason", shortened(draft.reason, most)),
        *(
            (
                f"round {position.round}, {position.role}: {position.stance}",
                shortened(position.reason, most) or "(no reason)",
            )
            for position in entry.positions
        ),
    ]
    return "\n".join([heading, *(fence(f"{entry.id} {label}", text) for label, text in texts if text)])


def _summary(brief: Brief, entry: ProposalState) -> str:
    lines = own_lines(brief.instructions, entry.edits)
    return f"{entry.draft.action}, {entry.draft.priority} priority, {lines.net:+} lines"


def _turn(
    key: str,
    seat: SeatInfo,
    role: str,
    material: str,
    task: str,
    reply: type[ReplyT],
    choices: dict[str, list[str]],
) -> Turn[ReplyT]:
    return Turn(
        key=key,
        seat=seat.name,
        kind=key.rpartition("/")[2],
        system=_prompt(role),
        material=material,
        task=task,
        reply=reply,
        choices=choices,
        max_output_tokens=reply_tokens(seat),
    )
