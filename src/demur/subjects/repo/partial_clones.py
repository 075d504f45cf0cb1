"""Fetching the objects that a partial clone lacks.

They go into the user's repository, exactly as when `git show` needs one. No ref moves and nothing prompts.
"""

import re
import time
from collections.abc import Collection
from pathlib import Path

from demur.system.git import git_or_none, run_unattended

FETCH_SECONDS = 120
PAUSE_SECONDS = 600
"""How long a remote that did not answer in time is left alone."""
_FLAGS = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--no-auto-gc", "--stdin")
_paused_until: dict[Path, float] = {}


def fetch_objects(root: Path, ids: Collection[str]) -> None:
    """Ask each promisor remote for these objects until one has them. The caller finds out what came."""
    if not ids or time.monotonic() < _paused_until.get(root, 0):
        return
    wanted = "".join(f"{name}\n" for name in ids).encode()
    for remote in _promisor_remotes(root):
        fetch = (
            "-c",
            "fetch.negotiationAlgorithm=noop",
            "fetch",
            *_FLAGS,
            "--filter=blob:none",
            "--",
            remote,
        )
        try:
            if run_unattended(*fetch, cwd=root, stdin=wanted, timeout=FETCH_SECONDS):
                return
        except TimeoutError:
            _paused_until[root] = time.monotonic() + PAUSE_SECONDS


def list_outside_checkout(root: Path) -> set[str]:
    """The paths that a sparse checkout leaves out."""
    return set(re.findall(r"(?:^|\0)S ([^\0]*)", git_or_none("ls-files", "-t", "-z", cwd=root) or ""))


def _promisor_remotes(root: Path) -> list[str]:
    marked = git_or_none("config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$", cwd=root)
    names = re.findall(r"(?m)^remote\.(.*)\.promisor true$", marked or "")
    return names or (git_or_none("config", "extensions.partialClone", cwd=root) or "").split()
