"""Figures from the stored cases. No seat is called, and nothing is written to the store."""

from datetime import date
from pathlib import Path

from demur.cases.project import PathLike, Project
from demur.cases.store.store import Store
from demur.features.stats.closed import LeftOut, Reading, read_closed
from demur.features.stats.report import stats_blocks
from demur.features.stats.reviews import Reviews
from demur.features.stats.sections import Figures, InstructionSizes, ObjectionYield, instruction_sizes
from demur.model import Frozen
from demur.reports.blocks import Block
from demur.system.dates import first_day
from demur.system.git import repository_root

SECTIONS: dict[str, type[Figures]] = {"objection_yield": ObjectionYield}
PROTOCOLS = tuple(dict.fromkeys(["review", *(each.protocol for each in SECTIONS.values()), "trim"]))


class Stats(Frozen):
    """A section is None when no case speaks to it."""

    since: date | None
    cases: int
    """How many the figures rest on."""
    left_out: tuple[LeftOut, ...]
    objection_yield: ObjectionYield | None = None
    instruction_sizes: InstructionSizes | None = None
    """Not of `SECTIONS`, since git speaks to it even when no case does."""
    reviews: Reviews | None = None
    """Not of `SECTIONS`, since it rests on more than outcomes."""
    review_cases: int = 0
    reviews_left_out: tuple[LeftOut, ...] = ()
    """Reviews are counted apart, since programs rely on `cases` and `left_out` holding none."""

    def blocks(self, flags: str = "") -> list[Block]:
        sections = [self.reviews, *(getattr(self, name) for name in SECTIONS), self.instruction_sizes]
        return stats_blocks(
            [block for each in sections if each for block in each.blocks()],
            cases=self.cases + self.review_cases,
            protocols=PROTOCOLS,
            since=self.since,
            left_out={each.case: each.why for each in (*self.reviews_left_out, *self.left_out)},
            flags=flags,
        )


def gather(
    store: Store, since: date | None, root: Path | None = None, progress: Reading | None = None
) -> Stats:
    closed = read_closed(store, PROTOCOLS, since, progress)
    cases = closed.cases
    sections: dict[str, object] = {
        name: figures.of(own)
        for name, figures in SECTIONS.items()
        if (own := [each for each in cases if each.outcome.protocol == figures.protocol])
    }
    sections["instruction_sizes"] = instruction_sizes(root, cases, since) if root else None
    sections["reviews"] = Reviews.of(closed.reviews[::-1]) if closed.reviews else None
    sections |= {"review_cases": len(closed.reviews), "reviews_left_out": closed.reviews_left_out}
    return Stats.model_validate(
        {"since": since, "cases": len(cases), "left_out": closed.left_out, **sections}
    )


def stats(
    *,
    since: str | date | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
    progress: Reading | None = None,
) -> Stats:
    """Figures from the closed cases that opened on or after `since`: a day, a month, `30d` or `8w`."""
    project = Project(cwd, store=store)
    root = repository_root(project.cwd) or project.cwd
    return gather(project.store, None if since is None else first_day(since), root, progress)
