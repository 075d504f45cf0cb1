"""Where a channel is mirrored to, and how far each destination has got.

URLs hold tokens, so the ledger is private to the user and lies outside the channel's folder: nothing
that a party can post names a destination. It is replaced whole, so only writers need its lock.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from demur.errors import DemurError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from demur.features.channel.mailbox import Mailbox

FILE = "ledger.json"
DELIVERER_LOCK = "deliverer.lock"
FIRST_WAIT = 5
LONGEST_WAIT = 900


class Escalation(TypedDict):
    id: str
    after: int
    """The entry that it follows."""
    text: str


class Destination(TypedDict):
    url: str
    entry: int
    """The last one delivered."""
    escalations: list[Escalation]
    failures: int
    failed_at: float
    error: str


def starting(url: str, entry: int) -> Destination:
    return Destination(url=url, entry=entry, escalations=[], failures=0, failed_at=0.0, error="")


def folder_of(mailbox: Mailbox) -> Path:
    channel = os.fsencode(f"{os.path.normcase(os.path.realpath(mailbox.root))}\0{mailbox.name or ''}")
    return _state_dir() / "mirror" / hashlib.sha256(channel).hexdigest()[:32]


def _state_dir() -> Path:
    """`user_state_dir`, without the imports that it would add to every post."""
    if (chosen := Path(os.environ.get("XDG_STATE_HOME", ""))).is_absolute():
        return chosen / "demur"
    if usual := {"linux": ".local/state", "darwin": "Library/Application Support"}.get(sys.platform):
        return Path.home() / usual / "demur"
    from demur.system.files import user_state_dir

    return user_state_dir()


def read(folder: Path, *, forgiving: bool = False) -> list[Destination]:
    """With `forgiving`, a damaged ledger reads as empty, so that it can be replaced."""
    try:
        found: list[Destination] = json.loads((folder / FILE).read_bytes() or b"[]")
        for each in found:
            if any(type(each.get(key)) is not type(value) for key, value in starting("", 0).items()):
                raise ValueError
        return list(found)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, TypeError, AttributeError):
        if forgiving:
            return []
        raise DemurError(f"{folder / FILE} cannot be read. Start the watcher again to replace it.") from None


@contextmanager
def editing(folder: Path, *, forgiving: bool = False) -> Iterator[list[Destination]]:
    from demur.system.files import write_atomically
    from demur.system.locks import locked

    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(folder / "ledger.lock", patience=10):
            destinations = read(folder, forgiving=forgiving)
            yield destinations
            if destinations:
                (folder / FILE).touch(mode=0o600)
                write_atomically(folder / FILE, json.dumps(destinations).encode())
            else:
                (folder / FILE).unlink(missing_ok=True)
    except OSError as error:
        raise DemurError(
            f"cannot keep notifications in {folder}: {error.strerror or error}. "
            "Check the folder's permissions, or set XDG_STATE_HOME."
        ) from None


def due(folder: Path, mailbox: Mailbox) -> list[str]:
    """The URLs that lack something and are not waiting out a failure."""
    ready = [each for each in read(folder) if not _is_waiting(each)]
    if not ready:
        return []
    last = last_entry(mailbox)
    return [each["url"] for each in ready if each["escalations"] or last not in (None, each["entry"])]


def last_entry(mailbox: Mailbox) -> int | None:
    """None while the channel cannot be read, which must not hold an escalation back."""
    try:
        return mailbox.signal().seq
    except (DemurError, OSError):
        return None


def _is_waiting(destination: Destination) -> bool:
    """A failure dated in the future means that the clock was set back, and is not waited for."""
    if not destination["failures"]:
        return False
    wait = min(FIRST_WAIT << min(destination["failures"] - 1, 16), LONGEST_WAIT)
    return 0 <= time.time() - destination["failed_at"] < wait
