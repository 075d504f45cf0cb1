"""What each seat is shown. The files always go whole; the conversation, outline and facts give way."""

from collections.abc import Sequence
from dataclasses import dataclass

from demur.cases.prompts import fence, paragraphs
from demur.cases.protocol import SeatInfo
from demur.cases.sizing import capacity
from demur.errors import DemurError
from demur.features.trim.protocol.brief import Brief
from demur.features.trim.protocol.conversation import Message
from demur.features.trim.protocol.sizes import sizes, total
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


def plan(brief: Brief) -> Plan:
    """Raises `DemurError` when a seat cannot hold the files."""
    files = _files(brief)
    spare = min(_spare(seat, files) for seat in (brief.improver, brief.critic))
    facts = _first(brief.facts, spare // 5)
    outline = _first(brief.outline, spare // 8)
    shared = paragraphs(
        files,
        fence("what an audit by code found", "\n".join(facts)) if facts else None,
        fence("outline of the project", "\n".join(outline)) if outline else None,
    )
    whole = brief.conversation.messages if brief.conversation else ()
    # Half of what is left is kept for the debate, which follows the same material.
    messages = fitted(whole, (room(brief.improver) - len(shared)) // 2)
    warnings = []
    if messages != whole:
        warnings.append(
            f"The conversation was shortened to fit seat {brief.improver.name}, which saw "
            f"{len(messages)} of {len(whole)} messages, some perhaps in part. A larger model would see all."
        )
    if facts != brief.facts or outline != brief.outline:
        warnings.append("The audit's findings or the project's outline were shortened to fit the seats.")
    return Plan(paragraphs(shared, *map(quoted, messages)), shared, messages, tuple(warnings))


def room(seat: SeatInfo) -> int:
    """The characters that the material and the debate may take together."""
    return capacity(seat) - FRAMING


def quoted(message: Message) -> str:
    return fence(f"message {message.number} ({message.role})", message.text)


def fitted(messages: Sequence[Message], characters: int) -> tuple[Message, ...]:
    """The longest are shortened first. Only then are the oldest left out."""
    kept = list(messages)
    most = max((len(each.text) for each in kept), default=0)
    while kept and sum(min(len(each.text), most) + _FENCE for each in kept) > characters:
        if most > _SHORTEST_MESSAGE:
            most = max(most * 4 // 5, _SHORTEST_MESSAGE)
        else:
            del kept[0]
    return tuple(each.model_copy(update={"text": shortened(each.text, most)}) for each in kept)


def shortened(text: str, most: int) -> str:
    gap = " [... left out ...] "
    half = max((most - len(gap)) // 2, 1)
    return text if len(text) <= most else f"{text[:half]}{gap}{text[-half:]}"


def _files(brief: Brief) -> str:
    size = (
        f"The instructions have {total(each.before for each in sizes(brief.instructions, ())).lines} lines."
    )
    if brief.max_lines is not None:
        size += f" The owner's budget is {brief.max_lines} lines, which the result must not exceed."
    shown = (fence(f"instruction file {each.path}", each.text) for each in brief.instructions.files)
    return paragraphs(*shown, size)


def _spare(seat: SeatInfo, files: str) -> int:
    spare = room(seat) - len(files)
    if spare < _LEAST_ROOM:
        raise DemurError(
            f"seat {seat.name} holds {seat.context_tokens:,} tokens: too few for about "
            f"{estimate_tokens(files):,} of instructions, the debate and a reply. The files are never cut to "
            "fit. Raise its context_tokens, or seat a larger model."
        )
    return spare


def _first(lines: tuple[str, ...], characters: int) -> tuple[str, ...]:
    for count, line in enumerate(lines):
        characters -= len(line) + 1
        if characters < _FENCE:
            return (*lines[:count], f"and {len(lines) - count} more") if count else ()
    return lines
