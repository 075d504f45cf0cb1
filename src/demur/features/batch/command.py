"""`demur batch`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from demur.cases.project import Project
from demur.cli import options
from demur.cli.output import Output
from demur.cli.run_case import until_signalled
from demur.cli.terminal.signals import Interrupted
from demur.cli.terminal.streams import read_stdin, say
from demur.errors import DemurError
from demur.features.batch.cli import batch_options, collect_replies, hand_out_requests, progress_bar, run_of
from demur.features.batch.jobs import Run
from demur.features.batch.report import Batch
from demur.features.batch.reviews import (
    SUFFIXES,
    Line,
    ReviewJob,
    check_usual,
    distinct,
    from_file,
    from_range,
    from_rows,
    rehearse_batch,
    run_batch,
)
from demur.registry import COMMANDS
from demur.subjects.repo.freeze import Selection
from demur.system.files import as_text, read_text


@click.command("batch")
@click.argument("files", nargs=-1, metavar="[FILE...|-]", type=click.Path(readable=False, allow_dash=True))
@click.option("--commits", metavar="RANGE", help="Review each commit of this range, except merges.")
@click.option(
    "--eval",
    "cases",
    type=options.PATH,
    metavar="FILE",
    help="Run `demur eval` on this file of cases instead.",
)
@click.option(
    "--seat", "seats", multiple=True, metavar="SEAT", help="As for a review. Default: the config's panel."
)
@options.rubric
@options.focus
@options.rounds
@options.fail_on
@batch_options
@options.results
def command(
    files: Sequence[str],
    commits: str | None,
    cases: Path | None,
    jobs: int,
    max_cost: float | None,
    limits: dict[str, int],
    temporal: str | None,
    requests: Path | None,
    dry_run: bool,
    results: Output,
    **terms: Any,
) -> int:
    """Run many reviews on one budget. A rerun does only what is missing.

    A FILE that ends in .jsonl, or - for standard input, has a review on each line. Any other FILE is a diff
    or a document, reviewed by itself; data such as JSON, YAML or CSV is refused. A row's own seats, rubric,
    focus and rounds win over the flags.

    \b
    Examples:
      demur batch --commits v1.0..HEAD --dry-run
      demur batch --commits v1.0..HEAD --max-cost 5
      demur batch patches/*.diff --jobs 20 --limit openai=10
      echo '{"id": "a", "repo": "../api", "commit": "HEAD"}' | demur batch -
    """
    results.note_request(dry_run=dry_run or bool(cases))
    terms |= {"focus": "\n".join(terms["focus"]) or None, "fail_on": terms["fail_on"] or "major"}
    if cases:
        if files or commits is not None or terms["focus"] or terms["fail_on"] != "major":
            raise DemurError("--eval takes no other subject, --focus or --fail-on. Leave those out.")
        shared = {"jobs": jobs, "max_cost": max_cost, "limits": limits, "temporal": temporal}
        return _run_eval(cases, terms, results, requests=requests, dry_run=dry_run, **shared)
    if results.form not in ("text", "json", "markdown"):
        raise DemurError(f"a batch has no {results.form} report. Use text, json or markdown.")
    results.refuse_overwrite([*files, terms["rubric"]])
    cwd = Path.cwd()
    usual = ReviewJob(id="", repo=cwd, selection=Selection(), rubric_folder=cwd, **terms)
    if not (lines := distinct(_lines(files, commits, usual))):
        raise DemurError(
            "there is nothing to review. Name a .jsonl file with rows, some diffs, or --commits with a range "
            "that holds commits."
        )
    run = run_of(results, jobs, max_cost, limits, temporal)
    if dry_run:
        forecast = until_signalled(rehearse_batch(usual, lines, run))
        results.facts(forecast, forecast.blocks())
        return forecast.exit_code
    try:
        batch = until_signalled(_run_batch(usual, lines, run, requests))
    except KeyboardInterrupt:
        raise Interrupted("To continue, run the same command again. It repeats no recorded call.") from None
    results.facts(batch, batch.blocks(results.flags))
    if results.output:
        say(f"demur: the verdict is {batch.verdict}. The report is in {results.output}")
    return batch.exit_code


def _run_eval(cases: Path, terms: dict[str, Any], results: Output, **shared: Any) -> int:
    evaluate: click.Command = resolve_name(COMMANDS["eval"].target)
    with evaluate.make_context("eval", [], parent=click.get_current_context()) as context:
        context.params |= {"files": (cases,), "rubric": terms["rubric"], "rounds": terms["rounds"]}
        context.params |= {"panels": [list(terms["seats"])] if terms["seats"] else []}
        context.params |= shared | results._asdict()
        return int(evaluate.invoke(context))


def _lines(files: Sequence[str], commits: str | None, usual: "ReviewJob") -> "Iterator[Line]":
    for name in files:
        path = Path(name)
        if not name:
            raise DemurError("an empty path names nothing. Check the variable that it came from.")
        if name == "-":
            yield from from_rows(as_text(read_stdin(), path, "input"), "stdin", usual.repo, usual)
        elif path.suffix.lower() in SUFFIXES:
            yield from from_rows(read_text(path, "file of rows"), name, path.absolute().parent, usual)
        else:
            yield from_file(name, usual)
    if commits is not None:
        yield from from_range(commits, usual)


async def _run_batch(
    usual: "ReviewJob", lines: "Sequence[Line]", run: "Run", requests: Path | None
) -> "Batch":
    await check_usual(usual, lines, run)
    project = Project(run.cwd, run.config, run.store)
    for warning in project.config.warnings:
        say(f"demur: {warning}")
    await collect_replies(project, requests)
    with progress_bar(len(lines)) as on_done:
        batch = await run_batch(lines, run, on_done)
    if requests:
        waiting = [row.case for row in batch.rows if row.case and row.state == "waiting"]
        hand_out_requests(project, requests, waiting)
    return batch
