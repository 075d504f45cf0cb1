"""Changing a channel, under its lock, so that a kill between any two steps loses nothing.

A post goes: intent, log, signal, chain, and the intent is removed. The chain comes after the signal
because until the signal moves, the other tool may give the number to someone else. Repair can itself be
killed and run again. Bytes cut from the log are first saved in the side folder.
"""

import os
from dataclasses import replace
from hashlib import sha256
from itertools import islice

from demur.features.channel import disk, rules
from demur.features.channel.chain import Link
from demur.features.channel.layout import as_file
from demur.features.channel.log import digest, render
from demur.features.channel.model import Entry, Finding, Signal
from demur.features.channel.snapshot import Snapshot
from demur.features.channel.torn import Intent

_RECENT = 24


def commit(now: Snapshot, entry: Entry) -> None:
    link = Link(entry.number, digest(entry), resolved=entry.resolved or None)
    intent = Intent(now.log.size, render(entry), link)
    signal = _for_the_file(now, rules.advance(now.signal, entry, now.settings))
    intent.write(now.layout)
    disk.append(now.layout.log, intent.text)
    disk.replace(now.layout.signal, as_file(signal.as_json()), durable=False)
    now.chain.extend([link])
    now.layout.intent.unlink()


def cut_remains(now: Snapshot) -> None:
    """Afterwards the snapshot is out of date."""
    if not now.remains:
        return
    _set_aside(now, f"MSG-{now.intent.link.number if now.intent else now.signal.seq + 1}", now.remains_bytes)
    if now.remains.start == now.log.size:
        os.truncate(now.layout.log, now.remains.start)
    else:
        disk.replace(now.layout.log, now.log.read())


def catch_up(now: Snapshot) -> list[Finding]:
    """Bring the chain and the signal level with the log."""
    links: dict[int, Link] = {}
    if now.signal.seq > now.chain.last.number:
        for entry in now.since(now.chain.last.number):
            link = Link(entry.number, digest(entry), adopted=True)
            ours = now.intent and now.intent.link.digest == link.digest
            links.setdefault(entry.number, now.intent.link if now.intent and ours else link)
    notes = []
    signal = _for_the_file(now, now.signal)
    if signal != now.written:
        if now.signal_bytes and not now.written:
            _set_aside(now, "signal", now.signal_bytes)
        disk.replace(now.layout.signal, as_file(signal.as_json()), durable=False)
        if not now.written or now.written.seq != signal.seq:
            was = "behind" if now.written else "missing" if now.signal_bytes is None else "unreadable"
            notes.append(Finding("signal", None, f"The signal was {was}, and has been rebuilt from the log."))
    now.chain.extend(links.values())
    now.layout.intent.unlink(missing_ok=True)
    return notes


def _set_aside(now: Snapshot, what: str, data: bytes) -> None:
    disk.replace(now.layout.side / f"set-aside-{what}-{sha256(data).hexdigest()[:8]}.txt", data)


def _for_the_file(now: Snapshot, signal: Signal) -> Signal:
    """PyPI `debate` reads an empty turn as nobody's. Name the party that is likelier to be using it."""
    if signal.turn or not signal.thread or now.settings.brokered:
        return signal
    parties = now.settings.parties
    if now.written and now.written.thread == signal.thread and now.written.turn in parties:
        return replace(signal, turn=now.written.turn)
    recent = [entry for entry in islice(now.log.backwards(), _RECENT) if entry.sender in parties]
    links = now.chain.since(recent[-1].number) if recent else ()
    ours = {link.number for link in links if not link.adopted}
    on_demur = {entry.sender: entry.number in ours for entry in reversed(recent)}
    rank = {False: 0, None: 1, True: 2}
    return replace(signal, turn=min(reversed(parties), key=lambda party: rank[on_demur.get(party)]))
