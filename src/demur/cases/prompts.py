"""What every protocol needs to word a turn, and to say what is wrong with a panel.

Prompts are Markdown files. Text from a subject or a seat goes in a fence, and is never read as a template.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pkgutil import get_data

from demur.cases.protocol import SeatInfo
from demur.subjects.text.fences import digest as digest
from demur.subjects.text.fences import fence as fence
from demur.text import listed

_BLANK = re.compile(r"\{\{(\w+)\}\}")


def packaged(package: str, path: str) -> str:
    """Not through `importlib.resources`, which is slow to import."""
    data = get_data(package, path)
    assert data is not None
    return data.decode().replace("\r\n", "\n")


@cache
def load(package: str, path: str) -> str:
    return packaged(package, path).strip()


def fill(template: str, **values: str) -> str:
    """Each `{{name}}` replaced by its value, in one pass."""
    return _BLANK.sub(lambda blank: values[blank[1]], template)


def prompts(package: str) -> Callable[..., str]:
    """The function that gives one of this folder's prompts by name, with its blanks filled."""

    def prompt(name: str, /, **values: str) -> str:
        return fill(load(package, f"prompts/{name}.md"), **values)

    return prompt


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(text for text in texts if text)


def panel_warnings(panel: Sequence[SeatInfo]) -> list[str]:
    """One for each lab that has several seats. Seats of no known lab are compared by their model."""
    seats = defaultdict(list)
    for seat in panel:
        if (origin := seat.lab or seat.model) and origin != "external":
            seats[origin.casefold()].append(seat.name)
    return [
        f"Seats {listing(names)} come from the same lab ({origin}), so they may share blind spots. "
        "Use models from different labs."
        for origin, names in seats.items()
        if len(names) > 1
    ]


def too_small_notice(panel: Sequence[SeatInfo]) -> str | None:
    small = [seat.model or seat.name for seat in panel if seat.too_small_to_trust]
    if not small:
        return None
    return (
        f"These models are too small to trust: {listing(small)}. What they claim is unlikely to be real, "
        "and their silence means nothing. Use better ones, such as --seat anthropic:MODEL "
        "--seat openai:MODEL or --seat ollama:MODEL, or name a panel in demur.toml."
    )


def listing(names: Sequence[str], most: int = 8) -> str:
    """Such as `a, b and c`, or `a, b and 7 more`."""
    return listed([*names[:most], f"{len(names) - most} more"] if len(names) > most else names)
