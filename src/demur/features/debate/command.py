"""`demur debate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from demur.cli import options
from demur.cli.output import Output
from demur.cli.questions import offering_panel
from demur.cli.run_case import run_case
from demur.cli.terminal.streams import read_stdin
from demur.features.debate.api import debate_async
from demur.features.debate.dialogue import chaired, has_screen
from demur.system.files import as_text


@click.command("debate")
@click.argument("question", required=False)
@click.option(
    "--seat",
    "seats",
    multiple=True,
    metavar="SEAT",
    help="A debater: a name from the config, or a model. Give two to six. Default: the config's panel.",
)
@click.option("--referee", metavar="SEAT", help="Who suggests each speaker and move. A cheap model will do.")
@click.option("--synthesizer", metavar="SEAT", help="Who writes the answer. It is called once.")
@click.option(
    "--source",
    "sources",
    multiple=True,
    type=options.PATH,
    metavar="FILE",
    help="A file that the seats may quote as evidence. Repeatable.",
)
@click.option("--from", "from_claim", metavar="CASE:CLAIM", help="Debate a contested finding of a review.")
@click.option("--auto", is_flag=True, help="Run to the end without you, following the referee.")
@click.option(
    "--turns",
    type=int,
    default=6,
    metavar="N",
    help="With --auto, the most turns after round two. Default: 6.",
)
@options.max_cost
@options.fresh
@options.results
def command(question: str | None, results: Output, **terms: Any) -> int:
    """Have seats argue a QUESTION in turn, while you steer as the chair. The report keeps their dissent.

    In a terminal this opens a screen from which you steer each turn. Elsewhere, or with another --format, the
    case waits for the seat `chair` to reply through `demur answer`. A QUESTION of - is read from standard
    input.

    \b
    Examples:
      demur debate "Do we need a queue here?" --source design.md
      demur debate "Postgres or SQLite?" --auto --turns 4 --synthesizer anthropic:MODEL
      demur debate --from CASE:C2
    """
    # --from may name the latest case, which must then stay as it is.
    if not terms["from_claim"]:
        results.note_request()

    results.refuse_overwrite(terms["sources"])
    piped = ["-"] if question == "-" else []
    if piped:
        question = as_text(read_stdin(), Path("on standard input"), "the question")
    terms |= {"config": results.config, "store": results.store}

    def start(panel: Sequence[str]) -> int:
        terms["seats"] = panel or terms["seats"]
        on_screen = not terms["auto"] and not piped and has_screen(results)
        if on_screen:
            return chaired(lambda tell: debate_async(question, progress=tell, **terms), results)
        return results.outcome(run_case(lambda tell: debate_async(question, progress=tell, **terms), results))

    return offering_panel(start, results, piped)
