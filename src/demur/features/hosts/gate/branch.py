"""Where the agent's branch stands, read from git and the records. No seat is built or called."""

import asyncio
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from demur.cases.project import Project
from demur.features.hosts.gate.repository import (
    has_committed_since,
    is_ancestor,
    list_commits_made,
    may_have_changes,
)
from demur.features.review.finding_report import rank
from demur.features.review.followup.findings import FindingList
from demur.features.review.followup.history import ReviewHistory
from demur.features.review.followup.threads import find_thread, list_cases
from demur.features.review.protocol.outcome import Claim, FailOn, Review, reaches
from demur.subjects.repo.freeze import NoChange, Selection, freeze
from demur.subjects.text.subject import Snapshot, Subject
from demur.system.git import git_or_none, printable, repository_root

MOST_SEARCHED = 10
"""Reviews that are looked at for one of the present work."""


@dataclass(frozen=True)
class Branch:
    """A branch's change and its list of findings."""

    project: Project
    change: Subject | None
    """None if there is no change to review."""
    list: FindingList

    @property
    def snapshot(self) -> Snapshot | None:
        return self.change.snapshot if self.change else None

    def open_findings(self, fail_on: FailOn | None) -> tuple[Claim, ...]:
        """Those that fail a review: the reproduced first, then the most severe, and contested ones last.

        Without `fail_on`, the threshold is the last review's, which follows the project's policy.
        """
        fail_on = fail_on or (self.list.last.review.fail_on if self.list.last else "major")
        claims = self.list.findings.values()
        failing = [claim for claim in claims if claim.is_open and reaches(claim.severity, fail_on)]
        return tuple(sorted(failing, key=lambda claim: (rank(claim), claim.status == "contested")))

    def find_review(self, fallback: str) -> Review | None:
        """The last review of exactly this change, whoever ran it, or else the closed case `fallback`."""
        now = self.snapshot
        for stored in filter(None, [self.list.last, *islice(self.list.reviews(), MOST_SEARCHED)]):
            then = stored.brief.subject.snapshot
            if now and then and not stored.brief.narrowed and (then.tree, then.base) == (now.tree, now.base):
                return stored.review
        other = self.list.read(fallback)
        return other.review if other else None

    def has_unreviewed_commits(self, since: str) -> bool:
        """Whether commits were made here after that one, and were reviewed neither singly nor together."""
        cwd = self.project.cwd
        if not (made := list_commits_made(since, cwd)):
            return False
        reviews = filter(None, [self.list.last, *islice(self.list.reviews(), MOST_SEARCHED)])
        reviewed = [then for stored in reviews if (then := stored.brief.subject.snapshot)]
        read = {*(then.tree for then in reviewed), *self._trees_that_passed()}
        unread = [commit for commit, tree in made.items() if tree not in read]
        if not unread:
            return False
        head, commits = git_or_none("rev-parse", "HEAD", cwd=cwd), list(made)
        later = commits[: commits.index(unread[0]) + 1]
        trees = {*map(made.get, later), self.snapshot.tree if self.snapshot else None}
        return not any(
            (then.commit in (head, *later) or then.tree in trees)
            and is_ancestor(then.base or "", f"{unread[-1]}^", cwd)
            for then in reviewed
        )

    def _trees_that_passed(self) -> Iterator[str]:
        """The work that recent reviews of any branch have passed."""
        heads = self.project.store.heads()
        passed = (case for case, head in heads if head.protocol == "review" and head.verdict == "pass")
        for stored in filter(None, map(self.list.read, islice(passed, MOST_SEARCHED))):
            subject = stored.brief.subject
            if subject.kind == "diff" and subject.snapshot and stored.is_whole:
                yield subject.snapshot.tree

    def find_committed_base(self) -> str | None:
        """The base of the last review, if the work has been committed since rather than undone."""
        snapshot = self.list.last.brief.subject.snapshot if self.list.last else None
        base = snapshot.base if snapshot else None
        return base if base and has_committed_since(base, self.project.cwd) else None


async def read_branch(project: Project, base: str | None = None) -> Branch:
    """The branch as `demur review` would read it, against `base` if one is given."""
    change = await _freeze(project, Selection(base=base)) if base or may_have_changes(project.cwd) else None
    return Branch(project, change, read_list(project, change))


def read_list(project: Project, change: Subject | None) -> FindingList:
    """The list of findings that a review of this change would start from."""
    thread = find_thread(change or _empty_change(project.cwd), Selection(), project.cwd, project.store)
    if change and project.store.has_snapshot_dir():
        return ReviewHistory(project, change, thread).list
    listed = FindingList(project.store, list_cases(thread, project.store))
    # The branch's only review may be another branch's, which was reused for the same work.
    if listed.last is None and (reused := listed.read(project.store.recall(thread.name) or "")):
        listed.start_from(reused)
    return listed


async def _freeze(project: Project, selection: Selection) -> Subject | None:
    try:
        if project.store.has_snapshot_dir():
            return await project.freeze(selection)
        # A project gets no store until there is something to review.
        with tempfile.TemporaryDirectory(prefix="demur-gate-") as scratch:
            snapshot_dir = Path(scratch) / "git"
            return await asyncio.to_thread(freeze, selection, cwd=project.cwd, snapshot_dir=snapshot_dir)
    except NoChange:
        return None


def _empty_change(cwd: Path) -> Subject:
    """A subject that only names the branch."""
    ref = git_or_none("symbolic-ref", "--quiet", "HEAD", cwd=cwd)
    snapshot = Snapshot(
        root=printable(str(repository_root(cwd))),
        tree=git_or_none("rev-parse", "HEAD^{tree}", cwd=cwd) or "",
        base=git_or_none("rev-parse", "HEAD", cwd=cwd),
        branch=printable(ref.removeprefix("refs/heads/")) if ref else None,
    )
    return Subject(kind="diff", title="", snapshot=snapshot)
