"""Phrases that messages, prompts and reports all use. It imports next to nothing, so any layer may."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], word: str = "and") -> str:
    """`a`, `a and b`, or `a, b and c`."""
    return f" {word} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def squeezed(text: str, most: int | None = None) -> str:
    """On one line, so that nobody's words can pass for a line of demur's own."""
    text = " ".join(text.split())
    return text if most is None or len(text) <= most else text[: most - 1].rstrip() + "…"


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that starts with a space, or nothing when no choice is near."""
    return "".join(f" Did you mean {choice}?" for choice in get_close_matches(word, list(choices), n=1))


def percent(share: float) -> str:
    """A share as a percentage that is never rounded to 0% or 100%."""
    if 0 < share <= 0.005:
        return "<1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.0%}"
