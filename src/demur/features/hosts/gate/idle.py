"""Recognising a stop at which nothing has changed since the gate last had nothing to say.

A host runs the gate after every reply. Loading the code that reads the records takes far longer than this.
"""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from demur.features.hosts.gate.event import Stop
from demur.features.hosts.gate.repository import may_have_changes
from demur.system.files import user_state_dir
from demur.system.git import git_or_none
from demur.system.worktrees import find_worktree


def digest_clean_tree(stop: Stop, store: Path | None) -> str | None:
    """A digest of the session, HEAD and the store, or None if there may be a change to review."""
    if may_have_changes(stop.cwd):
        return None
    head = git_or_none("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", cwd=stop.cwd)
    here = find_worktree(stop.cwd)
    cases = []
    for place in [store] if store else sorted({here.main / ".demur", here.root / ".demur"}):
        # A mark replaces a file in its case's folder, which changes that folder's time.
        with suppress(FileNotFoundError), os.scandir(place / "cases") as folders:
            cases += sorted((folder.name, folder.stat().st_mtime_ns) for folder in folders)
    return hashlib.sha256(ascii([stop.session, stop.cwd, sys.argv, head, cases]).encode()).hexdigest()


def was_idle(digest: str) -> bool:
    with suppress(OSError):
        return (user_state_dir() / "gate.idle").read_bytes() == digest.encode()
    return False


def note_idle(digest: str) -> None:
    with suppress(OSError):
        (user_state_dir() / "gate.idle").write_bytes(digest.encode())
