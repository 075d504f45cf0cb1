"""Reading and writing the user's files. A read fails with the fix; a write happens whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from demur.errors import DemurError
from demur.system.atomic import replace_contents
from demur.system.decoding import decode
from demur.system.git import printable

MAX_FILE_BYTES = 50_000_000
_SMALL_FILE_BYTES = 65_536


def read_bytes(path: Path, what: str) -> bytes:
    """`what` names the file's role in a message, such as `config file`."""
    try:
        if path.is_dir():
            raise DemurError(f"{what} {path} is a folder. Name a file.")
        with path.open("rb") as file:
            # A read sets aside all the memory that it may need, which costs more than reading a small file.
            data = file.read(_SMALL_FILE_BYTES)
            if len(data) == _SMALL_FILE_BYTES:
                data += file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise DemurError(f"{what} {path} does not exist. Check the path.") from None
    except OSError as error:
        raise DemurError(
            f"{what} {path} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise DemurError(f"{what} {path} is over {MAX_FILE_BYTES // 10**6} MB. Name a smaller file.")
    return data


def read_text(path: Path, what: str) -> str:
    return as_text(read_bytes(path, what), path, what)


def as_text(data: bytes, path: Path, what: str) -> str:
    text = decode(data)
    if text is None:
        raise DemurError(f"{what} {path} is binary. Save it as plain text.")
    return text


def write_atomically(path: Path, data: bytes, *, like_editor: bool = False) -> None:
    """Replace the file, or the one that it links to, as `replace_contents` does. Missing folders are made."""
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_contents(target, data, like_editor=like_editor)
    except OSError as error:
        raise DemurError(
            f"cannot write {path}: {error.strerror}. Check the path, its permissions and the free space."
        ) from None


def user_config_dir() -> Path:
    return _user_dir("config")


def user_state_dir() -> Path:
    return _user_dir("state")


def user_cache_dir() -> Path:
    return _user_dir("cache")


def _user_dir(kind: str) -> Path:
    """An XDG variable wins on every system."""
    if (chosen := Path(os.environ.get(f"XDG_{kind.upper()}_HOME", ""))).is_absolute():
        return chosen / "demur"
    return Path(getattr(platformdirs.PlatformDirs("demur", appauthor=False), f"user_{kind}_dir"))


def inside(root: Path, path: Path) -> str | None:
    """Where the path really leads, from the top of the project. None for anywhere else, or git's folder."""
    with suppress(ValueError, OSError):
        name = Path(os.path.realpath(path)).relative_to(root).as_posix()
        if name == printable(name) and ".git" not in name.lower().split("/"):
            return name
    return None


def is_pipe(path: Path) -> bool:
    """Whether the path cannot be read twice. That includes `/dev/stdin` when it is redirected from a file."""
    try:
        special = path.exists() and not (path.is_file() or path.is_dir())
    except (OSError, ValueError):
        return False
    return special or path.as_posix().startswith(("/dev/stdin", "/dev/fd/", "/proc/self/"))
