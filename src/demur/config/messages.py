"""Words from a config file, made fit for a message: no secret and no control character."""

from collections.abc import Iterable
from difflib import get_close_matches

from demur.subjects.text.masking.keys import mask_keys


def shown(text: object) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in mask_keys(str(text)))


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that ends in a space, or nothing when no choice is near."""
    by_case = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word.casefold(), by_case, n=1)
    return f"Did you mean {by_case[near[0]]!r}? " if near else ""
