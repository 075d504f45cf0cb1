"""A triage's brief, replies and outcome. All are stored, so a new field needs a default."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from demur.cases.outcome import Mark
from demur.features.review.protocol import brief as review
from demur.features.review.protocol.outcome import (
    AddedFindings,
    Claim,
    FailOn,
    Position,
    Review,
    Severity,
    reaches,
)
from demur.features.review.protocol.replies import CrossReply, Examined, check_one_each
from demur.model import Frozen
from demur.subjects.text.queries import Place

Status = Literal["confirmed", "contested", "unchallenged", "refuted"]
Label = Literal["hardening", "style", "wish"]
"""Why a point that is true is not a fault."""

_AGREES = re.compile(r"""stance["']\s*:\s*["']agree""", re.IGNORECASE)


class Comment(Frozen):
    """What another reviewer or a tool said. None of it is trusted."""

    text: str
    file: str = ""
    line: int | None = None
    end_line: int | None = None
    side: Literal["new", "old"] = "new"
    outdated: bool = False
    """Whether `line` is a line of an earlier commit."""
    author: str = ""
    url: str = ""


class LocatedComment(Frozen):
    """A comment, and what code found at its file and line."""

    comment: Comment
    place: Place | None = None
    code: str = ""
    """Text to show with it, where the subject has no lines at its place."""
    problem: str = ""
    """Why it has no place, in words for people and seats."""
    excluded: bool = False
    """Whether its file is excluded. No seat is shown it then, since it may quote that file."""


class Brief(review.Brief):
    comments: tuple[LocatedComment, ...] = ()


class Judged(Examined):
    quote: str | None = Field(None, description="The code that decides it, copied exactly.")
    severity: Severity | None = Field(None, description="Of a real fault. Null with dispute.")
    not_a_fault: Label | None = Field(None, description="With agree, if it is true but nothing goes wrong.")


class TriageReply(CrossReply):
    responses: Annotated[tuple[Judged, ...], AfterValidator(check_one_each)]

    @property
    def approves(self) -> bool:
        return any(
            response.stance == "dispute" or response.not_a_fault or response.severity == "minor"
            for response in self.responses
        )

    def omits_objection(self, text: str) -> bool:
        agreed = sum(response.stance == "agree" for response in self.responses)
        return len(_AGREES.findall(text)) > agreed or super().omits_objection(text)


class Answer(Position):
    """What one seat said about one comment."""

    not_a_fault: Label | None = None
    same_as: str | None = None

    @property
    def refutes(self) -> bool:
        """A dispute that also rates or labels the point has not plainly denied it."""
        is_plain = self.severity is None and self.not_a_fault is None
        return self.stance == "dispute" and self.evidence == "found" and is_plain


class TriagedClaim(Frozen):
    """One point, made by one comment or by several, and what became of it."""

    id: str
    title: str
    status: Status
    not_a_fault: Label | None = None
    severity: Severity
    file: str
    line: int | None
    place: Place | None = None
    problem: str = ""
    """Why the comment's own lines could not be shown."""
    reason: str
    """The text of its first comment."""
    fix: str | None = None
    comments: tuple[Comment, ...]
    positions: tuple[Answer, ...] = ()
    unanswered_by: tuple[str, ...] = ()
    first: str | None = None
    """`CASE/ID` of the branch's finding that it repeats word for word."""
    mark: Mark | None = None

    @property
    def is_dismissed(self) -> bool:
        return self.mark is not None and self.mark.mark == "dismissed"

    @property
    def may_be_fault(self) -> bool:
        return self.status != "refuted" and not (self.not_a_fault or self.is_dismissed)

    @property
    def is_finding(self) -> bool:
        """Whether it joins the branch's list of findings."""
        return self.status == "confirmed" and not self.not_a_fault and self.place is not None

    def as_finding(self, work: str) -> Claim:
        raised = [
            Position(seat=comment.author or "a comment", round=0, stance="claim", reason=comment.text)
            for comment in self.comments
        ]
        return Claim(
            **self.model_dump(exclude={"positions"}),
            quote=self.place.excerpt if self.place else "",
            raised_by=tuple(dict.fromkeys(position.seat for position in raised)),
            positions=(*raised, *(Position(**answer.model_dump()) for answer in self.positions)),
            checked_on=work,
        )


class Triage(AddedFindings):
    protocol: Literal["triage"] = "triage"
    verdict: Literal["waiting", "fail", "contested", "incomplete", "nothing_to_review", "pass"]
    fail_on: FailOn = "major"
    claims: tuple[TriagedClaim, ...] = ()
    """Every comment is in the `comments` of exactly one."""
    fix_with: tuple[str, ...] | None = None
    """The arguments with which `demur fix` takes the same subject and seats. None if it cannot."""
    last_id: int | None = None
    work: str = ""
    """A digest of the code against which the comments were checked."""

    @property
    def to_fix(self) -> list[str]:
        """The ids that `demur fix --finding` takes."""
        if self.notice or self.fix_with is None:
            return []
        return [claim.id for claim in self.claims if claim.is_finding and not claim.is_dismissed]

    def as_review(self) -> Review:
        findings = [claim.as_finding(self.work) for claim in self.claims if claim.is_finding]
        return Review(
            **self.model_dump(include={"case", "verdict", "complete", "notice", "marks", "last_id"}),
            claims=tuple(claim for claim in findings if claim.is_open),
            dismissed=tuple(claim for claim in findings if not claim.is_open),
        )

    def markable(self) -> Mapping[str, Sequence[str]]:
        return {claim.id: ("fixed", "dismissed") for claim in self.claims}

    def titles(self) -> Mapping[str, str]:
        return {claim.id: claim.title for claim in self.claims}

    def open_ids(self) -> tuple[str, ...]:
        return self.as_review().open_ids()

    def with_marks(self, marks: Sequence[Mark]) -> Self:
        last = {mark.id: mark for mark in marks}
        claims = tuple(
            claim.model_copy(update={"mark": last.get(claim.id, claim.mark)}) for claim in self.claims
        )
        return self.model_copy(update={"marks": tuple(marks), "claims": claims}).judged() if marks else self

    def judged(self) -> Self:
        """The triage with its verdict. This is the only place that can give a pass."""
        complete = not (self.failures or self.notice or any(claim.unanswered_by for claim in self.claims))
        statuses = {
            claim.status
            for claim in self.claims
            if claim.positions and claim.may_be_fault and reaches(claim.severity, self.fail_on)
        }
        if statuses and not self.notice:
            verdict = "contested" if statuses == {"contested"} else "fail"
        elif not complete:
            verdict = "incomplete"
        else:
            verdict = "pass" if self.claims else "nothing_to_review"
        return self.model_copy(update={"verdict": verdict, "complete": complete})
