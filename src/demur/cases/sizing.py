"""Fitting text to a seat: how much it holds, how a subject is divided for it, and how words are cut.

A seat can see every cut. How the room is shared out is each protocol's own rule.

Sizes are estimates, so a server may still refuse a turn. The floor then records that the turn was split, and
asks `smaller_turns` in its place. These depend only on the turn, so a replay arrives at the same ones.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

from demur.cases.prompts import fence, paragraphs
from demur.cases.protocol import Floor, ReplyT, SeatInfo, Split, T, Turn
from demur.errors import DemurError
from demur.subjects.text.parts import CHARS_PER_TOKEN, Part, estimate_tokens, outline, split
from demur.subjects.text.queries import CheckResult
from demur.subjects.text.subject import Skipped, Subject

CheckT = TypeVar("CheckT", bound=CheckResult)

MOST_PARTS = 200
LEAST_PART = 300
"""With room for fewer characters than this, a seat cannot read a subject."""
SMALLER = 0.6
"""The share of its size at which a request is sent again when the seat refuses it as too long."""
_CLEARLY_SHORTER = 0.9
_LESS_CONTEXT = (
    "Some context was shortened or left out so that this request fits. "
    "If what is shown is not enough to decide, say so and do not guess."
)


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


@dataclass(frozen=True)
class Fitted(Generic[T, ReplyT]):
    """One request of `ask_to_fit`, and its reply. The reply is None if the request failed."""

    items: Sequence[T]
    seat: SeatInfo
    """The seat that the request was built for: the real one, or a copy with less room."""
    is_shortened: bool
    reply: ReplyT | None

    @property
    def warnings(self) -> tuple[str, ...]:
        warning = (
            f"A request was too long for seat {self.seat.name}, so the seat was shown less context. "
            "A model with more context_tokens would see all of it."
        )
        return (warning,) if self.is_shortened and self.reply is not None else ()


@dataclass(frozen=True, kw_only=True)
class _ItemSplit(Split[ReplyT]):
    """A split that remembers what its turn was built from."""

    items: Sequence[Any]
    built_for: SeatInfo


async def ask_to_fit(
    floor: Floor, seat: SeatInfo, items: Sequence[T], build: Callable[[SeatInfo, Sequence[T]], Turn[ReplyT]]
) -> list[Fitted[T, ReplyT]]:
    """Ask about the items, such as claims, in one request or in as many smaller ones as the seat needs.

    `build` makes the turn for some of the items and for a seat, which may be a copy with less room or none.
    It must have no side effect, and must keep what a sound answer needs even if that does not fit. Take from
    each reply only what it says of its own items. After a failure, some items may not have been asked about.
    """
    fitted = []
    for piece in await floor.ask_in_pieces(_with_split(build, items, seat, seat, is_shortened=False)):
        made = piece.turn.split
        assert isinstance(made, _ItemSplit)
        fitted.append(Fitted(made.items, made.built_for, made.built_for != seat, piece.reply))
    return fitted


async def ask_whole_or_shortened(
    floor: Floor, seat: SeatInfo, build: Callable[[SeatInfo], Turn[ReplyT]]
) -> Fitted[None, ReplyT]:
    """`ask_to_fit` for a request that has no items to divide, and so can only have less context."""
    [fitted] = await ask_to_fit(floor, seat, [None], lambda sized, _: build(sized))
    return fitted


def _with_split(
    build: Callable[[SeatInfo, Sequence[T]], Turn[ReplyT]],
    items: Sequence[T],
    seat: SeatInfo,
    built_for: SeatInfo,
    *,
    is_shortened: bool,
) -> Turn[ReplyT]:
    """The turn on these items, with its next step down: half of the items, or else less context.

    Each step has fewer items, is clearly shorter, or is built for no room at all, so the steps end.
    """
    turn = build(built_for, items)
    if is_shortened:
        turn = replace(turn, task=f"\n\n{paragraphs(turn.task.lstrip(), _LESS_CONTEXT)}")

    def step_down(share: float) -> list[Turn[ReplyT]]:
        room, goal = int(share * turn.size), _CLEARLY_SHORTER * turn.size
        # A share below the usual one was measured: the server read only so much, and dropped the rest.
        known = _with_room(seat, room) if share < SMALLER else seat
        middle = len(items) // 2
        halves = [
            _with_split(build, half, known, built_for, is_shortened=is_shortened)
            for half in ((items[:middle], items[middle:]) if middle else ())
        ]
        # The floor gives up if the first fails, so the shortest goes first.
        halves.sort(key=lambda half: half.size)
        if halves and halves[-1].size <= goal:
            return halves
        while True:
            room = room if room >= LEAST_PART else 0
            shorter = _with_split(build, items, known, _with_room(seat, room), is_shortened=True)
            if shorter.size <= goal:
                return [shorter]
            if not room:
                return halves or ([shorter] if shorter.size < turn.size else [])
            room = int(room * SMALLER)

    return replace(turn, split=_ItemSplit(step_down, seat=seat, items=items, built_for=built_for))


def _with_room(seat: SeatInfo, characters: int) -> SeatInfo:
    return seat.model_copy(update={"context_tokens": characters // CHARS_PER_TOKEN, "max_output_tokens": 0})


def smaller_turns(turn: Turn[ReplyT], share: float) -> list[Turn[ReplyT]]:
    """The turns that take the place of one that is too long. Empty if it cannot be made smaller."""
    if turn.split is None or share <= 0:
        return []
    pieces = turn.split.turns(share)
    longest = max((len(piece.material + piece.task) for piece in pieces), default=0)
    is_progress = turn.split.seat or longest <= _CLEARLY_SHORTER * len(turn.material + turn.task)
    if not is_progress or len(pieces) > MOST_PARTS:
        return []
    return [
        replace(piece, key=f"{turn.key}/piece-{number}", max_output_tokens=turn.max_output_tokens)
        for number, piece in enumerate(pieces, 1)
    ]


def with_shorter_task(turn: Turn[ReplyT], share: float, task: Callable[[int], str]) -> Turn[ReplyT] | None:
    """The turn with the task for less room, if the task is its longer part and this helps enough."""
    shorter = replace(turn, task=task(int(share * len(turn.task))))
    helps = len(shorter.material + shorter.task) <= _CLEARLY_SHORTER * len(turn.material + turn.task)
    return shorter if helps and len(turn.task) > len(turn.material) else None


def why_unsendable(turn: Turn[Any], seat: SeatInfo) -> str | None:
    """Why a turn that cannot be made smaller is not sent. A server may cut such a prompt and not say so.

    One that only takes room from the reply is sent, since the estimate of its size may be too high.
    """
    tokens = turn.size // CHARS_PER_TOKEN
    if tokens <= seat.context_tokens:
        return None
    return (
        f"even the smallest request has about {tokens:,} tokens, and the seat holds {seat.context_tokens:,}. "
        "Use a larger model, or raise the seat's context_tokens if the model and its server take more."
    )


def why_unread(sent: str, counted: int | None) -> str | None:
    """The problem, if a server's count of tokens shows that it dropped what did not fit and said nothing.

    No tokenizer packs ten characters in a token. A smaller loss shows in a count that stops at a context
    size, which is a power of two, give or take the tokens that the server keeps.
    """
    if len(sent) <= 16_000 or counted is None or counted < 512:
        return None
    estimate = estimate_tokens(sent)
    stops_at_limit = counted < estimate and any((counted - kept).bit_count() == 1 for kept in range(-1, 3))
    if not (stops_at_limit or counted < len(sent) / 10):
        return None
    return (
        f"the server read only {counted:,} tokens of a prompt of about {estimate:,}. "
        "Raise the server's context size, or set the seat's context_tokens to what it really takes."
    )


def is_shown_in(part: Part, material: str) -> bool:
    """Whether the material has each line of the part's documents, and each changed line of its diff."""
    needed: Counter[str] = Counter()
    for piece in part.pieces:
        lines = piece.text.split("\n")[1:-1]
        is_diff = not piece.text.startswith("=== ")
        needed.update(line for line in lines if not is_diff or line.startswith(("+", "-")))
    return needed <= Counter(material.split("\n"))


def advise_on_refusal(context_tokens: int) -> str:
    """The fix when a seat refuses even the smallest request. The room asked for the reply may be to blame."""
    return (
        "It cannot be made shorter. Use a larger model, or raise the server's context size and the seat's "
        f"context_tokens. If the model holds fewer than {context_tokens:,} tokens, first set context_tokens "
        "to its real size, so that less is kept for the reply."
    )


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


def cut_to_fit(text: Callable[[int | None], str], room: int, limits: Sequence[int]) -> str:
    """The text whole if it fits, or else with the first limit on its fields that does, or with the last."""
    for limit in (None, *limits):
        if len(fitted := text(limit)) <= room:
            break
    return fitted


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
