"""Text from a model, a diff or a file name must not be able to act on whatever displays it."""

import re
from collections.abc import Sequence

from demur.text import listed, squeezed

MOST_NAMED = 12

# Controls but for tab and newline; then marks that reorder a line, break it, or hide text in it.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
_LEADING_COMMAND = re.compile(r"^([^\S\n]*)(?=::)", re.MULTILINE)
INLINE_COMMAND = re.compile(r"(##(?:vso)?)\[", re.IGNORECASE)


def plain(text: str) -> str:
    """The text with every control character spelt out. Newlines and tabs stay, and CRLF is a newline."""
    return _UNSAFE.sub(_spelt, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """As `plain`, for a name or a command, in which a newline or a tab is part of the text."""
    return _UNSAFE.sub(_spelt, text).replace("\n", "\\n").replace("\t", "\\t")


def flat(text: str) -> str:
    """As `plain`, and on one line, so that no seat's words pass for demur's."""
    return squeezed(plain(text))


def defused(text: str) -> str:
    """The text with a backslash in whatever a CI runner would obey if it met it in a log."""
    return INLINE_COMMAND.sub(r"\1\\[", _LEADING_COMMAND.sub(r"\1\\", text))


def _spelt(match: re.Match[str]) -> str:
    point = ord(match[0])
    if 0xD800 <= point <= 0xDFFF:
        return "\ufffd"
    if point <= 0xFF:
        return f"\\x{point:02x}"
    return f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}"


def name_a_few(names: Sequence[str]) -> str:
    """The first names as a list in words, on one line, with a count of the rest."""
    shown = [one_line(name) for name in names[:MOST_NAMED]]
    if len(names) > MOST_NAMED:
        shown.append(f"{len(names) - MOST_NAMED} more")
    return listed(shown)
