"""The findings of other branches that have come to this one with their code.

Code comes by a merge, a squash, a cherry-pick or a rebase, and may have been edited since its review. So
there are several ways to recognise it. A finding that comes along is rechecked like any other.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path

from demur.cases.store.head import Head
from demur.cases.store.store import Store
from demur.features.review.followup.findings import FindingList, key_of, listed_in
from demur.features.review.followup.relocate import Files, is_changed_alike
from demur.features.review.followup.threads import (
    WORKING_TREE,
    StoredReview,
    Thread,
    find_branch_thread,
    list_cases,
)
from demur.features.review.protocol.outcome import Claim
from demur.subjects.text.subject import Snapshot
from demur.system.git import git_or_none

_MOST_BRANCHES = 20
"""Branches with findings that are compared with this one, besides all those whose commits it has."""
_MERGE = re.compile(r"(?m)^(\w+) \S+@\{(\d+)\} (?:merge (.+?): |commit \(merge\): Merge [^']*'(.+?)')")


class OtherBranches:
    """The other branches' reviews, as they bear on one branch's change."""

    def __init__(self, store: Store, now: Files, files_of: Callable[[StoredReview], Files]) -> None:
        assert now.subject.snapshot
        self._store, self._now, self._files_of = store, now, files_of
        self._snapshot: Snapshot = now.subject.snapshot

    def add_findings_to(self, own: FindingList) -> None:
        """Add those that the list has never had. Where branches disagree, the one reviewed last decides."""
        for thread, other in self._lists(own):
            included = self._find_included(other)
            for key, claim in listed_in(included.review).items() if included else ():
                own.take_over(other.findings.get(key, claim))
            if last := other.last or other.read(next(iter(other.cases))):
                for claim in other.findings.values():
                    if self._has_code_of(claim, last, thread.branch):
                        own.take_over(claim)
            if included:
                # What that branch had closed may still be open on the branch that it came from.
                fixed = (key_of(claim, included.review.case) for claim in included.review.fixed)
                own.taken.update(included.brief.earlier.taken, fixed)

    def _lists(self, own: FindingList) -> Iterator[tuple[Thread, FindingList]]:
        """The lists of the branches that may have given work to this one, the last reviewed first."""
        heads = {case: head for case, head in self._store.heads() if head.thread and head.closed}
        seen = set(own.cases)
        for case in self._choose_cases({case: head for case, head in heads.items() if case not in seen}):
            stored = None if case in seen else own.read(case)
            if stored is None or not self._shares_a_file_with(stored):
                continue
            if thread := find_branch_thread(stored, self._snapshot.root, self._store):
                cases = list_cases(thread, self._store)
                if case in cases:
                    seen.update(cases)
                    yield thread, FindingList(self._store, cases)

    def _choose_cases(self, heads: Mapping[str, Head]) -> list[str]:
        """A case of each thread that is worth reading. Only the side files are needed for this."""
        newest: dict[str, str] = {}
        for case, head in heads.items():
            if head.protocol == "review" or head.findings:
                newest.setdefault(head.thread, case)
        with_findings = [case for case, head in heads.items() if head.has_findings]
        last_cases = set(newest.values())
        recent = set(islice((case for case in with_findings if case in last_cases), _MOST_BRANCHES))
        threads = {
            heads[case].thread
            for case in with_findings
            if case in recent or heads[case].commit in self._commits
        }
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
        reviews = (case for case, head in other.cases.items() if head.closed and head.protocol == "review")
        for age, case in enumerate(reviews):
            stored = other.read(case) if age == 0 or other.cases[case].commit in self._commits else None
            if stored and self._includes(stored):
                return stored
        return None

    def _includes(self, stored: StoredReview) -> bool:
        """Whether a commit here has exactly the reviewed files, or this change makes all the same edits."""
        then, old = stored.brief.subject.snapshot, self._files_of(stored)
        if then is None:
            return False
        if then.tree in {tree for tree, *_ in self._commits.values()}:
            return True
        # A staged change is only part of the work that the findings of its review are about.
        is_whole = stored.brief.earlier.scope == WORKING_TREE and not stored.brief.narrowed
        return is_whole and bool(old.edits) and old.edits <= self._now.edits

    def _has_code_of(self, claim: Claim, stored: StoredReview, branch: str | None) -> bool:
        then, old = stored.brief.subject.snapshot, self._files_of(stored)
        if then is None:
            return False
        if claim.file in self._now.changes and is_changed_alike(claim, old, self._now):
            return True
        if then.commit in self._commits and claim.file in old.changes and old.is_committed(claim.file):
            return True
        return bool(branch) and (
            self._was_merged_since(stored, then, branch) or self._has_later_version(claim.file, then, branch)
        )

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
