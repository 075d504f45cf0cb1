"""Whether a response's quote is evidence, or only gives the claim's own quote back.

An echo is the claim's tokens or a piece of them, perhaps with punctuation or the rest of their lines.
In prose a line can be a whole paragraph, so there another sentence counts as another line.
"""

import re
from collections.abc import Iterable

from demur.subjects.text.matching import between_elisions, unwrapped
from demur.subjects.text.queries import Place

_TOKEN = re.compile(r"[\u2e80-\u9fff]|\w+|\S")
_WORD = re.compile(r"\w")
_SENTENCE_END = r"(?<=[\w)\"'][.!?])\s+(?=[^\Wa-z]|[\"'`*\[])|(?<=\u3002)"


def adds_evidence(quote: str, place: Place | None, own: Iterable[tuple[str, Place | None]]) -> bool:
    """True when the quote was found, is not trivial, and echoes none of the claim's own quotes."""
    pieces = _pieces(quote)
    solid = "".join("".join(pieces).split())
    if place is None or len(solid) < 4 or not _WORD.search(solid):
        return False
    return not any(_echoes(pieces, place, _pieces(text), where) for text, where in own)


def _pieces(quote: str) -> list[str]:
    return between_elisions(re.sub(r"(?m)^[ \t]*[-+]+", "", unwrapped(quote)))


def _spaced(tokens: Iterable[str]) -> str:
    return f" {' '.join(tokens)} "


def _echoes(pieces: list[str], place: Place, own_pieces: list[str], own_place: Place | None) -> bool:
    own = [_TOKEN.findall(piece) for piece in own_pieces]
    whole = _spaced(token for tokens in own for token in tokens)
    if all(_spaced(_TOKEN.findall(piece)) in whole for piece in pieces):
        return True
    same_lines = own_place is not None and _lies_within(place, own_place)
    units = re.split(_SENTENCE_END if same_lines else rf"\n|{_SENTENCE_END}", "\n".join(pieces))
    numbered = [(number, token) for number, unit in enumerate(units) for token in _TOKEN.findall(unit)]
    tokens = [token for _, token in numbered]
    repeated = {at for part in own for at in _repeated(tokens, part, at_edges=same_lines)}
    touched = {numbered[at][0] for at in repeated}
    added = {unit for at, (unit, token) in enumerate(numbered) if at not in repeated and _WORD.match(token)}
    # A quote can run several lines together; its place then shows that it reaches further.
    reaches_further = len(units) == 1 and own_place is not None and _height(place) > _height(own_place)
    return added <= touched and not (added and reaches_further)


def _height(place: Place) -> int:
    return sum(bool(_WORD.search(line)) for line in place.excerpt.split("\n"))


def _lies_within(place: Place, other: Place) -> bool:
    if (place.file, place.side) != (other.file, other.side) or place.line is None or other.line is None:
        return False
    return other.line <= place.line and (place.end_line or place.line) <= (other.end_line or other.line)


def _repeated(tokens: list[str], own: list[str], *, at_edges: bool) -> range:
    """Which tokens repeat `own`: all of it, or with `at_edges` its end or its start."""
    text = _spaced(tokens)
    if (at := text.find(_spaced(own))) >= 0:
        first = text.count(" ", 0, at)
        return range(first, first + len(own))
    for size in range(min(len(tokens), len(own)) if at_edges else 0, 0, -1):
        if tokens[:size] == own[-size:] and _WORD.search("".join(own[-size:])):
            return range(size)
        if tokens[-size:] == own[:size] and _WORD.search("".join(own[:size])):
            return range(len(tokens) - size, len(tokens))
    return range(0)
