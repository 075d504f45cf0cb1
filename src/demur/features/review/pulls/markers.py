"""The hidden first line of every comment that demur posts, which holds what a later run needs.

A marker counts only as the very start of a comment, where no text from a model or a diff can stand.

Several programs can share an account, as all workflows do in GitHub Actions. So a marker is signed with each
of the seats' API keys, which other programs lack. The signature gives no key away, and it covers the pull
request's name. With no key it is only a checksum.
"""

import base64
import hmac
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from pydantic import Field

from demur.features.review.followup.shared import COMMIT, Checkpoint, SharedFinding
from demur.features.review.protocol.outcome import Claim, Position, Suggestion
from demur.forges.forge import Comment
from demur.model import Frozen
from demur.subjects.text.queries import Place

VERSION = 1
SUMMARY, FINDING, FIX = "summary", "finding", "fix"
_MOST_UNPACKED = 4_000_000
_MOST_POSITIONS = 8
_KIND = re.compile(r"<!-- demur (summary|finding|fix) ")
_MARKER = re.compile(rf"<!-- demur \w+ v{VERSION} ([\w+/=]+) ([0-9a-f,]+) -->", re.ASCII)

Content = TypeVar("Content", bound=Frozen)


class State(Frozen):
    """What the summary comment's marker holds. A thread's markers each hold a `SharedFinding`."""

    case: str
    commit: str = Field(pattern=COMMIT)
    verdict: str
    last_id: int
    findings: tuple[SharedFinding, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    checkpoint: Checkpoint | None = None
    threads: dict[str, str] = Field(default_factory=dict)
    """For the id of each thread's first comment, the key of its finding."""


class PostedFix(Frozen):
    """What the marker of a suggested change holds."""

    finding: str
    digest: str


class Marked(NamedTuple, Generic[Content]):
    content: Content
    is_signed: bool


class Markers:
    """Writes and reads the markers of one pull request."""

    def __init__(self, pull_request: str, keys: Sequence[str]) -> None:
        self._pull_request, self._keys = pull_request, sorted(set(keys)) or [""]

    def write(self, kind: str, content: Frozen) -> str:
        packed = zlib.compress(content.model_dump_json(exclude_defaults=True).encode(), 9)
        data = base64.b64encode(packed).decode()
        return f"<!-- demur {kind} v{VERSION} {data} {','.join(self._sign(kind, data))} -->"

    def read(self, comment: Comment, kind: str, shape: type[Content]) -> Marked[Content] | None:
        """None unless the comment starts with a whole marker of this kind, and only its author edited it."""
        found = _MARKER.match(comment.body)
        if found and kind_of(comment) == kind and not comment.edited_by_other:
            with suppress(ValueError, zlib.error):
                text = zlib.decompressobj().decompress(base64.b64decode(found[1]), _MOST_UNPACKED)
                is_signed = not set(self._sign(kind, found[1])).isdisjoint(found[2].split(","))
                return Marked(shape.model_validate_json(text), is_signed)
        return None

    def _sign(self, kind: str, data: str) -> list[str]:
        message = f"demur {kind} v{VERSION} {self._pull_request} {data}".encode()
        return [hmac.new(key.encode(), message, "sha256").hexdigest()[:32] for key in self._keys]


def kind_of(comment: Comment) -> str | None:
    """The kind of marker with which the comment starts, even if the rest of it is damaged."""
    found = _KIND.match(comment.body)
    return found[1] if found else None


def compact(finding: SharedFinding, length: int) -> SharedFinding:
    """The finding with its texts cut. Its test is left out, since nothing from a comment is ever run."""
    claim = finding.claim
    positions = tuple(_compact_position(position, length) for position in claim.positions[:_MOST_POSITIONS])
    update = {
        "title": claim.title[:300],
        "quote": claim.quote[:length],
        "reason": claim.reason[:length],
        "rule": claim.rule and claim.rule[:length],
        "fix": claim.fix and claim.fix[:length],
        "place": _compact_place(claim.place, length),
        "positions": positions,
        "rechecks": tuple(_compact_position(position, length) for position in claim.rechecks),
        "proof": None,
        "rerun": None,
    }
    short: Claim = claim.model_copy(update=update)
    return finding.model_copy(update={"claim": short, "place": _compact_place(finding.place, length)})


def _compact_position(position: Position, length: int) -> Position:
    update = {
        "title": position.title and position.title[:300],
        "reason": position.reason[:length],
        "quote": position.quote and position.quote[:length],
        "fix": position.fix and position.fix[:length],
        "place": _compact_place(position.place, length),
    }
    return position.model_copy(update=update)


def _compact_place(place: Place | None, length: int) -> Place | None:
    return place and place.model_copy(update={"excerpt": place.excerpt[:length]})
