"""`demur trim`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from demur.cases.outcome import Outcome
from demur.cli import options
from demur.cli.output import Output
from demur.cli.questions import offering_panel
from demur.cli.run_case import run_case
from demur.cli.terminal.streams import say
from demur.errors import DemurError, Stopped
from demur.features.audit.documents import instructs_agents
from demur.features.trim.api import trim_async
from demur.features.trim.protocol.outcome import Trim
from demur.system.git import repository_root


@click.command("trim")
@click.argument("file", required=False, type=click.Path(readable=False))
@click.option(
    "--seat",
    "seats",
    multiple=True,
    metavar="SEAT",
    help="The Improver, then the Critic: names from the config, or models. Default: the config's panel.",
)
@click.option(
    "--transcript",
    metavar="FILE",
    type=click.Path(readable=False),
    help="The conversation to learn from. Default: this project's latest with a coding agent.",
)
@click.option("--no-transcript", is_flag=True, help="Read no conversation: only remove and correct.")
@click.option(
    "--messages", type=click.IntRange(min=1), metavar="N", help="Read the last N messages. Default: 30."
)
@click.option(
    "--max-lines", type=click.IntRange(min=1), metavar="N", help="The most lines that the result may have."
)
@click.option("--patch", is_flag=True, help="Print only the patch, for `git apply`.")
@options.max_cost
@options.fresh
@options.results
def command(file: str | None, no_transcript: bool, patch: bool, results: Output, **terms: Any) -> int:
    """Have an Improver propose changes to an instruction file, and a Critic rule on each. Nothing is applied.

    FILE is CLAUDE.md, AGENTS.md, GEMINI.md or any other, and is found when you name none. The seats are also
    sent the end of your latest conversation in this project, with secrets masked.

    \b
    Examples:
      demur trim --seat claude --seat codex
      demur trim AGENTS.md --no-transcript --max-lines 120
      demur trim --patch > trim.patch
    """
    results.note_request()
    transcript = terms["transcript"]
    if "" in (file, transcript):
        raise DemurError("an empty path names nothing. Check the variable that it came from.")
    if no_transcript and (transcript or terms["messages"]):
        other = "--transcript" if transcript else "--messages"
        raise DemurError(f"--no-transcript and {other} contradict each other. Give only one of them.")
    if patch and results.form != "text":
        raise DemurError(f"--patch cannot be shown as {results.form}. Leave out one of the two.")
    results.refuse_overwrite([file, transcript])
    _refuse_to_overwrite_instructions(results.output)
    terms |= {"conversation": not no_transcript, "config": results.config, "store": results.store}

    def start(_panel: Sequence[str]) -> "Outcome":
        return run_case(lambda tell: trim_async(file, progress=tell, **terms), results)

    outcome = offering_panel(start, results, [transcript or ""])
    _refuse_to_overwrite_imports(outcome, results)
    return _patch(outcome, results) if patch else results.outcome(outcome)


def _refuse_to_overwrite_instructions(output: Path | None) -> None:
    """`-o CLAUDE.md` reads like a way to apply the result, and would put the report in the file's place."""
    if output and output.is_file() and instructs_agents(output.resolve().name):
        raise DemurError(
            f"--output {output} would replace the instructions with the report. Name another file; "
            "`demur apply` is what changes them."
        )


def _refuse_to_overwrite_imports(outcome: "Outcome", results: Output) -> None:
    """Which files are imported is known only now."""
    if results.output and isinstance(outcome, Trim):
        root = repository_root(Path.cwd()) or Path.cwd()
        try:
            results.refuse_overwrite([root / file.path for file in outcome.files if file.before.characters])
        except DemurError as error:
            raise Stopped(
                f"{error} The case is kept. Run: demur show {outcome.case}{results.flags}"
            ) from None


def _patch(outcome: "Outcome", results: Output) -> int:
    """What the report would own up to goes to stderr, so that a bare patch never hides it."""
    assert isinstance(outcome, Trim)
    results.verbatim(outcome.patch)
    for warning in filter(None, (outcome.notice, *outcome.warnings)):
        say(f"demur: {warning}")
    size = f"+{outcome.lines.added} -{outcome.lines.removed} lines" if outcome.patch else "the patch is empty"
    verdict = outcome.verdict.replace("_", " ")
    say(f"demur: {verdict}; {size}. For the report, run: demur show {outcome.case}{results.flags}")
    return outcome.exit_code
