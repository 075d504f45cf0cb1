"""The rule that a change cannot alter its own reviewers, whichever config names them.

A seat runs from the user's tree, where the change is. So each file that its command names, and each config
file that is always trusted, must be as it is in the base, unless the user has trusted it as it is now.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from demur.config.messages import shown
from demur.config.places import command_of, read_if_present, user_file
from demur.config.trust import is_approved, is_trusted
from demur.errors import DemurError
from demur.seats.seat import SeatSettings
from demur.subjects.repo.named_files import NamedFiles, links_and_target, list_edits
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.subject import Snapshot


def refuse_edited_reviewers(
    seats: Mapping[str, SeatSettings],
    configs: Sequence[Path],
    root: Path,
    snapshot_dir: Path,
    snapshot: Snapshot | None,
) -> None:
    """`configs` are the files that were read with no need of trust, the user's first."""
    root = root.resolve()
    # A seat starts in an empty folder, so a relative path that is left in its command names nothing.
    commands = {name: NamedFiles(command_of(seat), None, root) for name, seat in seats.items()}
    inside = {
        step.relative_to(root).as_posix(): config
        for config in configs
        for step in links_and_target(config)
        if step.is_relative_to(root)
    }
    if not inside and not any(named.paths for named in commands.values()):
        return
    edited, added = list_edits(root), set()
    if snapshot and snapshot.base:
        frozen = SnapshotStore.holding(snapshot_dir, snapshot)
        listing = frozen.git("diff-tree", "-r", "-z", "--name-status", snapshot.base, snapshot.tree)
        changed = {name: status for status, name in re.findall(r"(\w)\0([^\0]+)\0", listing)}
        # A change that is not checked out, such as a pull request, has not touched the files that will run.
        edited |= list_edits(root, snapshot.base) & changed.keys()
        new = [name for name, status in changed.items() if status == "A" and "__pycache__/" not in name]
        added = {name for name in new if os.path.lexists(root / name)}
    for name in sorted(edited & inside.keys()):
        config = inside[name]
        if not is_trusted(config, read_if_present(config) or b""):
            problem = f"the change edits {name}, the config that chooses its reviewers."
            fix = f"Read the file, then run: demur trust {shlex.quote(str(config))}"
            raise DemurError(shown(f"{problem} {fix}"))
    for seat, named in commands.items():
        if (files := named.among(edited | added)) and not is_approved(named):
            config_file = configs[-1] if configs else user_file()
            raise DemurError(
                shown(
                    f"the change edits {', '.join(files[:5])}, which seat {seat} runs, and a change must not "
                    "alter its own reviewers. Use another seat. Or read the edit, then run "
                    f"`demur trust FILE` with the config that defines the seat, such as {config_file}."
                )
            )
