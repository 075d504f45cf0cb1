"""The hash chain: one line for each entry, in rising order, each sealed over the line before.

Lines are only ever added, and only for numbers above the last. So adopting another tool's entries can
never vouch anew for an old one. `head.json` repeats the last seal, so that a shortened chain shows.
"""

import json
import os
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from demur.features.channel import disk
from demur.features.channel.layout import Layout
from demur.features.channel.log import digest, open_log
from demur.features.channel.model import Entry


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
