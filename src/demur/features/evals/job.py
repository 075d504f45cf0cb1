"""One eval case: a review by each panel, one by each seat against the plant, and then the judge.

A seat's sealed review is asked for once. While it is awaited, every later review by that seat waits too.
The labels reach only the plant and the judge.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, cast

from demur.cases.outcome import Outcome
from demur.cases.project import Sitting
from demur.cases.protocol import SeatInfo
from demur.errors import DemurError
from demur.features.batch.jobs import Done, Job
from demur.features.batch.venue import OutOfBudget, Venue
from demur.features.evals import judging
from demur.features.evals.cases import PLANT, EvalCase
from demur.features.evals.judge.definition import JUDGE
from demur.features.evals.judge.protocol import run as judge
from demur.features.evals.panels import Panel, seat_judge, seat_panels
from demur.features.evals.plant import Plant
from demur.features.evals.subjects import NotHere, subject_of
from demur.features.review.api import rubric_named
from demur.features.review.definition import REVIEW
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.plan import plan, window
from demur.features.review.protocol.rubrics import pick
from demur.subjects.text.fences import digest
from demur.subjects.text.subject import Subject


class EvalJob(Job):
    kind: str = "eval"
    case: EvalCase
    folder: str
    """That of the file of cases."""
    repos: str | None = None
    panels: tuple[tuple[str, ...], ...]
    """Seats as the user named them. Their settings come from the run's config."""
    judge: str | None = None
    rubric: str | None = None
    """For a case that names none."""
    rounds: int = 2
    plants: bool = True

    async def run(self, venue: Venue) -> Done:
        try:
            repos = Path(self.repos) if self.repos else None
            subject = await subject_of(venue, self.case, Path(self.folder), repos)
        except NotHere as error:
            return Done(id=self.id, state="skipped", reason=str(error))
        trial = _Trial(self, venue, subject)
        try:
            await trial.hold()
        except DemurError as error:
            return trial.done("skipped" if isinstance(error, OutOfBudget) else "failed", str(error))
        return trial.done("closed" if trial.closed else "waiting")


class _Trial:
    """The cases that one job holds, by role."""

    def __init__(self, job: EvalJob, venue: Venue, subject: Subject) -> None:
        self._job, self._venue, self._subject = job, venue, subject
        self._case = job.case.aligned(subject.diff)
        self._held: dict[str, Outcome] = {}
        self._sat: dict[str, tuple[SeatInfo, ...]] = {}
        """By seat, the first panel on which it sat."""
        self._awaited: set[str] = set()
        """The seats whose sealed review cannot be lent yet."""

    @property
    def closed(self) -> bool:
        return all(outcome.verdict != "waiting" for outcome in self._held.values())

    def done(self, state: Literal["closed", "waiting", "failed", "skipped"], reason: str = "") -> Done:
        cases = {role: outcome.case for role, outcome in self._held.items()}
        return Done(id=self._job.id, state=state, reason=reason, cases=cases)

    async def hold(self) -> None:
        job, case, config = self._job, self._case, self._venue.project.config
        panels = seat_panels(config, job.panels)
        for name, panel in panels.items():
            await self._review(f"panel/{name}", panel, self._seated, job.rounds if len(panel) > 1 else 0)
        if job.plants and (case.false_claim or case.false_dispute):
            for name, seat in {name: seat for each in panels.values() for name, seat in each.items()}.items():
                await self._planted(name, {name: seat})
        if job.judge and case.kind == "bug" and case.description.strip() and self.closed:
            await self._judge(seat_judge(config, job.judge))

    def _seated(self, sitting: Sitting) -> tuple[SeatInfo, ...]:
        panel = tuple(map(sitting.info, sitting.seats))
        self._sat = dict.fromkeys(sitting.seats, panel) | self._sat
        return panel

    async def _planted(self, name: str, seat: Panel) -> None:
        plant = Plant(self._case, self._subject)

        def seated(sitting: Sitting) -> tuple[SeatInfo, ...]:
            """The plant takes a partner's size and place, so the seat's sealed request is the same."""
            real = sitting.info(name)
            first = self._sat.get(name, (real,))
            partner = min((each for each in first if each.name != name), key=window, default=real)
            sizes = partner.model_dump(include={"context_tokens", "max_output_tokens"})
            scripted = SeatInfo(name=PLANT, model=plant.model, **sizes)
            return (scripted, real) if first[1:] and first[-1].name == name else (real, scripted)

        await self._review(f"plant/{name}", seat, seated, max(2, self._job.rounds), plant)

    async def _review(
        self,
        role: str,
        seats: Panel,
        seated: Callable[[Sitting], tuple[SeatInfo, ...]],
        rounds: int,
        plant: Plant | None = None,
    ) -> None:
        if self._awaited.intersection(seats):
            self._awaited.update(() if plant else seats)
            return
        job, subject, store = self._job, self._subject, self._venue.project.store
        own = rubric_named(self._case.rubric, Path(job.folder))
        rubric = own or rubric_named(job.rubric, self._venue.project.cwd) or pick(subject)

        def brief(sitting: Sitting) -> Brief:
            look_up = not self._venue.project.config.diff_only
            made = Brief(
                subject=subject, panel=seated(sitting), rubric=rubric, rounds=rounds, look_up=look_up
            )
            plan(made)
            return made

        # These lead to what the same seats said of this change in an earlier run, on other panels.
        hints = [
            digest(subject.diff, rubric.text, name, seat.model_dump_json()) for name, seat in seats.items()
        ]
        earlier = filter(None, map(store.recall, hints))
        lenders = list(dict.fromkeys([*(each.case for each in self._held.values()), *earlier]))
        self._held[role] = outcome = await self._venue.hold(
            REVIEW,
            seats,
            brief,
            f"{job.id}: {role}",
            scripted={PLANT: plant} if plant else {},
            lenders=lenders,
        )
        if any(each.kind == "review" for each in outcome.waiting):
            self._awaited.update(seats)
        # A dry run opens no case, and must not overwrite what leads to a real one.
        elif outcome.case and not plant:
            for hint, name in zip(hints, seats, strict=True):
                if all(failure.seat != name for failure in outcome.failures):
                    store.remember(hint, outcome.case)

    async def _judge(self, seat: Panel) -> None:
        case, title = self._case, f"{self._job.id}: judge"

        def brief(sitting: Sitting) -> judge.Brief:
            return judge.Brief(
                title=title,
                seat=sitting.info(next(iter(seat))),
                bug=sitting.masked(case.description),
                where=judging.where(case),
                diffs=judging.around(case, self._subject),
                claims=judging.submitted(self._reviews()),
            )

        self._held["judge"] = await self._venue.hold(JUDGE, seat, brief, title)

    def _reviews(self) -> list[Review]:
        return [cast(Review, each) for each in self._held.values() if each.protocol == "review"]
