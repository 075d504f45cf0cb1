"""A document's header and sections. A `#` in a code block or in the header is no heading."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from demur.features.audit.roles import Role

_FIELD = re.compile(r"""\s*(?:[\w.-]+|"[^"]*"|'[^']*')\s*(?::(?!//)|=)""")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")


class Header(NamedTuple):
    language: Literal["YAML", "TOML"]
    lines: list[str]
    """Those between the marks; the first is line 2 of the file."""
    closed: bool


class Section(NamedTuple):
    title: str
    level: int
    """0 for what stands before the first heading."""
    parent: int
    """The line of the heading above it, or 0."""
    line: int
    body: list[tuple[int, str, bool]]
    """Up to the next heading of any level: each line's number, its text, and whether it is code."""


@dataclass(frozen=True)
class Document:
    path: str
    role: Role
    text: str

    @cached_property
    def header(self) -> Header | None:
        if not self.text.startswith(("---", "+++")):
            return None
        mark, *lines = (line.rstrip() for line in self.text.split("\n"))
        if mark not in ("---", "+++"):
            return None
        end = next((index for index, line in enumerate(lines) if line in (mark, "...")), None)
        opening = next((line for line in lines[:end] if line and not line.startswith("#")), "")
        has_fields = end is not None and bool(lines[0]) and any(map(_FIELD.match, lines[:end]))
        # Three dashes are also a rule across the page.
        if mark == "---" and not (_FIELD.match(opening) or has_fields):
            return None
        return Header("YAML" if mark == "---" else "TOML", lines[:end], end is not None)

    @cached_property
    def sections(self) -> list[Section]:
        skipped = len(self.header.lines) + 2 if self.header and self.header.closed else 0
        sections, fence = [Section("", 0, 0, skipped + 1, [])], ""
        above = sections[:]
        for number, line in enumerate(self.text.split("\n")[skipped:], skipped + 1):
            marks = _FENCE.match(line)
            if fence or marks:
                closes = fence and line.strip().startswith(fence) and not line.strip().strip(fence[0])
                fence = "" if closes else fence or (marks[1] if marks else "")
                sections[-1].body.append((number, line, True))
            elif heading := _heading(number, line, sections[-1]):
                title, level, start = heading
                above = [each for each in above if each.level < level]
                sections.append(Section(title, level, above[-1].line * bool(above[-1].level), start, []))
                above.append(sections[-1])
            else:
                sections[-1].body.append((number, line, False))
        return sections


def _heading(number: int, line: str, current: Section) -> tuple[str, int, int] | None:
    """An underlined title was read as text a line ago, and is taken back out of `current`."""
    if match := _HEADING.match(line):
        return match[2].rstrip("# \t"), len(match[1]), number
    if _UNDERLINE.fullmatch(line.rstrip()) and current.body:
        _, title, is_code = current.body[-1]
        stands_alone = len(current.body) == 1 or not current.body[-2][1].strip()
        if title[:1].isalnum() and stands_alone and not is_code:
            current.body.pop()
            return title.strip(), 1 if line[0] == "=" else 2, number - 1
    return None
