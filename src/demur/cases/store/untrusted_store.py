"""Refusing frozen trees that came with a checkout.

Git obeys the settings and objects in its own folder, and nothing there is signed. A branch that shipped that
folder could hide its own diff, or have git run a command.
"""

import os
from pathlib import Path, PurePath

from demur.errors import DemurError
from demur.system.git import git_or_none

_CAUTION = ("-c", "core.fsmonitor=false", "-c", "safe.bareRepository=explicit")


def refuse_if_tracked(vault: Path, start: Path) -> None:
    """`start` is a folder above the vault that the user chose, so no branch can have put a link there."""
    if not os.path.lexists(vault):
        return
    way = [part.casefold() for part in vault.relative_to(start).parts]
    listing = git_or_none(*_CAUTION, "ls-files", "-z", "--", f":(icase,literal){way[0]}", cwd=start) or ""
    for name in filter(None, listing.split("\0")):
        # A file in the vault, or a link or a submodule on the way to it.
        if all(ours == part for ours, part in zip(way, PurePath(name.casefold()).parts, strict=False)):
            raise DemurError(
                f"git tracks files at {vault}, where a branch could hide its own changes from the seats. "
                f"Remove that folder with `git rm -r` and `rm -r`, or name another store with --store."
            )
