"""A channel at one moment, as it truly stands whatever a crash or another tool left behind.

Taking a snapshot writes nothing and needs no lock. The log outranks the signal, and a number once
given out is never given again.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import takewhile

from demur.features.channel import disk, rules, torn
from demur.features.channel.chain import Chain
from demur.features.channel.layout import Layout, Settings
from demur.features.channel.log import Log, Span, backwards, digest
from demur.features.channel.model import Entry, Signal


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
            self.intent = torn.read_intent(layout)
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
        if self.intent and unchained and (span := torn.own_remains(self.log, self.intent)):
            return span
        if self.written and self.written.seq >= self.chain.last.number:
            return torn.foreign_remains(self.log, self.written.seq)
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
