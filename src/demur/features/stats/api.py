"""Figures from the stored cases. No seat is called, and nothing is written to the store."""

from datetime import date
from pathlib import Path

from demur.cases.project import PathLike, Project
from demur.cases.store.store import Store
from demur.features.stats.closed import LeftOut, ProgressCallback, read_closed
from demur.features.stats.report import stats_blocks
from demur.features.stats.reviews import Reviews
from demur.features.stats.sections import InstructionSizes, ObjectionYield, instruction_sizes
from demur.model import Frozen
from demur.reports.blocks import Block
from demur.system.dates import first_day

PROTOCOLS = ("review", "counter-read", "trim")


class Stats(Frozen):
    """The result of `demur stats`. A section is None when there is no data for it."""

    since: date | None
    cases: int
    """How many cases, other than reviews, were counted."""
    left_out: tuple[LeftOut, ...]
    objection_yield: ObjectionYield | None = None
    instruction_sizes: InstructionSizes | None = None
    reviews: Reviews | None = None
    review_cases: int = 0
    reviews_left_out: tuple[LeftOut, ...] = ()
    """Reviews are counted apart, since programs rely on `cases` and `left_out` holding none."""

    def blocks(self, flags: str = "") -> list[Block]:
        sections = [self.reviews, self.objection_yield, self.instruction_sizes]
        return stats_blocks(
            [block for section in sections if section for block in section.blocks()],
            cases=self.cases + self.review_cases,
            protocols=PROTOCOLS,
            since=self.since,
            left_out={entry.case: entry.why for entry in (*self.reviews_left_out, *self.left_out)},
            flags=flags,
        )


def gather(
    store: Store, since: date | None, root: Path | None = None, progress: ProgressCallback | None = None
) -> Stats:
    closed = read_closed(store, PROTOCOLS, since, progress)
    cases = closed.cases
    counter_reads = [case for case in cases if case.outcome.protocol == "counter-read"]
    return Stats(
        since=since,
        cases=len(cases),
        left_out=tuple(closed.left_out),
        objection_yield=ObjectionYield.of(counter_reads) if counter_reads else None,
        instruction_sizes=instruction_sizes(root, cases, since) if root else None,
        reviews=Reviews.of(closed.reviews[::-1]) if closed.reviews else None,
        review_cases=len(closed.reviews),
        reviews_left_out=tuple(closed.reviews_left_out),
    )


def stats(
    *,
    since: str | date | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
    progress: ProgressCallback | None = None,
) -> Stats:
    """Figures from the closed cases that opened on or after `since`: a day, a month, `30d` or `8w`."""
    project = Project(cwd, store=store)
    root = project.repository_root or project.cwd
    return gather(project.store, None if since is None else first_day(since), root, progress)
