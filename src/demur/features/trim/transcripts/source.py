"""A transcript file that is read from its end, and the events that every format is parsed into.

Memory use stays at a few MB: a very long string loses its middle as it is read, and `CUT` marks the place.
A line that is not a JSON object is skipped, and a field of the wrong type counts as absent.
"""

import codecs
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from demur.errors import DemurError
from demur.system.decoding import decode_exactly

Row = dict[str, Any]


class TextEvent(NamedTuple):
    role: Literal["user", "assistant", "tool"]
    text: str


class ToolCall(NamedTuple):
    """One tool call with its result."""

    tool: str
    arguments: str
    output: str
    failed: bool


Event = TextEvent | ToolCall


def table(value: object) -> Row:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Row]:
    return [element for element in value if isinstance(element, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def words(content: object) -> str:
    """A string, or the text of a list of parts without the model's thoughts."""
    parts = content if isinstance(content, list) else [content]
    texts = (
        string(part) or string(table(part).get("text")) for part in parts if not table(part).get("thought")
    )
    return "\n".join(filter(None, texts))


def arguments(value: object) -> str:
    """A command as it was typed, anything else as JSON."""
    given = table(value)
    command = given.get("command") or given.get("cmd") or value
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        return str(command[2]) if len(command) == 3 and command[1] in ("-c", "-lc") else " ".join(command)
    return string(command) or (json.dumps(value, ensure_ascii=False) if value else "")


def without(text: str, *tags: str) -> str:
    """The text less each of these elements. A tag that is never closed was typed by someone, and stays."""
    for tag in tags:
        *closed, rest = text.split(f"</{tag}>")
        kept = (
            piece[: found.start()] if (found := re.search(rf"<{tag}[ >]", piece)) else f"{piece}</{tag}>"
            for piece in closed
        )
        text = "".join(kept) + rest
    return text


FIX = "Name a Claude Code, Codex or Gemini session file, the output of `opencode export`, or plain text."
CUT = "\ufdd0"  # A noncharacter: no text holds one.
KEPT = 24_000
"""How much stays at each end of a long string."""
BLOCK = 256_000
LARGEST_ROW = 8_000_000
_OPENING_LINES = 200
_DECODER = json.JSONDecoder(strict=False)


class Source:
    """A seekable file in UTF-8. What an agent appends after it was opened is not read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, 2)
        self.start = 3 if self.read(0, 3) == codecs.BOM_UTF8 else 0

    def read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)

    def first_rows(self) -> Iterator[Row]:
        """One row for each opening line that is not blank, empty where the line is no JSON object."""
        spans = islice(self._lines_forwards(), _OPENING_LINES)
        return (self.row(start, end) for start, end in spans if end - start > 2)

    def rows(self) -> Iterator[Row]:
        """Newest first."""
        return filter(None, (self.row(start, end) for start, end in self.lines()))

    def lines(self) -> Iterator[tuple[int, int]]:
        """Where each line starts and ends, newest first."""
        end = self.size
        for newline in self._backwards(re.compile(b"\n")):
            yield newline + 1, end
            end = newline
        yield self.start, end

    def listed(self, opening: re.Pattern[bytes], field: str) -> Iterator[Row]:
        """The `messages` of one JSON document, newest first.

        In a large or torn document they are found by their `opening`, and told from look-alikes by a `field`.
        """
        whole = self.row(self.start, self.size) if self.size <= 4 * BLOCK else {}
        if isinstance(messages := whole.get("messages"), list):
            yield from map(table, reversed(messages))
            return
        end = self.size
        for start in self._backwards(opening):
            row = self.row(start, end)
            if field in row:
                yield row
            if field in row or not row:
                end = start

    def row(self, start: int, end: int) -> Row:
        """The JSON object that opens this span."""
        data = self.read(start, end) if end - start <= BLOCK else self._abridged(start, end)
        try:
            return table(_DECODER.raw_decode(data.decode(errors="replace").lstrip())[0])
        except (ValueError, RecursionError):
            return {}

    def _lines_forwards(self) -> Iterator[tuple[int, int]]:
        start = self._file.seek(self.start)
        while start < self.size:
            self._file.seek(start)
            while (piece := self._file.readline(BLOCK)) and not piece.endswith(b"\n"):
                pass
            end = self._file.tell()
            yield start, end
            start = end if piece else self.size

    def _backwards(self, pattern: re.Pattern[bytes]) -> Iterator[int]:
        for end in range(self.size, self.start, -BLOCK):
            start = max(self.start, end - BLOCK)
            # The overlap completes a match that starts in this block and ends in the next.
            found = [start + match.start() for match in pattern.finditer(self.read(start, end + 500))]
            yield from (at for at in reversed(found) if at < min(end, self.size))

    def _abridged(self, start: int, end: int) -> bytes:
        kept, piece, held = bytearray(), b"", b""
        for at in range(start, end, BLOCK):
            # With these two escapes out of the way, every quotation mark opens or closes a string.
            block = (
                (held + self.read(at, min(at + BLOCK, end))).replace(b"\\\\", b"\1").replace(b'\\"', b"\2")
            )
            held = b"\\" if block.endswith(b"\\") else b""
            *closed, piece = map(_ends, (piece + block.removesuffix(held)).split(b'"'))
            kept += b'"'.join([*closed, b""])
            if len(kept) > LARGEST_ROW:
                break
        return bytes(kept + piece).replace(b"\1", b"\\\\").replace(b"\2", b'\\"')


def _ends(piece: bytes) -> bytes:
    if len(piece) <= 2 * KEPT + 10:
        return piece
    half_an_escape = piece.find(b"\\", KEPT - 6, KEPT)
    return piece[: KEPT if half_an_escape < 0 else half_an_escape] + CUT.encode() + piece[-KEPT:]


def abridge(text: str) -> str:
    return text if len(text) <= 2 * KEPT + 10 else text[:KEPT] + CUT + text[-KEPT:]


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    """A pipe, or a file in UTF-16, is first copied to a temporary file that has no name."""
    try:
        if "\0" in str(path):
            raise FileNotFoundError
        if path.is_dir():
            raise DemurError(f"transcript {path} is a folder. Name a file.")
        with path.open("rb") as file:
            sample = file.read(8000)
            decoded = decode_exactly(sample)
            if decoded is None:
                raise DemurError(f"transcript {path} is binary. {FIX}")
            encoding = decoded.encoding if decoded.wide else None
            if file.seekable() and not encoding:
                yield Source(file)
                return
            with tempfile.TemporaryFile() as copy:
                _copy(sample, file, copy, encoding)
                yield Source(copy)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise DemurError(f"transcript {path} does not exist. Check the path.") from error
    except OSError as error:
        raise DemurError(
            f"transcript {path} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from error


def _copy(block: bytes, rest: IO[bytes], copy: IO[bytes], encoding: str | None) -> None:
    decoder = codecs.getincrementaldecoder(encoding)("replace") if encoding else None
    while block:
        copy.write(decoder.decode(block).encode() if decoder else block)
        block = rest.read(BLOCK)
