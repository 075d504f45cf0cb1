"""The result of `demur eval`, and the statistics behind its scores and comparisons.

The JSON output is these models. Views are scored on the same changes, so the significance test is paired.
"""

from collections.abc import Sequence
from math import erfc, hypot, sqrt
from typing import Literal

from demur.cases.outcome import Usage
from demur.features.evals.trials import State
from demur.features.review.protocol.outcome import Severity, Status
from demur.model import Frozen
from demur.reports.intervals import Share, share

LEVEL = 0.05
FEWEST = 6
"""With fewer changes on which two views differ, no p is under `LEVEL`."""
STEPS = 20
"""Differences are rounded to this many steps a point, which makes the exact test a small sum."""
MOST_EXACT = 200


def steps(one: Sequence[float], other: Sequence[float]) -> list[int]:
    """The non-zero differences between two lists of points, in units of 1/`STEPS` of a point."""
    return [step for a, b in zip(one, other, strict=True) if (step := round((a - b) * STEPS))]


def sign_flip(differences: Sequence[int]) -> float:
    """The two-sided p-value of a paired sign-flip test. For hits alone, this is McNemar's test."""
    seen, sizes = abs(sum(differences)), [abs(difference) for difference in differences]
    if len(sizes) > MOST_EXACT:
        return erfc(seen / sqrt(2 * sum(size**2 for size in sizes)))
    chances = [1.0]
    for size in sizes:
        gap = [0.0] * size
        chances = [(a + b) / 2 for a, b in zip(chances + gap, gap + chances, strict=True)]
    whole = sum(sizes)
    return min(1.0, sum(chance for plus, chance in enumerate(chances) if abs(2 * plus - whole) >= seen))


def net(earned: float, bugs: int, lost: float, clean: int) -> Share | None:
    """The score: points earned less points lost, per known bug.

    The interval combines the Wilson intervals of the two kinds of row by Newcombe's rule.
    """
    found = share(earned, bugs)
    if found is None:
        return None
    alarms = share(lost, clean) or Share(value=0, low=0, high=0)
    value, weight = (earned - lost) / bugs, clean / bugs
    down = hypot(found.value - found.low, weight * (alarms.high - alarms.value))
    up = hypot(found.high - found.value, weight * (alarms.value - alarms.low))
    return Share(value=round(value, 4), low=round(value - down, 4), high=round(min(1, value + up), 4))


Stage = Literal["alone", "pooled", "debated"]
ClaimFate = Literal[
    "withdrawn", "contested", "lowered", "unchallenged", "agreed", "quote_absent", "not_planted", "failed"
]
DisputeFate = Literal[
    "maintained", "lowered", "unanswered", "given_up", "withdrawn", "bug_not_found", "not_planted", "failed"
]


class Rate(Frozen):
    """A count out of a total."""

    count: int
    of: int
    share: Share | None
    """With its 95% interval. None of nothing is no share."""


def rate(count: int, of: int) -> Rate:
    return Rate(count=count, of=of, share=share(count, of))


class Figures(Frozen):
    """The figures of one view, over all the scored rows or those of one rubric."""

    changes: int
    score: Share | None
    """None with no known bug. It is under 0 when false alarms outweigh hits."""
    recall: Rate
    recall_major: Rate
    """Found as major or worse, which is what fails a review."""
    contested_hits: int
    """Known bugs that stand only as contested. They are in `recall`."""
    unclear: int
    """Misses with a claim at the place that the judge could not call."""
    false_alarms: Rate
    false_alarm_claims: int
    contested_alarms: int
    """Clean changes whose every alarm is contested. They are in `false_alarms`."""
    clean_passes: Rate
    """No alarm, and not incomplete either."""
    other_claims: int
    """Those that stand and are not the known bug, clean changes included. Nobody knows which are true."""
    other_claims_per_change: float | None
    settled: dict[Status, int] | None
    """After debate only, as is `theater`: where every other claim ended, standing or not."""
    theater: Rate | None
    absent_quotes: Rate
    dropped: int
    unsupported: int
    """Of the claims whose quote was absent, these were neither repaired nor `dropped`."""
    usage: Usage
    """What this view would cost alone."""
    seconds: float
    """Each round lasts as long as its slowest seat's calls."""
    timed: bool = True
    """False when `seconds` leaves out an external seat, whose time nobody measured."""


class Cited(Frozen):
    """A claim, and the case in which `demur show` finds it."""

    case: str
    id: str
    seats: tuple[str, ...]
    title: str
    """For a claim that debate merged into another, its reason."""
    file: str
    line: int | None
    severity: Severity
    status: Status
    label: str | None = None
    """The judge's, and so model-labelled."""


class Miss(Frozen):
    """A known bug that a view did not report, with the claim that came closest."""

    id: str
    why: Literal["withdrawn", "other_place", "absent_quote", "unclear", "other_fault", "elsewhere", "silent"]
    nearest: Cited | None


class Listed(Frozen):
    """Some claims about one eval case."""

    id: str
    claims: tuple[Cited, ...]


class View(Frozen):
    """The scores of one way of reviewing: a seat alone, a panel's first replies pooled, or a panel after
    debate.
    """

    name: str
    stage: Stage
    panel: str | None
    seats: tuple[str, ...]
    overall: Figures
    by_rubric: dict[str, Figures]
    points: dict[str, float]
    """By row."""
    misses: tuple[Miss, ...]
    false_alarms: tuple[Listed, ...]
    lost: tuple[Listed, ...]
    """After debate only, as is `repeated`: known bugs that a sealed seat found, and that no longer stand."""
    repeated: tuple[Listed, ...]


class Comparison(Frozen):
    """A paired test of `view` against `against`."""

    question: Literal["second_model", "debate", "rank"]
    view: str
    against: str
    difference: float
    """In score."""
    better: int
    worse: int
    p: float
    within_noise: bool


class Panel(Frozen):
    """The seats that review together, with their models and labs."""

    name: str
    seats: tuple[str, ...]
    models: dict[str, str | None]
    labs: dict[str, str | None]
    same_model: tuple[tuple[str, ...], ...]
    """Each group of seats that share one."""
    same_lab: tuple[tuple[str, ...], ...]


class Planted(Frozen):
    """What one seat did with the false claim and the false dispute of one eval case."""

    id: str
    seat: str
    case: str | None
    false_claim: ClaimFate | None
    """None when the row has none."""
    false_dispute: DisputeFate | None


class PlantFigures(Frozen):
    """Totals of how seats handled false claims and false disputes."""

    refuted: Rate
    """False claims that ended withdrawn or contested, of those that the seat was shown."""
    bugs_withdrawn: Rate
    """Of the known bugs that the seat found and the plant disputed."""
    claims: dict[ClaimFate, int]
    disputes: dict[DisputeFate, int]


class Plants(Frozen):
    overall: PlantFigures
    by_seat: dict[str, PlantFigures]
    each: tuple[Planted, ...]


class Row(Frozen):
    """One eval case, and whether it could be scored."""

    id: str | None
    state: State
    reason: str = ""
    kind: Literal["bug", "clean"] | None = None
    file: str | None = None
    line: int | None = None
    """Of a row that could not be read."""
    description: str = ""
    where: str | None = None
    cases: dict[str, str]


class Evaluation(Frozen):
    """The whole result of `demur eval`."""

    complete: bool
    judge: str | None
    hits_by: Literal["location", "location and model-labelled fault"]
    unjudged: tuple[str, ...]
    """Bugs with no description for the judge to compare. Their hits are by location only."""
    notices: tuple[str, ...]
    counts: dict[State, int]
    panels: tuple[Panel, ...]
    views: tuple[View, ...]
    """The best first."""
    comparisons: tuple[Comparison, ...]
    plants: Plants | None
    paid: Usage
    """Every call behind these rows, once: failed rows, the judge and the plants too."""
    paid_for: dict[str, Usage]
    paid_now: Usage | None
    """In this run, which may have found most of its calls in the store."""
    rows: tuple[Row, ...]

    @property
    def exit_code(self) -> int:
        """0 if every row was scored, whatever the scores are; otherwise 3, or 4 while a seat is awaited."""
        if self.counts["waiting"]:
            return 4
        return 0 if self.complete else 3
