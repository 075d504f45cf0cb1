"""Masking a diff. Each side of a hunk is searched as the plain text that it is in its file.

This reads any text that holds hunks and keeps every line of it, so it does not use the strict diff parser.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from demur.subjects.text.diff import name_in
from demur.subjects.text.masking.markers import MARKER, Secret, Span, merge, replace, split_lines

Finder = Callable[[tuple[str, ...], str], list[Secret]]
"""Finds the secrets in a text, given the paths that its file has had."""

_HUNK = re.compile(r"@@ -\d{1,12}(?:,(\d{1,12}))? \+\d{1,12}(?:,(\d{1,12}))? @@ ?")
_BLOB_IDS = re.compile(r"index ([0-9a-f]+\.\.[0-9a-f]+)")

Row = tuple[int, str]
"""The text of a line without its diff marker, after its offset in the diff."""


@dataclass
class _File:
    paths: tuple[str, ...] = ()
    blob_ids: Span | None = None
    old: list[Row] = field(default_factory=list)
    new: list[Row] = field(default_factory=list)


def hide_in_diff(diff: str, find: Finder) -> tuple[str, int]:
    files, other_rows = _read(diff)
    spans, total = merge(_find_in_rows(other_rows, (), find))
    replacements = [(span, MARKER) for span in spans]
    for file in files:
        old = list(_find_in_rows(file.old, file.paths, find))
        new = list(_find_in_rows(file.new, file.paths, find)) if file.new != file.old else old
        spans, count = merge(old + new)
        total += count
        replacements += _markers(diff, spans, numbered=_both_sides_have_their_own(old, new))
        if spans and file.blob_ids:
            # A blob id is a hash of the file, against which a reader could test guesses at a masked value.
            ids = diff[slice(*file.blob_ids)].split("..")
            blanked = "..".join(("f" if blob.strip("0") else "0") * len(blob) for blob in ids)
            replacements.append((file.blob_ids, blanked))
    return replace(diff, sorted(replacements)), total


def _both_sides_have_their_own(old: list[Secret], new: list[Secret]) -> bool:
    removed, added = ({span for secret in side for span in secret} for side in (old, new))
    return bool(removed - added and added - removed)


def _markers(diff: str, spans: list[Span], *, numbered: bool) -> Iterator[tuple[Span, str]]:
    """Equal values get equal numbers, which shows what changed and says nothing else about a value."""
    numbers: dict[str, int] = {}
    for start, end in spans:
        number = numbers.setdefault(diff[start:end], len(numbers) + 1)
        yield (start, end), f"{MARKER}[#{number}]" if numbered else MARKER


def _find_in_rows(rows: list[Row], paths: tuple[str, ...], find: Finder) -> Iterator[Secret]:
    text = "\n".join(line for _, line in rows)
    secrets = find(paths, text)
    starts = [start for start, _ in split_lines(text)] if secrets else []

    def in_diff(span: Span) -> Span:
        row = bisect_right(starts, span[0]) - 1
        shift = rows[row][0] - starts[row]
        return span[0] + shift, span[1] + shift

    yield from ([in_diff(span) for span in secret] for secret in secrets)


def _read(diff: str) -> tuple[list[_File], list[Row]]:
    """The files, and the lines that are in no hunk."""
    files, other_rows = [_File()], []
    old_left = new_left = 0
    blob_ids = None
    for at, line in split_lines(diff):
        file, marker = files[-1], line[:1].strip("\r") or " "
        if (old_left > 0 or new_left > 0) and marker in " +-":
            if marker != "+":
                file.old.append((at + 1, line[1:]))
                old_left -= 1
            if marker != "-":
                file.new.append((at + 1, line[1:]))
                new_left -= 1
        elif hunk := _HUNK.match(line):
            old_left, new_left = int(hunk[1] or 1), int(hunk[2] or 1)
            # Git's heading is an earlier line of the file, so it can hold a secret or name those below.
            heading = at + hunk.end(), line[hunk.end() :]
            file.old.append(heading)
            file.new.append(heading)
        elif ids := _BLOB_IDS.match(line):
            blob_ids = at + ids.start(1), at + ids.end(1)
        else:
            other_rows.append((at, line))
            if line.startswith("--- "):
                files.append(_File((name_in(line.rstrip("\r")),), blob_ids))
                blob_ids = None
            elif line.startswith("+++ "):
                file.paths += (name_in(line.rstrip("\r")),)
    return files, other_rows
