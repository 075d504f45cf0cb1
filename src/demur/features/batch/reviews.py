"""One review in a batch. It follows up no other, and its config is the run's, never its repository's."""

from collections import Counter
from pathlib import Path

from pydantic import Field

from demur.cases.panel import CaseSettings
from demur.cases.runner import Case, Runner
from demur.features.batch.jobs import Done, Job, Plan
from demur.features.batch.reuse import BATCH_POLICY
from demur.features.review.api import check_terms, rubric_named
from demur.features.review.definition import REVIEW
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import FailOn, Review
from demur.features.review.protocol.plan import plan
from demur.features.review.protocol.rubrics import pick
from demur.subjects.repo.freeze import Selection

STANDING = ("independent", "confirmed", "unchallenged", "contested")


class ReviewJob(Job):
    kind: str = "review"
    repo: Path
    selection: Selection
    seats: tuple[str, ...] = ()
    rubric: str | None = None
    """A built-in one's name, or a path from `rubric_folder`."""
    rubric_folder: Path = Path()
    focus: str | None = None
    rounds: int = 2
    fail_on: FailOn = "major"
    commit_subject: str = Field("", exclude=True)
    """For the report alone: no worker or seat gets it."""

    async def build_case(self, runner: Runner, *, prepare: bool) -> Case[Brief, Review]:
        seats = runner.project.config.choose_seats(self.seats)
        check_terms(self.rounds, self.fail_on, len(seats))
        rubric = rubric_named(self.rubric, self.rubric_folder)
        subject = await runner.freeze(self.repo, self.selection)
        panel = runner.build_panel(CaseSettings(seats))
        if prepare:
            await runner.prepare(panel)
        brief = Brief(
            subject=subject,
            panel=tuple(map(panel.info, seats)),
            rubric=rubric or pick(subject),
            focus=panel.mask(self.focus or "") or None,
            rounds=self.rounds,
            fail_on=self.fail_on,
            look_up=not runner.project.config.diff_only,
        )
        plan(brief)
        return Case(REVIEW, brief, subject.title, panel, BATCH_POLICY)

    async def plan(self, runner: Runner) -> Plan:
        return Plan([await self.build_case(runner, prepare=False)])

    async def run(self, runner: Runner) -> Done:
        review = await runner.run(await self.build_case(runner, prepare=True))
        return Done(
            id=self.id,
            state="closed" if review.closed else "waiting",
            reason=next((f"seat {each.seat}: {each.reason}" for each in review.failures), ""),
            cases={"review": review.case},
            verdict=review.verdict,
            findings=Counter(each.severity for each in review.claims if each.status in STANDING),
            reused=review.reused,
        )
