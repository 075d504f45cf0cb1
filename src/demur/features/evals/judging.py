"""What a judge is shown: the known bug, the change around it, and each sealed claim once."""

from collections.abc import Iterable

from demur.features.evals.cases import NEAR, PLANT, EvalCase
from demur.features.evals.judge.protocol.outcome import Submitted, claim_key
from demur.features.review.protocol.outcome import Review
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.subject import Subject


def submitted(reviews: Iterable[Review]) -> tuple[Submitted, ...]:
    found: dict[str, Submitted] = {}
    for claim in (claim for review in reviews for claim in review.claims):
        for said in claim.positions:
            key = claim_key(said)
            if said.round == 0 and said.seat != PLANT and not (key in found and found[key].title):
                # A merged claim keeps one author's title, which must not speak for the other.
                title = claim.title if said.reason == claim.reason else ""
                found[key] = Submitted(
                    key=key, title=title, quote=said.quote or "", reason=said.reason, place=said.place
                )
    return tuple(found[key] for key in sorted(found))


def where(case: EvalCase) -> str:
    return "; ".join(f"{spot.file}:{','.join(map(str, spot.lines))}" for spot in case.spots())


def around(case: EvalCase, subject: Subject) -> tuple[str, ...]:
    """The diff of the labelled files, and then only their hunks at the bug."""
    whole = near = ""
    for change in parse_diff(subject.diff):
        if lines := [line for spot in case.spots() if spot.file == change.path for line in spot.lines]:
            whole += change.header + "".join(hunk.text for hunk in change.hunks)
            near += change.header + "".join(
                hunk.text
                for hunk in change.hunks
                if any(hunk.lines[0].new - NEAR <= line <= hunk.lines[-1].new + NEAR for line in lines)
            )
    return tuple(filter(None, dict.fromkeys([whole, near])))
