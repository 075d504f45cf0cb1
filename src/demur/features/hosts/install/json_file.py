"""Editing one value of a JSON file in place. Every other character stays, comments included.

Comments and trailing commas are blanked with spaces, so the standard parser's offsets hold for the real text.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from demur.features.hosts.install.plan import Draft

Key = str | int

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*,|(,)(?=\s*[\]}}])")
_TOKEN = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder()


@dataclass
class _Item:
    key: Key
    start: int
    value_start: int
    end: int


class JsonFile:
    def __init__(self, draft: Draft, *, comments: bool) -> None:
        """`comments` says whether the host reads them. If not, such a file is broken for it too."""
        self.draft, self.comments = draft, comments
        self._read(draft.text)

    def get(self, *path: Key) -> Any:
        value: Any = self.value
        for depth, key in enumerate(path):
            if not isinstance(value, dict if isinstance(key, str) else list):
                where = ".".join(map(str, path[:depth])) or "its top level"
                raise self.draft.refusal(
                    f"{where} is not {'an object' if isinstance(key, str) else 'a list'}"
                )
            value = (value if isinstance(value, dict) else dict(enumerate(value))).get(key)
            if value is None:
                break
        return value

    def put(self, *path: Key, value: Any) -> None:
        """Set a key, or append to a list at the index after its last. Missing parents are made."""
        if self.get(*path) == value:
            return
        while len(path) > 1 and self.get(*path[:-1]) is None:
            path, value = path[:-1], {path[-1]: value} if isinstance(path[-1], str) else [value]
        opening, items, closing = self._container(path[:-1])
        text, key = self.text, path[-1]
        if old := next((item for item in items if item.key == key), None):
            new = self._dump(value, self._indent_at(old.start) if "\n" in text[opening:closing] else None)
            self._write(text[: old.value_start] + new + text[old.end :])
            return
        end = len(text[:closing].rstrip())
        name = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        if items and "\n" not in text[opening:closing]:
            new = " " + name + self._dump(value, None)
        else:
            outer = self._indent_at(opening)
            indent = self._indent_at(items[-1].start) if items else outer + self._unit
            new = f"\n{indent}{name}{self._dump(value, indent)}"
            if not items and "\n" not in text[end:closing]:
                new += "\n" + outer
        head = text[:end]
        if items and "," in self.bare[items[-1].end : closing]:
            new += ","
        elif items:
            head = text[: items[-1].end] + "," + text[items[-1].end : end]
        self._write(head + new + text[end:])

    def drop(self, *path: Key) -> None:
        """Remove a value, and then each parent that it leaves empty."""
        opening, items, closing = self._container(path[:-1])
        index = [item.key for item in items].index(path[-1])
        item, text = items[index], self.text
        limit = items[index + 1].start if item is not items[-1] else closing
        comma = self.bare.find(",", item.end, limit)
        if comma < 0 and index:
            comma = self.bare.find(",", items[index - 1].end)
        head, tail = text[: item.start], text[item.end :]
        if comma >= item.end:
            tail = text[item.end : comma] + text[comma + 1 :]
        elif comma >= 0:
            head = text[:comma] + text[comma + 1 : item.start]
        # The line end before the item may be what ends a comment.
        if tail.startswith(("\n", "\r")) or "\n" not in head[len(head.rstrip()) :]:
            head = head.rstrip()
        is_empty = not (head[opening + 1 :] + tail[: len(tail) - len(text[closing:])]).strip()
        self._write(text[: opening + 1] + text[closing:] if is_empty else head + tail)
        if is_empty and len(path) > 1:
            self.drop(*path[:-1])
        elif self.text.strip() == "{}" and not self.draft.path.is_symlink():
            self.draft.text = ""

    def _read(self, text: str) -> None:
        self.text, self.bare = text, _blank_out(_COMMENT, text)
        if not self.bare.strip():
            self.text = text + ("\n" if text.strip() and not text.endswith("\n") else "") + "{}\n"
            self.bare = _blank_out(_COMMENT, self.text)
        self.plain = _blank_out(_LAST_COMMA, self.bare)
        try:
            self.value = json.loads(self.plain if self.comments else self.text)
        except json.JSONDecodeError as error:
            raise self.draft.refusal(f"it is not valid JSON at line {error.lineno} ({error.msg})") from None
        except (ValueError, RecursionError):
            raise self.draft.refusal("it is not JSON that demur can read") from None
        if not isinstance(self.value, dict):
            raise self.draft.refusal("its top level is not an object")

    def _write(self, text: str) -> None:
        self._read(text)
        self.draft.text = text

    def _container(self, path: tuple[Key, ...]) -> tuple[int, list[_Item], int]:
        opening = self.plain.index("{")
        items, closing = self._items(opening)
        for key in path:
            found = [item for item in items if item.key == key]
            if len(found) > 1:
                raise self.draft.refusal(f"it has the key {key} twice")
            opening = found[0].value_start
            items, closing = self._items(opening)
        return opening, items, closing

    def _items(self, opening: int) -> tuple[list[_Item], int]:
        items: list[_Item] = []
        at = self._next(opening + 1)
        while self.plain[at] not in "]}":
            start, key = at, len(items)
            if self.plain[opening] == "{":
                key, end = _DECODER.raw_decode(self.plain, at)
                at = self._next(end)
            _, end = _DECODER.raw_decode(self.plain, at)
            items.append(_Item(key, start, at, end))
            at = self._next(end)
        return items, at

    def _next(self, at: int) -> int:
        return next(_TOKEN.finditer(self.plain, at)).start()

    def _indent_at(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    @property
    def _unit(self) -> str:
        first = re.search(r'^([ \t]+)"', self.text, re.MULTILINE)
        return first[1] if first else "  "

    def _dump(self, value: Any, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value)
        return json.dumps(value, indent=self._unit).replace("\n", "\n" + indent)


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0], text)
