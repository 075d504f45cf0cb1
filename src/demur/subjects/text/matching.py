"""When two texts are the same but for whitespace.

Both are squashed: a space is kept only where its loss would join two tokens into one. A match is then
a plain substring that neither starts nor ends inside a token.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

_UNSPACED = (range(0x0E00, 0x0F00), range(0x2E80, 0xA000), range(0xF900, 0xFB00))
"""Scripts that are written without spaces have no word boundaries to respect."""
_OPERATORS = "<= >= == != += -= *= /= %= &= |= ^= := => -> && || ++ -- << >> ** // ?? ::".split()  # noqa: SIM905
_IN_NUMBER = re.compile(r"(?<=\d)\.\d|(?<=\d\.)\d")
_NEGATED = re.compile(r"(?:!|(?:[(\[,=<>:*/]|return)-)\Z")
_ELISION = re.compile(
    r"^[ \t]*(?:#|//|/\*|\[)[ \t]*(?:\.{3}|…)[ \t]*(?:\*/|\])?[ \t]*$|\.{3,}|…", re.MULTILINE
)
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[^\n`]*\n")
_LONG_NAME = re.compile(r"(?:[A-Z][a-z]+){3,}")
_NO_SPACES = dict.fromkeys(code for code in range(128) if chr(code).isspace())
JOINER = "\u200d"
"""Invisible, and ignored: the local seat puts it into chat-template tokens, and models copy it back."""


def squash(text: str) -> str:
    pieces, last = [], ""
    for word in text.replace(JOINER, "").split():
        pieces.append(_between(last + word[0]) + word)
        last = word[-1]
    return "".join(pieces)


def _gap(before: str, after: str) -> str:
    return _between(before[-1:] + after[:1])


@lru_cache(maxsize=4096)
def _between(pair: str) -> str:
    """A space, if these two characters would otherwise be of one token."""
    return " " if pair in _OPERATORS or (len(pair) == 2 and all(map(_is_letter, pair))) else ""


def _is_letter(character: str) -> bool:
    return (character.isalnum() or character == "_") and not any(ord(character) in x for x in _UNSPACED)


def unwrapped(quote: str) -> str:
    """Without the code fence or the backticks around it."""
    quote = quote.replace(JOINER, "")
    text = quote.strip()
    if (fence := _FENCE.match(text)) and text.endswith(fence[1]):
        return text[fence.end() : -len(fence[1])]
    return text.strip("`") if text.startswith("`") and text.endswith("`") else quote


def between_elisions(quote: str) -> list[str]:
    return [piece for piece in _ELISION.split(quote) if piece.replace(JOINER, "").strip()]


class Sieve:
    """Texts without any space, joined, so that one search tells which of thousands could hold a needle."""

    def __init__(self, texts: Iterable[str], ignored: str) -> None:
        self._ignored = ignored
        bare = [self._bare(text) for text in texts]
        self._starts = [0, *accumulate(len(text) + 1 for text in bare)]
        self._text = "\n".join(bare)

    def _bare(self, text: str) -> str:
        text = text.replace(JOINER, "").replace(self._ignored, "")
        return text.translate(_NO_SPACES) if text.isascii() else "".join(text.split())

    def holders(self, needle: str) -> Iterator[int]:
        """The numbers of the texts that may hold it. No other does."""
        bare, start = self._bare(needle), 0
        while (at := self._text.find(bare, start)) >= 0 and len(self._starts) > 1:
            number = bisect_right(self._starts, at) - 1
            yield number
            start = self._starts[number + 1]


class Haystack:
    """Lines, squashed into one string to search."""

    def __init__(self, lines: Sequence[str]) -> None:
        """Each line is already squashed."""
        self.starts: list[int] = []
        pieces, last, size = [], "", 0
        for line in lines:
            gap = _gap(last, line)
            self.starts.append(size + len(gap))
            pieces.append(gap + line)
            size += len(gap) + len(line)
            last = line or last
        self.text = "".join(pieces)

    def line_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def spans(self, needles: Sequence[str]) -> list[tuple[int, int]]:
        """Where the needles stand in order; of the stretches with one end, only the shortest."""
        if not all(needle and needle in self.text for needle in needles):
            return []
        spans = [(start, start + len(needles[0])) for start in self._offsets(needles[0])]
        for needle in needles[1:]:
            offsets = list(self._offsets(needle))
            latest = {bisect_left(offsets, end): start for start, end in spans}
            spans = [(start, offsets[at] + len(needle)) for at, start in latest.items() if at < len(offsets)]
        return spans

    def _offsets(self, needle: str) -> Iterator[int]:
        start = self.text.find(needle)
        # Only a long needle that repeats itself can use this up, by matching at every step within a token.
        tries = 100 * (len(self.text) + 10_000) // len(needle)
        while start >= 0 and tries:
            whole = self._opens(start, needle) and self._closes(start + len(needle))
            if whole:
                yield start
            tries -= 1
            start = self.text.find(needle, start + (len(needle) if whole else 1))

    def _opens(self, start: int, needle: str) -> bool:
        before = self.text[max(0, start - 7) : start]
        if self.starts[self.line_at(start)] == start or before.endswith(("\\n", "\\t")):
            return True
        if self._inside_token(start):
            # People call `setDefaultRetryLimit` by its tail, and three words are too many to be chance.
            return bool(_LONG_NAME.fullmatch(needle)) and before[-1].islower()
        # A lone name is only mentioned; an expression without its sign says the opposite. In prose,
        # `!` ends the sentence before.
        is_prose = re.search(r"[^\W\d]!\Z", before) and re.match(r"\w+[ ,]", needle)
        return needle.isidentifier() or bool(is_prose) or not _NEGATED.search(before)

    def _closes(self, end: int) -> bool:
        # A type's closing bracket and an emphasis mark stand next to their like without being operators.
        if self.text[end - 1 : end + 1] in (">>", "**") or self.starts[self.line_at(end)] == end:
            return True
        return not self._inside_token(end)

    def _inside_token(self, at: int) -> bool:
        return bool(_between(self.text[at - 1 : at + 1]) or _IN_NUMBER.match(self.text, at))
