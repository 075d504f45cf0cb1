"""What git knows of a project, in a fixed number of calls, none of which writes or reaches a remote."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from demur.system.git import run_git

DAY = 86_400
# A partial clone would otherwise download old files in order to compare them.
_OFFLINE = ("-c", "protocol.allow=never", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false")
_LOG = ("log", "-z", "--no-merges", "--root", "--no-relative", "--no-textconv", "--format=%x01%at %P")


class Commit(NamedTuple):
    time: int
    paths: list[str]


@dataclass
class History:
    commits: list[Commit] = field(default_factory=list)
    """The newest first."""
    cut_short: bool = False
    touched: dict[str, int] = field(default_factory=dict)
    """For each path, the index of the newest commit that changed it."""
    uncommitted: set[str] = field(default_factory=set)
    renames: dict[str, str] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)

    def last_touch(self, path: str) -> int | None:
        """None for a file that is being edited. One older than all that was read counts as that old."""
        if path in self.uncommitted or not self.commits:
            return None
        return self.touched.get(path, len(self.commits) - 1 if self.cut_short else None)

    def is_exact(self, index: int) -> bool:
        return not self.cut_short or index < len(self.commits) - 1


def listed_files(root: Path) -> list[str]:
    """Tracked files, and new ones that are not ignored."""
    arguments = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    listing = os.fsdecode(run_git(*_OFFLINE, *arguments, cwd=root).stdout)
    return [path.removesuffix("/") for path in listing.split("\0") if path]


def ignored_among(root: Path, paths: Sequence[str]) -> set[str]:
    asked = b"".join(os.fsencode(f"./{path}") + b"\0" for path in paths)
    arguments = ("check-ignore", "-z", "--stdin", "--no-index")
    done = run_git(*_OFFLINE, *arguments, cwd=root, stdin=asked, check=False)
    return {path.removeprefix("./") for path in os.fsdecode(done.stdout).split("\0") if path}


def read_history(root: Path, limit: int, *, shallow: bool) -> History:
    history = History()
    if run_git("rev-parse", "--quiet", "--verify", "HEAD", cwd=root, check=False).returncode:
        return history
    _read_status(root, history)
    log = (*_OFFLINE, *_LOG, f"--max-count={limit}", "--name-status")
    done = run_git(*log, "-M", "-l300", cwd=root, check=False)
    # Without the old contents, git can still tell a file that moved unchanged.
    fields = _fields((run_git(*log, "-M100%", cwd=root) if done.returncode else done).stdout)
    for each in fields:
        if each.startswith("\x01"):
            history.commits.append(Commit(_time(each), []))
        elif each := each.strip():
            path = next(fields)
            if each.startswith("R"):
                old, path = path, next(fields)
                history.renames.setdefault(old, path)
            elif each == "D":
                history.deleted.add(path)
            history.commits[-1].paths.append(path)
            history.touched.setdefault(path, len(history.commits) - 1)
    history.cut_short = shallow or len(history.commits) == limit
    return history


def lines_changed(root: Path, history: History, days: int) -> Counter[str] | None:
    """Lines added and removed by path, in the days up to the newest commit. None if git cannot tell.

    A first commit is an import and no change, above all where it is only the edge of a shallow clone.
    """
    if not history.commits:
        return None
    since = history.commits[0].time - days * DAY
    count = max(index for index, commit in enumerate(history.commits, 1) if commit.time >= since)
    arguments = (f"--max-count={count}", "--min-parents=1", "--numstat", "-M", "-l300")
    done = run_git(*_OFFLINE, *_LOG, *arguments, cwd=root, check=False)
    if done.returncode:
        return None
    changed, recent, fields = Counter[str](), False, _fields(done.stdout)
    for each in fields:
        if each.startswith("\x01"):
            recent = _time(each) >= since
        elif each.strip():
            added, removed, path = each.lstrip("\n").split("\t", 2)
            if not path:
                _, path = next(fields), next(fields)
            if recent and added != "-":
                changed[path] += int(added) + int(removed)
    return changed


def _read_status(root: Path, history: History) -> None:
    arguments = ("status", "--porcelain", "-z", "--untracked-files=no", "--ignore-submodules")
    fields = _fields(run_git(*_OFFLINE, *arguments, cwd=root, check=False).stdout)
    for each in filter(None, fields):
        state, path = each[:2], each[3:]
        history.uncommitted.add(path)
        if "R" in state:
            history.renames[next(fields)] = path
        elif "C" in state:
            next(fields)
        elif "D" in state:
            history.deleted.add(path)


def _fields(output: bytes) -> Iterator[str]:
    return iter(os.fsdecode(output).split("\0"))


def _time(heading: str) -> int:
    return int(heading[1:].partition(" ")[0] or 0)
