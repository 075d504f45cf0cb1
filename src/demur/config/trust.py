"""The user's word that a project's config may run commands and name endpoints and keys.

The word is a hash of the file's bytes, kept in the user's state folder, where no branch can write.
It holds for one file in one place, and any edit ends it.
"""

import hashlib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from demur.config.places import anchored, project_file
from demur.config.reading import parse
from demur.config.tables import Tables, is_harmless
from demur.config.wording import shown
from demur.errors import DemurError
from demur.evidence.frozen import Frozen
from demur.seats.apis.providers import PROVIDERS
from demur.seats.seat import SeatSettings
from demur.workspace.system.files import read_bytes, user_state_dir, write_atomically


class Trusted(Frozen):
    path: Path
    lines: tuple[str, ...]
    """What the file may now do, in plain words."""


def trust(cwd: Path, path: Path | None = None) -> Trusted:
    """Trust the project's file, or the one at `path`, once it has proved valid."""
    path = _located(cwd, path)
    data = read_bytes(path, "config file")
    lines = tuple(map(shown, _powers(parse(data, path), path.parent)))
    if (entry := _entry(path)) is None:
        raise DemurError("there is no home folder to keep trust in. Set HOME, or pass --config FILE.")
    write_atomically(entry, _digest(data))
    return Trusted(path=path, lines=lines)


def revoke(cwd: Path, path: Path | None = None) -> bool:
    """Whether there was any trust to end. The file need not exist."""
    if (entry := _entry(_located(cwd, path))) is None:
        return False
    try:
        entry.unlink()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise DemurError(f"cannot remove {entry}: {error.strerror}. Check its permissions.") from None
    return True


def is_trusted(path: Path, data: bytes) -> bool:
    try:
        return (entry := _entry(path)) is not None and entry.read_bytes() == _digest(data)
    except OSError:
        return False


def _located(cwd: Path, path: Path | None) -> Path:
    return project_file(cwd) if path is None else (cwd / path).absolute()


def _entry(path: Path) -> Path | None:
    """The folder counts too, or a link to a trusted file would lend its trust to another project."""
    try:
        state = user_state_dir()
    except RuntimeError:
        return None
    place = os.fsencode(f"{os.path.realpath(path.parent)}\0{os.path.realpath(path)}")
    return state / "trusted" / hashlib.sha256(place).hexdigest() if state.is_absolute() else None


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _powers(tables: Tables, folder: Path) -> Iterator[str]:
    if tables.panel:
        yield f"the panel is {', '.join(tables.panel)}"
    for name, seat in tables.seats.items():
        yield f"seat {name} {_power_of(anchored(seat, folder))}"
    for name, check in tables.checks.items():
        commands = filter(None, [check.setup, check.command])
        yield f"check {name} runs {', then '.join(map(shlex.join, commands))}"
    for key in tables.given():
        if key not in ("panel", "seats", "checks") and not is_harmless(key):
            yield f"it sets {key}"


def _power_of(seat: SeatSettings) -> str:
    keys = [*filter(None, [seat.api_key_env]), *seat.pass_env]
    if seat.command:
        return f"runs {shlex.join(seat.command)}" + (f", and is given {', '.join(keys)}" if keys else "")
    provider = PROVIDERS.get((seat.model or "").partition(":")[0].strip().lower())
    if provider is None:
        where = f" at {seat.base_url}" if seat.base_url else ""
        return f"is {seat.model}{where}" + (f", and is given {', '.join(keys)}" if keys else "")
    key = " or ".join(keys or provider.key_names)
    where = seat.base_url or provider.url or "no address yet"
    return f"sends the subject to {seat.model} at {where}" + (f", with the key in {key}" if key else "")
