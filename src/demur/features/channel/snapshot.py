"""A channel's state at one moment, and the writes that add to it or repair it after a crash.

Taking a snapshot writes nothing and needs no lock. The log is believed over the signal, and no number is
used twice. Writes need the lock, and lose nothing if they are killed between two steps.

A post writes its intent, the log, the signal and the chain, and then removes the intent. The chain follows
the signal because, until then, the other tool may give the number to someone else. The intent identifies
demur's own half-written entry; another tool's is one that lies beyond the signal and stops short. Bytes cut
from the log are first saved in the side folder.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from hashlib import sha256
from itertools import islice, takewhile
from typing import NamedTuple

from demur.features.channel import disk, rules
from demur.features.channel.disk import Layout, Settings, as_json_bytes
from demur.features.channel.log import Chain, Link, Log, Span, as_link, backwards, digest, render, split
from demur.features.channel.models import Entry, Finding, Signal

_NEXT_ENTRY = re.compile(rb"\r?\n## MSG-\d+ \| [^|\n]+ \| from: [\w-]+ \| type: [\w-]+ \| thread: ")


class Intent(NamedTuple):
    offset: int
    text: bytes
    link: Link

    def write(self, layout: Layout) -> None:
        record = {"offset": self.offset, "text": self.text.decode(), "link": self.link.facts()}
        disk.replace(layout.intent, json.dumps(record).encode())


def read_intent(layout: Layout) -> Intent | None:
    """A damaged intent counts as none: its text must be the one entry that its link names."""
    try:
        record = json.loads(disk.read(layout.intent) or b"")
        offset, text = int(record["offset"]), record["text"].encode()
        link = as_link(json.dumps(record["link"]).encode())
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return None
    said = [(entry.number, digest(entry)) for entry, _ in split(text.decode())]
    if link and offset >= 0 and text.startswith(b"\n## ") and said == [(link.number, link.digest)]:
        return Intent(offset, text, link)
    return None


def find_own_partial_entry(log: Log, intent: Intent) -> Span | None:
    """The intended entry, if it stops short or the other tool has since given its number to another."""
    header = intent.text.split(b"\n")[1]
    start = min(intent.offset, log.size)
    if not log.read(start).startswith(b"\n" + header):
        # The log may have been compacted or converted since.
        moved = log.read().rfind(b"\n" + header)
        start = moved if moved >= 0 else start
    tail = log.read(start)
    following = _NEXT_ENTRY.search(tail, 1)
    length = following.start() if following else len(tail)
    written = tail[:length].replace(b"\r\n", b"\n")
    if written.rstrip() == intent.text.rstrip() and written.endswith(b"\n"):
        if b"\n## MSG-%d | " % intent.link.number not in tail[length:]:
            return None
    elif not written or not intent.text.startswith(written):
        return None
    return Span(start, start + length)


def find_foreign_partial_entry(log: Log, seq: int) -> Span | None:
    """An entry numbered past `seq` that has no body or no last line feed, or the start of its header."""
    opening = b"\n## MSG-%d | " % (seq + 1)
    last = next(log.backwards(), None)
    edge = log.read(max(0, log.size - 1024))
    if last and last.number == seq + 1:
        if last.body and edge.endswith(b"\n"):
            return None
        start = log.read().rfind(opening)
        return Span(start, log.size) if start >= 0 else None
    before, _, line = edge.rpartition(b"\n")
    stub = b"\n" + line
    is_stub = opening.startswith(stub) or stub.startswith(opening)
    if line and is_stub and (before.endswith(b"\n") or len(stub) == log.size):
        return Span(log.size - len(stub), log.size)
    return None


def as_signal(data: bytes | None) -> Signal | None:
    try:
        fields = json.loads(data or b"")
        seq = fields.pop("seq")
        texts = [fields.pop(key, "") or "" for key in ("turn", "thread", "last_entry", "updated_at")]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
    if type(seq) is not int or not 0 <= seq < 10**17 or not all(isinstance(text, str) for text in texts):
        return None
    return Signal(seq, texts[0], texts[1], texts[2], texts[3], fields)


class Snapshot:
    def __init__(self, layout: Layout, settings: Settings) -> None:
        self.layout = layout
        self.settings = settings
        # A post moves the signal after its append. If that stood still, half an entry shows in the intent.
        while True:
            self.signal_bytes = disk.read(layout.signal)
            self.log = Log(layout.log)
            self.intent = read_intent(layout)
            self.chain = Chain(layout)
            if disk.read(layout.signal) == self.signal_bytes:
                break
            self.close()
        self.written = as_signal(self.signal_bytes)
        self.remains = self._find_remains()
        self.remains_bytes = self.log.read(*self.remains) if self.remains else b""
        if self.remains:
            self.log.hide(self.remains)
        self.signal = self._settle_turn(self._catch_up())

    def close(self) -> None:
        self.log.close()
        self.chain.close()

    @property
    def needs_repair(self) -> bool:
        return bool(self.intent or self.remains or not self.written or self.written.seq != self.signal.seq)

    def _find_remains(self) -> Span | None:
        unchained = self.intent and self.intent.link.number > self.chain.last.number
        if self.intent and unchained and (span := find_own_partial_entry(self.log, self.intent)):
            return span
        if self.written and self.written.seq >= self.chain.last.number:
            return find_foreign_partial_entry(self.log, self.written.seq)
        return None

    def _catch_up(self) -> Signal:
        def replay(signal: Signal, entries: list[Entry]) -> Signal:
            return reduce(lambda state, entry: rules.advance(state, entry, self.settings), entries, signal)

        written, chained = self.written, self.chain.last.number
        if written:
            ahead = list(takewhile(lambda entry: entry.number > written.seq, self.log.backwards()))[::-1]
            signal = replay(written, ahead)
            if signal.seq == written.seq + len(ahead) and signal.seq >= chained:
                return signal
        signal = replay(Signal(extra=written.extra if written else {}), self.everything())
        seq = max(signal.seq, chained, written.seq if written else 0)
        return replace(signal, seq=seq, last_entry=f"MSG-{seq}" if seq else "")

    def _settle_turn(self, signal: Signal) -> Signal:
        """Until a party has spoken in a thread, either may, whichever of them the file names."""
        if not signal.thread or self.settings.brokered:
            return signal
        seen = False
        for entry in rules.since_opening(self.log.backwards(), signal.thread, self.settings):
            if entry.sender in self.settings.parties and entry.corrects is None:
                return signal
            seen = True
        return replace(signal, turn="") if seen else signal

    def open_thread(self) -> list[Entry]:
        if not self.signal.thread:
            return []
        return list(rules.since_opening(self.log.backwards(), self.signal.thread, self.settings))[::-1]

    def _archived(self) -> Iterator[Entry]:
        for path in sorted(self.layout.archives(), key=lambda path: -path.stat().st_mtime_ns):
            yield from backwards(path)

    def everything(self) -> list[Entry]:
        """By number. An entry that a cut-short compaction left in two places is given once."""
        entries = list(self.log.backwards())[::-1]
        live = {entry.number: entry for entry in entries}
        moved = [entry for entry in self._archived() if live.get(entry.number) != entry]
        return sorted(moved[::-1] + entries, key=lambda entry: entry.number)

    def since(self, number: int) -> list[Entry]:
        """Reads no further back than it must: the archives only for numbers that the log lacks."""
        number = max(number, 0)
        found: list[Entry] = []
        numbers: set[int] = set()
        wanted = self.signal.seq - number
        for entry in self.log.backwards():
            if entry.number > number:
                found.append(entry)
                numbers.add(entry.number)
            elif len(numbers) >= wanted or not self.chain.last.number or self.chain.vouches_for(entry):
                break
        found.reverse()
        if len(numbers) < wanted:
            for entry in self._archived():
                if number < entry.number <= self.signal.seq and entry.number not in numbers:
                    found.append(entry)
                    numbers.add(entry.number)
                    if len(numbers) >= wanted:
                        break
        return sorted(found, key=lambda entry: entry.number)

    def with_resolved(self, entries: list[Entry]) -> list[Entry]:
        """An edited entry gets nothing: what git said was said of the original."""
        if not entries:
            return entries
        links = takewhile(lambda link: link.number <= entries[-1].number, self.chain.since(entries[0].number))
        known = {link.digest: link.resolved for link in links if link.resolved}
        if self.intent and self.intent.link.resolved:
            known[self.intent.link.digest] = self.intent.link.resolved
        if not known:
            return entries
        return [replace(entry, resolved=known.get(digest(entry), [])) for entry in entries]


_RECENT = 24


def commit(now: Snapshot, entry: Entry) -> None:
    link = Link(entry.number, digest(entry), resolved=entry.resolved or None)
    intent = Intent(now.log.size, render(entry), link)
    signal = _with_explicit_turn(now, rules.advance(now.signal, entry, now.settings))
    intent.write(now.layout)
    disk.append(now.layout.log, intent.text)
    disk.replace(now.layout.signal, as_json_bytes(signal.as_json()), durable=False)
    now.chain.extend([link])
    now.layout.intent.unlink()


def remove_partial_entry(now: Snapshot) -> None:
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
    signal = _with_explicit_turn(now, now.signal)
    if signal != now.written:
        if now.signal_bytes and not now.written:
            _set_aside(now, "signal", now.signal_bytes)
        disk.replace(now.layout.signal, as_json_bytes(signal.as_json()), durable=False)
        if not now.written or now.written.seq != signal.seq:
            was = "missing" if now.signal_bytes is None else "unreadable"
            if now.written:
                was = "behind"
            notes.append(Finding("signal", None, f"The signal was {was}, and has been rebuilt from the log."))
    now.chain.extend(links.values())
    now.layout.intent.unlink(missing_ok=True)
    return notes


def _set_aside(now: Snapshot, what: str, data: bytes) -> None:
    disk.replace(now.layout.side / f"set-aside-{what}-{sha256(data).hexdigest()[:8]}.txt", data)


def _with_explicit_turn(now: Snapshot, signal: Signal) -> Signal:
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
