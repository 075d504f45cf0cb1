"""The code outside the subject that claims turn on, so that no seat has to judge them from memory.

It is looked up once, after the sealed round, and costs no call. What code says stands outside the fences.
"""

import re
import string
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from demur.cases.prompts import fence, paragraphs
from demur.features.review.protocol import requests
from demur.features.review.protocol.claims import OpenClaim
from demur.features.review.protocol.queries import (
    NAMES_KEY,
    ClaimNames,
    Excerpt,
    LineRange,
    LookUpNames,
    NameSearch,
    SymbolMatch,
)
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.names import modules_in, names_in
from demur.subjects.text.parts import Part

MOST_SHOWN = 30_000
"""Characters in one request."""
_MOST_NAMES = 16
_APART = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))
_SAID = {
    "definition": "",
    "imports": "",
    "some_uses": "",
    "uses": "Every other line that holds `{}` is shown.",
    "source_uses": "Every other line that holds `{}` is shown, except in tests and documentation.",
    "no_use": "`{}` occurs nowhere outside the subject above.",
    "many_uses": "`{}` has too many other uses to show.",
    "many_definitions": "`{}` has definitions that are not shown.",
}


async def look_up(state: ReviewState, points: Sequence[OpenClaim]) -> Mapping[str, Sequence[SymbolMatch]]:
    brief, parts = state.brief, state.plan.parts
    read_by_some = brief.rounds and brief.panel[1:] and not all(seat.explores for seat in brief.panel)
    if not (points and read_by_some and brief.look_up and brief.subject.snapshot):
        return {}
    words = {word for part in parts for word in _words(part.text)}
    wanted = [_wanted(point, point.place.file, words) for point in points if point.place]
    if not (wanted := [each for each in wanted if each.argued or each.quoted or each.imports is not None]):
        return {}
    search = NameSearch(wanted=tuple(wanted), shown=tuple(map(_lines_of, parts)))
    query = LookUpNames(snapshot=brief.subject.snapshot, search=search)
    return (await state.floor.query(NAMES_KEY, query)).by_claim


def _words(text: str) -> list[str]:
    """Splitting is many times quicker than the pattern, which then sees each piece only once."""
    return re.findall(r"\w+", " ".join({*text.translate(_APART).split()}))


def _wanted(point: OpenClaim, file: str, subject_words: set[str]) -> ClaimNames:
    raised = point.raised
    argued = list(dict.fromkeys([*names_in(raised.reason), *names_in(raised.title)]))
    names = list(dict.fromkeys([*argued, *names_in(raised.quote)]))[:_MOST_NAMES]
    modules = modules_in(f"{raised.title}\n{raised.reason}")
    return ClaimNames(
        claim=point.id,
        file=file,
        part=point.part - 1,
        argued=tuple(names[: len(argued)]),
        quoted=tuple(names[len(argued) :]),
        in_subject=tuple(name for name in names if name in subject_words),
        imports=modules and tuple(name for name in modules if name in subject_words)[:_MOST_NAMES],
    )


def _lines_of(part: Part) -> tuple[LineRange, ...]:
    return tuple(
        LineRange(file=piece.path, first=numbers[0], last=numbers[-1])
        for piece in part.pieces
        for side, numbers in piece.stretches
        if numbers and side == "new"
    )


def shown(sightings: Sequence[Sequence[SymbolMatch]], spare: int) -> str:
    """Each claim's best, then each one's next, while there is room. None is shown in part."""
    opening = requests.prompt("found")
    # A repair turn adds to the request, so some of what is spare stays so.
    room = min(MOST_SHOWN, spare // 2) - len(opening) - 4
    excerpts: list[Excerpt] = []
    fences: list[str] = []
    notes: list[str] = []
    for sighting in dict.fromkeys(each for rank in zip_longest(*sightings) for each in rank if each):
        new = [each for each in sighting.excerpts if not any(_holds(old, each) for old in excerpts)]
        fenced = [_fenced(sighting, each) for each in new]
        note = _SAID[sighting.kind].format(sighting.name)
        if (size := sum(len(text) + 2 for text in (*fenced, note))) <= room:
            room -= size
            excerpts += new
            fences += fenced
            notes += [note] if note and note not in notes else []
    return paragraphs(opening, *fences, "\n".join(notes)) if fences or notes else ""


def _holds(outer: Excerpt, inner: Excerpt) -> bool:
    return outer.file == inner.file and outer.first <= inner.first and inner.last <= outer.last


def _fenced(sighting: SymbolMatch, excerpt: Excerpt) -> str:
    what = {"definition": "definition of {}", "imports": "imports"}.get(sighting.kind, "use of {}")
    where = f"{excerpt.file}:{excerpt.first}-{excerpt.last}{', and it goes on' if excerpt.cut else ''}"
    return fence(f"{what.format(sighting.name)} at {where}", excerpt.text)
