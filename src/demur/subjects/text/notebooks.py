"""Jupyter notebooks as their cells, without outputs, attachments or run counts.

Each line of a cell keeps the number that it has in the file, so a finding points at the right line in an
editor or a pull request. That holds for the layout that Jupyter saves, with one line of source to a line of
JSON. In any other layout the cells are still whole. Text that is not a notebook is left as it is.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from demur.subjects.text.diff import FileChange, Hunk, Line

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{},]')
_VALUE_START = re.compile(r"[^\s:]")
_LIKE_HEADING = re.compile(r"(?m)^# %% \[(?:code|markdown|raw)\].*")
_SURROGATE = re.compile("[\ud800-\udfff]")


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def has_cells(path: str, text: str) -> bool:
    """Whether the file is a notebook that can be read as its cells."""
    return is_notebook(path) and _parse_cells(text) is not None


def show_cells(path: str, text: str) -> str:
    """A notebook's cells, with every other line blank. Any other file is returned as it is."""
    lines = _read_lines(text) if is_notebook(path) else None
    if not lines:
        return text
    return "".join(f"{lines.get(number, '')}\n" for number in range(1, max(lines) + 1))


def strip_outputs(path: str, text: str, mask: Callable[[str], str]) -> str | None:
    """A valid notebook of only the masked cells, for tools that parse it. None for any other file."""
    cells = _parse_cells(text) if is_notebook(path) else None
    if cells is None:
        return None
    kept: list[dict[str, Any]] = [
        {"cell_type": cell["cell_type"], "metadata": {}}
        | ({"execution_count": None, "outputs": []} if cell["cell_type"] == "code" else {})
        | {"source": mask("".join(cell["source"])).splitlines(keepends=True)}
        for cell in cells
    ]
    return json.dumps({"cells": kept, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1) + "\n"


def compare_cells(change: FileChange, old: str, new: str) -> tuple[Hunk, ...] | None:
    """A hunk for each cell that changed. None unless each side that exists is a notebook."""
    before = {} if change.status == "added" else _read_lines(old)
    after = {} if change.status == "deleted" else _read_lines(new)
    if before is None or after is None:
        return None
    runs: list[list[Line]] = []
    for line in _align(before, after):
        last = runs[-1][-1] if runs else None
        if last and (line.old, line.new) == (
            last.old + (last.marker != "+"),
            last.new + (last.marker != "-"),
        ):
            runs[-1].append(line)
        else:
            runs.append([line])
    return tuple(Hunk(tuple(run)) for run in runs if any(line.marker != " " for line in run))


def _align(before: Mapping[int, str], after: Mapping[int, str]) -> Iterator[Line]:
    old, new = list(before), list(after)
    next_old = next_new = 1
    matcher = SequenceMatcher(None, list(before.values()), list(after.values()))
    for kind, start, end, first, last in matcher.get_opcodes():
        if kind == "equal":
            for old_number, new_number in zip(old[start:end], new[first:last], strict=True):
                yield Line(" ", before[old_number], old_number, new_number)
                next_old, next_new = old_number + 1, new_number + 1
            continue
        for number in old[start:end]:
            yield Line("-", before[number], number, next_new)
            next_old = number + 1
        for number in new[first:last]:
            yield Line("+", after[number], next_old, number)
            next_new = number + 1


def _parse_cells(text: str) -> list[dict[str, Any]] | None:
    try:
        notebook = json.loads(text, object_pairs_hook=_refuse_repeated_keys)
        cells: list[dict[str, Any]] = notebook["cells"]
        for cell in cells:
            if cell["cell_type"] not in ("code", "markdown", "raw") or isinstance(cell["source"], dict):
                return None
            "".join(cell["source"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    # Format 3 keeps its cells in worksheets.
    return cells if isinstance(cells, list) and "worksheets" not in notebook else None


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Programs disagree on which of two values counts, so such a file is read as plain text."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def _read_lines(text: str) -> dict[int, str] | None:
    """The cells' lines by number, each cell under a heading. None when the text is not a notebook."""
    if (cells := _parse_cells(text)) is None:
        return None
    lines: dict[int, str] = {}
    free = 1
    for cell, number in zip(cells, _find_sources(text), strict=True):
        metadata = cell.get("metadata")
        tags = metadata.get("tags") if isinstance(metadata, dict) else None
        heading = f"# %% [{cell['cell_type']}]" + (f" tags={json.dumps(tags)}" if tags else "")
        source = _SURROGATE.sub("\ufffd", "".join(cell["source"])).replace("\r\n", "\n")
        # Otherwise code below such a line would pass for Markdown.
        source = _LIKE_HEADING.sub(rf"\g<0> (still the same {cell['cell_type']} cell)", source)
        own = [heading, *source.removesuffix("\n").split("\n")] if source else [heading]
        lines.update(enumerate(own, max(number, free)))
        free = max(number, free) + len(own)
    return lines


def find_cell_values(text: str, key: str) -> Iterator[tuple[int, int]]:
    """Where the JSON value of this key starts and ends, in each cell of a notebook that has it."""
    for name in _find_keys(text, key):
        start = next(_VALUE_START.finditer(text, name.end())).start()
        yield start, json.JSONDecoder().raw_decode(text, start)[1]


def _find_sources(text: str) -> Iterator[int]:
    """The line of each cell's `source` key."""
    number, counted = 1, 0
    for name in _find_keys(text, "source"):
        number, counted = number + text.count("\n", counted, name.start()), name.start()
        yield number


def _find_keys(text: str, key: str) -> Iterator[re.Match[str]]:
    depth, previous, section = 0, "", ""
    for match in _TOKEN.finditer(text):
        token = match[0]
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token[0] == '"' and previous in ("{", ",") and depth in (1, 3):
            if depth == 1:
                section = json.loads(token)
            elif section == "cells" and json.loads(token) == key:
                yield match
        previous = token
