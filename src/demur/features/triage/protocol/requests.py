"""The requests of a triage: which comments go together, and the text that a seat gets for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from demur.cases.prompts import fence, paragraphs, prompts
from demur.cases.protocol import SeatInfo, Split, Turn
from demur.cases.sizing import exhibit
from demur.features.review.protocol import lookups, requests
from demur.features.review.protocol.claims import OpenClaim
from demur.features.review.protocol.excerpts import AROUND, Excerpts
from demur.features.review.protocol.state import ReviewState
from demur.features.triage.protocol.models import LocatedComment, TriageReply

prompt = prompts(__package__)

MOST_IN_BATCH = 10
LONGEST_SHOWN = 6000
"""Characters of one comment that a seat is sent."""
_LOOKUP_ROOM = 1500
"""Characters of looked-up code for each comment."""


class Question(NamedTuple):
    """A comment to ask about, also in the form that review's excerpts and lookups take."""

    located: LocatedComment
    claim: OpenClaim


def make_batches(
    state: ReviewState, questions: Sequence[Question], excerpts: Excerpts
) -> Iterator[list[Question]]:
    """Batches that fit the smallest seat. Neighbours stay together, so that seats can spot duplicates."""
    room = min(state.room(seat, "") for seat in state.brief.panel) // 2
    batch: list[Question] = []
    for question in sorted(
        questions, key=lambda asked: (asked.claim.reply.file, asked.claim.reply.line or 0)
    ):
        longer = [*batch, question]
        if batch and (len(longer) > MOST_IN_BATCH or _measure(longer, excerpts) > room):
            yield batch
            longer = [question]
        batch = longer
    if batch:
        yield batch


def _measure(batch: Sequence[Question], excerpts: Excerpts) -> int:
    return len(_show_code(batch, excerpts, AROUND[0])) + len(_show_comments(batch, None))


def build_turn(
    state: ReviewState, key: str, seat: SeatInfo, batch: Sequence[Question], excerpts: Excerpts
) -> Turn[TriageReply]:
    """One seat's turn on one batch. If it proves too long, half of the comments are asked at a time."""
    material = _build_material(state, seat, batch, excerpts)

    def task(limit: int | None, found: str = "") -> str:
        comments = paragraphs(_show_comments(batch, limit), found)
        request = prompt("cross", comments=comments, judging=requests.prompt("judging"))
        return requests.task(state.brief, seat, request)

    spare = state.room(seat, material) - len(task(None))
    matches = [] if seat.explores else [state.matches.get(question.claim.id, ()) for question in batch]
    found = lookups.show_matches(matches, min(spare // 2, lookups.LEAST_ROOM + _LOOKUP_ROOM * len(batch)))
    ids = [question.claim.id for question in batch]
    text = state.fit(seat, material, lambda limit: task(limit, found))
    turn = state.turn(key, "cross", seat, material, text, TriageReply, {"claim": ids, "same_as": ids})
    middle = len(batch) // 2

    def halves(_share: float) -> list[Turn[TriageReply]]:
        return [build_turn(state, key, seat, half, excerpts) for half in (batch[:middle], batch[middle:])]

    return replace(turn, split=Split(halves, _join_replies)) if middle else turn


def _join_replies(replies: Sequence[TriageReply]) -> TriageReply:
    responses = tuple(response for reply in replies for response in reply.responses)
    return replies[0].model_copy(update={"responses": responses})


def _build_material(state: ReviewState, seat: SeatInfo, batch: Sequence[Question], excerpts: Excerpts) -> str:
    """The project's rules, the change's purpose and the code, in about half of the seat's room."""
    room = state.room(seat, "") // 2
    versions = (_show_code(batch, excerpts, around) for around in AROUND)
    code = next((text for text in versions if len(text) <= room), "")
    rules = _show_rules(state, batch, (room - len(code)) // 2)
    return paragraphs(rules, requests.show_intent(state.brief, (room - len(code)) // 4), code)


def _show_rules(state: ReviewState, batch: Sequence[Question], room: int) -> str:
    files = {question.claim.reply.file for question in batch}
    shown = []
    for item in state.brief.context.items:
        text = requests.show_context(item)
        applies = item.kind == "rule" and (not item.for_files or files.intersection(item.for_files))
        if applies and len(text) <= room:
            shown.append(text)
            room -= len(text)
    return prompt("rules", rules=paragraphs(*shown)) if shown else ""


def _show_code(batch: Sequence[Question], excerpts: Excerpts, around: int) -> str:
    changed = excerpts.text([question.claim for question in batch], around)
    others = dict.fromkeys(question.located.code for question in batch if around and question.located.code)
    return paragraphs(
        changed and fence("the lines of the change that the comments are about", changed),
        *(fence("more of the code that they are about", code) for code in others),
    )


def _show_comments(batch: Sequence[Question], limit: int | None) -> str:
    """The author is left out, so that no name lends a comment weight."""
    shown = []
    for located, claim in batch:
        comment, place = located.comment, located.place
        said = {"file": comment.file, "line": str(comment.line or ""), "text": comment.text}
        if place:
            said["the removed lines there" if place.side == "old" else "the lines there"] = (
                f"\n{place.excerpt}"
            )
        label = f"comment {claim.id}; {located.problem}" if located.problem else f"comment {claim.id}"
        shown.append(exhibit(label, limit or LONGEST_SHOWN, **said))
    return paragraphs(*shown)
