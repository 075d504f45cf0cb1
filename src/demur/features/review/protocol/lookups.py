"""The code outside the subject that claims turn on, so that no seat has to judge them from memory.

It is looked up once, after the sealed round, and costs no call. What code says stands outside the fences.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from demur.cases.prompts import fence, paragraphs
from demur.cases.protocol import Floor
from demur.features.review.protocol import requests
from demur.features.review.protocol.brief import Brief, OpenFinding
from demur.features.review.protocol.claims import OpenClaim
from demur.features.review.protocol.excerpts import Excerpts
from demur.features.review.protocol.outcome import Claim
from demur.features.review.protocol.queries import (
    NAMES_KEY,
    ClaimNames,
    Excerpt,
    LineRange,
    LookUpNames,
    NameSearch,
    SymbolMatch,
)
from demur.features.review.protocol.replies import ClaimReply
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.intake import paths_of
from demur.subjects.text.names import modules_in, names_in

MOST_SHOWN = 6000
"""Characters in one request."""
LEAST_ROOM = 2500
_MOST_NAMES = 16
_SAID = {
    "definition": "",
    "imports": "",
    "some_uses": "",
    "uses": "Every other line that holds `{}` is shown.",
    "source_uses": "Every other line that holds `{}` is shown, except in tests and documentation.",
    "no_use": "`{}` occurs nowhere outside the lines shown.",
    "many_uses": "`{}` has too many other uses to show.",
    "many_definitions": "`{}` has definitions that are not shown.",
}


class _Asked(NamedTuple):
    """A claim or an open finding whose names are to be looked up."""

    id: str
    file: str
    said: ClaimReply | Claim
    shown: tuple[LineRange, ...]


async def look_up_claims(state: ReviewState, claims: Sequence[OpenClaim]) -> None:
    """Find the code behind the names in this review's claims, for the later rounds."""
    brief = state.brief
    if not (claims and brief.rounds and len(brief.panel) > 1):
        return
    excerpts = Excerpts(brief.subject)
    asked = [
        _Asked(claim.id, claim.place.file, claim.reply, excerpts.ranges(claim))
        for claim in claims
        if claim.place
    ]
    state.matches = await _look_up(state.floor, brief, NAMES_KEY, asked)


def room_for(brief: Brief) -> int:
    """How many characters of looked-up code one cross-examination or defence may have."""
    size = len(brief.subject.diff) + sum(len(document.text) for document in brief.subject.documents)
    return max(LEAST_ROOM, size // 8)


async def look_up_findings(
    floor: Floor, brief: Brief, findings: Sequence[OpenFinding]
) -> Mapping[str, Sequence[SymbolMatch]]:
    """Find where the names in open findings are used now, so that fixing one of two callers does not pass."""
    asked = []
    for finding in findings:
        shown = tuple(LineRange(**site.code.model_dump()) for site in finding.sites if site.code)
        asked.append(_Asked(finding.claim.id, finding.claim.file, finding.claim, shown))
    return await _look_up(floor, brief, "recheck/names", asked)


async def _look_up(
    floor: Floor, brief: Brief, key: str, asked: Sequence[_Asked]
) -> Mapping[str, Sequence[SymbolMatch]]:
    if not (brief.look_up and brief.subject.snapshot) or all(seat.explores for seat in brief.panel):
        return {}
    texts = (brief.subject.diff, *(document.text for document in brief.subject.documents))
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    wanted = [_names(claim, index, words) for index, claim in enumerate(asked)]
    wanted = [names for names in wanted if names.argued or names.quoted or names.imports is not None]
    if not wanted:
        return {}
    search = NameSearch(
        wanted=tuple(wanted),
        shown=tuple(claim.shown for claim in asked),
        files=tuple(paths_of(brief.subject)),
    )
    return (await floor.query(key, LookUpNames(snapshot=brief.subject.snapshot, search=search))).by_claim


def _names(claim: _Asked, index: int, subject_words: set[str]) -> ClaimNames:
    said = claim.said
    argued = list(dict.fromkeys([*names_in(said.reason), *names_in(said.title)]))
    names = list(dict.fromkeys([*argued, *names_in(said.quote)]))[:_MOST_NAMES]
    modules = modules_in(f"{said.title}\n{said.reason}")
    return ClaimNames(
        claim=claim.id,
        file=claim.file,
        part=index,
        argued=tuple(names[: len(argued)]),
        quoted=tuple(names[len(argued) :]),
        in_subject=tuple(name for name in names if name in subject_words),
        imports=modules and tuple(name for name in modules if name in subject_words)[:_MOST_NAMES],
    )


def show_matches(matches: Sequence[Sequence[SymbolMatch]], room: int) -> str:
    """Each claim's best, then each one's next, while there is room. None is shown in part."""
    opening = requests.prompt("found")
    room = min(MOST_SHOWN, room) - len(opening) - 4
    excerpts: list[Excerpt] = []
    fences: list[str] = []
    notes: dict[str, str] = {}
    for match in dict.fromkeys(match for rank in zip_longest(*matches) for match in rank if match):
        new = [excerpt for excerpt in match.excerpts if not any(_holds(old, excerpt) for old in excerpts)]
        fenced = [_fenced(match, excerpt) for excerpt in new]
        note = _SAID[match.kind].format(match.name)
        if (size := sum(len(text) + 2 for text in (*fenced, note))) <= room:
            room -= size
            excerpts += new
            fences += fenced
            notes |= {match.name: note} if note and match.name not in notes else {}
    return paragraphs(opening, *fences, "\n".join(notes.values())) if fences or notes else ""


def _holds(outer: Excerpt, inner: Excerpt) -> bool:
    """An excerpt may leave out lines in its middle, so the text is compared too."""
    within = outer.file == inner.file and outer.first <= inner.first and inner.last <= outer.last
    return within and inner.text in outer.text


def _fenced(match: SymbolMatch, excerpt: Excerpt) -> str:
    what = {"definition": "definition of {}", "imports": "imports"}.get(match.kind, "use of {}")
    where = f"{excerpt.file}:{excerpt.first}-{excerpt.last}{', and it goes on' if excerpt.cut else ''}"
    return fence(f"{what.format(match.name)} at {where}", excerpt.text)
