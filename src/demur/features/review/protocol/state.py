"""What the steps of one review share: what has been said so far, how a turn is built, and quote lookup."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from demur.cases.prompts import paragraphs
from demur.cases.protocol import Floor, ReplyT, SeatInfo, T, Turn
from demur.cases.sizing import Fitted, cut_to_fit, describe_checks
from demur.features.review.protocol import requests
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Position, Rerun, Suggestion
from demur.features.review.protocol.plan import Plan, reply_tokens, window
from demur.features.review.protocol.queries import SymbolMatch
from demur.features.review.protocol.replies import ClaimReply
from demur.subjects.text.fences import digest
from demur.subjects.text.parts import Part
from demur.subjects.text.queries import CheckResult, FindQuotes, Place, Quote
from demur.subjects.text.quotes import Locator

_LIMITS = (4000, 2000, 1000)
"""The lengths to which seats' texts may be cut when they do not fit another seat whole."""


class LocatedClaim(NamedTuple):
    """A claim of the first round, and where code found its quote."""

    reply: ClaimReply
    place: Place | None
    part: Part


class Reading(NamedTuple):
    """What one seat said about one part in the first round."""

    seat: str
    part: Part
    verdict: Literal["approve", "request_changes"] | None
    """None when the turn failed."""
    claims: Sequence[LocatedClaim] = ()
    dropped: Sequence[ClaimReply] = ()
    suggestions: Sequence[Suggestion] = ()


class ReviewState:
    """Turns finish in any order, so what they add is keyed, and the order never affects the outcome."""

    def __init__(self, floor: Floor, brief: Brief, plan: Plan, checks: Sequence[CheckResult]) -> None:
        self.floor, self.brief, self.plan, self.checks = floor, brief, plan, tuple(checks)
        self.warnings: set[str] = set()
        self.reruns: dict[str, Rerun] = {}
        """By id, what the test of an open finding shows now."""
        self.rechecks: dict[tuple[str, str], Position] = {}
        """By id and seat, what was said of an open finding."""
        self.matches: Mapping[str, Sequence[SymbolMatch]] = {}
        """By claim, what code found about the names that it mentions."""
        self.last_id = brief.earlier.last_id or 0
        self.system = requests.system(brief)
        self.check_results = describe_checks(checks, plan.check_room)
        self._readings: dict[tuple[int, str], Reading] = {}
        self._locator = Locator(brief.to_read)
        self._whole_locator = Locator(brief.subject)

    @property
    def readings(self) -> list[Reading]:
        """By part, and then in the panel's order."""
        return [
            self._readings[part.number, seat.name] for part in self.plan.parts for seat in self.brief.panel
        ]

    def add_reading(self, reading: Reading) -> None:
        self._readings[reading.part.number, reading.seat] = reading

    @cached_property
    def seed(self) -> str:
        """Varies the order of claims from subject to subject, and never from run to run."""
        return digest(*self.plan.materials)

    def material(self, part: Part) -> str:
        """The part with its context. It is the same for every seat and turn, so that caches hit."""
        return paragraphs(self.plan.materials[part.number - 1], self.check_results)

    def turn(
        self,
        key: str,
        kind: str,
        seat: SeatInfo,
        material: str,
        task: str,
        reply: type[ReplyT],
        choices: Mapping[str, Sequence[str]] | None = None,
    ) -> Turn[ReplyT]:
        return Turn(
            key=key,
            seat=seat.name,
            kind=kind,
            system=requests.basic_system(self.brief) if kind == "recheck" else self.system,
            material=material,
            task=task,
            reply=reply,
            choices=choices or {},
            max_output_tokens=reply_tokens(seat),
            snapshot=self.brief.subject.snapshot,
        )

    def room(self, seat: SeatInfo, material: str) -> int:
        """How many characters a task may have."""
        return window(seat) - len(self.system) - len(material)

    def fit(self, seat: SeatInfo, material: str, task: Callable[[int | None], str], claims: int) -> str:
        """The task on so many claims. Its texts are cut only for one claim that has proved too long whole."""
        may_cut = claims == 1 and seat not in self.brief.panel
        return cut_to_fit(task, self.room(seat, material), _LIMITS) if may_cut else task(None)

    def collect_responses(
        self, answers: Sequence[Fitted[T, Any]], id_of: Callable[[T], str]
    ) -> dict[str, Any]:
        """By id, the response to each item from the request that showed it. Notes any warning."""
        by_id: dict[str, Any] = {}
        for answer in answers:
            self.warnings.update(answer.warnings)
            shown = set(map(id_of, answer.items))
            responses = answer.reply.responses if answer.reply else ()
            by_id |= {response.claim: response for response in responses if response.claim in shown}
        return by_id

    async def locate(self, key: str, part: Part | None, quotes: Sequence[Quote]) -> list[Place | None]:
        """Where each quote of one reply stands: in the subject, or else in the frozen repository."""
        places = [self._in_subject(quote, part) if quote.text.strip() else None for quote in quotes]
        absent = [index for index, quote in enumerate(quotes) if places[index] is None and quote.text.strip()]
        if absent and (snapshot := self.brief.subject.snapshot):
            query = FindQuotes(snapshot=snapshot, quotes=tuple(quotes[index] for index in absent))
            found = await self.floor.query(f"{key}/places", query)
            for index, place in zip(absent, found.places, strict=True):
                places[index] = place
        return places

    def _in_subject(self, quote: Quote, part: Part | None) -> Place | None:
        place = self._in_part(quote, part) if part else None
        if place is not None and self.brief.earlier.changes is None:
            return place
        # A follow-up reads only the latest changes, but a finding belongs to the whole subject.
        hint = Quote(text=quote.text, file=place.file, line=place.line) if place else quote
        whole = self._whole_locator.locate(hint)
        if place is None or (whole and (place.side == "old" or place.overlaps(whole))):
            return whole
        return place.model_copy(update={"within": "repository"})

    def _in_part(self, quote: Quote, part: Part) -> Place | None:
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
