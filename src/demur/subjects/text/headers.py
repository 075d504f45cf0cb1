"""File names as diffs spell them: quoted, with octal escapes, behind any prefix or none."""

import re
from heapq import nsmallest

NO_FILE = "/dev/null"
_ESCAPES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_LONGEST_PAIR = 40_000
_MOST_CUTS = 40


def unquote(name: str) -> str:
    """The real name behind git's C-style quoting."""
    if not _QUOTED.fullmatch(name):
        return name
    raw = _ESCAPE.sub(_unescape, name[1:-1].encode(errors="replace"))
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPES.get(code[0], code[0])])


def name_in(line: str) -> str:
    """The name on a `---` or `+++` line, without the date that may follow it."""
    name, tab, _ = line[4:].partition("\t")
    # Git and diff put a tab after a name that holds a space, so without one the last spaces are padding.
    return unquote(name if tab else name.rstrip(" "))


def without_prefixes(old: str, new: str) -> tuple[str, str]:
    """Drop `a/` and `b/`, or whichever two folders are all that tells the names apart."""
    if old == new:
        return old, new
    if NO_FILE in (old, new):
        name = re.sub(r"^[ab]/", "", new if old == NO_FILE else old)
        return name, name
    old_top, _, old_rest = old.partition("/")
    new_top, _, new_rest = new.partition("/")
    if old_rest and new_rest and (old_rest == new_rest or (old_top, new_top) == ("a", "b")):
        return old_rest, new_rest
    return old, new


def name_pair(text: str, separator: str = " ") -> tuple[str, str]:
    """Two names that may themselves hold the separator: the cut that makes them one file wins."""
    if len(text) > _LONGEST_PAIR:
        return text, text
    # Each try copies the text. One name said twice is cut near the middle, so the far cuts can go.
    places = [cut.start() for cut in re.finditer(separator, text)]
    places = sorted(nsmallest(_MOST_CUTS, places, key=lambda at: abs(2 * at - len(text))))
    cuts = [without_prefixes(unquote(text[:at]), unquote(text[at + len(separator) :])) for at in places]
    same = [(old, new) for old, new in cuts if old == new]
    return same[0] if same else min(cuts, key=lambda pair: len("".join(pair)), default=(text, text))
