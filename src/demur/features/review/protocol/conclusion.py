"""From what was said to the outcome, by code alone.

No outcome is cleaner than its process: whatever failed, went unread or could not be located is attached here.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from demur.cases.prompts import listing, too_small_notice
from demur.cases.protocol import SeatInfo
from demur.features.review.protocol.claims import MergedClaim, OpenClaim, grouped, highest, plain
from demur.features.review.protocol.earlier import follow, linked
from demur.features.review.protocol.first_round import Reading
from demur.features.review.protocol.outcome import (
    Change,
    Claim,
    Conduct,
    Coverage,
    Dropped,
    Opinion,
    Review,
    in_order,
    reaches,
)
from demur.features.review.protocol.plan import Plan
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.subject import Skipped


def conclude(
    state: ReviewState, readings: Sequence[Reading], points: Sequence[OpenClaim], rounds: int
) -> Review:
    brief, plan = state.brief, state.plan
    groups = grouped((point for point in points if not point.dismissal), brief.fail_on)
    claims = tuple(linked(_claim(group), brief.earlier) for group in groups)
    dismissed = tuple(_dismissed(points))
    opinions = tuple(_opinion(seat, readings, points) for seat in brief.panel)
    conduct = _conduct(points)
    missed = {file for reading in readings if not reading.verdict for file in reading.part.files}
    read = (
        {file for part in plan.parts for file in part.files} - missed - {each.file for each in plan.skipped}
    )
    review = Review(
        verdict="incomplete",
        complete=False,
        title=brief.subject.title,
        notice=too_small_notice(brief.panel),
        warnings=(*plan.warnings, *_warnings(opinions, readings, plan), *sorted(state.warnings)),
        rubric=brief.rubric.name,
        fail_on=brief.fail_on,
        rounds=rounds,
        claims=in_order(claims),
        dropped=tuple(
            Dropped(seat=reading.seat, **raised.model_dump(exclude={"line"}))
            for reading in readings
            for raised in reading.dropped
        ),
        sealed=opinions,
        coverage=_coverage(plan, readings),
        checks=state.checks,
        theater=conduct.responses > 0 and conduct.with_evidence == 0,
        conduct=conduct,
        changes=tuple(change for each in zip(groups, claims, strict=True) for change in _changes(*each)),
        dismissed=dismissed,
        follows=brief.earlier.case,
        earlier=tuple(follow(brief.earlier, (*dismissed, *claims), read, state.reruns)),
    )
    return review.judged(answered=not state.floor.failures and all(each.verdict for each in readings))


def _dismissed(points: Sequence[OpenClaim]) -> Iterator[Claim]:
    """One claim for each dismissal, however many seats ran into it."""
    for finding in dict.fromkeys(point.dismissal for point in points if point.dismissal):
        claim = _claim(MergedClaim(tuple(point for point in points if point.dismissal == finding), "never"))
        mark = finding.mark and finding.mark.model_copy(update={"id": claim.id})
        yield claim.model_copy(update={"status": "unchallenged", "first": finding.first, "mark": mark})


def _claim(group: MergedClaim) -> Claim:
    lead = group.lead
    return Claim(
        id=group.points[0].id,
        title=lead.raised.title,
        severity=group.severity,
        status=group.status,
        file=(lead.place or lead.raised).file,
        line=lead.place.line if lead.place else None,
        quote=lead.raised.quote,
        place=lead.place,
        reason=lead.raised.reason,
        raised_by=tuple(sorted(group.authors)),
        positions=tuple(group.positions),
        proof=group.proof,
    )


def _changes(group: MergedClaim, claim: Claim) -> Iterator[Change]:
    if len(group.points) > 1:
        yield Change(claim=claim.id, change="merged")
    if claim.status == "confirmed" or claim.status == "contested" or claim.status == "withdrawn":
        yield Change(claim=claim.id, change=claim.status)
    sealed = highest(point.raised.severity for point in group.points)
    if claim.severity != sealed:
        yield Change(claim=claim.id, change="raised" if reaches(claim.severity, sealed) else "lowered")


def _opinion(seat: SeatInfo, readings: Sequence[Reading], points: Sequence[OpenClaim]) -> Opinion:
    verdicts = {reading.verdict for reading in readings if reading.seat == seat.name}
    approved: Literal["approve"] | None = "approve" if verdicts == {"approve"} else None
    return Opinion(
        seat=seat.name,
        model=seat.model,
        lab=seat.lab,
        verdict="request_changes" if "request_changes" in verdicts else approved,
        claims=sum(point.seat == seat.name for point in points),
    )


def _coverage(plan: Plan, readings: Sequence[Reading]) -> Coverage:
    """A file counts as read when some seat read each part that holds it."""
    read = {reading.part.number for reading in readings if reading.verdict}
    unread = dict.fromkeys(file for part in plan.parts if part.number not in read for file in part.files)
    files = dict.fromkeys(file for part in plan.parts for file in part.files if file not in unread)
    missed = [Skipped(file=file, reason="every seat failed on a part that holds it") for file in unread]
    return Coverage(read=tuple(files), skipped=(*plan.skipped, *missed), parts=len(plan.parts))


def _warnings(opinions: Sequence[Opinion], readings: Sequence[Reading], plan: Plan) -> Iterator[str]:
    for opinion in opinions:
        if opinion.is_unexplained:
            yield f"Seat {opinion.seat} asked for changes but made no claim."
        missed = [
            str(each.part.number) for each in readings if each.seat == opinion.seat and not each.verdict
        ]
        if missed and len(plan.parts) > 1:
            yield f"Seat {opinion.seat} did not read {'parts' if missed[1:] else 'part'} {listing(missed)}."


def _conduct(points: Sequence[OpenClaim]) -> Conduct:
    positions = [each for point in points for each in point.positions]
    responses = [each for each in positions if each.round]
    evidence = Counter(each.evidence for each in responses)
    reasons = [plain(each.reason) for each in responses if each.reason.strip()]
    sealed = {plain(each.reason) for each in positions if not each.round}
    return Conduct(
        responses=len(responses),
        with_evidence=evidence["found"],
        without_quote=evidence["none"] + evidence["absent"],
        echoes=evidence["echo"],
        repeated=len(reasons) - len(set(reasons) - sealed),
        bare_agreements=sum(each.stance == "agree" and each.evidence != "found" for each in responses),
        capitulations=sum(each.capitulation for each in responses),
    )
