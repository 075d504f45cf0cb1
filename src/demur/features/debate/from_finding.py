"""A review's finding as a question for debate. Its code is what the review froze, not what is on disk now."""

import re
from dataclasses import dataclass

from demur.cases.prompts import listing, paragraphs
from demur.cases.run import load_outcome
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.debate.protocol.brief import Source
from demur.features.review.protocol.outcome import Claim, Position, Review
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Subject


@dataclass(frozen=True)
class Finding:
    name: str
    question: str
    code: tuple[Source, ...]
    """All that the review saw of each file that was quoted."""
    excerpts: tuple[Source, ...]
    """Only the quoted lines, for when the code does not fit."""


def finding_of(store: Store, name: str) -> Finding:
    case, _, wanted = (part.strip() for part in name.rpartition(":"))
    if not (case and wanted):
        raise DemurError(
            f"--from {name[:80]!r} names no finding. Give CASE:CLAIM; for cases, run: demur list"
        )
    case = store.find(case)
    history = History(store.read(case))
    if history.opened.protocol != "review":
        raise DemurError(f"case {case} is no review, so it has no findings. For cases, run: demur list")
    review = load_outcome(history)
    if not isinstance(review, Review):
        raise DemurError(f"review {case} is still open. To finish it, run: demur resume {case}")
    claims = {claim.id.casefold(): claim for claim in (*review.claims, *review.dismissed)}
    if (claim := claims.get(wanted.casefold())) is None:
        ids = [each.id for each in claims.values()]
        fix = f"It has {listing(ids)}." if ids else "It found nothing."
        raise DemurError(f"review {case} has no finding {wanted[:40]!r}. {fix}")
    subject = Subject.model_validate(history.opened.brief["subject"])
    places = [place for place in (claim.place, *(each.place for each in claim.positions)) if place]
    files = _files(subject)
    quoted = dict.fromkeys((claim.file, *(place.file for place in places)))
    beyond = [place for place in places if place.within == "repository" or place.file not in files]
    code = (*(files[file] for file in quoted if file in files), *_excerpts(beyond))
    return Finding(f"{case}:{claim.id}", _question(claim), code, _excerpts(places))


def _files(subject: Subject) -> dict[str, Source]:
    files = {each.path: Source(name=each.path, text=each.text) for each in subject.documents}
    for text in re.split(r"(?m)^(?=diff --git )", subject.diff):
        files |= {each.path: Source(name=each.path, text=text, is_diff=True) for each in parse_diff(text)}
    return files


def _excerpts(places: list[Place]) -> tuple[Source, ...]:
    named = {f"{each.file} (from line {each.line})" if each.line else each.file: each for each in places}
    return tuple(Source(name=name, text=place.excerpt) for name, place in named.items())


def _question(claim: Claim) -> str:
    where = f"{claim.file}:{claim.line}" if claim.line else claim.file
    return paragraphs(
        f"Is this finding right? {claim.title}",
        f"A review left it {claim.status}, as {claim.severity}, at {where}:\n{claim.quote}",
        *map(_position, claim.positions),
    )


def _position(position: Position) -> str:
    fate = "found" if position.place else "absent"
    quote = f"\nIts quote ({fate}): {position.quote}" if position.quote and position.stance != "claim" else ""
    return f"Reviewer {position.seat} ({position.stance}): {position.reason}{quote}"
