"""Notifications: the URLs to which a channel's entries and escalations are sent, and what each still lacks.

That list is the ledger. URLs hold tokens, so it is private to the user and lies outside the channel's folder,
where no party can add one. It is replaced whole, so only writers need its lock. `delivery` does the sending,
in a process of its own.
"""

import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

from demur.errors import DemurError
from demur.features.channel.mailbox import Mailbox
from demur.system.files import user_state_dir, write_atomically
from demur.system.locks import is_locked, locked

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


def new_destination(url: str, entry: int) -> Destination:
    return Destination(url=url, entry=entry, escalations=[], failures=0, failed_at=0.0, error="")


def ledger_folder(mailbox: Mailbox) -> Path:
    channel = os.fsencode(f"{os.path.normcase(os.path.realpath(mailbox.root))}\0{mailbox.name or ''}")
    return user_state_dir() / "mirror" / hashlib.sha256(channel).hexdigest()[:32]


def read_ledger(folder: Path, *, forgiving: bool = False) -> list[Destination]:
    """With `forgiving`, a damaged ledger reads as empty, so that it can be replaced."""
    try:
        found: list[Destination] = json.loads((folder / FILE).read_bytes() or b"[]")
        for destination in found:
            if any(
                type(destination.get(key)) is not type(value) for key, value in new_destination("", 0).items()
            ):
                raise ValueError
        return list(found)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, TypeError, AttributeError):
        if forgiving:
            return []
        raise DemurError(f"{folder / FILE} cannot be read. Start the watcher again to replace it.") from None


@contextmanager
def edit_ledger(folder: Path, *, forgiving: bool = False) -> Iterator[list[Destination]]:

    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(folder / "ledger.lock", patience=10):
            destinations = read_ledger(folder, forgiving=forgiving)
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


def list_due_urls(folder: Path, mailbox: Mailbox) -> list[str]:
    """The URLs that lack something and are not waiting out a failure."""
    ready = [destination for destination in read_ledger(folder) if not _is_waiting(destination)]
    if not ready:
        return []
    last = last_entry(mailbox)
    return [
        destination["url"]
        for destination in ready
        if destination["escalations"] or last not in (None, destination["entry"])
    ]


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


class Backlog(NamedTuple):
    undelivered: int = 0
    """Entries and escalations that at least one destination still lacks."""
    last_error: str = ""
    destinations: int = 0
    """Zero means that mirroring is off."""


def enable(mailbox: Mailbox, urls: Sequence[str]) -> None:
    """Mirror to exactly these URLs. One already known keeps its place, and a new one starts from now."""
    folder = ledger_folder(mailbox)
    if not urls and not (folder / FILE).exists():
        return

    # Imported here, since it is slow to load and a post does not need it.
    from demur.features.channel import notify_services

    wanted = notify_services.expand(urls)
    root = mailbox.root.resolve()
    if wanted and folder.resolve().is_relative_to(root):
        raise DemurError(
            f"notify URLs would be kept inside the channel's folder, {root}. "
            "Give the channel a folder of its own, or set XDG_STATE_HOME to a path outside it."
        )
    known = {destination["url"] for destination in read_ledger(folder, forgiving=True)}
    for place, url in enumerate(wanted, 1):
        notify_services.require_apprise()
        if url not in known:
            notify_services.connect(url, place)
    with edit_ledger(folder, forgiving=True) as destinations:
        kept = {destination["url"]: destination for destination in destinations}
        last = mailbox.signal().seq if wanted else 0
        destinations[:] = [kept.get(url) or new_destination(url, last) for url in dict.fromkeys(wanted)]


def refuse_config_inside(mailbox: Mailbox, config: Path) -> None:
    """The parties write in the channel's folder, so no file or link there may name a destination."""
    root = mailbox.root.resolve()
    if any(path.resolve().is_relative_to(root) for path in (config, config.parent)):
        raise DemurError(
            f"watcher config {config} sets notify, but lies in the channel's folder, where the parties "
            f"can read and change it. Move it out of {root}."
        )


def escalate(mailbox: Mailbox, text: str) -> None:
    """Queue `text` behind the entries posted so far, and nudge. With mirroring off, this does nothing."""
    folder = ledger_folder(mailbox)
    if not read_ledger(folder):
        return

    from demur.features.channel import notify_services

    last = last_entry(mailbox) or 0
    escalation = Escalation(id=os.urandom(8).hex(), after=last, text=notify_services.masked(text))
    with edit_ledger(folder) as destinations:
        for destination in destinations:
            destination["escalations"].append(escalation)
    request_delivery(mailbox)


def request_delivery(mailbox: Mailbox) -> None:
    """Have whatever is due delivered by a detached process. Returns at once and never raises."""
    # Nothing is lost by giving up: what was due stays due for the next nudge, and `backlog` counts it.
    with suppress(Exception):
        folder = ledger_folder(mailbox)
        if list_due_urls(folder, mailbox) and not is_locked(folder / DELIVERER_LOCK):
            _start_deliverer(folder, mailbox)


def backlog(mailbox: Mailbox) -> Backlog:
    try:
        destinations = read_ledger(ledger_folder(mailbox))
    except DemurError as error:
        return Backlog(last_error=str(error))
    if not destinations:
        return Backlog()
    entries = max(0, mailbox.signal().seq - min(destination["entry"] for destination in destinations))
    escalations = {
        escalation["id"] for destination in destinations for escalation in destination["escalations"]
    }
    latest = max(destinations, key=lambda destination: destination["failed_at"])
    return Backlog(entries + len(escalations), latest["error"], len(destinations))


def _start_deliverer(folder: Path, mailbox: Mailbox) -> None:
    """Not through `system.processes`, whose children end with demur: this one must outlive the post."""

    flags = 0
    if sys.platform == "win32":
        flags = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
    channel = [str(mailbox.root.resolve()), mailbox.name or ""]
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "demur.features.channel.delivery", *channel],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=flags,
    )
    # A watcher lives for weeks, and would otherwise collect zombies.
    threading.Thread(target=child.wait, daemon=True).start()
