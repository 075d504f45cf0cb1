"""The quick questions that the gate asks git, so that a stop with nothing to review ends early."""

from pathlib import Path

from demur.errors import DemurError
from demur.system.git import git_or_none, run_git

DEFAULT_BRANCHES = ("main", "master")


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
    is_ancestor = run_git("merge-base", "--is-ancestor", commit, "HEAD", cwd=cwd, check=False).returncode == 0
    trees = git_or_none("rev-parse", f"{commit}^{{tree}}", "HEAD^{tree}", cwd=cwd) or ""
    return is_ancestor and len(set(trees.split())) == 2


def read_head(cwd: Path, time: str | None = None) -> str:
    """The commit that is checked out, or the one that was at that time."""
    name = f"HEAD@{{{time}}}" if time else "HEAD"
    return git_or_none("rev-parse", "--verify", "--quiet", name, cwd=cwd) or ""


def last_moved_by_commit(cwd: Path) -> bool:
    """Whether HEAD got where it is by `git commit`, rather than by a pull or a checkout."""
    action = git_or_none("log", "--walk-reflogs", "-1", "--format=%gs", "HEAD", "--", cwd=cwd) or ""
    return action.startswith("commit")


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
