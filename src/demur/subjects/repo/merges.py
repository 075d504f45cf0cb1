"""What git merged by itself, so that a review reads only what a person added to it.

The merge is repeated in the snapshot store. Its result holds nothing but committed text and conflict markers,
so every resolution and every other edit differs from it. Where it cannot be repeated, as before git 2.38,
the answer is None and the whole change is read.
"""

from collections.abc import Sequence
from typing import NamedTuple

from demur.errors import DemurError
from demur.subjects.repo.repository import Repository, default_base
from demur.subjects.repo.snapshots import SnapshotStore
from demur.system.git import run_git


class Merged(NamedTuple):
    tree: str
    operation: str
    """Such as `the merge of 1a2b3c4`."""


def repeat_unfinished(repository: Repository) -> Merged | None:
    """The merge in progress, or the cherry-pick, revert or rebase that stopped at a conflict.

    One of those three that applied cleanly is staged because the user asked for it, so it is their change.
    """
    state, head = repository.git_dir, repository.head
    if head is None:
        return None
    if (state / "MERGE_HEAD").exists():
        return _repeat_merge(repository, head, (state / "MERGE_HEAD").read_text("ascii", "replace").split())
    # REBASE_HEAD outlives its conflict, but the prepared message does not.
    is_rebasing = (state / "rebase-merge").exists() and (state / "MERGE_MSG").exists()
    names = {"cherry-pick": "CHERRY_PICK_HEAD", "revert": "REVERT_HEAD"}
    for operation, name in (names | ({"rebase": "REBASE_HEAD"} if is_rebasing else {})).items():
        listing = repository.ask("rev-parse", name, f"{name}^@") if (state / name).exists() else None
        if len(commits := (listing or "").split()) == 2:
            picked, parent = commits
            base, theirs = (picked, parent) if operation == "revert" else (parent, picked)
            tree, has_conflicts = _merge(repository.snapshots, base, head, theirs)
            return Merged(tree, f"the {operation} of {picked[:7]}") if tree and has_conflicts else None
    return None


def repeat_update(repository: Repository, commit: str, parents: Sequence[str]) -> Merged | None:
    """The merge, if it only brought the default branch into another. Any other merge delivers new work."""
    try:
        default = default_base(repository) if len(parents) > 1 else None
    except DemurError:
        return None
    if default is None:
        return None
    has_landed, *are_upstream = (
        repository.ask("merge-base", "--is-ancestor", name, default.name) is not None
        for name in (commit, *parents[1:])
    )
    return (
        _repeat_merge(repository, parents[0], parents[1:]) if all(are_upstream) and not has_landed else None
    )


def _repeat_merge(repository: Repository, ours: str, others: Sequence[str]) -> Merged | None:
    tree: str | None = ours
    for number, theirs in enumerate(others):
        base = repository.ask("merge-base", theirs, ours, *others[:number])
        if tree:
            tree, _ = _merge(
                repository.snapshots, base or repository.snapshots.store(b"", "tree"), tree, theirs
            )
    return Merged(tree, f"the merge of {', '.join(name[:7] for name in others)}") if tree else None


def _merge(snapshots: SnapshotStore, base: str, ours: str, theirs: str) -> tuple[str | None, bool]:
    """The merged tree, and whether it has conflicts. New commits tell git which base to use."""

    def commit(name: str, *parents: str) -> str:
        lines = [f"tree {snapshots.git('rev-parse', f'{name}^{{tree}}')}"]
        lines += [f"parent {parent}" for parent in parents]
        lines += [f"{role} demur <demur> 0 +0000" for role in ("author", "committer")]
        return snapshots.store("\n".join([*lines, "", ""]).encode(), "commit")

    try:
        start = commit(base)
        arguments = ("merge-tree", "--write-tree", commit(ours, start), commit(theirs, start))
    except DemurError:
        return None, False
    done = run_git(*arguments, cwd=snapshots.directory, env=snapshots.environment(), check=False)
    tree = done.stdout.partition(b"\n")[0].decode(errors="replace")
    return tree if done.returncode in (0, 1) and tree.isalnum() else None, done.returncode == 1
