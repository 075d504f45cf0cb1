"""Every entry and escalation of a channel, mirrored to its owner through Apprise.

A post pays for `nudge` alone, so this file imports nearly nothing, and sending is left to another process.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from demur.errors import DemurError
from demur.features.channel.notify import ledger

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from demur.features.channel.mailbox import Mailbox

__all__ = ["Backlog", "backlog", "enable", "escalate", "nudge", "refuse_config_inside"]


class Backlog(NamedTuple):
    undelivered: int = 0
    """Entries and escalations that at least one destination still lacks."""
    last_error: str = ""
    destinations: int = 0
    """Zero means that mirroring is off."""


def enable(mailbox: Mailbox, urls: Sequence[str]) -> None:
    """Mirror to exactly these URLs. One already known keeps its place, and a new one starts from now."""
    folder = ledger.folder_of(mailbox)
    if not urls and not (folder / ledger.FILE).exists():
        return
    from demur.features.channel.notify import services

    wanted = services.expand(urls)
    root = mailbox.root.resolve()
    if wanted and folder.resolve().is_relative_to(root):
        raise DemurError(
            f"notify URLs would be kept inside the channel's folder, {root}. "
            "Give the channel a folder of its own, or set XDG_STATE_HOME to a path outside it."
        )
    known = {each["url"] for each in ledger.read(folder, forgiving=True)}
    for place, url in enumerate(wanted, 1):
        services.require_apprise()
        if url not in known:
            services.connect(url, place)
    with ledger.editing(folder, forgiving=True) as destinations:
        kept = {each["url"]: each for each in destinations}
        last = mailbox.signal().seq if wanted else 0
        destinations[:] = [kept.get(url) or ledger.starting(url, last) for url in dict.fromkeys(wanted)]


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
    folder = ledger.folder_of(mailbox)
    if not ledger.read(folder):
        return
    from demur.features.channel.notify.wording import masked

    last = ledger.last_entry(mailbox) or 0
    escalation = ledger.Escalation(id=os.urandom(8).hex(), after=last, text=masked(text))
    with ledger.editing(folder) as destinations:
        for each in destinations:
            each["escalations"].append(escalation)
    nudge(mailbox)


def nudge(mailbox: Mailbox) -> None:
    """Have whatever is due delivered by a detached process. Returns at once and never raises."""
    # Nothing is lost by giving up: what was due stays due for the next nudge, and `backlog` counts it.
    with suppress(Exception):
        folder = ledger.folder_of(mailbox)
        if ledger.due(folder, mailbox):
            from demur.system.locks import is_locked

            if not is_locked(folder / ledger.DELIVERER_LOCK):
                _start_deliverer(folder, mailbox)


def backlog(mailbox: Mailbox) -> Backlog:
    try:
        destinations = ledger.read(ledger.folder_of(mailbox))
    except DemurError as error:
        return Backlog(last_error=str(error))
    if not destinations:
        return Backlog()
    entries = max(0, mailbox.signal().seq - min(each["entry"] for each in destinations))
    escalations = {escalation["id"] for each in destinations for escalation in each["escalations"]}
    latest = max(destinations, key=lambda each: each["failed_at"])
    return Backlog(entries + len(escalations), latest["error"], len(destinations))


def _start_deliverer(folder: Path, mailbox: Mailbox) -> None:
    """Not through `workspace.processes`, whose children end with demur: this one must outlive the post."""
    import subprocess
    import threading

    flags = 0
    if sys.platform == "win32":
        flags = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
    channel = [str(mailbox.root.resolve()), mailbox.name or ""]
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "demur.features.channel.notify.delivery", *channel],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=flags,
    )
    # A watcher lives for weeks, and would otherwise collect zombies.
    threading.Thread(target=child.wait, daemon=True).start()
