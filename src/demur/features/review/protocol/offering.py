"""The tests of a review that `demur apply` can add to the project."""

from collections.abc import Sequence

from demur.features.review.protocol.outcome import Claim
from demur.subjects.text.edits import ChangeSet, Edit, NewFile, OfferedChange


def offer_of(claims: "Sequence[Claim]") -> ChangeSet | None:
    """Where the project is, only the record says."""
    if not any(claim.proof for claim in claims):
        return None
    return ChangeSet(changes=tuple(map(_offered, claims)))


def _offered(claim: "Claim") -> OfferedChange:
    if claim.marked == "dismissed":
        return OfferedChange(id=claim.id, status="dismissed")
    if not (claim.proof and claim.reproduced):
        return OfferedChange(id=claim.id, status="not reproduced")
    test = Edit(creates=NewFile(path=claim.proof.file, text=claim.proof.content))
    reason = f"{claim.title}\nA model wrote this test, and in your project it runs outside the sandbox."
    return OfferedChange(id=claim.id, status="accepted", reason=reason, edits=(test,))
