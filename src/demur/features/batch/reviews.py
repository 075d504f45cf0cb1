"""One review in a batch. It follows up no other, and its config is the run's, never its repository's."""

from collections import Counter
from pathlib import Path
from typing import cast

from pydantic import Field

from demur.cases.project import Sitting
from demur.features.batch.jobs import Done, Job
from demur.features.batch.venue import Venue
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

    async def run(self, venue: Venue) -> Done:
        seats = venue.project.config.choose_seats(self.seats)
        check_terms(self.rounds, self.fail_on, len(seats))
        rubric = rubric_named(self.rubric, self.rubric_folder)
        subject = await venue.freeze(self.repo, self.selection)

        def brief(sitting: Sitting) -> Brief:
            made = Brief(
                subject=subject,
                panel=tuple(map(sitting.info, seats)),
                rubric=rubric or pick(subject),
                focus=sitting.masked(self.focus or "") or None,
                rounds=self.rounds,
                fail_on=self.fail_on,
                look_up=not venue.project.config.diff_only,
            )
            plan(made)
            return made

        review = cast(Review, await venue.hold(REVIEW, seats, brief, subject.title))
        return Done(
            id=self.id,
            state="closed" if review.closed else "waiting",
            reason=next((f"seat {each.seat}: {each.reason}" for each in review.failures), ""),
            cases={"review": review.case},
            verdict=review.verdict,
            findings=Counter(each.severity for each in review.claims if each.status in STANDING),
            reused=review.reused,
        )
