"""A document's header and sections. A `#` in a code block or in the header is no heading."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from demur.features.audit.roles import Role
from demur.subjects.text.markdown import scan_markdown

_FIELD = re.compile(r"""\s*(?:[\w.-]+|"[^"]*"|'[^']*')\s*(?::(?!//)|=)""")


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
        lines = self.text.split("\n")[skipped:]
        outline = scan_markdown("\n".join(lines))
        in_code = {index for fence in outline.fences for index in fence.lines}
        # A rule under several lines of text is seldom meant to make them a title.
        headings = [heading for heading in outline.headings if heading.title and len(heading.lines) <= 2]
        heading_at = {index: heading for heading in headings for index in heading.lines}
        sections = [Section("", 0, 0, skipped + 1, [])]
        above = sections[:]
        for index, line in enumerate(lines):
            number = skipped + index + 1
            heading = heading_at.get(index)
            if heading is None:
                sections[-1].body.append((number, line, index in in_code))
            elif index == heading.lines.start:
                above = [section for section in above if section.level < heading.level]
                parent = above[-1].line if above[-1].level else 0
                sections.append(Section(heading.title, heading.level, parent, number, []))
                above.append(sections[-1])
        return sections
