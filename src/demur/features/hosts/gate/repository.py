"""The quick questions that the gate asks git, so that a stop with nothing to review ends early."""

import re
from pathlib import Path

from demur.errors import DemurError
from demur.system.git import git_or_none, run_git

DEFAULT_BRANCHES = ("main", "master")
MOST_MOVES = 200
"""Entries of the reflog that are read."""


def is_gated(cwd: Path) -> bool:
    """Whether the folder is in a git working tree in which the user has not turned the gate off."""
    inside = run_git("rev-parse", "--is-inside-work-tree", cwd=cwd, check=False)
    if inside.returncode and b"not a git repository" not in inside.stderr:
        raise DemurError(f"git cannot read {cwd}: {inside.stderr.decode(errors='replace').strip()}")
    if inside.stdout.strip() != b"true":
        return False
    # This is in git's config because a branch can change demur.toml, but not that.
    return git_or_none("config", "--type=bool", "demur.gate", cwd=cwd) != "false"


def may_have_changes(cwd: Path) -> bool:
    """False only if it is certain that `demur review` would find no change."""
    status = ("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
    if run_git("-c", "core.fsmonitor=false", *status, cwd=cwd).stdout or _may_have_commits(cwd):
        return True
    # `git status` does not look at files marked assume-unchanged or skip-worktree.
    tagged = run_git("ls-files", "-v", "--", ":/", cwd=cwd).stdout.splitlines()
    return any(not line.startswith(b"H ") for line in tagged)


def has_committed_since(commit: str, cwd: Path) -> bool:
    """Whether HEAD descends from this commit and its files differ from the commit's."""
    trees = git_or_none("rev-parse", f"{commit}^{{tree}}", "HEAD^{tree}", cwd=cwd) or ""
    return is_ancestor(commit, "HEAD", cwd) and len(set(trees.split())) == 2


def read_head(cwd: Path, time: str | None = None) -> str:
    """The commit that is checked out, or the one that was at that time."""
    name = f"HEAD@{{{time}}}" if time else "HEAD"
    return git_or_none("rev-parse", "--verify", "--quiet", name, cwd=cwd) or ""


def list_commits_made(since: str, cwd: Path) -> dict[str, str]:
    """The commits and merges of local branches since HEAD was there or changed branch, the newest first.

    Each comes with its tree, or a merge with that of the merged branch. Commits that were pulled are not
    among them, and there are none once the work is undone.
    """
    if not git_or_none("diff-tree", "--name-only", since, "HEAD", "--", cwd=cwd) or is_ancestor(
        "HEAD", since, cwd
    ):
        return {}
    made = {}
    for commit, tree, action, rest in _read_moves(cwd):
        if commit == since or action == "checkout":
            break
        if action == "commit":
            made[commit] = tree
        elif action == "merge" and not _is_fetched(rest.partition(":")[0].strip(), cwd):
            merged = commit if "Fast-forward" in rest else f"{commit}^2"
            made[commit] = git_or_none("rev-parse", f"{merged}^{{tree}}", cwd=cwd) or tree
    return made


def read_last_checkout(cwd: Path) -> str:
    """The commit at which the present branch was checked out."""
    return next((commit for commit, _, action, _ in _read_moves(cwd) if action == "checkout"), "")


def read_branch_name(cwd: Path) -> str:
    return git_or_none("branch", "--show-current", cwd=cwd) or ""


def _read_moves(cwd: Path) -> list[tuple[str, str, str, str]]:
    """HEAD's reflog, the newest first: each commit, its tree, git's command, and the rest of the line."""
    options = ("--walk-reflogs", "--no-show-signature", f"-{MOST_MOVES}", "--format=%H %T %gs")
    return re.findall(
        r"(?m)^(\w+) (\w+) (\w*)(.*)", git_or_none("log", *options, "HEAD", "--", cwd=cwd) or ""
    )


def _is_fetched(name: str, cwd: Path) -> bool:
    """Whether a merge's argument is anything but a local branch, such as origin/main or FETCH_HEAD."""
    ref = git_or_none("rev-parse", "--verify", "--quiet", "--symbolic-full-name", name, cwd=cwd)
    # A local branch may have been deleted since, and is then no revision at all.
    return ref is not None and not ref.startswith("refs/heads/")


def is_ancestor(commit: str, of: str, cwd: Path) -> bool:
    """A commit counts as its own ancestor."""
    return run_git("merge-base", "--is-ancestor", commit, of, cwd=cwd, check=False).returncode == 0


def _may_have_commits(cwd: Path) -> bool:
    """Whether HEAD may have commits that the default branch lacks."""
    listing = git_or_none("for-each-ref", "--format=%(HEAD)%(refname)", "refs/heads", "refs/remotes", cwd=cwd)
    is_checked_out = {line[1:]: line[0] == "*" for line in (listing or "").splitlines()}
    local = [f"refs/heads/{name}" for name in DEFAULT_BRANCHES]
    bases = [f"refs/remotes/origin/{name}" for name in DEFAULT_BRANCHES]
    if not any(map(is_checked_out.get, local)):
        bases += local
    elif not any(ref.startswith("refs/remotes/") for ref in is_checked_out):
        return False
    existing = [ref for ref in bases if ref in is_checked_out]
    return bool(git_or_none("rev-list", "-1", "HEAD", "--not", *existing, "--", cwd=cwd))
