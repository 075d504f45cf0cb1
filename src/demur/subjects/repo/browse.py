"""What a model sees when it reads or searches a frozen tree.

A path is only ever a key among the tree's regular files, so links and `..` lead nowhere. Matches are made in
masked text, so a search cannot confirm a guess at a secret. Searches are literal, so none can run away.
Whatever goes wrong is said in the result, and no result is longer than its room.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from demur.subjects.repo.lookup import LARGEST_FILE, UNREADABLE, FrozenTree
from demur.subjects.text.masking import MARKER
from demur.subjects.text.subject import Snapshot
from demur.system.git import GitError, printable

LONGEST_LINE = 1000
LONGEST_MATCH = 240
LONGEST_SEARCH = 200
SEARCH_SECONDS = 10.0
LEAST_ROOM = 600
"""Bytes. Any message fits in this."""
_NOTE_ROOM = 150


class Browser:
    def __init__(self, vault: Path, snapshot: Snapshot, key_names: Sequence[str] = ()) -> None:
        self._tree = FrozenTree(vault, snapshot, key_names, largest=LARGEST_FILE)

    async def read(self, path: str, first: int | None, last: int | None, room: int) -> str:
        """A file's numbered lines, or a folder's names, in at most `room` bytes."""
        return await asyncio.to_thread(self._read, _tidy(path), max(first or 1, 1), last, room)

    def _read(self, path: str, first: int, last: int | None, room: int) -> str:
        if path in self._tree.files:
            if (text := self._tree.read(path)) is None:
                return UNREADABLE
            lines = _lines(text)
        elif inside := self._under(path):
            names = (name.removeprefix(f"{path}/").partition("/") for name in inside)
            lines = list(dict.fromkeys(printable(head) + slash for head, slash, _ in names))
        else:
            return self._absent()
        numbers = range(first, min(last or len(lines), len(lines)) + 1)
        if not numbers:
            return f"There are no such lines. It has {len(lines)} in all."
        shown, _ = _fitting((f"{n}: {_clipped(lines[n - 1], 0, LONGEST_LINE)}" for n in numbers), room)
        end = first + len(shown) - 1
        more = f" Go on with start_line {end + 1}." if end < numbers[-1] else ""
        return "\n".join([*shown, f"(Lines {first} to {end} of {len(lines)}.{more})"])

    async def search(self, text: str, path: str, room: int) -> str:
        """The lines that hold `text`, whatever its case, in at most `room` bytes."""
        if not text.strip() or len(text) > LONGEST_SEARCH or not text.replace("\t", " ").isprintable():
            return f"Search for one line of plain text, of 1 to {LONGEST_SEARCH} characters."
        deadline = time.monotonic() + SEARCH_SECONDS
        if not (paths := await asyncio.to_thread(self._under, _tidy(path))):
            return self._absent()
        try:
            shown, whole = await asyncio.to_thread(
                _fitting, self._matches(paths, text.lower(), deadline), room
            )
        except GitError:
            return "The search could not run."
        if time.monotonic() > deadline:
            shown.append("(The search ran out of time, so there may be more.)")
        elif not whole:
            shown.append("(There are more matches. Search for longer text, or give a path.)")
        return "\n".join(shown) or "No line holds this text. It is matched literally, not as a pattern."

    def _matches(self, paths: Sequence[str], text: str, deadline: float) -> Iterator[str]:
        for path, content in self._tree.search(paths, text):
            if time.monotonic() > deadline:
                return
            for number, line in enumerate(_lines(content), 1):
                # A match in a marker would show that the secret behind it holds the same text.
                if (at := line.replace(MARKER, "\0" * len(MARKER)).lower().find(text)) >= 0:
                    start = 0 if len(line) <= LONGEST_MATCH else max(0, at - 40)
                    yield f"{printable(path)}:{number}: {_clipped(line, start, LONGEST_MATCH)}"

    def _under(self, path: str) -> list[str]:
        return [name for name in self._tree.files if not path or f"{name}/".startswith(f"{path}/")]

    def _absent(self) -> str:
        if not self._tree.files:
            return "The repository's files are not available."
        return 'There is no such file or folder. Paths start at the root, "."; links are not followed.'


def _tidy(path: str) -> str:
    return "/".join(name for name in path.split("/") if name not in ("", "."))


def _lines(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _clipped(line: str, start: int, most: int) -> str:
    return "[…] " * (start > 0) + line[start : start + most] + " […]" * (len(line) > start + most)


def _fitting(lines: Iterable[str], room: int) -> tuple[list[str], bool]:
    """As many as leave room for a note, or the start of the first, and whether that is all."""
    kept: list[str] = []
    left = room - _NOTE_ROOM
    for line in lines:
        data = line.encode(errors="replace")
        if len(data) >= left:
            return kept or [data[: left - 6].decode(errors="ignore") + " […]"], False
        kept.append(line)
        left -= len(data) + 1
    return kept, True
