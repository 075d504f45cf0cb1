"""The requests of a triage: which comments go together, and the text that a seat gets for them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from demur.cases.prompts import fence, paragraphs, prompts
from demur.cases.protocol import SeatInfo, Turn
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
    return len(_show_code(batch, excerpts, AROUND[0])) + len(_show_comments(batch))


def build_turn(
    state: ReviewState, key: str, seat: SeatInfo, batch: Sequence[Question], excerpts: Excerpts
) -> Turn[TriageReply]:
    """One seat's turn on one batch. However little room it has, it gets the comments and their code."""
    material = _build_material(state, seat, batch, excerpts)

    def task(found: str) -> str:
        comments = paragraphs(_show_comments(batch), found)
        request = prompt("cross", comments=comments, judging=requests.prompt("judging"))
        return requests.task(state.brief, seat, request)

    spare = state.room(seat, material) - len(task(""))
    matches = [] if seat.explores else [state.matches.get(question.claim.id, ()) for question in batch]
    found = lookups.show_matches(matches, min(spare // 2, lookups.LEAST_ROOM + _LOOKUP_ROOM * len(batch)))
    ids = [question.claim.id for question in batch]
    return state.turn(key, "cross", seat, material, task(found), TriageReply, {"claim": ids, "same_as": ids})


def _build_material(state: ReviewState, seat: SeatInfo, batch: Sequence[Question], excerpts: Excerpts) -> str:
    """The project's rules, the change's purpose and the code, in about half of the seat's room."""
    room = state.room(seat, "") // 2
    for around in AROUND:
        code = _show_code(batch, excerpts, around)
        if len(code) <= room:
            break
    spare = max(room - len(code), 0)
    return paragraphs(
        _show_rules(state, batch, spare // 2), requests.show_intent(state.brief, spare // 4), code
    )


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
    others = dict.fromkeys(question.located.code for question in batch if question.located.code)
    return paragraphs(
        changed and fence("the lines of the change that the comments are about", changed),
        *(fence("more of the code that they are about", code) for code in others),
    )


def _show_comments(batch: Sequence[Question]) -> str:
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
        shown.append(exhibit(label, LONGEST_SHOWN, **said))
    return paragraphs(*shown)
