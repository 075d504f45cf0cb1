"""`demur stats`. Figures judge nothing, so it exits with 0 whatever they are."""

import gc
import time

import click

from demur.cli import options
from demur.cli.output import Output
from demur.cli.terminal.streams import say
from demur.features.stats.api import stats

QUIET_SECONDS = 3


@click.command("stats")
@click.option(
    "--since",
    metavar="WHEN",
    help="Only cases from this day on, in UTC: 2026-03-15, 2026-03, 30d or 8w.",
)
@options.results
def command(since: str | None, results: Output) -> int:
    """Show what each seat and pair adds to reviews, how it argues, and what a useful finding costs.

    It also shows how often a counter-reader's objections changed the outcome, and the size of each
    instruction file over time. The figures come from the closed cases in the store, and follow `demur mark`.
    An open or damaged case is named and left out. No seat is called.
    """
    due = time.monotonic() + QUIET_SECONDS

    def report_progress(read: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            say(f"demur: read {read:,} of {total:,} cases. Reviews are remembered for next time.")
            due = time.monotonic() + QUIET_SECONDS

    # A large store makes millions of small objects that all stay, and each collection would walk them again.
    gc.disable()
    try:
        figures = stats(since=since, store=results.store, progress=report_progress)
    finally:
        gc.enable()
    results.warn_if_no_store()
    results.facts(figures, figures.blocks(results.flags))
    return 0
