"""Trust: the user's permission for a project's config to run commands and name endpoints and keys.

Trust is a hash of the file's bytes and, beside it, a hash for each seat of the project's files that it runs.
Both are in the user's state folder, where no branch can write. Trust holds for one file in one repository,
in each worktree where that file and those that its seats run are the same. An edit to any of them ends it.
"""

import hashlib
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from demur.config.messages import shown
from demur.config.parse import parse
from demur.config.places import anchored, command_of, project_file
from demur.config.tables import Tables, is_harmless
from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.api.providers import PROVIDERS
from demur.seats.seat import SeatSettings
from demur.subjects.repo.named_files import NamedFiles, list_edits
from demur.system.files import read_bytes, user_state_dir, write_atomically
from demur.system.git import list_worktrees, repository_root

SEAT_HASHES = ".seats"


class Trusted(Frozen):
    path: Path
    lines: tuple[str, ...]
    """What the file may now do, in plain words."""


def trust(cwd: Path, path: Path | None = None) -> Trusted:
    """Trust the project's file, or the one at `path`, once it has proved valid."""
    path = _located(cwd, path)
    data = read_bytes(path, "config file")
    tables = parse(data, path)
    roots = {_root_of(path), repository_root(cwd) or _root_of(path)}
    commands = [named for root in sorted(roots) for named in _commands(tables, path, root)]
    files = sorted({name for named in commands for name in named.existing()})
    covered = [f"an edit to {name} ends the trust" for name in files]
    lines = tuple(map(shown, [*_powers(tables, path.parent), *covered]))
    if (entry := _entry(path)) is None:
        raise DemurError("there is no home folder to keep trust in. Set HOME, or pass --config FILE.")
    hashes = "".join(f"{named.fingerprint()}\n" for named in commands)
    write_atomically(entry.with_suffix(SEAT_HASHES), hashes.encode())
    write_atomically(entry, _digest(data))
    return Trusted(path=path, lines=lines)


def revoke(cwd: Path, path: Path | None = None) -> bool:
    """Whether there was any trust to end, in any worktree. The file need not exist."""
    path = _located(cwd, path)
    places = [path, *_same_place_in_worktrees(path).values()]
    removed = [_remove(entry) for place in places if (entry := _entry(place))]
    return any(removed)


def _remove(entry: Path) -> bool:
    try:
        entry.with_suffix(SEAT_HASHES).unlink(missing_ok=True)
        entry.unlink()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise DemurError(f"cannot remove {entry}: {error.strerror}. Check its permissions.") from None
    return True


def is_trusted(path: Path, data: bytes) -> bool:
    return _is_trusted_at(path, data, path) or any(
        _is_trusted_at(path, data, place, worktree)
        for worktree, place in _same_place_in_worktrees(path).items()
    )


def _same_place_in_worktrees(path: Path) -> dict[Path, Path]:
    """By the root of each other worktree, where this file is in it."""
    root, folder = _root_of(path).resolve(), Path(os.path.realpath(path.parent))
    if not folder.is_relative_to(root):
        return {}
    return {worktree: worktree / folder.relative_to(root) / path.name for worktree in list_worktrees(root)}


def _is_trusted_at(path: Path, data: bytes, place: Path, worktree: Path | None = None) -> bool:
    """Whether the trust that was given to `place`, here or in `worktree`, covers the file at `path`."""
    try:
        if (entry := _entry(place)) is None or entry.read_bytes() != _digest(data):
            return False
        root = _root_of(path)
        commands = [named for named in _commands(parse(data, path), path, root) if named.paths]
        if not entry.with_suffix(SEAT_HASHES).exists():
            # Trust that was stored without these hashes holds while the branch leaves the files alone.
            edited = list_edits(root) if commands else set()
            return not any(named.among(edited) for named in commands)
        hashes = entry.with_suffix(SEAT_HASHES).read_bytes()
    except OSError:
        return False
    return all(named.fingerprint(worktree).encode() in hashes for named in commands)


def is_approved(named: NamedFiles) -> bool:
    """Whether the user has trusted a config with this command, while its files were as they are now."""
    fingerprints = [named.fingerprint(root).encode() for root in (named.root, *list_worktrees(named.root))]
    with suppress(OSError, RuntimeError):
        stored = (user_state_dir() / "trusted").glob(f"*{SEAT_HASHES}")
        hashes = b"".join(file.read_bytes() for file in stored if file.is_absolute())
        return any(fingerprint in hashes for fingerprint in fingerprints)
    return False


def _root_of(path: Path) -> Path:
    return repository_root(path.parent) or path.parent


def _commands(tables: Tables, path: Path, root: Path) -> list[NamedFiles]:
    """Each command twice: as it is written beside the config, and as it starts in an empty folder."""
    commands = [command_of(anchored(seat, path.parent)) for seat in tables.seats.values()]
    return [
        NamedFiles(command, folder, root, runs_there=False)
        for command in commands
        for folder in (path.parent, None)
    ]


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
        given = ", ".join([*keys, *seat.pass_files])
        where = "" if seat.sandbox else " with no sandbox"
        return f"runs {shlex.join(seat.command)}{where}" + (given and f", and is given {given}")
    provider = PROVIDERS.get((seat.model or "").partition(":")[0].strip().lower())
    if provider is None:
        where = f" at {seat.base_url}" if seat.base_url else ""
        return f"is {seat.model}{where}" + (f", and is given {', '.join(keys)}" if keys else "")
    key = " or ".join(keys or provider.key_names)
    where = seat.base_url or provider.url or "its provider's address"
    if seat.headers:
        where += f", with the values of {', '.join(seat.headers.values())} as headers"
    return f"sends the subject to {seat.model} at {where}" + (f", with the key in {key}" if key else "")
