"""The Markdown log and its hash chain, read from the end so that recent entries cost the same at any size.

A line is a header exactly where PyPI `debate` sees one. A digest covers an entry's fields, not its bytes,
so a BOM, CRLF and the blank lines that compaction adds change nothing.

The chain has one line for each entry, whose hash covers the line before. Lines are only added for numbers
above the last, so adopting another tool's entries cannot approve an edit to an old one. `head.json` repeats
the last hash, so that a shortened chain is noticed.
"""

import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from demur.features.channel import disk
from demur.features.channel.disk import Layout
from demur.features.channel.models import Entry, Refused

_BREAKS = "\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
_HEADER = re.compile(
    rf"## MSG-(?:(?<![^{_BREAKS}]## MSG-)|(?<=^\ufeff## MSG-))(\d{{1,18}}) \| ([^|{_BREAKS}]+) \| "
    rf"from: ([\w-]+) \| type: ([\w-]+) \| thread: ([^|{_BREAKS}]+) \| refs: ([^{_BREAKS}]*)"
)
CORRECTS = re.compile(r"corrects:MSG-(\d{1,18})")
_WINDOW = 2048


class Span(NamedTuple):
    """Bytes of the log that are no entry: what a writer left when it died."""

    start: int
    end: int


def as_text(data: bytes) -> str:
    """Lossless, so that entries with stray bytes can be measured and moved."""
    return data.decode("utf-8", "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def render(entry: Entry) -> bytes:
    return f"\n{entry.header}\n\n{entry.body}\n".encode()


def digest(entry: Entry) -> str:
    return sha256("\n".join([entry.header, *entry.body.splitlines()]).encode()).hexdigest()


def _readable(text: str) -> str:
    return as_bytes(text).decode("utf-8", "replace").strip()


def split(text: str, start: int = 0) -> list[tuple[Entry, str]]:
    """Each entry, with its text as it stands in the file."""
    headers = list(_HEADER.finditer(text, start))
    ends = [header.start() for header in headers[1:]] + [len(text)]
    clean: Callable[[str], str] = str.strip if text.isascii() else _readable
    found = []
    for header, end in zip(headers, ends, strict=False):
        time, sender, kind, thread, refs = map(clean, header.groups()[1:])
        body = clean(text[header.end() : end]).replace("\r\n", "\n").replace("\r", "\n")
        corrects = CORRECTS.fullmatch(refs)
        target = int(corrects[1]) if corrects else None
        entry = Entry(int(header[1]), time, sender, kind, thread, "" if refs == "-" else refs, body, target)
        found.append((entry, text[header.start() : end]))
    return found


def open_log(path: Path) -> BinaryIO:
    """A missing file reads as an empty one."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return io.BytesIO()
    if file.read(2) in (b"\xff\xfe", b"\xfe\xff"):
        file.close()
        raise Refused(f"{path} was saved as UTF-16, which cannot be appended to. Save it as UTF-8.")
    file.seek(0)
    return file


class Log:
    """A log as it was when opened: later appends, and a compaction, do not show."""

    def __init__(self, path: Path) -> None:
        self._file = open_log(path)
        self.size = self._file.seek(0, os.SEEK_END)

    def close(self) -> None:
        self._file.close()

    def read(self, start: int = 0, end: int | None = None) -> bytes:
        self._file.seek(start)
        return self._file.read(max(0, (self.size if end is None else end) - start))

    def hide(self, span: Span) -> None:
        if span.end < self.size:
            rest = io.BytesIO(self.read(0, span.start) + self.read(span.end))
            self._file.close()
            self._file = rest
        self.size -= span.end - span.start

    def backwards(self) -> Iterator[Entry]:
        end, window = self.size, _WINDOW
        while end:
            start = max(0, end - window)
            # What comes before a window is unknown, so no header is trusted at its very edge.
            found = split(as_text(self.read(start, end)), 4 if start else 0)
            yield from (entry for entry, _ in reversed(found))
            end = end - sum(len(as_bytes(text)) for _, text in found) if start else 0
            window = window * 2 if window < 1 << 20 or not found else window


def backwards(path: Path) -> Iterator[Entry]:
    log = Log(path)
    try:
        yield from log.backwards()
    finally:
        log.close()


def read_all(path: Path) -> str:
    with open_log(path) as file:
        return as_text(file.read())


class Link(NamedTuple):
    number: int
    digest: str
    adopted: bool = False
    resolved: list[dict[str, Any]] | None = None
    lost: int = 0  # The chain once reached this number, and was found shorter.
    seal: str = ""

    def facts(self) -> dict[str, Any]:
        return {key: value for key, value in zip(self._fields[:-1], self, strict=False) if value}

    def as_line(self) -> str:
        if self.adopted and not self.lost:  # By hand, since a first adoption may write very many.
            fields = f'"number": {self.number}, "digest": "{self.digest}", "adopted": true'
            return f'{{{fields}, "seal": "{self.seal}"}}\n'
        return json.dumps({**self.facts(), "seal": self.seal}) + "\n"

    def sealed_after(self, previous: str) -> str:
        more = json.dumps(self.resolved, sort_keys=True) if self.resolved else ""
        text = f"{previous} {self.number} {self.digest} {self.adopted:d} {self.lost} {more}"
        return sha256(text.encode(errors="replace")).hexdigest()


START = Link(0, "")
_KINDS = (int, str, bool, list | None, int, str)


def as_link(line: bytes) -> Link | None:
    try:
        link = Link(**json.loads(line))
    except (ValueError, TypeError, RecursionError):
        return None
    # The next entry takes the number after a link's, and a header has room for 18 digits.
    if not all(map(isinstance, link, _KINDS)) or not 0 <= link.number < 10**17:
        return None
    return None if link.resolved and not all(isinstance(fact, dict) for fact in link.resolved) else link


class Chain:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._file = open_log(layout.chain)
        self._size = self._file.seek(0, os.SEEK_END)
        self.last = self._find_last()

    def close(self) -> None:
        self._file.close()

    def _find_last(self) -> Link:
        window = 512
        while True:
            self._file.seek(max(0, self._size - window))
            for line in reversed(self._file.read(min(window, self._size)).splitlines()):
                if link := as_link(line):
                    return link
            if window >= self._size:
                return START
            window *= 4

    def _after(self, offset: int) -> Iterator[Link]:
        self._file.seek(offset)
        if offset:
            self._file.readline()
        return filter(None, map(as_link, self._file))

    def since(self, number: int) -> Iterator[Link]:
        """The links from `number` on, found by galloping back from the end and then halving."""

        def is_past(offset: int) -> bool:
            first = next(self._after(offset), None)
            return first is None or first.number > number

        high, step = self._size, 512
        while (low := max(0, high - step)) and is_past(low):
            high, step = low, step * 2
        while high - low > 512:
            middle = (low + high) // 2
            low, high = (low, middle) if is_past(middle) else (middle, high)
        return (link for link in self._after(low) if link.number >= number)

    def vouches_for(self, entry: Entry) -> bool:
        link = next(self.since(entry.number), None)
        return link is not None and link.digest == digest(entry)

    def reached(self) -> Link:
        """The last link as `head.json` remembers it."""
        return as_link(disk.read(self._layout.head) or b"") or START

    def extend(self, links: Iterable[Link]) -> None:
        """The caller holds the lock."""
        reached = self.reached().number
        lost = reached if reached > self.last.number else 0
        lines: list[str] = []
        for link in links:
            marked = link._replace(lost=lost) if lost and not lines else link
            self.last = Link(*marked[:-1], marked.sealed_after(self.last.seal))
            lines.append(self.last.as_line())
        if not lines:
            return
        with self._layout.chain.open("ab+") as file:
            # Half a line from a killed writer stays where it is, and must not swallow the next.
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                lines.insert(0, "" if file.read(1) == b"\n" else "\n")
        disk.append(self._layout.chain, "".join(lines).encode())
        head = {"number": self.last.number, "digest": self.last.digest, "seal": self.last.seal}
        disk.replace(self._layout.head, json.dumps(head).encode() + b"\n", durable=False)
        self._file.close()
        self._file = open_log(self._layout.chain)
        self._size = self._file.seek(0, os.SEEK_END)
