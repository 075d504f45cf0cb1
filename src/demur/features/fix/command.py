"""`demur fix`."""

from collections.abc import Sequence
from typing import Any

import click

from demur.cli import options
from demur.cli.help import SectionedCommand
from demur.cli.output import Output
from demur.cli.terminal.streams import say
from demur.features.fix.api import fix_async
from demur.features.review.command import HELP_SECTIONS, pull_request_options, review_settings, run_and_post


@click.command(
    "fix",
    cls=SectionedCommand,
    sections={"Fixing": ("--apply", "--finding", "--fixer", "--passes"), **HELP_SECTIONS},
)
@options.subject
@pull_request_options
@click.option("--fixer", metavar="SEAT", help="The seat that writes the edits. Default: the first.")
@click.option(
    "--finding",
    "findings",
    multiple=True,
    metavar="ID",
    help="Fix only this finding, even if it is contested. Repeatable.",
)
@click.option(
    "--passes", type=int, default=3, metavar="N", help="How many times the fixer may try. Default: 3."
)
@click.option("--apply", is_flag=True, help="Write the edits that passed their checks to your files.")
@review_settings
@click.option("--fresh", is_flag=True, help="Ask the fixer again, ignoring any cached fix.")
@options.results
def command(paths: Sequence[str], results: Output, **keywords: Any) -> int:
    """Fix the open findings: one seat writes edits, and the other seats check them in a copy.

    It reviews first if need be. The result is a patch, and your files stay as they are until you run
    `demur apply` or pass --apply. It exits with 0 only when nothing is open in your files.

    \b
    Examples:
      demur fix
      demur fix --check tests --apply
      demur fix --finding C2 --fixer claude
      demur fix --pr 7 --post
    """
    results.note_request()
    results.refuse_overwrite([*paths, keywords["rubric"]])
    files, text = options.paths_or_stdin(paths)
    keywords |= {"text": text, "config": results.config, "store": results.store}
    keywords["notify"] = lambda words: say(f"demur: {words}")
    return run_and_post(lambda progress: fix_async(*files, progress=progress, **keywords), results)
