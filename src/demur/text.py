"""Phrases that messages, prompts and reports all use. It imports next to nothing, so any layer may."""

from collections.abc import Iterable, Sequence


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
    from difflib import get_close_matches

    return "".join(f" Did you mean {each}?" for each in get_close_matches(word, list(choices), n=1))
