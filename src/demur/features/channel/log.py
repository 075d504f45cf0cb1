"""The Markdown log and its archives, read from the end so that recent entries cost the same at any size.

A line is a header exactly where PyPI `debate` sees one. A digest covers an entry's fields, not its bytes,
so a BOM, CRLF and the blank lines that compaction adds change nothing.
"""

import io
import os
import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple

from demur.features.channel.model import Entry, Refused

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
