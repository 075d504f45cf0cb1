"""What the steps of one review share: how a turn is put, and how its quotes are located.

For one part, the system prompt and the material are the same in every turn, so that caches hit.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from demur.cases.prompts import digest, paragraphs
from demur.cases.protocol import Floor, ReplyT, SeatInfo, Turn
from demur.cases.sizing import told_of
from demur.features.review.protocol import requests
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.earlier import Finding
from demur.features.review.protocol.outcome import Rerun
from demur.features.review.protocol.plan import Plan, reply_tokens, window
from demur.features.review.protocol.queries import SymbolMatch
from demur.subjects.text.parts import Part
from demur.subjects.text.queries import CheckResult, FindQuotes, Place, Quote
from demur.subjects.text.quotes import Locator

_LIMITS = (4000, 2000, 1000, 500, 250, 120)
"""The lengths to which seats' texts may be cut, when whole they do not fit another seat."""


class ReviewState:
    def __init__(self, floor: Floor, brief: Brief, plan: Plan, checks: Sequence[CheckResult]) -> None:
        self.floor, self.brief, self.plan, self.checks = floor, brief, plan, tuple(checks)
        self.warnings: set[str] = set()
        """A set, since turns finish in any order and an outcome must not depend on it."""
        self.reruns: dict[Finding, Rerun] = {}
        self.sightings: Mapping[str, Sequence[SymbolMatch]] = {}
        """By claim, what code found on the names that it mentions."""
        self._system = requests.system(brief)
        told = told_of(checks, plan.check_room)
        self._materials = [paragraphs(material, told) for material in plan.materials]
        self._locator = Locator(brief.subject)

    @cached_property
    def seed(self) -> str:
        """Varies the order of claims from subject to subject, and never from run to run."""
        return digest(*self.plan.materials)

    def turn(
        self,
        key: str,
        kind: str,
        part: Part,
        seat: SeatInfo,
        task: str,
        reply: type[ReplyT],
        choices: Mapping[str, Sequence[str]] | None = None,
    ) -> Turn[ReplyT]:
        return Turn(
            key=key,
            seat=seat.name,
            kind=kind,
            system=self._system,
            material=self._materials[part.number - 1],
            task=task,
            reply=reply,
            choices=choices or {},
            max_output_tokens=reply_tokens(seat),
            snapshot=self.brief.subject.snapshot,
        )

    def room(self, part: Part, seat: SeatInfo) -> int:
        """How many characters a task may have."""
        return window(seat) - len(self._system) - len(self._materials[part.number - 1])

    def fitted(self, part: Part, seat: SeatInfo, task: Callable[[int | None], str]) -> str:
        """The task with every claim in it, and each text cut to the longest limit that the seat can hold."""
        room = self.room(part, seat)
        text = whole = task(None)
        for limit in _LIMITS:
            if len(text) > room:
                text = task(limit)
        if text != whole:
            self.warnings.add(
                f"Some claims were shortened to fit seat {seat.name}. The record has them whole."
            )
        return text

    async def locate(self, key: str, part: Part, quotes: Sequence[Quote]) -> list[Place | None]:
        """Where each quote of one reply stands: in the subject, or else in the frozen repository."""
        places = [self._in_subject(quote, part) if quote.text.strip() else None for quote in quotes]
        absent = [at for at, quote in enumerate(quotes) if places[at] is None and quote.text.strip()]
        if absent and (snapshot := self.brief.subject.snapshot):
            query = FindQuotes(snapshot=snapshot, quotes=tuple(quotes[at] for at in absent))
            found = await self.floor.query(f"{key}/places", query)
            for at, place in zip(absent, found.places, strict=True):
                places[at] = place
        return places

    def _in_subject(self, quote: Quote, part: Part) -> Place | None:
        place = self._locator.locate(quote, part.files)
        if place is None or part.holds(place) or place.line == quote.line:
            return place
        # Text that recurs in a split file is most likely meant where the seat saw it.
        pieces = [piece for piece in part.pieces if piece.path == place.file]
        shown = [lines for piece in pieces for side, lines in piece.stretches if lines and side == place.side]
        if not shown:
            return place
        hint = Quote(text=quote.text, file=place.file, line=(shown[0][0] + shown[-1][-1]) // 2)
        nearer = self._locator.locate(hint)
        return nearer if nearer and part.holds(nearer) else place
