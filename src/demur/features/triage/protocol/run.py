"""A triage, from its comments to its outcome. Each seat answers once, and sees no other seat's answer."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from demur.cases.prompts import listing, panel_warnings, too_small_notice
from demur.cases.protocol import Floor, SeatInfo
from demur.cases.sizing import ask_to_fit
from demur.features.review.protocol.claims import OpenClaim, plain
from demur.features.review.protocol.excerpts import Excerpts
from demur.features.review.protocol.lookups import look_up_claims
from demur.features.review.protocol.outcome import Claim, Position
from demur.features.review.protocol.plan import Plan
from demur.features.review.protocol.queries import ReserveIds
from demur.features.review.protocol.replies import ClaimReply
from demur.features.review.protocol.state import ReviewState
from demur.features.triage.protocol.models import Answer, Brief, Judged, LocatedComment, Triage, TriagedClaim
from demur.features.triage.protocol.requests import LONGEST_SHOWN, Question, build_turn, make_batches
from demur.features.triage.protocol.statuses import UNRATED, merge_duplicates, settle
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import adds_evidence

_LONGEST_TITLE = 100
_NO_FIRST_ROUND = Plan(parts=(), skipped=(), materials=(), context=(), check_room=0, warnings=())


async def triage(floor: Floor, brief: Brief) -> Triage:
    """Have every seat try to refute each comment, and sort the comments by what the seats showed."""
    opening = Triage(
        verdict="waiting",
        complete=False,
        title=brief.subject.title,
        notice=too_small_notice(brief.panel),
        warnings=tuple(panel_warnings(brief.panel)),
        fail_on=brief.fail_on,
        fix_with=brief.earlier.fix_with,
        work=brief.earlier.work,
    )
    floor.so_far(opening)
    numbered, last_id = await _number_comments(floor, brief)
    questions = [_as_question(located, claim) for located, claim in numbered if not located.excluded]
    state, excerpts = ReviewState(floor, brief, _NO_FIRST_ROUND, ()), Excerpts(brief.subject)
    await look_up_claims(state, [question.claim for question in questions])
    replies = await floor.together(
        _ask(state, f"part-{number}/cross/{seat.name}", seat, batch, excerpts)
        for number, batch in enumerate(make_batches(state, questions, excerpts), 1)
        for seat in brief.panel
    )

    seats = [seat.name for seat in brief.panel]
    claims = [
        settle(claim, [reply[claim.id] for reply in replies if claim.id in reply], seats)
        for _, claim in numbered
    ]
    if excluded := [claim.id for located, claim in numbered if located.excluded]:
        state.warnings.add(f"No seat was shown the comments on excluded files: {listing(excluded)}.")
    if long := [claim.id for claim in claims if len(claim.reason) > LONGEST_SHOWN]:
        state.warnings.add(f"The seats read only the first {LONGEST_SHOWN:,} characters of {listing(long)}.")
    update = {
        "claims": tuple(merge_duplicates(claims, seats)),
        "failures": tuple(floor.failures),
        "warnings": (*opening.warnings, *sorted(state.warnings)),
        "last_id": last_id,
    }
    return opening.model_copy(update=update).judged()


async def _number_comments(
    floor: Floor, brief: Brief
) -> tuple[list[tuple[LocatedComment, TriagedClaim]], int]:
    """A claim for each distinct comment, and the highest id in use. New ids follow those of the branch."""
    copies: dict[object, list[LocatedComment]] = defaultdict(list)
    for located in brief.comments:
        comment = located.comment
        copies[comment.file, comment.line, located.place, " ".join(comment.text.split())].append(located)
    last_id = brief.earlier.last_id or 0
    if copies and brief.earlier.last_id is not None:
        query = ReserveIds(thread=brief.earlier.thread, after=last_id, count=len(copies))
        last_id = (await floor.query("ids", query)).first - 1
    findings = [finding.claim for finding in brief.earlier.open]
    findings += [dismissal.claim for dismissal in brief.earlier.dismissals if dismissal.unchanged]
    numbered = []
    for same in copies.values():
        if earlier := _find_repeated(same[0], findings):
            findings.remove(earlier)
            known = {"first": earlier.first, "mark": earlier.mark}
            claim = _as_claim(earlier.id, same).model_copy(update=known)
        else:
            last_id += 1
            claim = _as_claim(f"C{last_id}", same)
        numbered.append((same[0], claim))
    return numbered, last_id


def _find_repeated(located: LocatedComment, findings: Sequence[Claim]) -> Claim | None:
    """The finding that an earlier triage made of the same words on the same lines."""
    for finding in findings:
        is_there = located.place and located.place.overlaps(finding.place)
        if is_there and plain(finding.reason) == plain(located.comment.text):
            return finding
    return None


def _as_claim(name: str, copies: Sequence[LocatedComment]) -> TriagedClaim:
    comment = copies[0].comment
    opening = comment.text[: 2 * _LONGEST_TITLE]
    title = textwrap.shorten(opening, _LONGEST_TITLE, placeholder=" …")
    return TriagedClaim(
        id=name,
        title=opening[:_LONGEST_TITLE] if title == "…" else title,
        status="unchallenged",
        severity=UNRATED,
        file=comment.file,
        line=comment.line,
        place=copies[0].place,
        problem=copies[0].problem,
        reason=comment.text,
        comments=tuple(copy.comment for copy in copies),
    )


def _as_question(located: LocatedComment, claim: TriagedClaim) -> Question:
    place, text = located.place, claim.reason[:LONGEST_SHOWN]
    quote = place.excerpt if place else ""
    reply = ClaimReply(
        title="",
        file=claim.file,
        line=claim.line,
        quote=quote,
        reason=text,
        severity=UNRATED,
        fix=None,
        rule=None,
    )
    raised = Position(seat="", round=0, stance="claim", reason=text, place=place)
    # Names are looked up only for a claim with a place, and this comment's names may exist without one.
    anywhere = Place(file=claim.file, line=None, end_line=None, excerpt="")
    return Question(located, OpenClaim(claim.id, "", 0, reply, place or anywhere, [raised]))


async def _ask(
    state: ReviewState, key: str, seat: SeatInfo, batch: Sequence[Question], excerpts: Excerpts
) -> dict[str, Answer]:
    """One seat's answers by id, with its quotes located. An answer on any other id is ignored."""
    answers = await ask_to_fit(
        state.floor, seat, batch, lambda sized, some: build_turn(state, key, sized, some, excerpts)
    )
    by_id: dict[str, Judged] = state.collect_responses(answers, lambda question: question.claim.id)
    answered = [claim.id for answer in answers if answer.reply for _, claim in answer.items]
    if missing := [name for name in answered if name not in by_id]:
        state.warnings.add(f"Seat {seat.name} gave no response on {listing(missing)}.")
    said = [(claim.reply, by_id[claim.id]) for _, claim in batch if claim.id in by_id]
    quotes = [Quote(text=response.quote or "", file=near.file, line=near.line) for near, response in said]
    places = await state.locate(key, None, quotes)
    return {
        response.claim: _as_answer(seat, response, place)
        for (_, response), place in zip(said, places, strict=True)
    }


def _as_answer(seat: SeatInfo, response: Judged, place: Place | None) -> Answer:
    quote = response.quote if response.quote and response.quote.strip() else None
    evidence: Literal["found", "absent", "none"] = "none"
    if quote:
        evidence = "found" if adds_evidence(quote, place, ()) else "absent"
    said = response.model_dump(exclude={"claim", "quote"})
    return Answer(seat=seat.name, round=1, quote=quote, place=place, evidence=evidence, **said)
