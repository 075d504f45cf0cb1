"""What the commands that run many cases share: options, the folder of requests, and the progress bar."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from demur.cases.project import Project
from demur.cli.options import PATH, together
from demur.cli.output import Output
from demur.cli.terminal.streams import can_draw, say
from demur.features.batch.jobs import Done, Run
from demur.features.batch.request_folder import Taken, take_replies, write_requests


def parse_limits(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, int]:
    limits = {}
    for item in given:
        name, _equals, most = (part.strip() for part in item.rpartition("="))
        if not (name and most.isdecimal() and len(most) < 9 and int(most)):
            raise click.BadParameter(f"{item!r} is no limit. Write it like openai=4.")
        limits[name] = int(most)
    return limits


batch_options = together(
    click.option(
        "--jobs",
        "-j",
        type=click.IntRange(1, 1000),
        default=8,
        metavar="N",
        help="Cases at once. Default: 8.",
    ),
    click.option(
        "--max-cost", type=float, metavar="USD", help="The most that this run spends, over all its cases."
    ),
    click.option(
        "--limit",
        "limits",
        multiple=True,
        callback=parse_limits,
        metavar="PROVIDER=N",
        help="Calls at once to a provider or a seat, over all cases. Repeatable.",
    ),
    click.option("--temporal", metavar="ADDRESS", help="Run on the workers of this Temporal server."),
    click.option(
        "--requests",
        type=PATH,
        metavar="DIR",
        help="Take external seats' replies from this folder, and write their requests to it.",
    ),
    click.option("--dry-run", is_flag=True, help="Show the rows, calls and estimated cost. Call no model."),
)
"""Gives `jobs`, `max_cost`, `limits` (a dict), `temporal`, `requests` and `dry_run`."""


def run_of(
    results: Output, jobs: int, max_cost: float | None, limits: dict[str, int], temporal: str | None
) -> "Run":
    cwd = Path.cwd()
    config, store = (path and cwd / path for path in (results.config, results.store))
    return Run(
        cwd=cwd, config=config, store=store, at_once=jobs, max_cost=max_cost, limits=limits, temporal=temporal
    )


async def collect_replies(project: "Project", requests: Path | None) -> "Taken":
    taken = await take_replies(project, requests) if requests else Taken()
    for problem in taken.problems:
        say(f"demur: {problem}")
    return taken


def hand_out_requests(project: "Project", requests: Path, cases: Iterable[str]) -> None:
    if count := write_requests(project, requests, cases):
        waiting = "1 request waits" if count == 1 else f"{count} requests wait"
        say(f"demur: {waiting} in {requests}. Save the replies there, and run this command again.")


class _Count:
    def __init__(self) -> None:
        self.states: Counter[str] = Counter()
        self.cost, self.bound = 0.0, ""

    def add(self, done: "Done") -> str:
        """The run so far, in a few words."""
        self.states[done.state] += 1
        self.cost += done.usage.cost or 0.0
        if done.usage.cost is None:
            self.bound = "at least "
        words = [f"{count} {state}" for state, count in self.states.items() if state != "closed"]
        return ", ".join([*words, *([f"{self.bound}${self.cost:.2f}"] if self.cost else [])])


@contextmanager
def progress_bar(total: int) -> "Iterator[Callable[[Done], None]]":
    """A bar on a terminal, and a line for each job anywhere else."""
    count, began = _Count(), time.monotonic()

    def line(done: "Done") -> None:
        count.add(done)
        words = f"{done.id}: {(done.state == 'closed' and done.verdict) or done.state}" + (
            f": {done.reason}" if done.reason else ""
        )
        say(f"[{count.states.total()}/{total}, {time.monotonic() - began:.0f} s] {' '.join(words.split())}")

    if not can_draw(sys.stderr):
        yield line
        return
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4, redirect_stdout=False
    )
    task = bar.add_task("", total=total)
    bar.start()
    try:
        yield lambda done: bar.update(task, advance=1, description=count.add(done))
    finally:
        with suppress(OSError):
            bar.stop()
