"""What the seat is shown, in the room that it has. Whatever is left out is said, to it and to its readers."""

from collections.abc import Sequence
from typing import NamedTuple

from demur.cases.prompts import fence, listing, paragraphs
from demur.cases.protocol import SeatInfo
from demur.cases.sizing import capacity
from demur.errors import DemurError
from demur.features.channel.post.protocol.models import Brief, Message
from demur.subjects.text.parts import outline, split
from demur.subjects.text.queries import CheckResult

_FRAMING = 4000
"""Characters of instructions, headings and the fences that are not counted one by one."""
_LEAST_ROOM = 2000
_LEAST_BODY = 300
_AROUND_A_BODY = 250


class Shown(NamedTuple):
    text: str
    gaps: tuple[str, ...] = ()


def check_room(seat: SeatInfo, instructions: str | None = None) -> None:
    """Raises `DemurError` when the seat cannot hold a thread."""
    if _room(seat, instructions) < _LEAST_ROOM:
        raise DemurError(
            f"seat {seat.name} holds {seat.context_tokens:,} tokens, which leaves no room for the thread. "
            "Raise its context_tokens, shorten its instructions, or use a larger model."
        )


def _room(seat: SeatInfo, instructions: str | None) -> int:
    return capacity(seat) - _FRAMING - len(instructions or "")


def show(brief: Brief, seat: SeatInfo, checks: Sequence[CheckResult]) -> Shown:
    """The history comes first and the facts last, so that they are read as its correction."""
    room = max(_room(seat, brief.instructions), _LEAST_ROOM)
    git, ran = _git(brief.git, room // 6), _checks(brief, checks, room // 6)
    room -= len(git.text) + len(ran)
    thread = _thread(brief.messages, room // 2 if brief.subject else room)
    change = _change(brief, room - len(thread.text))
    text = paragraphs(
        *("# The thread, oldest first", thread.text),
        *("# What git says now", git.text),
        *("# The change in question", change.text),
        *("# Checks", ran),
    )
    return Shown(text + "\n\n", (*thread.gaps, *git.gaps, *change.gaps))


def _thread(messages: Sequence[Message], room: int) -> Shown:
    """The first and the latest messages stay, and the longest bodies lose their middles."""
    most = max(2, room // (_LEAST_BODY + _AROUND_A_BODY))
    dropped = messages[1 : 1 + max(0, len(messages) - most)]
    kept = [*messages[:1], *messages[1 + len(dropped) :]]
    texts = [paragraphs(message.refs and f"refs: {message.refs}", message.body) for message in kept]
    longest = max(_LEAST_BODY, _level([len(text) for text in texts], room - _AROUND_A_BODY * len(kept)))
    cut = [message for message, text in zip(kept, texts, strict=True) if len(text) > longest]
    gaps = [
        f"For lack of room, {listing([f'MSG-{message.number}' for message in some])} {how}."
        for some, how in ((dropped, "could not be shown"), (cut, "could be shown only in part"))
        if some
    ]
    fences = [fence(_label(message), _cut(text, longest)) for message, text in zip(kept, texts, strict=True)]
    return Shown(paragraphs(*gaps, *fences), tuple(gaps))


def _level(sizes: Sequence[int], room: int) -> int:
    """The greatest length to which the longer texts can be cut so that all fit."""
    for at, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - at)):
            return share
        room -= size
    return max(sizes, default=0)


def _label(message: Message) -> str:
    notes = [f"MSG-{message.number}, {message.type} from {message.sender} at {message.time[:40]}"]
    if message.corrects:
        notes.append(f"corrects MSG-{message.corrects}")
    if message.corrected_by:
        notes.append(f"CORRECTED by {listing([f'MSG-{number}' for number in message.corrected_by])}")
    return "; ".join(notes)


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room // 2]}\n[cut]\n{text[-(room // 2) :]}"


def _git(said: str, room: int) -> Shown:
    if not said:
        return Shown("Nothing was looked up, so the state of every branch and commit is unknown to you.")
    gaps = ("For lack of room, what git said could be shown only in part.",) if len(said) > room else ()
    return Shown(paragraphs(*gaps, fence("looked up by code just now", _cut(said, room))), gaps)


def _change(brief: Brief, room: int) -> Shown:
    if (subject := brief.subject) is None:
        return Shown(f"There is no diff: {brief.scope}.")
    division = split(subject, room * 7 // 8)
    if len(division.parts) > 1 or division.skipped:
        gap = "The diff did not fit, so only an outline of it was shown."
        can = "Read the files in your copy" if brief.seat.explores else "You cannot judge the code from this"
        lead = f"This is {brief.scope}. {gap} {can}, and say what you have not read."
        return Shown(paragraphs(lead, fence("outline, not the diff", outline(subject, room))), (gap,))
    left_out = "\n".join(f"{skipped.file}: {skipped.reason}" for skipped in subject.skipped)
    unread = [skipped.file for skipped in subject.skipped if not skipped.harmless]
    text = paragraphs(
        f"This is {brief.scope}.",
        *(fence("diff", part.text) for part in division.parts),
        left_out and fence("changed, but left out of the diff", _cut(left_out, room // 8)),
    )
    return Shown(text, (f"The diff left out {listing(unread)}.",) if unread else ())


def _checks(brief: Brief, checks: Sequence[CheckResult], room: int) -> str:
    if not checks:
        return "No check was run" + (", since there is no commit to run one on." if brief.checks else ".")
    said = []
    for check in checks:
        said.append(f"Code ran the check `{check.name}` on that commit: it {check.result.replace('_', ' ')}.")
        output = paragraphs(check.output.strip(), f"({check.detail})")
        said.append(fence("the end of its output", output[-max(1, room // len(checks)) :]))
    return paragraphs(*said)
