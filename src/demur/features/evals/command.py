"""`demur eval`."""

import re
import shlex
from pathlib import Path
from typing import Any

import click

from demur.cli import options
from demur.cli.output import Output
from demur.cli.run_case import until_signalled
from demur.cli.terminal.signals import Interrupted
from demur.cli.terminal.streams import say
from demur.errors import DemurError
from demur.features.batch.cli import batch_options, collect_replies, hand_out_requests, progress_bar, run_of
from demur.features.batch.jobs import Done
from demur.features.batch.request_folder import Taken
from demur.features.evals.api import Choices, Eval
from demur.features.evals.mining.command import command as mine
from demur.features.evals.report import evaluation_blocks, evaluation_svg
from demur.reports.render import FOR_TOOLS
from demur.system.files import write_atomically


class _EvalOrMine(click.Command):
    """Not a group, which would take a file of cases for a command."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        if args[:1] == ["mine"]:
            return mine.make_context(f"{info_name} mine", args[1:], parent, **extra)
        return super().make_context(info_name, args, parent, **extra)


def _panels(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[list[str]]:
    panels = [[name for name in re.split(r"\s*,\s*", panel.strip()) if name] for panel in given]
    if not all(panels):
        raise click.BadParameter("it names no seat. Write it like --panel a,b")
    return panels


@click.command("eval", cls=_EvalOrMine)
@click.argument("files", nargs=-1, type=options.PATH, metavar="[FILE]...")
@click.option(
    "--panel",
    "panels",
    multiple=True,
    callback=_panels,
    metavar="S,S",
    help="Seats that review together. Repeatable. Default: the config's panel.",
)
@click.option("--judge", metavar="S", help="A seat that says whether a claim is about the known bug.")
@click.option("--repos", type=options.PATH, metavar="DIR", help="The folder with clones, as OWNER/NAME.")
@click.option("--only", multiple=True, metavar="ID", help="Only this case. Repeatable.")
@click.option(
    "--rubric",
    metavar="R",
    shell_complete=options.complete_rubrics,
    help="A built-in rubric or a file, for the cases that name none.",
)
@options.rounds
@click.option("--plot", type=options.PATH, metavar="FILE.svg", help="Also draw the ranking here.")
@click.option("--no-plants", is_flag=True, help="Leave out the planted claims and disputes.")
@batch_options
@options.results
def command(
    results: Output,
    plot: Path | None,
    no_plants: bool,
    jobs: int,
    max_cost: float | None,
    limits: dict[str, int],
    temporal: str | None,
    requests: Path | None,
    dry_run: bool,
    **chosen: Any,
) -> int:
    """Measure panels on changes whose bugs are known: each seat alone, pooled, and after debate.

    Each FILE holds cases, one JSON object to a line. With none, it takes those that `demur mark --missed`
    and `demur eval mine` stored; `mine` builds cases from your git history. A rerun does only what is
    missing.

    \b
    Examples:
      demur eval mine
      demur eval --panel claude,codex --dry-run
      demur eval --panel claude,codex --panel claude,gemini --judge codex
      demur eval bugs.jsonl --repos ~/clones --max-cost 5 --plot panels.svg
    """
    if results.form in FOR_TOOLS:
        raise DemurError(f"an eval cannot be shown as {results.form}. Use text, markdown, html or json.")
    _check_plot(plot, results)
    run = run_of(results, jobs, max_cost, limits, temporal)
    ready = Eval(Choices(plants=not no_plants, **chosen), run)
    results.refuse_overwrite(ready.files)
    if dry_run:
        forecast = until_signalled(ready.estimate())
        results.facts(forecast, forecast.blocks())
        return forecast.exit_code
    try:
        ended, taken = until_signalled(_run_eval(ready, requests))
    except KeyboardInterrupt:
        raise Interrupted("To continue, run the same command again.") from None
    evaluation = ready.score(ended, taken.usages)
    results.facts(
        evaluation, evaluation_blocks(evaluation, f" --store {shlex.quote(str(ready.project.store.root))}")
    )
    if plot:
        write_atomically(plot, evaluation_svg(evaluation).encode())
    if results.output:
        say(f"demur: the report is in {results.output}")
    return evaluation.exit_code


async def _run_eval(ready: Eval, requests: Path | None) -> tuple[list[Done], Taken]:
    taken = await collect_replies(ready.project, requests)
    with progress_bar(len(ready.jobs)) as on_done:
        ended = await ready.run(on_done)
    if requests:
        hand_out_requests(ready.project, requests, [case for done in ended for case in done.cases.values()])
    elif any(done.state == "waiting" for done in ended):
        say("demur: external seats are awaited. Add --requests DIR to get their requests as files.")
    return ended, taken


def _check_plot(plot: Path | None, results: Output) -> None:
    if plot is None:
        return
    if plot.suffix.lower() != ".svg" or plot.is_dir():
        raise DemurError(f"--plot {plot}: the plot is an SVG file. Give a name that ends in .svg")
    if results.output and results.output.resolve() == plot.resolve():
        raise DemurError(f"--plot and --output both name {plot}. Give each its own file.")
