"""A branch's list of findings, worked out from its records.

Every review carries the whole list forward. So the list is that of the last review, with what reviews that
ran beside it added, what a later triage confirmed, and what the user has marked since.

Inside the list a finding is known by `CASE/ID` of the review that first raised it.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from demur.cases.marks import add_mark
from demur.cases.outcome import Mark
from demur.cases.store.head import Head
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.review.followup.threads import StoredReview, Thread, list_cases, read_review
from demur.features.review.protocol.claims import is_lower
from demur.features.review.protocol.outcome import Claim, Review
from demur.subjects.text.subject import Subject
from demur.system.git import git_or_none

_MOST_UNFINISHED = 20


def key_of(claim: Claim, case: str) -> str:
    return claim.first or f"{case}/{claim.id}"


def _dismissal_key(claim: Claim) -> str:
    return f"{claim.dismissed_in}/dismissed/{claim.first}"


def _wording(claim: Claim) -> tuple[object, ...]:
    return claim.file, claim.line, claim.quote, claim.title, claim.severity


def listed_in(review: Review) -> dict[str, Claim]:
    """The open and dismissed findings that a review leaves, by key.

    Nothing that models too small to trust have raised is among them.
    """
    listed = {}
    for claim in (*review.claims, *review.elsewhere, *review.dismissed):
        dismissed = claim.marked == "dismissed"
        if claim.place and (dismissed or claim.is_open) and (claim.first or not review.notice):
            update = {"first": key_of(claim, review.case)}
            if dismissed and not claim.dismissed_in:
                update["dismissed_in"] = review.case
            listed[update["first"]] = claim.model_copy(update=update)
    return listed


class FindingList:
    """The open and dismissed findings of one thread, as they stand now."""

    def __init__(self, store: Store, cases: Mapping[str, Head]) -> None:
        """`cases` are the thread's, the newest first."""
        self.cases = cases
        self.read = cache(lambda case: read_review(store, case))
        self.findings: dict[str, Claim] = {}
        self.taken: set[str] = set()
        """The keys of other threads' findings and dismissals that the list has had, so none comes back."""
        self.last_id = 0
        self.last = next(self.reviews(), None)
        self.unfinished = [case for case, head in cases.items() if not head.closed][:_MOST_UNFINISHED]
        self.sources: set[str] = set()
        """The cases from which the list was read."""
        self.others = [case for case, head in cases.items() if head.closed and head.protocol != "review"]
        """The closed cases that are no reviews. Some of them add findings."""
        if self.last:
            self.start_from(self.last)
        else:
            self._add_findings_of(reversed(self.others))

    def reviews(self) -> Iterator[StoredReview]:
        """The thread's closed reviews, the newest first."""
        closed = (case for case, head in self.cases.items() if head.closed and head.protocol == "review")
        return filter(None, map(self.read, closed))

    def start_from(self, last: StoredReview) -> None:
        self.last = last
        self.sources.add(last.review.case)
        self._count_ids(last.review)
        self.findings = listed_in(last.review)
        earlier = last.brief.earlier
        self.taken.update(earlier.taken)
        self._add_findings_of(earlier.unfinished)
        self._add_findings_of(case for case in reversed(self.others) if case not in earlier.joined)
        self._apply_marks(last)

    def _add_findings_of(self, cases: Iterable[str]) -> None:
        """Add the findings that these cases were the first to raise."""
        for stored in filter(None, map(self.read, cases)):
            self.sources.add(stored.review.case)
            self._count_ids(stored.review)
            own = f"{stored.review.case}/"
            for key, claim in listed_in(stored.review).items():
                if key.startswith(own):
                    self.add(claim)

    def add(self, claim: Claim) -> None:
        """Put a finding on the list, unless it is there. It gets a new id if another finding has its own."""
        assert claim.first
        if claim.first in self.findings:
            return
        self.last_id = max(self.last_id, claim.number)
        if any(other.id == claim.id for other in self.findings.values()):
            claim = self.renumber(claim)
        self.findings[claim.first or ""] = claim

    def take_over(self, claim: Claim) -> None:
        """Add another thread's finding, unless it has been on the list. It keeps its id if that is unused."""
        key = claim.first or ""
        if key in self.findings or key in self.taken or self.is_own(key):
            return
        self.taken.add(key)
        if claim.dismissed_in:
            self.taken.add(_dismissal_key(claim))
        if _wording(claim) not in map(_wording, self.findings.values()):
            self.add(claim if claim.number > self.last_id else self.renumber(claim))

    def take_dismissal(self, claim: Claim) -> None:
        """Apply another thread's dismissal of a finding that is open here. It can be taken back for good."""
        own, key = self.findings.get(claim.first or ""), _dismissal_key(claim)
        if not (own and claim.mark and claim.dismissed_in) or key in self.taken or self.is_own(key):
            return
        self.taken.add(key)
        if own.is_open and own.mark is None and not is_lower(claim.severity, own.severity):
            update = {
                "mark": claim.mark.model_copy(update={"id": own.id}),
                "dismissed_in": claim.dismissed_in,
            }
            self.findings[claim.first or ""] = own.model_copy(update=update)

    def is_own(self, key: str) -> bool:
        """Whether one of this thread's cases raised the finding."""
        return key.partition("/")[0] in self.cases

    def renumber(self, claim: Claim) -> Claim:
        self.last_id += 1
        name = f"C{self.last_id}"
        return claim.model_copy(
            update={"id": name, "mark": claim.mark and claim.mark.model_copy(update={"id": name})}
        )

    def _count_ids(self, review: Review) -> None:
        numbers = (claim.number for claim in (*review.claims, *review.dismissed))
        self.last_id = max([self.last_id, review.last_id or 0, *numbers])

    def _apply_marks(self, last: StoredReview) -> None:
        """Apply, in order, the marks made on any of the thread's cases since the last review began.

        A review stored by a version that kept no list carries no dismissals, so after one all marks count.
        """
        has_list = last.review.last_id is not None
        marked = (case for case, head in self.cases.items() if head.marked)
        made = [
            (entry, stored)
            for stored in filter(None, map(self.read, marked))
            for entry in stored.history.marks
        ]
        for entry, stored in sorted(made, key=lambda pair: pair[0].time):
            review = stored.review
            claim = next(
                (claim for claim in (*review.claims, *review.dismissed) if claim.id == entry.id), None
            )
            if claim is None or (has_list and entry.time < last.history.opened.time):
                continue
            key = key_of(claim, review.case)
            if not has_list and claim.marked == "dismissed" and (dismissed := listed_in(review).get(key)):
                self.add(dismissed)
            if finding := self.findings.get(key):
                self.sources.add(review.case)
                mark = Mark(id=finding.id, mark=entry.mark, reason=entry.reason)
                dismissed_in = review.case if entry.mark == "dismissed" else None
                self.findings[key] = finding.model_copy(update={"mark": mark, "dismissed_in": dismissed_in})


def copy_mark_to_last_review(store: Store, review: Review) -> None:
    """Repeat a new mark on the thread's last review, so that its report and verdict agree with the list."""
    marked = read_review(store, review.case)
    if marked is None or not review.marks:
        return
    mark = review.marks[-1]
    key = next(
        key_of(claim, review.case) for claim in (*review.claims, *review.dismissed) if claim.id == mark.id
    )
    last = FindingList(store, list_cases(thread_of(marked), store)).last
    if last and last.review.case != review.case and (finding := listed_in(last.review).get(key)):
        # A locked case must not stop the mark. The next review finds it in the case where it was made.
        with suppress(DemurError):
            add_mark(store, last.review.case, finding.id, mark.mark, mark.reason)


def thread_of(stored: StoredReview) -> Thread:
    return Thread(stored.brief.earlier.thread, stored.brief.earlier.scope)


def cases_to_keep(store: Store) -> Iterable[str]:
    """The cases without which some thread would lose a finding, a dismissal or its count of ids."""
    threads: dict[str, dict[str, Head]] = {}
    for case, head in store.heads():
        if head.thread:
            threads.setdefault(head.thread, {})[case] = head
    for cases in threads.values():
        listed = FindingList(store, cases)
        if listed.findings or (
            listed.last and listed.last_id and _has_branch(listed.last.brief.subject, store)
        ):
            yield from listed.sources
            for key, claim in listed.findings.items():
                yield claim.dismissed_in or key.partition("/")[0]


def _has_branch(subject: Subject, store: Store) -> bool:
    snapshot = subject.snapshot
    if not (subject.kind == "diff" and snapshot and snapshot.branch):
        return False
    # A branch outlasts the worktree in which it was reviewed.
    folder = Path(snapshot.root) if Path(snapshot.root).is_dir() else store.root
    return bool(git_or_none("show-ref", "--verify", f"refs/heads/{snapshot.branch}", cwd=folder))
