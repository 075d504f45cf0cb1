"""Signatures that show that this user wrote something on this machine, such as a case's seats.

The key never leaves the state folder. With no key, nothing is signed and no signature is accepted.
"""

import hmac
import os
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from demur.system.files import user_state_dir

KEY_BYTES = 32
_HOMES = ("XDG_STATE_HOME", "HOME", "LOCALAPPDATA")


def sign(data: bytes) -> str:
    """Empty when no key can be kept."""
    return _signature(data, make_key=True)


def is_ours(data: bytes, signature: str) -> bool:
    expected = _signature(data, make_key=False)
    return bool(expected) and signature.isascii() and hmac.compare_digest(expected, signature)


def _signature(data: bytes, *, make_key: bool) -> str:
    try:
        if (path := _key_path(*map(os.environ.get, _HOMES))) is None:
            return ""
        try:
            key = _read_key(path)
        except FileNotFoundError:
            if not make_key:
                raise
            _make_key(path)
            key = _read_key(path)
    except (OSError, RuntimeError):
        return ""
    return hmac.new(key, data, "sha256").hexdigest() if len(key) == KEY_BYTES else ""


@lru_cache(maxsize=1)
def _key_path(*_homes: str | None) -> Path | None:
    """Every line of a record is signed, and finding the folder takes longer than signing."""
    path = user_state_dir() / "machine.key"
    return path if path.is_absolute() else None


def _read_key(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(KEY_BYTES + 1)


def _make_key(path: Path) -> None:
    """A link appears whole and never replaces a file, so racing processes all get the first key."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(os.urandom(KEY_BYTES))
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        Path(draft).unlink()
