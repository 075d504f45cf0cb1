"""From what was said to the outcome, by code alone.

Whatever failed, went unread or could not be located is attached here, and so is every earlier finding that is
still open.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal

from demur.cases.prompts import listing
from demur.cases.protocol import SeatInfo
from demur.features.review.protocol import recheck
from demur.features.review.protocol.brief import OpenFinding
from demur.features.review.protocol.claims import (
    MergedClaim,
    OpenClaim,
    highest,
    is_lower,
    merge_claims,
    plain,
)
from demur.features.review.protocol.outcome import (
    Change,
    Claim,
    Conduct,
    Coverage,
    Dropped,
    Fate,
    Followed,
    Opinion,
    Review,
    Suggestion,
    in_order,
)
from demur.features.review.protocol.plan import waiting_outcome
from demur.features.review.protocol.state import Reading, ReviewState
from demur.subjects.text.intake import paths_of
from demur.subjects.text.subject import Skipped

MOST_SUGGESTIONS = 6


def conclude(state: ReviewState, claims: Sequence[OpenClaim], rounds: int) -> Review:
    brief, readings = state.brief, state.readings
    new: list[Claim] = []
    dismissed = [dismissal.claim for dismissal in brief.earlier.dismissals]
    changes: list[Change] = []
    raised_again: dict[str, list[Claim]] = defaultdict(list)
    findings = merge_claims(claims, brief.fail_on)
    for finding in sorted(findings, key=lambda finding: not _has_earlier_id(finding)):
        claim = _as_claim(finding, brief.earlier.work)
        earlier = finding.dismissal or finding.open_finding
        # An earlier finding takes in one claim of each seat at most, as any other finding does.
        taken = {seat for other in raised_again[earlier.id] for seat in other.raised_by} if earlier else set()
        if stored := finding.lead.stored_dismissal:
            marked = {"mark": stored.mark, "first": stored.first, "dismissed_in": stored.case}
            dismissed.append(claim.model_copy(update=marked))
        elif earlier and (_has_earlier_id(finding) or taken.isdisjoint(claim.raised_by)):
            raised_again[earlier.id].append(claim)
        else:
            new.append(claim)
            changes += _changes(finding, claim)

    carried: dict[str, list[Claim]] = {"claims": new, "fixed": list(brief.earlier.fixed), "elsewhere": []}
    followed = [_followed(claim, "fixed") for claim in brief.earlier.fixed]
    for open_finding in brief.earlier.open:
        again = raised_again[open_finding.claim.id]
        claim = _carry(state, open_finding, again)
        if again or not recheck.is_fixed(state, open_finding):
            carried["claims"].append(claim)
            followed.append(_followed(claim, "raised_again" if again else "still_there"))
        elif open_finding.may_close:
            carried["fixed"].append(claim)
            followed.append(_followed(claim, "fixed"))
        else:
            carried["elsewhere"].append(open_finding.claim)
    followed += [_followed(claim, "raised_again") for claim in dismissed if raised_again[claim.id]]

    opinions = tuple(_opinion(seat, readings, claims) for seat in brief.panel)
    conduct = _conduct(claims)
    opening = waiting_outcome(brief, state.plan)
    update = {
        **{name: in_order(listed) for name, listed in carried.items()},
        "warnings": (*opening.warnings, *_warnings(state, opinions), *sorted(state.warnings)),
        "rounds": rounds,
        "dropped": tuple(_dropped(readings)),
        "suggestions": _suggestions(readings, [claim for claim in carried["claims"] if claim.is_open]),
        "sealed": opinions,
        "coverage": _coverage(state, opening.coverage),
        "checks": state.checks,
        "theater": conduct.with_evidence == 0 and any(map(_was_argued, findings)),
        "conduct": conduct,
        "changes": tuple(changes),
        "dismissed": in_order(dismissed),
        "earlier": tuple(followed),
        "last_id": state.last_id,
    }
    answered = not state.floor.failures and all(reading.verdict for reading in readings)
    return opening.model_copy(update=update).judged(answered=answered)


def _was_argued(finding: MergedClaim) -> bool:
    """Whether a seat responded to it with more than a match to its own claim."""
    return any(position.round for position in finding.positions) and finding.status != "independent"


def _has_earlier_id(finding: MergedClaim) -> bool:
    return any(claim.repeats for claim in finding.claims)


def _as_claim(finding: MergedClaim, work: str) -> Claim:
    lead = finding.lead
    fixes = [position.fix for position in finding.positions if position.fix and position.stance == "agree"]
    return Claim(
        id=finding.claims[0].id,
        title=lead.reply.title,
        severity=finding.severity,
        status=finding.status,
        file=(lead.place or lead.reply).file,
        line=lead.place.line if lead.place else None,
        quote=lead.reply.quote,
        place=lead.place,
        reason=lead.reply.reason,
        rule=lead.reply.rule or None,
        fix=fixes[-1] if fixes else lead.reply.fix,
        raised_by=tuple(sorted(finding.authors)),
        positions=tuple(finding.positions),
        proof=finding.proof,
        checked_on=work,
    )


def _carry(state: ReviewState, finding: OpenFinding, again: Sequence[Claim]) -> Claim:
    """An earlier finding with this review's recheck, and with the claims that raised it again."""
    claim = finding.claim
    if finding.due:
        answers = tuple(recheck.answers_on(state, finding))
        claim = claim.model_copy(update={"rechecks": answers, "rerun": state.reruns.get(claim.id)})
    if finding.due and recheck.was_checked(state, finding):
        claim = claim.model_copy(update={"checked_on": state.brief.earlier.work, "mark": None})
    for repeat in again:
        titles = {plain(position.title or claim.title) for position in claim.positions}
        added = () if plain(repeat.title) in titles else repeat.positions
        kept: dict[str, object] = {
            "positions": (*claim.positions, *added),
            "raised_by": tuple(sorted({*claim.raised_by, *repeat.raised_by})),
            "proof": repeat.proof if repeat.reproduced else claim.proof,
        }
        settled = claim.status == "contested" and repeat.status in ("independent", "confirmed")
        now_examined = repeat.id == claim.id and repeat.was_examined and not claim.was_examined
        graver = is_lower(claim.severity, repeat.severity)
        if now_examined:
            kept["positions"] = repeat.positions
        if graver or (claim.severity == repeat.severity and (settled or now_examined)):
            kept |= {"id": claim.id, "first": claim.first, "rechecks": claim.rechecks}
            claim = repeat
        claim = claim.model_copy(update=kept)
    return claim


def _followed(claim: Claim, fate: Fate) -> Followed:
    return Followed(
        case=(claim.first or "").partition("/")[0],
        id=claim.id,
        title=claim.title,
        severity=claim.severity,
        file=claim.file,
        line=claim.line,
        fate=fate,
        claim=None if fate == "fixed" else claim.id,
        mark=claim.mark,
    )


def _changes(finding: MergedClaim, claim: Claim) -> Iterator[Change]:
    if len(finding.claims) > 1:
        yield Change(claim=claim.id, change="merged")
    if claim.status == "confirmed" or claim.status == "contested" or claim.status == "withdrawn":
        yield Change(claim=claim.id, change=claim.status)
    sealed = highest(member.reply.severity for member in finding.claims)
    if claim.severity != sealed:
        yield Change(claim=claim.id, change="lowered" if is_lower(claim.severity, sealed) else "raised")


def _dropped(readings: Sequence[Reading]) -> Iterator[Dropped]:
    for reading in readings:
        for reply in reading.dropped:
            yield Dropped(seat=reading.seat, **reply.model_dump())


def _suggestions(readings: Sequence[Reading], findings: Sequence[Claim]) -> tuple[Suggestion, ...]:
    """Each reading's best, then each one's next. Those of several seats on the same lines become one."""
    merged: list[Suggestion] = []
    ranks = zip_longest(*(reading.suggestions for reading in readings))
    for suggestion in (suggestion for rank in ranks for suggestion in rank if suggestion):
        for index, other in enumerate(merged):
            if suggestion.place.overlaps(other.place) and suggestion.raised_by[0] not in other.raised_by:
                authors = tuple(sorted((*other.raised_by, *suggestion.raised_by)))
                merged[index] = other.model_copy(update={"raised_by": authors})
                break
        else:
            merged.append(suggestion)
    kept = [point for point in merged if not any(_repeats(point, finding) for finding in findings)]
    kept.sort(key=lambda suggestion: -len(suggestion.raised_by))
    return tuple(kept[:MOST_SUGGESTIONS])


def _repeats(suggestion: Suggestion, finding: Claim) -> bool:
    """What one seat calls a fault, another often offers as a suggestion on the same lines."""
    return suggestion.place.overlaps(finding.place) and set(suggestion.raised_by).isdisjoint(
        finding.raised_by
    )


def _opinion(seat: SeatInfo, readings: Sequence[Reading], claims: Sequence[OpenClaim]) -> Opinion:
    verdicts = {reading.verdict for reading in readings if reading.seat == seat.name}
    approved: Literal["approve"] | None = "approve" if verdicts == {"approve"} else None
    return Opinion(
        seat=seat.name,
        model=seat.model,
        lab=seat.lab,
        verdict="request_changes" if "request_changes" in verdicts else approved,
        claims=sum(claim.seat == seat.name for claim in claims),
    )


def _coverage(state: ReviewState, planned: Coverage) -> Coverage:
    """A file counts as read when some seat read each part that has it, now or in the review followed up."""
    parts = state.plan.parts
    read = {reading.part.number for reading in state.readings if reading.verdict}
    unread = dict.fromkeys(file for part in parts if part.number not in read for file in part.files)
    files = [file for part in parts for file in part.files]
    if state.brief.earlier.since:
        files = paths_of(state.brief.subject)
    missed = [Skipped(file=file, reason="every seat failed on the part that contains it") for file in unread]
    update = {
        "read": tuple(dict.fromkeys(file for file in files if file not in unread)),
        "skipped": (*planned.skipped, *missed),
    }
    return planned.model_copy(update=update)


def _warnings(state: ReviewState, opinions: Sequence[Opinion]) -> Iterator[str]:
    for opinion in opinions:
        if opinion.is_unexplained:
            yield f"Seat {opinion.seat} asked for changes but made no claim."
        own = [reading for reading in state.readings if reading.seat == opinion.seat]
        missed = [str(reading.part.number) for reading in own if not reading.verdict]
        if missed and len(state.plan.parts) > 1:
            yield f"Seat {opinion.seat} did not read {'parts' if missed[1:] else 'part'} {listing(missed)}."


def _conduct(claims: Sequence[OpenClaim]) -> Conduct:
    positions = [position for claim in claims for position in claim.positions]
    responses = [position for position in positions if position.round]
    evidence = Counter(response.evidence for response in responses)
    reasons = [plain(response.reason) for response in responses if response.reason.strip()]
    sealed = {plain(position.reason) for position in positions if not position.round}
    return Conduct(
        responses=len(responses),
        with_evidence=evidence["found"],
        without_quote=evidence["none"] + evidence["absent"],
        echoes=evidence["echo"],
        repeated=len(reasons) - len(set(reasons) - sealed),
        bare_agreements=sum(said.stance == "agree" and said.evidence != "found" for said in responses),
        capitulations=sum(response.capitulation for response in responses),
    )
