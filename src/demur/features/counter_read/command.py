"""`demur counter-read`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from demur.cases.outcome import Outcome
from demur.cli import options
from demur.cli.output import Output
from demur.cli.questions import offering_panel
from demur.cli.run_case import run_case
from demur.cli.terminal.streams import read_stdin, say
from demur.errors import DemurError
from demur.features.counter_read.api import counter_read_async
from demur.features.counter_read.dialogue import ask_builder
from demur.system.files import as_text, read_text


@click.command("counter-read")
@options.subject
@click.option(
    "--seat",
    metavar="SEAT",
    help="The reader: a name from the config, or a model. Default: the panel's first.",
)
@click.option(
    "--builder", default="external", metavar="SEAT", help="Who answers the reader. Default: external, you."
)
@click.option(
    "--account",
    metavar="FILE|-",
    type=click.Path(readable=False, allow_dash=True),
    help="The builder's own account of the work.",
)
@click.option(
    "--check", "checks", multiple=True, metavar="NAME", help="Run this check from the config. Repeatable."
)
@options.max_cost
@options.fresh
@options.results
def command(paths: Sequence[str], account: str | None, results: Output, **terms: Any) -> int:
    """Ask one model whether a plan or change is done, and if not, for its one main objection.

    There is at most one objection a round, and never a third round. In a terminal you answer on the spot;
    elsewhere the case waits, and prints the command to answer with. The subject is as for `demur review`.

    \b
    Examples:
      demur counter-read plan.md --seat codex
      demur counter-read --uncommitted --account done.md --check tests
    """
    results.note_request()
    results.refuse_overwrite([*paths, account])
    terms |= {"account": _account(account, paths), "config": results.config, "store": results.store}
    if account and not terms["account"].strip():
        say(f"demur: the account in {account} is empty, so the reader gets none.")
    files, terms["text"] = options.paths_or_stdin(paths)

    def start(_panel: Sequence[str]) -> Outcome:
        return run_case(lambda tell: counter_read_async(*files, progress=tell, **terms), results)

    outcome = offering_panel(start, results, [*paths, account or ""])
    return results.outcome(ask_builder(outcome, results))


def _account(file: str | None, paths: Sequence[str]) -> str | None:
    if file is None:
        return None
    if not file:
        raise DemurError("--account is empty. Name a file, or check the variable that it came from.")
    if file != "-":
        return read_text(Path(file), "account")
    if "-" in paths:
        raise DemurError("standard input cannot be both the subject and the account. Put one in a file.")
    return as_text(read_stdin(), Path("on standard input"), "the account")
