"""Which stored cases belong together: those of one branch, or of the same documents.

Only sound cases that this machine signed count, since a branch can bring a store of its own.
"""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from demur.cases.outcome import Outcome
from demur.cases.reuse import is_signed_locally
from demur.cases.run import load_outcome
from demur.cases.store.head import Head
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import AddedFindings, Review
from demur.subjects.repo.freeze import Selection
from demur.subjects.text.fences import digest
from demur.subjects.text.intake import paths_of
from demur.subjects.text.subject import Snapshot, Subject
from demur.system.git import git_or_none, list_worktrees
from demur.system.locks import locked
from demur.system.worktrees import worktree_at

WORKING_TREE, INDEX, COMMIT = "working tree", "index", "commit"
_DETACHED = "detached from "
_RENAME = re.compile(r"@\{(\d+)\} Branch: renamed refs/heads/(\S+) to refs/heads/(\S+)$", re.MULTILINE)


class Thread(NamedTuple):
    """A series of reviews of the same work."""

    name: str
    scope: str = WORKING_TREE
    """Which state of the files this review reads."""
    root: str | None = None
    branch: str | None = None
    """With `root`, given for the thread of a branch."""


class StoredReview(NamedTuple):
    history: History
    review: Review
    """With its own marks applied."""
    brief: Brief

    @property
    def is_whole(self) -> bool:
        """Whether it covers all of the work. A staged or narrowed change is only a part."""
        return self.brief.earlier.scope == WORKING_TREE and not self.brief.narrowed


def find_thread(subject: Subject, selection: Selection, cwd: Path, store: Store) -> Thread:
    snapshot = subject.snapshot
    if selection.paths:
        return Thread(_name("paths", *sorted({str((cwd / path).resolve()) for path in selection.paths})))
    if selection.text is not None or snapshot is None:
        # Standard input has no name, so a diff goes by its files and a document by its first line.
        openings = (document.text.strip().partition("\n")[0] for document in subject.documents)
        return Thread(_name("input", str(cwd), *sorted(paths_of(subject)), *openings))
    scope = INDEX if selection.staged else WORKING_TREE
    if selection.commit is not None:
        scope = COMMIT
        if snapshot.commit != git_or_none("rev-parse", "HEAD", cwd=cwd):
            return Thread(_name("commit", snapshot.commit or ""))
    branch = _branch_of(snapshot)
    return Thread(_BranchNames(snapshot.root, store).of(branch)[0], scope, snapshot.root, branch)


def list_cases(thread: Thread, store: Store) -> dict[str, Head]:
    """The thread's cases, the newest first. A branch's include those from before it was renamed."""
    return select_cases(thread, store, {case: head for case, head in store.heads() if head.thread})


def select_cases(thread: Thread, store: Store, heads: Mapping[str, Head]) -> dict[str, Head]:
    """`list_cases` for a caller that has already read the store's side files."""
    if not (heads and thread.root and thread.branch):
        return {case: head for case, head in heads.items() if head.thread == thread.name}
    renames, names = _read_renames(thread.root), _BranchNames(thread.root, store)
    branches = {thread.branch, *(old for _, old, _ in renames)}
    branch_of = {name: branch for branch in branches for name in names.of(branch)}
    return {
        case: head
        for case, head in heads.items()
        if head.thread in branch_of
        and _present_name(branch_of[head.thread], head.time, renames) == thread.branch
    }


def find_branch_thread(stored: StoredReview, root: str, store: Store) -> Thread | None:
    """The thread that the review's branch has today. None for a review of anything but a branch."""
    snapshot, opened = stored.brief.subject.snapshot, stored.history.opened
    if snapshot is None:
        return None
    branch, name = _branch_of(snapshot), stored.brief.earlier.thread
    if name in _BranchNames(root, store).of(branch):
        branch = _present_name(branch, opened.time, _read_renames(root))
        return Thread(name, root=root, branch=branch)
    # A detached HEAD's thread is named for its own worktree, which may be gone.
    there = replace(store, worktree=store.worktree_of(opened.case))
    return Thread(name) if name in _BranchNames(snapshot.root, there).of(branch) else None


def read_case(store: Store, case: str) -> tuple[History, Outcome] | None:
    """A closed case, or None if it is open, gone, damaged or another machine's."""
    with suppress(DemurError, ValueError):
        history = History(store.read(case))
        if is_signed_locally(history.opened) and (outcome := load_outcome(history)):
            return history, outcome
    return None


def read_review(store: Store, case: str) -> StoredReview | None:
    history, outcome = read_case(store, case) or (None, None)
    if isinstance(outcome, AddedFindings):
        outcome = outcome.as_review()
    if history and isinstance(outcome, Review):
        return StoredReview(history, outcome, Brief.model_validate(history.opened.brief))
    return None


def reserve_ids(index: Path, thread: str, after: int, count: int) -> int:
    """The first of `count` numbers above `after` that no review of the thread has taken.

    The records give `after`. The counter only keeps reviews that run at once, or never finish, apart.
    """
    counter = index / f"{thread}.ids"
    index.mkdir(exist_ok=True)
    with locked(index / f"{thread}.ids.lock"):
        with suppress(OSError, ValueError):
            after = max(after, int(counter.read_text(encoding="ascii")))
        counter.write_text(str(after + count), encoding="ascii")
    return after + 1


def _name(*identity: str) -> str:
    return digest(*identity)[:32]


def _branch_of(snapshot: Snapshot) -> str:
    return snapshot.branch or f"{_DETACHED}{snapshot.base}"


class _BranchNames:
    """The names of the threads of one repository's branches."""

    def __init__(self, root: str, store: Store) -> None:
        self._root, self._store = Path(root), store
        self._main = worktree_at(self._root).main

    def of(self, branch: str) -> list[str]:
        """First the name for new cases, which outlasts a move of the project, then those of format 1.

        A branch has one thread in all worktrees. A detached HEAD belongs to its own worktree.
        """
        is_detached = branch.startswith(_DETACHED)
        # A store inside a linked worktree names its threads as the shared one does, into which it may move.
        home = self._root if is_detached or self._store.root.parent == self._root else self._main
        place = (is_detached and self._store.worktree) or os.path.relpath(home, self._store.root)
        roots = [self._root] if is_detached else [self._root, *self._other_roots]
        places = [place, *map(str, roots)]
        return [_name("branch", place, branch) for place in places]

    @cached_property
    def _other_roots(self) -> list[Path]:
        return list_worktrees(self._root)


def _read_renames(root: str) -> list[tuple[int, str, str]]:
    """The time, old name and new name of each rename of a branch that still exists, the oldest first."""
    options = ("-g", "--branches", "--date=unix", "--format=%gd %gs", "--grep-reflog=^Branch: renamed")
    log = git_or_none("log", *options, "--", cwd=Path(root)) or ""
    renames = [(int(time), old, new) for time, old, new in _RENAME.findall(log)]
    # git lists the newest first, which decides between renames within one second.
    renames.reverse()
    return sorted(renames, key=lambda rename: rename[0])


def _present_name(branch: str, opened_at: str, renames: Sequence[tuple[int, str, str]]) -> str:
    """What the branch on which a case opened is called now."""
    opened = 0
    with suppress(ValueError):
        opened = int(datetime.fromisoformat(opened_at).timestamp())
    for time, old, new in renames:
        if old == branch and time >= opened:
            branch = new
    return branch
