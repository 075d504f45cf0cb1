"""Secrets that can be found with no guess: known values, and keys in a vendor's format."""

import json
import re
import string
from collections.abc import Iterable, Iterator

from demur.subjects.text.masking.markers import MARKER, Secret, Span, hide

SHORTEST_KNOWN = 8

_VENDOR_KEYS = {
    ("sk-",): r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}",
    ("AIza", "GOCSPX-", "ya29."): r"AIza[\w-]{35,}|GOCSPX-[\w-]{20,}|ya29\.[\w-]{30,}",
    ("AKIA", "ASIA"): r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"): r"gh[pousr]_[A-Za-z0-9]{30,}",
    ("github_pat_", "glpat-"): r"github_pat_\w{30,}|glpat-[\w-]{20,}",
    ("xox", "xapp-"): r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}",
    ("sk_", "rk_", "whsec_"): r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",
    ("hf_", "npm_", "gsk_", "xai-"): r"(?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{30,}",
    ("pplx-", "r8_", "dop_v1_", "shpat_"): r"(?:pplx-|r8_|dop_v1_|shpat_)[A-Za-z0-9]{30,}",
    ("pypi-AgE", "SG."): r"pypi-AgE[\w-]{30,}|SG\.[\w-]{20,}+\.[\w-]{30,}",
    ("AGE-SECRET",): r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    ("eyJ",): r"eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
}
"""By all the ways in which each can open. Most texts hold none, and finding that out needs no pattern."""
_KEY_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_KEY_START = r"(?:(?<![\w\\-])|(?<=(?<![\w-])-)|(?<=\\[nrt])|(?<=\\n-))"
"""A key starts a word, or follows a diff's minus sign or an escaped line end."""


def mask_keys(text: str, known: Iterable[str] = ()) -> str:
    """Mask only known values and vendors' keys. That needs no guess, so it keeps JSON and quotes whole."""
    return hide(text, find_keys(text, known))[0]


def find_keys(text: str, known: Iterable[str]) -> Iterator[Secret]:
    yield from ([span] for span in (*_known(text, known), *_vendors(text)))


def without_open_key(text: str, known: Iterable[str] = ()) -> str:
    """A text that is still growing, less any end that may be the start of what `mask_keys` masks."""
    spellings = list(_spellings(known))
    while True:
        text = text.rstrip(_KEY_CHARACTERS)
        starts = (
            at
            for spelling in spellings
            for at in range(max(0, len(text) - len(spelling)), len(text))
            if text[at] == spelling[0] and spelling.startswith(text[at:])
        )
        if (start := min(starts, default=None)) is None:
            return text
        text = text[:start]


def _known(text: str, known: Iterable[str]) -> Iterator[Span]:
    for spelling in _spellings(known):
        yield from (match.span() for match in re.finditer(re.escape(spelling), text))


def _spellings(known: Iterable[str]) -> Iterator[str]:
    lines = {line.strip() for value in known for line in value.split("\n")}
    for line in lines:
        if len(line) >= SHORTEST_KNOWN and line not in MARKER:
            yield from {line, json.dumps(line)[1:-1]}


def contains_any(text: str, words: Iterable[str]) -> bool:
    return any(map(text.__contains__, words))


def _vendors(text: str) -> Iterator[Span]:
    if possible := [openings for openings in _VENDOR_KEYS if contains_any(text, openings)]:
        initials = "".join(sorted({opening[0] for openings in possible for opening in openings}))
        shapes = "|".join(_VENDOR_KEYS[openings] for openings in possible)
        found = re.finditer(f"(?=[{initials}]){_KEY_START}(?:{shapes})", text, re.ASCII)
        yield from (match.span() for match in found)
