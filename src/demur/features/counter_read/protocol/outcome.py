"""The result of a counter-reading. Closed cases store it, so a new field needs a default.

`parked`, `unsent` and `held_on` are for the owner alone. They are empty until the case closes, and no builder
or agent host is handed them.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from demur.cases.outcome import Mark, Outcome
from demur.features.counter_read.protocol.queries import Mention
from demur.model import Frozen
from demur.subjects.text.queries import CheckResult, Place
from demur.subjects.text.subject import Skipped

Answer = Literal["close", "close_with_change", "hold"]
Verdict = Literal["waiting", "closed", "hold", "rework", "drop", "fail", "incomplete"]
Idleness = Literal["no_point", "quote_absent", "no_consequence", "about_a_check", "not_gravest", "closed"]

MARKS = {"changed": True, "unchanged": False, "fixed": True, "dismissed": False}


class Objection(Frozen):
    """One that was sent to the builder."""

    id: str
    round: int
    point: str
    quote: str
    place: Place
    if_right: str
    action: Literal["accept", "reject"] | None = None
    """None while it is unanswered, and when it went straight to the decision."""
    reason: str | None = None
    """The builder's."""
    work_changed: bool | None = None
    """Whether the work differed when it was next read. None when it was not, or could not be, read again."""
    changed_outcome: bool = False
    mark: Mark | None = None
    """A person's correction, which `changed_outcome` already follows."""


class Unsent(Frozen):
    """Why an objection is among the parked."""

    round: int
    point: str
    why: Idleness


class Round(Frozen):
    number: int
    answer: Answer | None
    """The reader's gravest over the parts. None when it gave none."""
    parts: int = 1


class Decision(Frozen):
    """The builder's last word."""

    decision: Literal["ship", "rework", "drop"]
    reason: str


class Checked(CheckResult):
    before_revision: bool = False
    """The work has changed since, so this says nothing certain of it as it stands."""


class CounterRead(Outcome):
    protocol: Literal["counter-read"] = "counter-read"
    verdict: Verdict
    ending: str = ""
    """How the case ended, in a sentence or two by code. It quotes no seat."""
    reader: str = ""
    reader_model: str | None = None
    reader_lab: str | None = None
    builder: str = ""
    rounds: tuple[Round, ...] = ()
    objections: tuple[Objection, ...] = ()
    decision: Decision | None = None
    parked: tuple[str, ...] = ()
    """All that the reader noticed and did not send, with the points of `unsent`."""
    unsent: tuple[Unsent, ...] = ()
    held_on: str | None = None
    """With the verdict `hold`, the point that could not be sent, if there was one. The owner is shown it."""
    checks: tuple[Checked, ...] = ()
    """The last run of each."""
    mentions: tuple[Mention, ...] = ()
    named_files: tuple[Mention, ...] = ()
    """The files that the work names, when it is a plan or another document."""
    skipped: tuple[Skipped, ...] = ()
    goal: str | None = None
    streak: str | None = None

    def markable(self) -> Mapping[str, Sequence[str]]:
        return {objection.id: tuple(MARKS) for objection in self.objections}

    def titles(self) -> Mapping[str, str]:
        return {objection.id: objection.point for objection in self.objections}

    def with_marks(self, marks: Sequence[Mark]) -> Self:
        """A mark corrects the yield, and never the verdict."""
        last = {recorded.id: recorded for recorded in marks if recorded.mark in MARKS}
        objections = tuple(
            objection.model_copy(update={"mark": mark, "changed_outcome": MARKS[mark.mark]})
            if (mark := last.get(objection.id))
            else objection
            for objection in self.objections
        )
        return self.model_copy(update={"marks": tuple(marks), "objections": objections})
