"""What earlier reviews mean for the one that is about to start.

This decides whether a stored result still holds, which findings to recheck, and how much to read again.
"""

import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import filterfalse, islice, takewhile
from pathlib import Path
from typing import Any, cast

from demur.cases.marks import add_mark
from demur.cases.project import Project
from demur.cases.reuse import RULES_REVISION, hash_of
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.errors import DemurError
from demur.features.review.followup.changes import describe_dismissal, describe_findings, read_changes
from demur.features.review.followup.findings import FindingList, key_of, listed_in
from demur.features.review.followup.other_branches import OtherBranches
from demur.features.review.followup.relocate import Files, relocate
from demur.features.review.followup.shared import Checkpoint, SharedFinding, SharedList
from demur.features.review.followup.threads import (
    INDEX,
    WORKING_TREE,
    StoredReview,
    Thread,
    list_cases,
    read_case,
)
from demur.features.review.protocol.brief import Brief, Dismissal, Earlier, OpenFinding
from demur.features.review.protocol.claims import is_lower
from demur.features.review.protocol.outcome import CheckedFixes, Claim, Review
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.fences import digest
from demur.subjects.text.subject import Snapshot, Subject
from demur.system.git import git_or_none

_MOST_SEARCHED = 10
"""Reviews that are looked at for one to follow up, or to inherit findings from."""
_MOST_CHANGED = 0.5
"""When more than this share of the subject has changed, all of it is read again."""
_SAME_SETTINGS = ("rubric", "focus", "language", "rounds", "checks", "fail_on", "prove", "look_up", "panel")


def work_digest(subject: Subject) -> str:
    """What tells one state of the work from another."""
    if subject.kind == "diff" and subject.snapshot:
        return subject.snapshot.tree
    return digest(subject.diff, *(document.text for document in subject.documents))


def settings_digest(request: Opened, *globs: Sequence[str]) -> str:
    """What tells one review's settings from another's, on any machine. A command's path is left out."""
    brief = [request.brief[name] for name in _SAME_SETTINGS]
    seats = {name: table | {"command": None} for name, table in request.seats.items()}
    return hash_of([RULES_REVISION, brief, request.brief["context"]["task"], seats, globs])[:32]


def _is_more_serious(claim: Claim, other: Claim) -> bool:
    return claim.is_open and is_lower(other.severity, claim.severity)


class ReviewHistory:
    """The reviews of the same branch or documents that came before."""

    def __init__(self, project: Project, subject: Subject, thread: Thread) -> None:
        self._project, self._subject, self.thread = project, subject, thread
        self._now, self._work = (
            Files(project.store.snapshot_dir, project.config.key_names, subject),
            work_digest(subject),
        )
        self._files: dict[str, Files] = {}
        self._shared: SharedList | None = None
        self._adopted: dict[str, SharedFinding] = {}
        self.fixed_here: dict[str, Claim] = {}
        """The shared list's open findings that a review on this machine has closed since, by key."""
        self.list = FindingList(project.store, list_cases(thread, project.store))
        if self.list.last is None and (inherited := self._find_inherited()):
            self.list.start_from(inherited)
        self._others = OtherBranches(project.store, self._now, self._files_of) if thread.branch else None
        if self._others:
            self._others.add_findings_to(self.list)

    def _find_inherited(self) -> StoredReview | None:
        """For a thread with no review yet: one that was reused for it, or whose work it continues.

        That is how findings follow uncommitted work onto a new branch.
        """
        store = self._project.store
        if reused := self.list.read(store.recall(self.thread.name) or ""):
            return reused
        seen = set()
        recent = (pair for pair in store.heads() if pair[1].closed and pair[1].protocol == "review")
        for case, head in islice(recent, _MOST_SEARCHED if self.thread.branch else 0):
            stored = self.list.read(case) if head.thread and head.thread not in seen else None
            seen.add(head.thread)
            snapshot = stored and stored.brief.subject.snapshot
            is_ours = snapshot and snapshot.root == self.thread.root
            if stored and is_ours and stored.brief.subject.diff and self._continues(stored):
                return stored
        return None

    def _continues(self, stored: StoredReview) -> bool:
        """Whether that review left findings, and this change has its commits, edits or faulty lines."""
        old, claims = self._files_of(stored), listed_in(stored.review).values()
        before, now = old.subject.snapshot, self._subject.snapshot
        if not (claims and before and now):
            return False
        commits = git_or_none("rev-list", f"{now.base}..{now.commit}", "--", cwd=Path(now.root)) or ""
        places = [place for claim in claims if (place := relocate(claim, old, self._now))]
        return (
            before.commit in commits.split()
            or any(place.within == "subject" for place in places)
            or any(change == self._now.changes.get(path) for path, change in old.changes.items())
            or (any(claim.is_open for claim in claims) and self._took_uncommitted_work(old, before))
        )

    def _took_uncommitted_work(self, old: Files, before: Snapshot) -> bool:
        """Whether this change has some of the uncommitted edits, and their own branch never got them."""
        if all(old.is_committed(file) for file, *_ in old.edits & self._now.edits):
            return False
        tip = ("rev-parse", "--verify", "--quiet", f"refs/heads/{before.branch}")
        return not before.branch or git_or_none(*tip, cwd=Path(before.root)) in (None, before.commit)

    def adopt(self, shared: SharedList) -> None:
        """Join the list with one that was kept elsewhere, whose ids and dismissals win."""
        self._shared, self.fixed_here = shared, self._find_fixed_since(shared.case)
        own, self.list.findings = self.list.findings, {}
        self.list.last_id = max(self.list.last_id, shared.last_id)
        for finding in shared.findings:
            key, claim = finding.key, finding.claim
            if key in own and _is_more_serious(claim, own[key]):
                # What was decided here, a dismissal included, was about a smaller fault.
                del own[key]
            elif key in own:
                mark = claim.mark if finding.status == "dismissed" else own[key].mark
                update = {"id": claim.id, "mark": mark and mark.model_copy(update={"id": claim.id})}
                claim = own[key].model_copy(update=update)
            elif key in self.fixed_here or (finding.status == "fixed" and claim.checked_on != self._work):
                continue
            self._adopted[key] = finding
            self.list.add(claim)
        for claim in own.values():
            self.list.add(claim)

    def _find_fixed_since(self, case: str | None) -> dict[str, Claim]:
        """What the reviews after this case closed. If the case is not here, only those of this very work."""
        later = takewhile(lambda stored: stored.review.case != case, self._recent_reviews())
        return {
            key_of(claim, stored.review.case): claim
            for stored in later
            if case in self.list.cases or work_digest(stored.brief.subject) == self._work
            for claim in stored.review.fixed
        }

    def reuse(self, stored: StoredReview) -> Review | None:
        """A complete review of this very work with the marks made since, or None if the list has moved on."""
        store, review, own = self._project.store, stored.review, listed_in(stored.review)
        if self.list.last is None or self.list.last.review.case == review.case:
            store.remember(self.thread.name, review.case)
        if self.list.last is None and not self.list.findings:
            self.list.start_from(stored)
        findings = self.list.findings
        still_open = {key for key, claim in findings.items() if claim.is_open}
        was_open = {key for key, claim in own.items() if claim.is_open}
        asked = any(claim.marked == "fixed" for claim in findings.values())
        unchecked = any(own[key].checked_on != self._work for key in still_open & own.keys())
        is_worse = any(_is_more_serious(findings[key], own[key]) for key in still_open & own.keys())
        if (
            asked
            or is_worse
            or (unchecked and not review.elsewhere)
            or not (still_open <= own.keys() and was_open <= findings.keys())
        ):
            return None
        for key, claim in own.items():
            mark = findings.get(key, claim).mark
            if mark and mark.mark == "dismissed" and claim.is_open and claim.id in review.markable():
                review = cast(Review, add_mark(store, review.case, claim.id, mark.mark, mark.reason))
        return review.model_copy(update={"reused": True})

    def earlier(self, request: Opened, same_work: StoredReview | None, *, fresh: bool) -> Earlier:
        """What the new review is to know. `same_work` is a complete review of this very work, if any."""
        since, changes = None, None
        fixed: tuple[Claim, ...] = ()
        self._reopen_unstaged_fixes()
        if same_work:
            self._reopen(same_work)
            since, changes = same_work.review.case, self._no_changes()
        elif not fresh and (followed := self._find_followed(request)):
            if fixes := self._find_fixes(followed):
                since, changes, fixed = fixes.case, self._no_changes(), self._apply_fixes(fixes)
            elif self._may_compare_with(followed) and (
                changes := self._changes_since(self._files_of(followed))
            ):
                since = followed.review.case
        if not (fresh or since) and self._shared and self._shared.followed:
            changes = self._shared_changes(self._shared, self._shared.followed)
            since = self._shared.followed.case if changes else None
        claims = list(self.list.findings.values())
        findings, diffs = describe_findings(
            [(claim, *self._origin(claim), self._is_due(claim)) for claim in claims if claim.is_open],
            self._now,
            may_show_others=request.brief["look_up"],
            foreign=self._find_foreign_files(claims),
        )
        return Earlier(
            thread=self.thread.name,
            scope=self.thread.scope,
            case=self.list.last.review.case if self.list.last else None,
            unfinished=tuple(self.list.unfinished),
            joined=tuple(self.list.others),
            taken=tuple(sorted(filterfalse(self.list.is_own, {*self.list.taken, *self.list.findings}))),
            last_id=self.list.last_id,
            work=self._work,
            open=tuple(
                finding.model_copy(update={"may_close": self._may_close(finding)}) for finding in findings
            ),
            dismissals=self.list_dismissals(),
            fixed=fixed,
            diffs=diffs,
            since=since,
            changes=changes,
        )

    def _is_own_work(self, stored: StoredReview) -> bool:
        """Whether the reviewed files were once this thread's, and not only another branch's."""
        case = stored.review.case
        if self._others is None or case in self.list.cases:
            return True
        return case == self._project.store.recall(self.thread.name) or self._others.has_committed(stored)

    def _may_compare_with(self, stored: StoredReview) -> bool:
        """False if the changes since that review would show code that stayed on another branch."""
        return self._is_own_work(stored) or bool(self._others and self._others.includes(stored))

    def _find_foreign_files(self, claims: Sequence[Claim]) -> list[Files]:
        """The work in which other branches raised these findings."""
        origins = (self.list.read((claim.first or "").partition("/")[0]) for claim in claims)
        return [self._files_of(stored) for stored in origins if stored and not self._is_own_work(stored)]

    def list_dismissals(self) -> tuple[Dismissal, ...]:
        """The dismissed findings, each at its place in the work under review."""
        return tuple(
            describe_dismissal(claim, self._dismissed_in(claim), self._now)
            for claim in self.list.findings.values()
            if not claim.is_open
        )

    def _reopen(self, stored: StoredReview) -> None:
        """The work is back at a state that a review found faults in, so those findings are open again."""
        for key, claim in listed_in(stored.review).items():
            if key in self.list.findings and claim.checked_on == self._work:
                update = {"checked_on": self._work, "rechecks": claim.rechecks}
                self.list.findings[key] = self.list.findings[key].model_copy(update=update)
            elif key not in self.list.findings:
                is_ours = stored.review.case in self.list.cases
                self.list.add(claim if is_ours else self.list.renumber(claim))

    def _reopen_unstaged_fixes(self) -> None:
        """Recheck what was closed in the working tree, if the index or commit may lack part of the fix."""
        now = self._subject.snapshot
        if self.thread.scope == WORKING_TREE or now is None:
            return
        for stored in self._recent_reviews():
            then, fixed = stored.brief.subject.snapshot, stored.review.fixed
            if not (
                fixed and then and then.commit == now.base and stored.brief.earlier.scope == WORKING_TREE
            ):
                continue
            # The fix may be in any file of that work, and not only in those that the finding named.
            if self._differs_in_working_tree(self._files_of(stored).changes):
                for claim in fixed:
                    update = {"first": key_of(claim, stored.review.case), "rechecks": ()}
                    self.list.add(claim.model_copy(update=update))

    def _no_changes(self) -> Subject:
        return Subject(kind=self._subject.kind, title=self._subject.title)

    def _is_due(self, claim: Claim) -> bool:
        return claim.marked == "fixed" or claim.checked_on != self._work

    def _find_followed(self, request: Opened) -> StoredReview | None:
        """The last complete review with the same settings and base, unless a finding has closed since."""
        snapshot = self._subject.snapshot
        for stored in self._recent_reviews():
            opened, before = stored.history.opened, stored.brief.subject.snapshot
            same_settings = (
                all(opened.brief.get(name) == request.brief[name] for name in _SAME_SETTINGS)
                and stored.brief.context.task == request.brief["context"]["task"]
                and (opened.seats, opened.checks) == (request.seats, request.checks)
            )
            if stored.review.complete and stored.review.last_id is not None and same_settings:
                same_base = (
                    snapshot and before and (snapshot.base, snapshot.merged) == (before.base, before.merged)
                )
                return (
                    stored
                    if same_base and listed_in(stored.review).keys() <= self.list.findings.keys()
                    else None
                )
        return None

    def _recent_reviews(self) -> Iterator[StoredReview]:
        if self.list.last:
            yield self.list.last
        yield from islice(self.list.reviews(), 1, _MOST_SEARCHED)

    def _shared_changes(self, shared: SharedList, followed: Checkpoint) -> Subject | None:
        if followed.work == self._work and (self._subject.snapshot or not self._subject.masked):
            return self._no_changes()
        if self._subject.snapshot:
            old = self._files_at(followed.commit)
            return self._changes_since(old) if old else None
        changes = shared.fetch_changes(followed.commit)
        if changes is None or not all(skip.harmless for skip in changes.skipped):
            return None
        # A renamed file may have gone unread under its old name.
        if any(change.status == "renamed" for change in parse_diff(changes.diff)):
            return None
        return changes if len(changes.diff) <= _MOST_CHANGED * len(self._subject.diff) else None

    def _changes_since(self, old: Files) -> Subject | None:
        """What is left to read, or None when there is any doubt that reading only that is enough."""
        subject, before = self._subject, old.subject
        if subject.kind != "diff" or not (subject.snapshot and subject.snapshot.base):
            return None
        skipped = {skip.file for skip in subject.skipped}
        unread = {skip.file for skip in before.skipped}
        changes = read_changes(old, self._now, leave_out=skipped)
        if changes is None or changes.skipped or unread.intersection(self._now.changes):
            return None
        # A file that could not be read may have been given another name, which shows none of its text.
        if any(change.old_path in unread for change in parse_diff(changes.diff)):
            return None
        return changes if len(changes.diff) <= _MOST_CHANGED * len(subject.diff) else None

    def _find_fixes(self, followed: StoredReview) -> CheckedFixes | None:
        """The case in which `demur fix` wrote and checked exactly the edits made since that review."""
        snapshot = self._subject.snapshot
        others = (case for case, head in self.list.cases.items() if head.closed and head.protocol != "review")
        for case in islice(others, _MOST_SEARCHED):
            _, outcome = read_case(self._project.store, case) or (None, None)
            if not (isinstance(outcome, CheckedFixes) and outcome.check and snapshot):
                continue
            if (outcome.follows, outcome.tree) == (followed.review.case, snapshot.tree):
                return outcome
        return None

    def _apply_fixes(self, fixes: CheckedFixes) -> tuple[Claim, ...]:
        """Bring the list to where that check left it, and give the findings that it closed."""
        assert fixes.check
        findings = self.list.findings
        fixed = tuple(claim for claim in fixes.check.fixed if key_of(claim, fixes.case) in findings)
        for claim in fixed:
            del findings[key_of(claim, fixes.case)]
        self.list.last_id = max(self.list.last_id, fixes.check.last_id or 0)
        for key, claim in listed_in(fixes.check.model_copy(update={"case": fixes.case})).items():
            checked = {"checked_on": self._work, "rechecks": claim.rechecks}
            findings[key] = findings.get(key, claim).model_copy(update=checked)
        return fixed

    def _files_of(self, stored: StoredReview) -> Files:
        files = Files(self._now.snapshots, self._project.config.key_names, stored.brief.subject)
        return self._files.setdefault(stored.review.case, files)

    def _files_at(self, commit: str) -> Files | None:
        subject = self._shared.subject_at(commit) if self._shared else None
        if subject is None:
            return None
        files = Files(self._now.snapshots, self._project.config.key_names, subject)
        return self._files.setdefault(commit, files)

    def _as_shared(self, claim: Claim) -> tuple[Claim, Files | None]:
        """The finding and its files at the commit that the shared list gives for it."""
        finding = self._adopted.get(claim.first or "")
        if finding is None or finding.status == "fixed":
            return claim, None
        return claim.model_copy(update={"place": finding.place}), self._files_at(finding.commit)

    def _origin(self, claim: Claim) -> tuple[Claim, Files | None]:
        """The finding as it was first raised, and the files of that time, if its case is still stored."""
        stored = self.list.read((claim.first or "").partition("/")[0])
        if stored is None:
            return self._as_shared(claim)
        original = listed_in(stored.review).get(claim.first or "", claim)
        original, files = original if original.quote == claim.quote else claim, self._files_of(stored)
        if not self._is_own_work(stored):
            # Its history on this branch starts at the first review that had its code.
            for own in reversed(list(self._recent_reviews())):
                is_listed = own.review.case in self.list.cases and claim.first in listed_in(own.review)
                if is_listed and (place := relocate(original, files, self._files_of(own))):
                    return original.model_copy(update={"place": place}), self._files_of(own)
        return original, files

    def _dismissed_in(self, claim: Claim) -> tuple[Claim, Files] | None:
        shared = self._adopted.get(claim.first or "")
        if shared and shared.status == "dismissed":
            original, files = self._as_shared(claim)
            if files:
                return original, files
        stored = self.list.read(claim.dismissed_in or "")
        then = listed_in(stored.review).get(claim.first or "") if stored else None
        return (then, self._files_of(stored)) if stored and then else None

    def _may_close(self, finding: OpenFinding) -> bool:
        """Whether this review reads the finding's files as they are in the working tree."""
        return not self._differs_in_working_tree({finding.claim.file, *(site.file for site in finding.sites)})

    def _differs_in_working_tree(self, files: Collection[str]) -> bool:
        snapshot = self._subject.snapshot
        if self.thread.scope == WORKING_TREE or snapshot is None:
            return False
        version = () if self.thread.scope == INDEX else (snapshot.commit or "HEAD",)
        root = Path(snapshot.root)
        differing = git_or_none(
            "--literal-pathspecs", "diff", "--name-only", *version, "--", *files, cwd=root
        )
        untracked = any((root / file).exists() and self._now.lacks(file) for file in files)
        return bool(differing) or untracked


def brief_for_retry(project: Project, failed: History) -> dict[str, Any]:
    """The brief of a review whose failed turns are tried again, with the list of findings as it is now.

    So what the failed review found keeps its ids and marks, and stays open even if no seat raises it again.
    """
    brief = Brief.model_validate(failed.opened.brief)
    before = brief.earlier
    if before.last_id is None:
        return failed.opened.brief
    history = ReviewHistory(project, brief.subject, Thread(before.thread, before.scope))
    last = history.list.last
    if last and work_digest(last.brief.subject) != work_digest(brief.subject):
        same = shlex.join(["demur", "review", *(before.fix_with or ())])
        again = "repeat your command." if before.fix_with is None else f"run: {same}"
        raise DemurError(
            f"the work has changed since case {failed.opened.case}, and case {last.review.case} reviewed it. "
            f"To review it as it is now, {again}"
        )
    kept = {name: getattr(before, name) for name in ("since", "changes", "fixed", "fix_with")}
    earlier = history.earlier(failed.opened, None, fresh=True).model_copy(update=kept)
    return brief.model_copy(update={"earlier": earlier}).model_dump(mode="json")
