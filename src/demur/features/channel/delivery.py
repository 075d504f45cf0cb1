"""The detached process that delivers what is due, and then ends.

One runs for a channel at a time. It looks for work once more after it lets go of its lock, so a nudge
that found the lock taken is never lost. Each destination has its own thread and its own place in the
ledger, which moves only after a send has succeeded: a crash may repeat a message, but skips none.
"""

import os
import re
import sys
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from demur.errors import DemurError
from demur.features.channel import notify, notify_services
from demur.features.channel.mailbox import Mailbox
from demur.system.locks import locked

LOOK_SECONDS = 0.2


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    entry: int | None = None
    """Where the destination stands once it has this."""
    escalation: str | None = None


def deliver(mailbox: Mailbox) -> None:
    folder = notify.ledger_folder(mailbox)
    # A timeout means that another deliverer holds the lock, and that one will look again.
    with suppress(TimeoutError):
        while notify.list_due_urls(folder, mailbox):
            with locked(folder / notify.DELIVERER_LOCK, patience=0.5):
                _serve_all(folder, mailbox)


def _serve_all(folder: Path, mailbox: Mailbox) -> None:
    # On a full disk this fails before anything is sent, where every nudge would repeat a message.
    with notify.edit_ledger(folder):
        pass
    busy: dict[str, Future[None]] = {}
    with ThreadPoolExecutor(max_workers=64) as threads:
        while True:
            for url in notify.list_due_urls(folder, mailbox):
                if url not in busy:
                    busy[url] = threads.submit(_serve, folder, mailbox, url)
            if not busy:
                return
            wait(busy.values(), LOOK_SECONDS, FIRST_COMPLETED)
            for url in [url for url, work in busy.items() if work.done()]:
                busy.pop(url).result()


def _serve(folder: Path, mailbox: Mailbox, url: str) -> None:
    destinations = notify.read_ledger(folder)
    urls = [destination["url"] for destination in destinations]
    if url not in urls:
        return
    place, known = urls.index(url) + 1, _tokens(urls)
    try:
        service = notify_services.connect(url, place)
        for message in _pending_messages(mailbox, destinations[place - 1]):
            if message.body:
                title = f"{message.title} ({mailbox.name or mailbox.root.resolve().name})"
                notify_services.send(
                    service, place, title, message.body, urgent=bool(message.escalation), known=known
                )
            with _editing(folder, url) as destination:
                _advance(destination, message)
            if all(destination["url"] != url for destination in notify.read_ledger(folder)):
                return
    except Exception as error:
        # Only demur's own errors are known to hold no token.
        cause = str(error) if isinstance(error, DemurError) else f"notify URL {place}: {type(error).__name__}"
        with _editing(folder, url) as destination:
            destination["failures"] += 1
            destination["failed_at"], destination["error"] = time.time(), cause


@contextmanager
def _editing(folder: Path, url: str) -> Iterator[notify.Destination]:
    """A destination that was removed meanwhile stays removed."""
    with notify.edit_ledger(folder) as destinations:
        yield next(
            (destination for destination in destinations if destination["url"] == url),
            notify.new_destination(url, 0),
        )


def _advance(destination: notify.Destination, message: Message) -> None:
    if message.entry is not None:
        destination["entry"] = message.entry
    destination["escalations"] = [e for e in destination["escalations"] if e["id"] != message.escalation]
    destination["failures"], destination["failed_at"], destination["error"] = 0, 0.0, ""


def _pending_messages(mailbox: Mailbox, destination: notify.Destination) -> Iterator[Message]:
    """Entries and escalations in the order in which they happened."""
    waiting = list(destination["escalations"])
    reached, unreadable = destination["entry"], None
    try:
        entries = list(_entries(mailbox, reached))
    except (DemurError, OSError) as error:
        entries, unreadable = [], error
    for message in entries:
        while waiting and waiting[0]["after"] <= reached:
            yield _escalation(waiting.pop(0))
        yield message
        reached = message.entry or reached
    yield from map(_escalation, waiting)
    if unreadable:
        raise unreadable


def _escalation(escalation: notify.Escalation) -> Message:
    return Message("Escalation", escalation["text"] or "(no text)", escalation=escalation["id"])


def _entries(mailbox: Mailbox, reached: int) -> Iterator[Message]:
    last = mailbox.signal().seq
    if last < reached:
        # The channel was made anew or rolled back. Follow it from its newest entry, and replay no history.
        reached = max(0, last - 1)
        yield Message("", "", reached)
    # An entry beyond the signal may still be half written.
    entries = [entry for entry in mailbox.since(reached) if entry.number <= last] if reached < last else []
    for at, entry in enumerate(entries):
        if entry.number > reached + 1:
            yield _gap(reached + 1, entry.number - 1)
        reached = max(reached, entry.number)
        # After a crash `debate` repeats a number, which is not passed until both entries are out.
        repeated = at + 1 < len(entries) and entries[at + 1].number <= reached
        refs = f"refs: {entry.refs}\n" if entry.refs else ""
        title = f"{entry.id} {entry.type} from {entry.sender} on {entry.thread}"
        yield Message(title, refs + entry.body or "(no text)", None if repeated else reached)
    if reached < last:
        yield _gap(reached + 1, last)


def _gap(first: int, last: int) -> Message:
    title = f"MSG-{first}" if first == last else f"MSG-{first} to MSG-{last}"
    return Message(title, "Archived or removed from the log before it could be sent.", last)


def _tokens(urls: list[str]) -> list[str]:
    """Each URL, and the parts of it that could be a token, in case an entry quotes one."""
    parts = [part for url in urls for part in re.split(r"[/:@?&=]", url)]
    tokens = [part for part in parts if len(part) >= 16 or re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z]).{8,}", part)]
    return [*urls, *tokens, *map(unquote, tokens)]


if __name__ == "__main__":
    try:
        deliver(Mailbox.find(sys.argv[1], sys.argv[2] or None))
    finally:
        # A send that timed out leaves a thread behind, for which a normal exit would wait.
        os._exit(0)
