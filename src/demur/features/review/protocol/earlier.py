"""What a follow-up knows of earlier reviews. It is used after the sealed round, and no seat is shown it.

Two claims are one finding only when they stand on the same lines and describe the same fault. In doubt they
are two, since a finding that comes back costs less than one that is swallowed.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from demur.cases.outcome import Mark
from demur.features.review.protocol.outcome import Claim, Fate, Followed, Proof, Rerun, Severity, Status
from demur.features.review.protocol.similarity import same_fault
from demur.model import Frozen
from demur.subjects.text.queries import Place

Code = Literal["same", "edited", "gone", "unseen"]
"""`edited`: the quote stands, in lines that changed. `unseen`: this subject cannot tell."""


class Finding(Frozen):
    """An earlier claim, and what has become of its code."""

    case: str
    id: str
    first: str
    title: str
    severity: Severity
    reasons: tuple[str, ...]
    was: Place
    code: Code
    nearby: str = ""
    """The code around it, whose names any claim there may use."""
    now: Place | None = None
    mark: Mark | None = None
    reported: bool = True
    """False for a dismissal from before the last review, which only keeps its claim away."""
    status: Status | None = None
    proof: Proof | None = None
    """The test that reproduced it."""
    fingerprint: str = ""

    @property
    def dismissed(self) -> bool:
        return self.mark is not None and self.mark.mark == "dismissed"

    def describes(self, title: str, reason: str) -> bool:
        code = f"{self.was.excerpt}\n{self.nearby}"
        return any(same_fault((self.title, each), (title, reason), code) for each in self.reasons)

    def is_at(self, place: Place | None) -> bool:
        return self.now is not None and self.now.overlaps(place)


class Earlier(Frozen):
    thread: str = ""
    """The same for all reviews of one branch, or of the same documents."""
    scope: str = ""
    """Which state of the files is reviewed, such as the working tree or the index."""
    case: str | None = None
    adopted: tuple[str, ...] = ()
    """Cases of other threads that were returned for this one, and whose marks therefore hold here."""
    findings: tuple[Finding, ...] = ()

    @property
    def testable(self) -> list[Finding]:
        """The open findings that a test reproduced."""
        return [each for each in self.findings if each.proof and each.reported and not each.dismissed]

    def dismissal(self, title: str, reason: str, place: Place | None) -> Finding | None:
        holding = (each for each in self.findings if each.dismissed and each.code == "same")
        return next((each for each in holding if each.is_at(place) and each.describes(title, reason)), None)


def linked(claim: Claim, earlier: Earlier) -> Claim:
    """The claim, with the name that it had when it was first raised on this code."""
    same = (each for each in earlier.findings if each.code == "same" and _repeats(claim, each))
    return claim.model_copy(update={"first": next((each.first for each in same), None)})


def follow(
    earlier: Earlier, claims: Sequence[Claim], read: Collection[str], reruns: Mapping[Finding, Rerun]
) -> Iterator[Followed]:
    """`read` holds the files that every seat read whole."""
    for finding in earlier.findings:
        again = next((claim for claim in claims if _repeats(claim, finding)), None)
        if finding.reported:
            place = (again and again.place) or finding.now or finding.was
            rerun = reruns.get(finding)
            yield Followed(
                case=finding.case,
                id=finding.id,
                title=finding.title,
                severity=finding.severity,
                file=place.file,
                line=place.line,
                fate="raised_again" if again else _fate(finding, read, rerun),
                claim=again.id if again else None,
                mark=finding.mark,
                status=finding.status,
                proof=finding.proof,
                rerun=rerun,
                fingerprint=finding.fingerprint,
                edited=finding.code == "edited",
            )


def _repeats(claim: Claim, finding: Finding) -> bool:
    place, was = claim.place, finding.was
    # A fix that did not work changes the code and leaves the fault.
    rewritten = finding.code == "gone" and place and place.file == was.file and place.excerpt != was.excerpt
    reasons = [each.reason for each in claim.positions if each.stance == "claim"] or [claim.reason]
    return bool(rewritten or finding.is_at(place)) and any(finding.describes(claim.title, r) for r in reasons)


def _fate(finding: Finding, read: Collection[str], rerun: Rerun | None) -> Fate:
    if rerun and rerun.result != "inconclusive":
        return rerun.result
    if finding.code == "gone":
        return "code_gone"
    now = finding.now
    return "not_raised" if now and now.within == "subject" and now.file in read else "not_read"
