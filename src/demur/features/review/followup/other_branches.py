"""The findings of other branches that have come to this one with their code.

Code comes by a merge, a squash, a cherry-pick or a rebase, and may have been edited since its review. So
there are several ways to recognise it. A finding that comes along is rechecked like any other.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

from demur.cases.store.head import Head
from demur.cases.store.store import Store
from demur.features.review.followup.findings import FindingList, key_of, listed_in
from demur.features.review.followup.relocate import Edit, Files, edits_in, is_changed_alike, relocate
from demur.features.review.followup.threads import (
    StoredReview,
    Thread,
    find_branch_thread,
    select_cases,
)
from demur.features.review.protocol.outcome import Claim
from demur.subjects.text.names import names_in
from demur.subjects.text.subject import Snapshot
from demur.system.git import git_or_none

_MOST_BRANCHES = 20
"""Compared with this branch: this many recent ones, as many with findings, and all whose commits it has."""
_MOST_FIXES = 10
"""Of one branch, the reviews that closed a finding and are compared with this change."""
_MERGE = re.compile(r"(?m)^(\w+) \S+@\{(\d+)\} (?:merge (.+?): |commit \(merge\): Merge [^']*'(.+?)')")


def _reviews_of(other: FindingList) -> list[str]:
    return [case for case, head in other.cases.items() if head.closed and head.protocol == "review"]


def _edits_behind(claim: Claim, old: Files) -> set[Edit]:
    """For a claim that quotes unchanged lines: the edits of their hunk, or else those that share a name."""
    place = claim.place
    if not (place and place.line and place.side == "new"):
        return set()
    span = range(place.line, (place.end_line or place.line) + 1)
    for hunk in old.changes[place.file].hunks if place.file in old.changes else ():
        if markers := {line.marker for line in hunk.lines if line.marker in " +" and line.new in span}:
            return set() if "+" in markers else edits_in(place.file, hunk)
    names = set(names_in(claim.quote))
    return {
        edit
        for file, change in old.changes.items()
        for hunk in change.hunks
        for edit in edits_in(file, hunk, names)
    }


class OtherBranches:
    """The other branches' reviews, as they bear on one branch's change."""

    def __init__(self, store: Store, now: Files, files_of: Callable[[StoredReview], Files]) -> None:
        assert now.subject.snapshot
        self._store, self._now, self._files_of = store, now, files_of
        self._snapshot: Snapshot = now.subject.snapshot

    def add_findings_to(self, own: FindingList) -> None:
        """Add those that the list has never had.

        Where branches disagree, those whose work is all here decide first, and then the one reviewed last.
        """
        lists = [(thread, other, self._find_included(other)) for thread, other in self._lists(own)]
        closed_by: dict[str, StoredReview] = {}
        found: dict[str, Claim] = {}
        closed: set[str] = set()
        merged: list[Claim] = []
        for thread, other, included in sorted(lists, key=lambda entry: entry[2] is None):
            for claim, stored in self._find_findings(thread, other, included):
                key = claim.first or ""
                if key in closed_by and not self._keeps_dropped_edits(stored, closed_by[key]):
                    closed.add(key)
                else:
                    found.setdefault(key, claim)
            if included:
                listed = listed_in(included.review)
                merged += (other.findings.get(key, claim) for key, claim in listed.items())
                # What that branch had closed may still be open on the branch that it came from.
                fixed = (key_of(claim, included.review.case) for claim in included.review.fixed)
                for key in {*included.brief.earlier.taken, *fixed} - listed.keys():
                    closed_by.setdefault(key, included)
        # In this order, as many as possible keep their ids.
        for claim in sorted(found.values(), key=lambda claim: claim.number):
            own.take_over(claim)
        for claim in merged:
            own.take_dismissal(claim)
        own.taken.update(closed)

    def has_committed(self, stored: StoredReview) -> bool:
        """Whether a commit of this branch has exactly the files that were reviewed."""
        then = stored.brief.subject.snapshot
        return then is not None and any(tree == then.tree for tree, *_ in self._commits.values())

    def _find_findings(
        self, thread: Thread, other: FindingList, included: StoredReview | None
    ) -> Iterator[tuple[Claim, StoredReview]]:
        """The other branch's findings whose code is here, each with a review that lists it."""
        if included:
            for key, claim in listed_in(included.review).items():
                yield other.findings.get(key, claim), included
        if last := other.last or other.read(next(iter(other.cases))):
            for claim in other.findings.values():
                if self._has_code_of(claim, last, thread.branch):
                    yield claim, last
        yield from self._find_unfixed(other, included)

    def _find_unfixed(
        self, other: FindingList, included: StoredReview | None
    ) -> Iterator[tuple[Claim, StoredReview]]:
        """Findings that the other branch has fixed, whose code has come here without the fix."""
        closings = (
            (earlier, later)
            for later, earlier in pairwise(_reviews_of(other))
            if set(other.cases[earlier].findings).difference(other.cases[later].findings)
        )
        for earlier, later in islice(closings, _MOST_FIXES):
            before, after = other.read(earlier), other.read(later)
            if not (before and after):
                continue
            if included and included.review.case >= later:
                lacks_fix = self._keeps_dropped_edits(before, included)
            else:
                added = self._files_of(after).edits - self._files_of(before).edits
                lacks_fix = not added <= self._now.edits or self._keeps_dropped_edits(before, after)
            for fixed in after.review.fixed if lacks_fix else ():
                claim = listed_in(before.review).get(key_of(fixed, later))
                if claim and self._makes_edits_of(claim, self._files_of(before)):
                    yield claim, before

    def _keeps_dropped_edits(self, earlier: StoredReview, later: StoredReview) -> bool:
        """Whether this change makes edits that were taken out between two reviews, as a fix may do."""
        then = later.brief.subject.snapshot
        if not (then and later.is_whole) or then.branch_start:
            return False
        return not self._now.edits.isdisjoint(self._files_of(earlier).edits - self._files_of(later).edits)

    def _lists(self, own: FindingList) -> Iterator[tuple[Thread, FindingList]]:
        """The lists of the branches that may have given work to this one, the last reviewed first."""
        heads = {case: head for case, head in self._store.heads() if head.thread}
        seen = set(own.cases)
        closed = {case: head for case, head in heads.items() if head.closed and case not in seen}
        for case in self._choose_cases(closed):
            stored = None if case in seen else own.read(case)
            if stored is None or not self._shares_a_file_with(stored):
                continue
            if thread := find_branch_thread(stored, self._snapshot.root, self._store):
                cases = select_cases(thread, self._store, heads)
                if case in cases:
                    seen.update(cases)
                    yield thread, FindingList(self._store, cases)

    def _choose_cases(self, heads: Mapping[str, Head]) -> list[str]:
        """A case of each thread that is worth reading. Only the side files are needed for this."""
        newest: dict[str, str] = {}
        for case, head in heads.items():
            if head.protocol == "review" or head.findings:
                newest.setdefault(head.thread, case)
        if not any(head.has_findings for head in heads.values()):
            return []
        # A branch with no finding left may have closed one.
        threads = set(islice(newest, _MOST_BRANCHES))
        threads.update(islice((name for name in newest if heads[newest[name]].has_findings), _MOST_BRANCHES))
        threads.update(head.thread for head in heads.values() if head.commit in self._commits)
        return [case for thread, case in newest.items() if thread in threads]

    def _shares_a_file_with(self, stored: StoredReview) -> bool:
        then = stored.brief.subject.snapshot
        if then is None or stored.brief.subject.kind != "diff":
            return False
        named = (claim.file for claim in listed_in(stored.review).values())
        files = {*self._files_of(stored).changes, *named}
        return then.commit in self._commits or not files.isdisjoint(
            [*self._now.changes, *self._committed_files]
        )

    def _find_included(self, other: FindingList) -> StoredReview | None:
        """The other branch's last review of work that this branch has in full."""
        for age, case in enumerate(_reviews_of(other)):
            stored = other.read(case) if age == 0 or other.cases[case].commit in self._commits else None
            if stored and self.includes(stored):
                return stored
        return None

    def includes(self, stored: StoredReview) -> bool:
        """Whether a commit here has exactly the reviewed files, or this change makes all the same edits."""
        edits = self._files_of(stored).edits
        return self.has_committed(stored) or (stored.is_whole and bool(edits) and edits <= self._now.edits)

    def _has_code_of(self, claim: Claim, stored: StoredReview, branch: str | None) -> bool:
        then, old = stored.brief.subject.snapshot, self._files_of(stored)
        if then is None:
            return False
        if self._makes_edits_of(claim, old):
            return True
        files = (
            {claim.file} if claim.file in old.changes else {file for file, *_ in _edits_behind(claim, old)}
        )
        if then.commit in self._commits and files and all(map(old.is_committed, files)):
            return True
        return bool(branch) and (
            self._was_merged_since(stored, then, branch)
            or any(self._has_later_version(file, then, branch) for file in {claim.file, *files})
        )

    def _makes_edits_of(self, claim: Claim, old: Files) -> bool:
        """Whether this change has the edited lines that the claim quotes, or the edits behind other lines."""
        if claim.file in self._now.changes and is_changed_alike(claim, old, self._now):
            return True
        edits = _edits_behind(claim, old)
        return bool(edits) and edits <= self._now.edits and relocate(claim, old, self._now) is not None

    def _was_merged_since(self, stored: StoredReview, then: Snapshot, branch: str | None) -> bool:
        """Whether the branch got more commits after that review, and was then merged into this one."""
        reviewed = int(datetime.fromisoformat(stored.history.opened.time).timestamp())
        return any(
            branch in (clean or resolved).split()
            and int(time) >= reviewed
            and then.commit not in (commit, *self._commits[commit][2:])
            for commit, time, clean, resolved in self._merges
            if commit in self._commits
        )

    def _has_later_version(self, file: str, then: Snapshot, branch: str | None) -> bool:
        """Whether the branch committed an edit to the file after that review, and this change has it too."""
        theirs, reviewed, base = (
            self._ask("rev-parse", "--verify", "--quiet", f"{version}:{file}")
            for version in (f"refs/heads/{branch}", then.commit, self._snapshot.rules_base)
        )
        ours = self._now.tree.files.get(file) if self._now.tree else None
        return theirs == ours and theirs not in (reviewed, base)

    @cached_property
    def _range(self) -> list[str]:
        # What an unfinished merge brings in counts only if it is part of what is reviewed.
        merging = [] if self._snapshot.merged else ["MERGE_HEAD"]
        return [
            "--ignore-missing",
            self._snapshot.commit or "HEAD",
            *merging,
            f"^{self._snapshot.rules_base}",
            "--",
        ]

    @cached_property
    def _commits(self) -> dict[str, list[str]]:
        """The branch's commits, each with its tree and then its parents."""
        rows = self._ask("log", "--no-show-signature", "--format=%H %T %P", *self._range).splitlines()
        return {commit: rest for commit, *rest in map(str.split, rows)}

    @cached_property
    def _committed_files(self) -> list[str]:
        names = ("diff-tree", "-r", "-z", "--name-only", self._snapshot.rules_base or "HEAD", "HEAD", "--")
        return self._ask(*names).split("\0")

    @cached_property
    def _merges(self) -> list[tuple[str, str, str, str]]:
        """From git's reflog, which still names a merged branch after it has been deleted."""
        ref = f"refs/heads/{self._snapshot.branch}" if self._snapshot.branch else "HEAD"
        options = ("-g", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
        return _MERGE.findall(self._ask("log", *options, ref, "--"))

    def _ask(self, *arguments: str) -> str:
        return git_or_none(*arguments, cwd=Path(self._snapshot.root)) or ""
