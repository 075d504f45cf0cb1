"""The text that stands in for a secret, and putting it in place."""

import re
from collections.abc import Iterable, Iterator

MARKER = "[masked secret]"
ANY_MARKER = re.compile(r"\[masked secret\](?:\[#\d+\])?")
"""With the number that it may have in a diff."""

Span = tuple[int, int]
Secret = list[Span]
"""Where one secret stands. One that has several lines has a span in each."""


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
