"""Editing the source of a notebook's cells in the text of its file, so that every other byte stays."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from demur.subjects.text.masking.markers import MARKER, Span, replace
from demur.subjects.text.notebooks import find_cell_values

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_STRING_OR_KEY = re.compile(rf"{_STRING.pattern}(\s*+:)?")


class Source(NamedTuple):
    """A cell's source, and where its JSON value lies in the file."""

    span: Span
    text: str


def read_sources(notebook: str) -> list[Source]:
    spans = find_cell_values(notebook, "source")
    return [Source(span, "".join(json.loads(notebook[slice(*span)]))) for span in spans]


def replace_source(notebook: str, source: Source, text: str) -> str:
    """The notebook with this text in the cell, in the layout and with the escapes that the file has."""
    start, end = source.span
    value = notebook[start:end]
    spellings = {json.loads(string): string for string in _STRING.findall(value)}
    escapes = notebook.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[01])", notebook))

    def spell(piece: str) -> str:
        return spellings.get(piece) or json.dumps(piece, ensure_ascii=escapes)

    if value.startswith('"'):
        return replace(notebook, [(source.span, spell(text))])
    opening, *between, closing = _STRING.split(value)
    separator = between[0] if between else "," + (opening[1:] or " ")
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    written = opening + separator.join(map(spell, lines)) + closing if lines else "[]"
    return replace(notebook, [(source.span, written)])


def repeat_edits(notebook: str, before: str, after: str) -> str | None:
    """The notebook with the edits that turn `before` into `after`. None unless it has the cells of `before`.

    Those two are masked, and no edit touches a masked line, so such lines are taken from the notebook.
    """
    versions = [read_sources(text) for text in (notebook, before, after)]
    if len(set(map(len, versions))) > 1:
        return None
    for source, old, new in reversed(list(zip(*versions, strict=True))):
        lines, old_lines = source.text.split("\n"), old.text.split("\n")
        pairs = list(zip(lines, old_lines, strict=False))
        if len(lines) != len(old_lines) or any(line != was and MARKER not in was for line, was in pairs):
            return None
        if new.text != old.text:
            secrets = (line for line, was in pairs if MARKER in was)
            edited = [next(secrets) if MARKER in line else line for line in new.text.split("\n")]
            notebook = replace_source(notebook, source, "\n".join(edited))
    return notebook


def mask_cells(notebook: str, mask: Callable[[str], str]) -> str:
    """The notebook with its sources masked as a review shows them, and without the text of its outputs.

    Every line keeps its number, and one that differs from the file's holds the marker of a masked secret.
    """
    sources = read_sources(notebook)
    replacements = [found for source in sources for found in _mask_source(notebook, source, mask)]
    # An edit rewrites whole lines, so outputs that share a line with a source must stay.
    edited = {notebook.rfind("\n", 0, at) for source in sources for at in source.span}
    for start, end in (*find_cell_values(notebook, "outputs"), *find_cell_values(notebook, "attachments")):
        if edited.isdisjoint(notebook.rfind("\n", 0, at) for at in (start, end)):
            strings = (string for string in _STRING_OR_KEY.finditer(notebook, start, end) if not string[1])
            # Many equal lines would make comparing two versions slow.
            replacements += [(string.span(), f'"{MARKER} {string.start()}"') for string in strings]
    return replace(notebook, sorted(replacements))


def _mask_source(notebook: str, source: Source, mask: Callable[[str], str]) -> Iterator[tuple[Span, str]]:
    """A replacement for each of the source's strings that holds a part of a line with a secret."""
    lines, masked = source.text.split("\n"), mask(source.text).split("\n")
    first = 0
    for string in _STRING.finditer(notebook, *source.span):
        piece = json.loads(string[0])
        own = slice(first, first + piece.removesuffix("\n").count("\n") + 1)
        if lines[own] != masked[own]:
            yield string.span(), json.dumps("\n".join(masked[own]) + "\n" * piece.endswith("\n"))
        first += piece.count("\n")
