"""What a killed writer leaves in the log, and how it is told from an entry.

demur records its intent before it appends, so its own remains are known byte for byte. Another tool's
are known only by lying beyond the signal and stopping short.
"""

import json
import re
from typing import NamedTuple

from demur.features.channel import disk
from demur.features.channel.chain import Link, as_link
from demur.features.channel.layout import Layout
from demur.features.channel.log import Log, Span, digest, split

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


def own_remains(log: Log, intent: Intent) -> Span | None:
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


def foreign_remains(log: Log, seq: int) -> Span | None:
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
