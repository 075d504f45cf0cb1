"""The rules that turn the seats' answers into a status, a label and a severity, and that merge duplicates.

No seat clears a comment alone, or without evidence. A comment quotes nothing, so even the lines that it is on
can be evidence.
"""

from collections.abc import Sequence

from demur.features.review.protocol.claims import highest
from demur.features.review.protocol.outcome import Severity
from demur.features.triage.protocol.models import Answer, Label, Status, TriagedClaim

UNRATED: Severity = "major"
"""The severity of a comment that a seat has neither rated nor cleared."""


def settle(claim: TriagedClaim, answers: Sequence[Answer], seats: Sequence[str]) -> TriagedClaim:
    """The claim with the seats' answers, and with all that follows from them."""
    unanswered = tuple(seat for seat in seats if all(answer.seat != seat for answer in answers))
    agreed = [answer for answer in answers if answer.stance == "agree"]
    label = None if unanswered else _find_label(answers)
    ratings = [_rate(answer) for answer in answers if not answer.refutes]
    has_cleared = not unanswered and all(answer.refutes for answer in answers)
    # Without any evidence, neither a label nor a low rating shows that the harm is small.
    if unanswered or not ratings or not any(answer.evidence == "found" for answer in answers):
        ratings.append(UNRATED)
    quoted = (answer.place for answer in agreed if answer.evidence == "found")
    update = {
        "status": "refuted" if has_cleared else _find_status(answers),
        "not_a_fault": label,
        "severity": highest(ratings),
        "place": claim.place or next(quoted, None),
        "fix": next((answer.fix for answer in reversed(agreed) if answer.fix), None),
        "positions": tuple(answers),
        "unanswered_by": unanswered,
    }
    return claim.model_copy(update=update)


def _find_status(answers: Sequence[Answer]) -> Status:
    if any(answer.stance == "dispute" for answer in answers):
        return "contested"
    is_shown = any(answer.stance == "agree" and answer.evidence == "found" for answer in answers)
    return "confirmed" if is_shown else "unchallenged"


def _find_label(answers: Sequence[Answer]) -> Label | None:
    """Every seat must label the point or refute it, and one of them must have evidence."""
    labels = [answer.not_a_fault for answer in answers if _calls_harmless(answer)]
    nobody_sees_fault = all(answer.refutes or _calls_harmless(answer) for answer in answers)
    has_evidence = any(answer.evidence == "found" for answer in answers)
    return labels[0] if labels and nobody_sees_fault and has_evidence else None


def _calls_harmless(answer: Answer) -> bool:
    return bool(answer.not_a_fault) and answer.stance != "unsure" and answer.severity in (None, "minor")


def _rate(answer: Answer) -> Severity:
    return "minor" if _calls_harmless(answer) else answer.severity or UNRATED


def merge_duplicates(claims: Sequence[TriagedClaim], seats: Sequence[str]) -> list[TriagedClaim]:
    """The claims, with each one that repeats an earlier one beyond doubt folded into it."""
    groups: list[list[TriagedClaim]] = []
    for claim in claims:
        alike = (group for group in groups if any(_is_same(claim, other, seats) for other in group))
        if group := next(alike, None):
            group.append(claim)
        else:
            groups.append([claim])
    return [_join(group) for group in groups]


def _is_same(one: TriagedClaim, other: TriagedClaim, seats: Sequence[str]) -> bool:
    """Either every seat says so, or one does and the two share a line. A merge never changes a status."""
    linking = {answer.seat for answer in one.positions if answer.same_as == other.id}
    linking |= {answer.seat for answer in other.positions if answer.same_as == one.id}
    if not linking or one.first or other.first or one.unanswered_by or other.unanswered_by:
        return False
    if (one.status, one.may_be_fault) != (other.status, other.may_be_fault):
        return False
    return len(linking) == len(seats) or bool(one.place and one.place.overlaps(other.place))


def _join(group: Sequence[TriagedClaim]) -> TriagedClaim:
    update = {
        "severity": highest(claim.severity for claim in group),
        "comments": tuple(comment for claim in group for comment in claim.comments),
        "positions": tuple(answer for claim in group for answer in claim.positions),
    }
    return group[0].model_copy(update=update)
