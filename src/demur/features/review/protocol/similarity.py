"""Whether two claims on the same lines describe one fault, judged by their words alone.

Words that any claim on those lines would use count for nothing: the code's own, and those of every report.
"""

import re

_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[\u2e80-\u9fff]|[^\W\d_A-Za-z\u2e80-\u9fff]+"
"""Compiled on first use, since such wide ranges take milliseconds."""
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e)$")
_COMMON = """
a after all also an and any are as at be because been before being but by can could do does for from has have
here if in instead into is it its may might must no not of on once one only or s should so t than that the
their them then there these they this to up was when where which while who will with without would
bad bug call called caller calls case cause causes code error errors fail failed fails failure fault function
get gets give given gives incorrect input issue lead leads line make makes missing new now possible potential
problem raise raised raises result results return returned returns throw throws use used uses value wrong
"""
_ORDINARY = frozenset(_COMMON.split())
_STEM = 4
"""Letters: enough for `divides` to meet `division`."""


def same_fault(one: tuple[str, str], other: tuple[str, str], code: str) -> bool:
    """Each claim is its title and its reason."""
    if _words(" ".join(one)) == _words(" ".join(other)):
        return True
    named = set(_words(code)) | _ORDINARY

    def stems(text: str) -> set[str]:
        return {_ENDING.sub("", word)[:_STEM] for word in _words(text) if word not in named}

    titles = stems(one[0]), stems(other[0])
    wholes = stems(" ".join(one)), stems(" ".join(other))
    return (
        any(first and first == second for first, second in (titles, wholes))
        or _overlap(*titles) > 1 / 2
        or _overlap(*wholes) >= 1 / 3
    )


def _words(text: str) -> list[str]:
    return [word.casefold() for word in re.findall(_WORD, text)]


def _overlap(one: set[str], other: set[str]) -> float:
    """One shared word is chance."""
    shared = len(one & other)
    return shared / min(len(one), len(other)) if shared > 1 else 0
