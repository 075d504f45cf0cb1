"""The Python API that starts a debate, on a question or on a review's finding.

A debate that a person chairs is always a new case. A finding's code comes from the review's record.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from demur.cases.api import blocking
from demur.cases.panel import CaseSettings, Panel
from demur.cases.progress import Listener
from demur.cases.project import PathLike, Project, listed
from demur.cases.prompts import listing, paragraphs
from demur.cases.run import load_outcome
from demur.cases.runner import Case, Runner
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.debate.definition import DEBATE
from demur.features.debate.protocol.models import FEWEST_SEATS, MOST_SEATS, MOST_TURNS, Brief, Source
from demur.features.debate.protocol.outcome import CHAIR, Debate
from demur.features.debate.protocol.requests import why_too_long
from demur.features.review.protocol.outcome import Claim, Position, Review
from demur.seats.seat import SeatSettings
from demur.subjects.repo.documents import name_of
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Subject
from demur.system.files import read_text


async def debate_async(
    question: str | None = None,
    *,
    seats: Sequence[str] = (),
    referee: str | None = None,
    synthesizer: str | None = None,
    sources: Sequence[PathLike] = (),
    auto: bool = False,
    turns: int = 6,
    from_claim: str | None = None,
    max_cost: float | None = None,
    fresh: bool = False,
    config: PathLike | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
    progress: Listener | None = None,
) -> Debate:
    """Have two to six seats argue a question, or a review's finding given as `CASE:CLAIM`.

    Without `auto` the case waits after round two for seat `chair`. Bad input raises `DemurError`.
    """
    project = Project(cwd, config, store)
    if not (question or "").strip() and from_claim is None:
        raise DemurError(
            "a debate needs a question. Give one in quotes, or a finding with --from CASE:CLAIM."
        )
    if not 0 <= turns <= MOST_TURNS:
        raise DemurError(f"--turns {turns} is out of range. Give 0 to {MOST_TURNS}.")
    finding = None if from_claim is None else finding_of(project.store, from_claim)
    texts = _read(project, sources)
    debaters = _debaters(project, seats)
    # Not earlier, since `from_claim` may name the latest case.
    newest = project.store.note_request()
    first, *_, last = debaters.values()
    everyone = debaters | ({} if auto else {CHAIR: SeatSettings(model="external")})
    referee = _seat_apart(project, everyone, "referee", referee, first)
    synthesizer = _seat_apart(project, everyone, "synthesizer", synthesizer, last)
    async with Runner(project) as runner:
        panel = runner.build_panel(CaseSettings(everyone, max_cost=max_cost))
        await runner.prepare(panel)
        brief = Brief(
            question=panel.mask(paragraphs((question or "").strip(), finding.question if finding else None)),
            panel=tuple(map(panel.info, debaters)),
            referee=panel.info(referee),
            synthesizer=panel.info(synthesizer),
            sources=tuple(_masked(panel, name, text) for name, text in texts.items()),
            auto=auto,
            turns=turns,
            finding=finding.name if finding else None,
        )
        if finding:
            whole = (*finding.code, *brief.sources)
            fitting = (*finding.excerpts, *brief.sources) if why_too_long(brief, whole) else whole
            brief = brief.model_copy(update={"sources": fitting})
        if why := why_too_long(brief, brief.sources):
            raise DemurError(why)
        case = Case(DEBATE, brief, brief.title, panel)
        outcome = await runner.run(case, fresh=fresh or not auto, progress=progress)
    project.store.note_result(newest, outcome.case)
    return outcome


debate = blocking(debate_async)


def _debaters(project: Project, names: Sequence[str]) -> dict[str, SeatSettings]:
    names = listed(names)
    seats = {} if len(names) > MOST_SEATS else project.config.choose_seats(names)
    if not FEWEST_SEATS <= (count := len(seats or names)) <= MOST_SEATS:
        raise DemurError(f"a debate takes two to six seats, and this has {count}. Name each with --seat.")
    if CHAIR in map(str.casefold, seats):
        raise DemurError(
            f"in a debate, the name {CHAIR} is yours. Give that seat another name in the config."
        )
    return seats


def _seat_apart(
    project: Project, seated: dict[str, SeatSettings], role: str, chosen: str | None, usual: SeatSettings
) -> str:
    """Seat the role under a name of its own, so that its turns and cost are never a debater's."""
    name, settings = (
        (role, usual) if chosen is None else next(iter(project.config.choose_seats([chosen]).items()))
    )
    taken = {CHAIR, *map(str.casefold, seated)}
    names = (name, role, *(f"{role}-{number}" for number in range(2, len(taken) + 2)))
    free = next(name for name in names if name.casefold() not in taken)
    seated[free] = settings
    return free


def _read(project: Project, sources: Sequence[PathLike]) -> dict[str, str]:
    texts = {}
    for source in sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]:
        path = project.cwd / source
        texts[name_of(path, project.cwd)] = text = read_text(path, "source")
        if not text.strip():
            raise DemurError(f"source {path} is empty. Name a file that holds text.")
    return texts


def _masked(panel: Panel, name: str, text: str) -> Source:
    """Blank lines at the start stay, so that a quote's line is the file's."""
    start = text[: len(text) - len(text.lstrip())]
    return Source(name=panel.mask(name), text=start + panel.mask(text))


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
        ids = [known.id for known in claims.values()]
        fix = f"It has {listing(ids)}." if ids else "It found nothing."
        raise DemurError(f"review {case} has no finding {wanted[:40]!r}. {fix}")
    subject = Subject.model_validate(history.opened.brief["subject"])
    places = [place for place in (claim.place, *(position.place for position in claim.positions)) if place]
    files = _files(subject)
    quoted = dict.fromkeys((claim.file, *(place.file for place in places)))
    beyond = [place for place in places if place.within == "repository" or place.file not in files]
    code = (*(files[file] for file in quoted if file in files), *_excerpts(beyond))
    return Finding(f"{case}:{claim.id}", _question(claim), code, _excerpts(places))


def _files(subject: Subject) -> dict[str, Source]:
    files = {document.path: Source(name=document.path, text=document.text) for document in subject.documents}
    for text in re.split(r"(?m)^(?=diff --git )", subject.diff):
        files |= {
            changed.path: Source(name=changed.path, text=text, is_diff=True) for changed in parse_diff(text)
        }
    return files


def _excerpts(places: list[Place]) -> tuple[Source, ...]:
    named = {
        f"{place.file} (from line {place.line})" if place.line else place.file: place for place in places
    }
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
