"""What makes a finding the same one in a later report: its file and the text that it quotes.

No line number, title, severity or id goes in, since each changes while the fault stays.
Findings that quote the same text in one file are numbered from the top.
"""

from collections.abc import Iterable

from demur.features.review.protocol.outcome import Claim
from demur.reports.annotations import (
    number_keys,
)


def fingerprints(claims: Iterable[Claim]) -> dict[str, str]:
    """By id, 32 hex digits. Pass a review's `claims` and `dismissed`, so that a mark renumbers nothing."""
    ordered = sorted(claims, key=lambda claim: (_aside(claim), claim.line or 0, len(claim.id), claim.id))
    prints = number_keys([(claim.file, claim.quote) for claim in ordered])
    return {claim.id: fingerprint for claim, fingerprint in zip(ordered, prints, strict=True)}


def _aside(claim: Claim) -> bool:
    """A claim that is never reported must not take the number of one that is."""
    return claim.status in ("withdrawn", "unsupported")
