"""Fitting text to a seat: how much it holds, how a subject is divided for it, and how words are cut.

A seat can see every cut. How the room is shared out is each protocol's own rule.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from demur.cases.prompts import fence, paragraphs
from demur.cases.protocol import SeatInfo
from demur.errors import DemurError
from demur.subjects.text.parts import CHARS_PER_TOKEN, Part, outline, split
from demur.subjects.text.queries import CheckResult
from demur.subjects.text.subject import Skipped, Subject

CheckT = TypeVar("CheckT", bound=CheckResult)

MOST_PARTS = 200
LEAST_PART = 300
"""With room for fewer characters than this, a seat cannot read a subject."""


class Divided(NamedTuple):
    parts: tuple[Part, ...]
    skipped: tuple[Skipped, ...]
    """All that no seat will be sent, with what the subject already lists."""
    materials: tuple[str, ...]
    """What a seat is shown of each part."""


def reply_tokens(seat: SeatInfo) -> int:
    return min(seat.max_output_tokens, seat.context_tokens // 4)


def capacity(seat: SeatInfo, reply: Callable[[SeatInfo], int] = reply_tokens) -> int:
    """How many characters the seat can be sent, beside the tokens kept for its reply."""
    return (seat.context_tokens - reply(seat)) * CHARS_PER_TOKEN


def divide(
    subject: Subject,
    seat: SeatInfo,
    room: int,
    outline_room: int,
    *,
    called: str,
    advice: str,
    note: Callable[[int, int], str | None] = lambda _number, _count: None,
) -> Divided:
    """Parts of `room` characters. Unless one part holds everything, each follows an outline of the whole.

    `note` gives the words that lead into a part. With too many parts, `DemurError` carries the `advice`.
    """
    division = split(subject, room)
    count = len(division.parts)
    if count > MOST_PARTS:
        raise DemurError(
            f"{called} needs {count:,} parts to fit seat {seat.name}, and the limit is {MOST_PARTS}. {advice}"
        )
    skipped = (*subject.skipped, *division.skipped)
    whole = fence("outline of the whole", outline(subject, outline_room)) if count > 1 or skipped else None
    materials = tuple(
        paragraphs(whole, note(part.number, count), fence(f"{called}: {subject.kind}", part.text))
        for part in division.parts
    )
    return Divided(tuple(division.parts), skipped, materials)


def cut(text: str, limit: int | None, mark: str = "[cut]") -> str:
    return text if limit is None or len(text) <= limit else f"{text[:limit]} {mark}"


def exhibit(label: str, limit: int | None, **said: str) -> str:
    """What somebody said, in a fence, with each field cut to the limit."""
    return fence(label, "\n".join(f"{name}: {cut(text, limit)}" for name, text in said.items() if text))


def describe_checks(checks: Sequence[CheckT], room: int, when: Callable[[CheckT], str] = lambda _: "") -> str:
    """How each check ended, and for a failed one as much of the end of its output as there is room for."""
    share = room // max(1, sum(check.result == "failed" for check in checks))
    said = []
    for check in checks:
        said.append(f"The check `{check.name}` {check.result.replace('_', ' ')}{when(check)}.")
        if check.result == "failed" and check.output and share:
            said.append(fence("the end of its output", check.output[-share:]))
    return paragraphs(*said)
