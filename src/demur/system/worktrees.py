"""A repository's working trees: the main one, and those that `git worktree add` linked to it."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from demur.system.git import git_or_none, repository_root


class Worktree(NamedTuple):
    root: Path
    main: Path
    """The main working tree. For a bare repository, which has none, it is the repository's own folder."""
    name: str = ""
    """Empty for the main one. A linked one keeps its name when it moves, and no later one gets it."""


def find_worktree(cwd: Path) -> Worktree:
    """The working tree around `cwd`. Outside a repository, that folder itself stands in for one."""
    return worktree_at(repository_root(cwd) or cwd)


def worktree_at(root: Path) -> Worktree:
    """The working tree whose top folder is `root`."""
    question = ("rev-parse", "--git-dir", "--git-common-dir")
    answer = git_or_none(*question, cwd=root) if (root / ".git").is_file() else None
    folders = [(root / line).resolve() for line in (answer or "").split("\n")]
    if len(folders) != 2 or folders[0] == folders[1]:
        return Worktree(root, root)
    own, common = folders
    name = own.name
    # Git gives a removed worktree's name to the next. It writes this file once, when it adds a worktree.
    with suppress(OSError):
        name += f"-{(own / 'commondir').stat().st_mtime_ns:x}"
    if common.name == ".git":
        return Worktree(root, common.parent, name)
    # A submodule's repository names its main working tree in its config.
    main = git_or_none("config", "--file", str(common / "config"), "core.worktree", cwd=root) or "."
    return Worktree(root, (common / main).resolve(), name)
