"""Running a check from the config: once, in a disposable copy of the frozen change, with no keys.

A check failed only if it ran to its end and said so. Anything else that goes wrong is `could_not_run`.
"""

import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from demur.errors import DemurError
from demur.model import Frozen
from demur.subjects.repo.installed_copies import replace_installed_copies
from demur.subjects.repo.snapshots import disposable_copy
from demur.subjects.text.masking.api import mask
from demur.subjects.text.queries import CheckResult
from demur.subjects.text.subject import Snapshot
from demur.system.dependencies import (
    build_environment,
    copy_dependencies,
    copy_link_targets,
    find_environments,
    redirect_imports,
    with_workspace_folders,
)
from demur.system.disk_space import stop_if_disk_is_full
from demur.system.environment import scrubbed, secret_values
from demur.system.git import printable
from demur.system.links import confine_links
from demur.system.processes import Finished, run
from demur.system.temp_folders import run_to_end

SHOWN_CHARACTERS = 4000
SHELL_COULD_NOT_START = (126, 127)
NO_SUCH_MODULE = re.compile(rb"\S*python[\d.]*(\.exe)?: No module named \S+\s*")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")

Result = Literal["passed", "failed", "could_not_run"]


class CheckSettings(Frozen):
    model_config = ConfigDict(extra="forbid")

    command: tuple[str, ...] = Field(min_length=1)
    setup: tuple[str, ...] | None = Field(default=None, min_length=1)
    link: tuple[str, ...] = (".venv", "venv", "node_modules")
    """Folders of the user's tree that the copy gets its own copy of."""
    timeout: float = Field(default=600, gt=0, le=86_400)
    """Seconds for the setup, and again for the command."""

    @model_validator(mode="before")
    @classmethod
    def _setup_links_nothing_unasked(cls, data: Any) -> Any:
        """An installer makes these folders itself, so copying them would waste time."""
        return {"link": (), **data} if isinstance(data, dict) and data.get("setup") else data

    @field_validator("link")
    @classmethod
    def _links_stay_in_the_project(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for path in map(PurePath, names):
            if path.anchor or not path.parts or ".." in path.parts:
                raise ValueError(f"{path} is not a folder inside the project; write one such as .venv")
        return names


async def run_check(
    name: str,
    settings: CheckSettings,
    snapshot: Snapshot | None,
    *,
    snapshot_dir: Path,
    key_names: Sequence[str] = (),
) -> CheckResult:
    if snapshot is None:
        why = "there is no tree to run it in. Review from inside the repository that the change applies to."
        return could_not_run(name, why, None)
    time = _now()
    try:
        async with disposable_copy(snapshot_dir, snapshot) as copy:
            root = Path(snapshot.root)
            left_out = await run_to_end(
                lambda: confine_links(root, copy, with_workspace_folders(settings.link, copy))
            )
            result, detail, finished = await _run_in(copy, root, settings, key_names)
    except (DemurError, OSError) as error:
        stop_if_disk_is_full(error, f"run the check {name}")
        return could_not_run(name, str(error), snapshot)
    if left_out and result != "passed":
        names = printable(", ".join(left_out[:5]))
        detail += (
            f" (what these links lead to was too large to copy, or unreadable: {names}. "
            "If the check needs one, add it to the check's `link`.)"
        )
    output = COLOUR.sub("", finished.stderr.decode(errors="replace")).replace("\r\n", "\n")
    output = output.replace(f"{copy}{os.sep}", "").replace(str(copy), ".")
    output = mask(output, secret_values(key_names))[0][-SHOWN_CHARACTERS:]
    return CheckResult(
        name=name, result=result, detail=detail, output=output, time=time, commit=snapshot.commit
    )


def could_not_run(name: str, why: str, snapshot: Snapshot | None) -> CheckResult:
    commit = snapshot.commit if snapshot else None
    return CheckResult(name=name, result="could_not_run", detail=why, time=_now(), commit=commit)


async def _run_in(
    copy: Path, root: Path, settings: CheckSettings, key_names: Sequence[str]
) -> tuple[Result, str, Finished]:
    env = scrubbed(drop=key_names)
    environments = find_environments([*settings.command, *(settings.setup or ())], env)
    moved = await run_to_end(lambda: copy_dependencies(root, copy, settings.link, environments))
    await run_to_end(lambda: copy_link_targets(moved, settings.link))
    await run_to_end(lambda: replace_installed_copies(moved))
    env = redirect_imports(build_environment(env, moved), moved)
    too_slow = f"timed out after {settings.timeout:g} s. Raise the check's timeout."
    if settings.setup:
        installer = [moved.move_text(word) for word in settings.setup]
        setup = await run(installer, cwd=copy, env=env, timeout=settings.timeout, merged=True)
        if setup.timed_out or setup.returncode:
            why = too_slow if setup.timed_out else f"failed ({setup.ending}). See its output."
            return "could_not_run", f"its setup {why}", setup
    command = [moved.move_text(word) for word in settings.command]
    finished = await run(command, cwd=copy, env=env, timeout=settings.timeout, merged=True)
    if finished.timed_out:
        return "could_not_run", too_slow, finished
    if finished.returncode in SHELL_COULD_NOT_START or NO_SUCH_MODULE.fullmatch(finished.stderr):
        why = f"a program that it needs did not start ({finished.ending}). Install it, or set link or setup."
        return "could_not_run", why, finished
    return "failed" if finished.returncode else "passed", finished.ending, finished


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
