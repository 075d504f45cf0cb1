"""Finding the earlier reviews of a branch or of some documents, and what has become of their findings' code.

Only sound, closed cases that this machine signed count, since a branch can ship a store of its own.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast

from demur.cases.marks import add_mark
from demur.cases.outcome import Mark
from demur.cases.project import Project
from demur.cases.prompts import digest
from demur.cases.reuse import is_signed_locally
from demur.cases.run import load_outcome
from demur.cases.store.history import History
from demur.errors import DemurError
from demur.features.review.fingerprints import fingerprints
from demur.features.review.followup.relocate import Files, scope_of, traced
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.earlier import Earlier, Finding
from demur.features.review.protocol.outcome import Claim, Followed, Review
from demur.subjects.repo.freeze import Selection
from demur.subjects.text.intake import paths_of
from demur.subjects.text.subject import Subject

MOST_CARRIED = 50
"""Findings from before the last review that are still followed, those with a test first."""


class _Case(NamedTuple):
    history: History
    review: Review
    earlier: Earlier
    files: Files

    def first(self, claim: Claim) -> str:
        return claim.first or f"{self.review.case}/{claim.id}"


class ReviewHistory:
    """The reviews that came before one, and the marks on them."""

    def __init__(self, project: Project, subject: Subject, selection: Selection) -> None:
        self._project, self._now = project, Files(project, subject, scope_of(subject, selection))
        self._name = digest(*_identity(subject, selection, project.cwd))[:32]
        self._cases: dict[str, _Case | None] = {}
        heads = project.store.thread(self._name)
        newest = next(filter(None, map(self._own, heads)), None)
        self._newest = newest.review.case if newest else ""
        # A stored case that was returned again is the last that the user saw, until a new one closes.
        returned, _, after = (project.store.recall(self._name) or "").partition(" ")
        self._last = (after == self._newest and self._case(returned)) or newest
        self._adopted = newest.earlier.adopted if newest else ()
        if self._case(returned) and returned not in (*heads, *self._adopted):
            self._adopted += (returned,)
        own = (self._own(name) for name, head in heads.items() if head.marked)
        marks = sorted(
            _marks(filter(None, (*own, *map(self._case, self._adopted)))), key=lambda each: each[0]
        )
        self._marks = {case.first(claim): (case, claim) for _, case, claim in marks}

    @cached_property
    def earlier(self) -> Earlier:
        followed = {case.first(claim): (case, claim) for case, claim in self._open()}
        dismissals = {first: each for first, each in self._marks.items() if each[1].marked == "dismissed"}
        wanted: dict[Files, set[str]] = defaultdict(set)
        for case, claim in (*followed.values(), *dismissals.values()):
            for files in (case.files, self._now):
                wanted[files].add(claim.file)
        for files, names in wanted.items():
            files.read_ahead(names)
        findings = [
            *(self._finding(*each, reported=True) for each in followed.values()),
            *(
                self._finding(*each, reported=False)
                for first, each in dismissals.items()
                if first not in followed or followed[first][1] is not each[1]
            ),
        ]
        return Earlier(
            thread=self._name,
            scope=self._now.scope,
            case=self._last.review.case if self._last else None,
            adopted=self._adopted,
            findings=tuple(filter(None, findings)),
        )

    def apply_later_marks(self, review: Review) -> Review:
        """A stored case that is returned again takes in the marks since made on other cases of the thread."""
        self._project.store.remember(self._name, f"{review.case} {self._newest}")
        for claim in (*review.claims, *review.dismissed):
            mark = self._mark(claim.first or f"{review.case}/{claim.id}")
            if mark is None and (match := self.earlier.dismissal(claim.title, claim.reason, claim.place)):
                mark = match.mark
            if mark and (mark.mark == "dismissed") != (claim.marked == "dismissed"):
                marked = add_mark(self._project.store, review.case, claim.id, mark.mark, mark.reason)
                review = cast(Review, marked).model_copy(update={"reused": True})
        earlier = tuple(self._marked(each) if each.rerun else each for each in review.earlier)
        if earlier == review.earlier:
            return review
        return review.model_copy(update={"earlier": earlier}).judged(answered=not review.failures)

    def has_tests_unknown_to(self, review: Review) -> bool:
        """Whether a finding has been reproduced that this stored case neither made nor ran again."""
        known = {each.proof for each in (*review.claims, *review.dismissed)}
        known |= {each.proof for each in review.earlier if each.rerun}
        return any(each.proof not in known for each in self.earlier.testable)

    def _marked(self, finding: Followed) -> Followed:
        case = self._case(finding.case)
        for claim in (*case.review.claims, *case.review.dismissed) if case else ():
            if case and claim.id == finding.id:
                return finding.model_copy(update={"mark": self._mark(case.first(claim))})
        return finding

    def _mark(self, first: str) -> Mark | None:
        return self._marks[first][1].mark if first in self._marks else None

    def _own(self, name: str) -> _Case | None:
        """The side file that named it is not signed."""
        case = self._case(name)
        return case if case and case.earlier.thread == self._name else None

    def _case(self, name: str) -> _Case | None:
        if name not in self._cases:
            self._cases[name] = None
            with suppress(DemurError, ValueError):
                history = History(self._project.store.read(name))
                if is_signed_locally(history.opened) and isinstance(review := load_outcome(history), Review):
                    brief = Brief.model_validate(history.opened.brief)
                    files = Files(self._project, brief.subject, brief.earlier.scope)
                    self._cases[name] = _Case(history, review, brief.earlier, files)
        return self._cases[name]

    def _open(self) -> Iterator[tuple[_Case, Claim]]:
        """The last review's findings, and those before it that it did not settle."""
        if self._last is None:
            return
        review = self._last.review
        for claim in (*review.claims, *review.dismissed):
            if claim.status != "withdrawn":
                yield self._last, claim
        unsettled = [each for each in review.earlier if _is_unsettled(each, review)]
        unsettled.sort(key=lambda each: each.proof is None)
        for each in unsettled[:MOST_CARRIED]:
            case = self._case(each.case)
            for claim in case.review.claims if case else ():
                if case and claim.id == each.id:
                    yield case, claim

    def _finding(self, case: _Case, claim: Claim, *, reported: bool) -> Finding | None:
        if claim.place is None:
            return None
        code, now = traced(claim.quote, claim.place, case.files, self._now)
        reasons = [claim.reason, *(each.reason for each in claim.positions if each.stance == "claim")]
        every = (*case.review.claims, *case.review.dismissed)
        return Finding(
            case=case.review.case,
            id=claim.id,
            first=case.first(claim),
            title=claim.title,
            severity=claim.severity,
            reasons=tuple(dict.fromkeys(reasons)),
            was=claim.place,
            code=code,
            nearby=case.files.side(claim.place.file, claim.place.side).code_near(claim.place.line or 0),
            now=now,
            mark=self._mark(case.first(claim)),
            reported=reported,
            status=claim.status,
            proof=claim.proof if claim.reproduced else None,
            fingerprint=fingerprints(every)[claim.id] if claim.reproduced else "",
        )


def _is_unsettled(finding: Followed, review: Review) -> bool:
    """What a test reproduced is settled only by that test, by a dismissal, or by a newer test of it."""
    if finding.proof and not finding.dismissed:
        heirs = {claim.id for claim in review.claims if claim.reproduced}
        heirs |= {claim.id for claim in review.dismissed}
        return finding.claim not in heirs and not finding.fixed
    return finding.fate == "not_read" or (finding.fate == "not_raised" and not finding.mark)


def _marks(cases: Iterator[_Case]) -> Iterator[tuple[str, _Case, Claim]]:
    for case in cases:
        claims = {claim.id: claim for claim in (*case.review.claims, *case.review.dismissed)}
        yield from ((each.time, case, claims[each.id]) for each in case.history.marks if each.id in claims)


def _identity(subject: Subject, selection: Selection, cwd: Path) -> Sequence[str]:
    snapshot = subject.snapshot
    if subject.kind == "diff" and snapshot:
        return "branch", snapshot.root, snapshot.branch or f"detached from {snapshot.base}"
    if selection.paths:
        return "paths", *sorted({str((cwd / path).resolve()) for path in selection.paths})
    # Standard input has no name, so a diff goes by its files and a document by its first line.
    openings = (each.text.strip().partition("\n")[0] for each in subject.documents)
    return "input", str(cwd), *sorted(paths_of(subject)), *openings
