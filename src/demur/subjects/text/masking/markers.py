"""The marker that stands in for a secret, and putting it in place in a text or a diff.

Each side of a diff is searched as the plain text that it is in its file. Any text that holds hunks is
accepted and every line of it is kept, so the strict diff parser is not used.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from demur.subjects.text.diff import name_in

MARKER = "[masked secret]"
ANY_MARKER = re.compile(r"\[masked secret\](?:\[#\d+\])?")
"""With the number that it may have in a diff."""

Span = tuple[int, int]
Secret = list[Span]
"""Where one secret stands. One that has several lines has a span in each."""
Finder = Callable[[tuple[str, ...], str], list[Secret]]
"""Finds the secrets in a text, given the paths that its file has had."""

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@ ?")
_BLOB_IDS = re.compile(r"index ([0-9a-f]+\.\.[0-9a-f]+)")


class WholeFiles(NamedTuple):
    """The text of changed files before and after the change, by path."""

    old: Mapping[str, str]
    new: Mapping[str, str]
    moved_secrets: Mapping[str, str] = {}
    """For a file that came from a file of secrets, the path of that file."""


class Row(NamedTuple):
    """A line of a diff, without its diff marker."""

    offset: int
    text: str
    number: int = 0
    """Its line number in the file. A hunk's heading has that of the hunk's first line."""
    is_heading: bool = False


@dataclass
class _File:
    paths: tuple[str, ...] = ()
    blob_ids: Span | None = None
    old: list[Row] = field(default_factory=list)
    new: list[Row] = field(default_factory=list)


def merge(secrets: Iterable[Secret]) -> tuple[list[Span], int]:
    """The spans in order, with those that overlap joined, and how many secrets they hold."""
    spans = sorted((start, end, at == 0) for secret in secrets for at, (start, end) in enumerate(secret))
    merged: list[Span] = []
    count = 0
    for start, end, opens_secret in spans:
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
            count += opens_secret
    return merged, count


def replace(text: str, replacements: Iterable[tuple[Span, str]]) -> str:
    """The text with each span replaced. The spans must be in order and must not overlap."""
    pieces, done = [], 0
    for (start, end), replacement in replacements:
        pieces += [text[done:start], replacement]
        done = end
    return "".join(pieces) + text[done:]


def hide(text: str, secrets: Iterable[Secret]) -> tuple[str, int]:
    spans, count = merge(secrets)
    return replace(text, ((span, MARKER) for span in spans)), count


def split_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its offset."""
    offset = 0
    for line in text.split("\n"):
        yield offset, line
        offset += len(line) + 1


def hide_in_diff(diff: str, find: Finder, whole: WholeFiles | None) -> tuple[str, int]:
    files, other_rows = _read(diff)
    spans, total = merge(_find_in_rows(other_rows, (), find))
    replacements = [(span, MARKER) for span in spans]
    moved = whole.moved_secrets if whole else {}
    for file in files:
        file.paths += tuple(moved[name] for name in _names(file.paths) if name in moved)
        old = _find_in_side(file.old, file.paths, find, whole.old if whole else {})
        new = _find_in_side(file.new, file.paths, find, whole.new if whole else {})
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


def _find_in_side(
    rows: list[Row], paths: tuple[str, ...], find: Finder, texts: Mapping[str, str]
) -> list[Secret]:
    """The secrets in one side of a file's diff, judged by the whole file if the rows are lines of it."""
    for text in (texts[name] for name in _names(paths) if name in texts):
        lines = list(split_lines(text))
        if places := _locate_rows(rows, lines):
            starts = [start for start, _ in lines]
            secrets = (list(_move_to_rows(secret, starts, places)) for secret in find(paths, text))
            return [secret for secret in secrets if secret]
    return list(_find_in_rows(rows, paths, find))


def _names(paths: tuple[str, ...]) -> list[str]:
    """The paths from a diff's headers, without and with a prefix such as `a/`."""
    return [name for path in paths for name in (path.partition("/")[2], path)]


def _locate_rows(rows: list[Row], lines: list[tuple[int, str]]) -> dict[int, list[Row]]:
    """The rows by the index of their line in the file. It is empty if any row is not in the file."""
    places: dict[int, list[Row]] = {}
    for row in rows:
        index, shown = max(0, row.number - 1), row.text.rstrip()
        if index >= len(lines):
            return {}
        # A heading is the start of some earlier line.
        while row.is_heading and index >= 0 and not lines[index][1].startswith(shown):
            index -= 1
        if index < 0 or not (row.is_heading or lines[index][1].rstrip() == shown):
            return {}
        places.setdefault(index, []).append(row)
    return places


def _move_to_rows(secret: Secret, starts: list[int], places: dict[int, list[Row]]) -> Iterator[Span]:
    """Where the diff shows the parts of a secret that was found in the whole file."""
    for start, end in secret:
        index = bisect_right(starts, start) - 1
        for row in places.get(index, ()):
            first, last = start - starts[index], min(end - starts[index], len(row.text))
            if first < last:
                yield row.offset + first, row.offset + last


def _find_in_rows(rows: list[Row], paths: tuple[str, ...], find: Finder) -> Iterator[Secret]:
    text = "\n".join(row.text for row in rows)
    secrets = find(paths, text)
    starts = [start for start, _ in split_lines(text)] if secrets else []

    def in_diff(span: Span) -> Span:
        row = bisect_right(starts, span[0]) - 1
        shift = rows[row].offset - starts[row]
        return span[0] + shift, span[1] + shift

    yield from ([in_diff(span) for span in secret] for secret in secrets)


def _read(diff: str) -> tuple[list[_File], list[Row]]:
    """The files, and the lines that are in no hunk."""
    files, other_rows = [_File()], []
    old_left = new_left = old_end = new_end = 0
    blob_ids = None
    for at, line in split_lines(diff):
        file, marker = files[-1], line[:1].strip("\r") or " "
        if (old_left > 0 or new_left > 0) and marker in " +-":
            if marker != "+":
                file.old.append(Row(at + 1, line[1:], old_end - old_left))
                old_left -= 1
            if marker != "-":
                file.new.append(Row(at + 1, line[1:], new_end - new_left))
                new_left -= 1
        elif hunk := _HUNK.match(line):
            old_left, new_left = int(hunk[2] or 1), int(hunk[4] or 1)
            old_end, new_end = int(hunk[1]) + old_left, int(hunk[3]) + new_left
            # Git's heading is an earlier line of the file, so it can hold a secret or name those below.
            heading = at + hunk.end(), line[hunk.end() :]
            file.old.append(Row(*heading, int(hunk[1]), is_heading=True))
            file.new.append(Row(*heading, int(hunk[3]), is_heading=True))
        elif ids := _BLOB_IDS.match(line):
            blob_ids = at + ids.start(1), at + ids.end(1)
        else:
            other_rows.append(Row(at, line))
            if line.startswith("--- "):
                files.append(_File((name_in(line.rstrip("\r")),), blob_ids))
                blob_ids = None
            elif line.startswith("+++ "):
                file.paths += (name_in(line.rstrip("\r")),)
    return files, other_rows
