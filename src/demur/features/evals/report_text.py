"""How the report of an evaluation writes a figure."""

from demur.cases.outcome import Usage
from demur.cases.report import dollars
from demur.features.evals.scoring.results import Comparison, Rate
from demur.features.stats.report import percent


def out_of(rate: Rate) -> str:
    return f"{rate.count}/{rate.of}" if rate.of else "-"


def with_interval(rate: Rate | None) -> str:
    if rate is None or rate.share is None:
        return "-"
    return f"{out_of(rate)} ({percent(rate.share.low).removesuffix('%')}-{percent(rate.share.high)})"


def p_value(comparison: Comparison) -> str:
    if comparison.p < 0.001:
        return "p<0.001"
    return f"p={comparison.p:.3f}" if comparison.p < 0.1 else f"p={comparison.p:.2f}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def price(usage: Usage) -> str:
    return "cost unknown" if usage.cost is None else dollars(usage.cost)
