"""Log entries that are too long for anybody to read.

An entry starts at a date or, in a log without dates, at a heading. A changelog's release may list any
number of changes, so there each item is an entry, and so is the prose under a heading.
"""

import re
from collections import Counter
from collections.abc import Iterator

from demur.features.audit.markup import Document, Section
from demur.features.audit.results import Finding

_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[/.]\d\d?[/.]\d{4})"
_DATED_TITLE = re.compile(_DATE)
_DATED_LINE = re.compile(rf"(?:[-*+] )?[*_\[]{{0,3}}{_DATE}")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+\.) ")


def log_findings(document: Document, limit: int) -> Iterator[Finding]:
    if document.role == "changelog":
        sizes = _items(document.sections)
    elif document.role in ("log", "briefing"):
        sizes = _dated(document.sections)
        if not sizes and document.role == "log":
            sizes = _items(document.sections)
    else:
        return
    for line, size in sizes.items():
        if size > limit:
            message = f"One entry runs to {size:,} characters; the limit is {limit:,}."
            yield Finding(kind="oversize_log_entry", file=document.path, line=line, message=message)


def _dated(sections: list[Section]) -> Counter[int]:
    sizes, start, level = Counter[int](), 0, 0
    for section in sections:
        if _DATED_TITLE.search(section.title):
            start, level = section.line, section.level
        elif section.level <= level or not level:
            start = level = 0
        for number, line, is_code in section.body:
            if not is_code and _DATED_LINE.match(line):
                start = number
            if start:
                sizes[start] += len(line)
    return sizes


def _items(sections: list[Section]) -> Counter[int]:
    sizes = Counter[int]()
    for section in sections:
        start, after_blank = section.line, False
        for number, line, is_code in section.body:
            if is_code or line.startswith(("[", "|", "<")):
                continue
            if _ITEM.match(line) or (after_blank and not section.level):
                start = number
            elif after_blank and line[:1].strip():
                start = section.line
            sizes[start] += len(line)
            after_blank = not line.strip()
    return sizes
