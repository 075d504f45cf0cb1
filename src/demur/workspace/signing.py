"""Proof that this user wrote something on this machine, such as the seats in a case's record.

The key is private and never leaves the state folder. With no key, nothing is signed and nothing is ours.
"""

import hmac
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from demur.workspace.files import user_state_dir

KEY_BYTES = 32


def sign(data: bytes) -> str:
    """Empty when no key can be kept."""
    return _signature(data, make_key=True)


def is_ours(data: bytes, signature: str) -> bool:
    expected = _signature(data, make_key=False)
    return bool(expected) and signature.isascii() and hmac.compare_digest(expected, signature)


def _signature(data: bytes, *, make_key: bool) -> str:
    try:
        path = user_state_dir() / "machine.key"
        if not path.is_absolute():
            return ""
        if make_key and not path.exists():
            _make_key(path)
        key = path.read_bytes()
    except (OSError, RuntimeError):
        return ""
    return hmac.new(key, data, "sha256").hexdigest() if len(key) == KEY_BYTES else ""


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
