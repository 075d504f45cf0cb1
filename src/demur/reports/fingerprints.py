"""What makes a finding the same one in a later report: its file and the text that it quotes.

No line number, title, severity or id goes in, since each changes while the fault stays.
Findings that quote the same text in one file are numbered from the top.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from demur.features.review.protocol.outcome import Claim


def fingerprints(claims: "Iterable[Claim]") -> dict[str, str]:
    """By id, 32 hex digits. Pass a review's `claims` and `dismissed`, so that a mark renumbers nothing."""
    ordered = sorted(claims, key=lambda claim: (_aside(claim), claim.line or 0, len(claim.id), claim.id))
    prints = numbered([(claim.file, claim.quote) for claim in ordered])
    return {claim.id: each for claim, each in zip(ordered, prints, strict=True)}


def numbered(keys: Iterable[Sequence[str]]) -> list[str]:
    """One for each key, none twice. White space does not count, so that reformatting changes none."""
    seen = Counter[str]()
    prints = []
    for key in keys:
        joined = "\0".join("".join(part.split()) for part in key)
        seen[joined] += 1
        data = f"{joined}\0{seen[joined]}".encode(errors="backslashreplace")
        prints.append(hashlib.sha256(data).hexdigest()[:32])
    return prints


def _aside(claim: "Claim") -> bool:
    """A claim that is never reported must not take the number of one that is."""
    return claim.status in ("withdrawn", "unsupported")
