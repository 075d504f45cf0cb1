"""Where the config files are, and what their relative paths mean."""

# Unlike those of `Path`, these functions of `os.path` do not raise on a long name or an unknown user.
# ruff: noqa: PTH111, PTH113

import os
from pathlib import Path

from demur.config.messages import shown
from demur.errors import DemurError
from demur.seats.kinds import AGENTS
from demur.seats.seat import SeatSettings
from demur.system.files import read_bytes, user_config_dir
from demur.system.git import repository_root

FILE_NAME = "demur.toml"


def user_file() -> Path | None:
    """None when there is no home: a relative path would make a project's file the user's."""
    try:
        path = user_config_dir() / FILE_NAME
    except RuntimeError:
        return None
    return path if path.is_absolute() else None


def project_file(cwd: Path) -> Path:
    return (repository_root(cwd) or cwd.absolute()) / FILE_NAME


def read_if_present(path: Path) -> bytes | None:
    if not os.path.lexists(path):
        return None
    # A link to a pipe or a terminal would wait for ever.
    if not os.path.isfile(path):
        raise DemurError(f"config file {shown(path)} is not a file, or links to none. Replace or remove it.")
    return read_bytes(path, "config file")


def anchored(seat: SeatSettings, folder: Path) -> SeatSettings:
    """A seat runs in an empty folder, so its paths are made absolute. Links stay, for a venv's sake."""
    if seat.command:
        program, *arguments = seat.command
        if "/" in program or os.sep in program:
            program = str(folder / os.path.expanduser(program))
        command = (program, *(_if_beside(argument, folder) for argument in arguments))
        return seat.model_copy(update={"command": command})
    kind, _, model = (seat.model or "").partition(":")
    if kind.lower() == "local" and model.lower().endswith(".gguf"):
        return seat.model_copy(update={"model": f"{kind}:{folder / os.path.expanduser(model)}"})
    return seat


def command_of(seat: SeatSettings) -> tuple[str, ...]:
    """What a seat runs on this machine: its command, an agent's program, or a file of model weights."""
    kind, _, model = (seat.model or "").partition(":")
    if kind.lower() in AGENTS:
        return (kind.lower(),)
    if kind.lower() == "local" and model.lower().endswith(".gguf"):
        return (model,)
    return seat.command or ()


def _if_beside(argument: str, folder: Path) -> str:
    could_be_a_path = "/" in argument or os.sep in argument or Path(argument).suffix
    return str(folder / argument) if could_be_a_path and os.path.isfile(folder / argument) else argument
