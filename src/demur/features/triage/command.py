"""`demur triage`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from demur.cli import options
from demur.cli.help import SectionedCommand
from demur.cli.output import Output
from demur.cli.terminal.streams import say
from demur.features.review.command import HELP_SECTIONS, run_and_post
from demur.features.triage.api import triage_async


@click.command("triage", cls=SectionedCommand, sections=HELP_SECTIONS)
@click.argument("file", required=False, type=options.PATH)
@options.subject
@click.option("--pr", metavar="NUMBER|URL", help="Check this pull request's unresolved review comments.")
@click.option("--post", is_flag=True, help="Keep one summary comment on the pull request.")
@click.option("--github-url", metavar="URL", help="Your GitHub Enterprise host, which then gets the token.")
@click.option(
    "--seat",
    "seats",
    multiple=True,
    metavar="SEAT",
    help="A seat from the config, or a model like openai:MODEL. Repeatable. Default: the config's panel.",
)
@click.option("--task", metavar="TEXT", help="What the change was meant to do.")
@click.option(
    "--exclude", multiple=True, metavar="GLOB", help="Hide the files that match from every seat. Repeatable."
)
@click.option("--language", metavar="NAME", help="The language of the seats' prose, such as de.")
@click.option("--diff-only", is_flag=True, help="Send nothing from outside the change.")
@options.fail_on
@options.max_cost
@options.fresh
@options.results
def command(file: Path | None, paths: Sequence[str], results: Output, **keywords: Any) -> int:
    """Check other reviewers' comments: every seat tries to refute each one against the code.

    FILE is SARIF, or a JSON list of objects with file, line and text. The comments are about the change that
    `demur review` would read, unless a PATH or an option names another.

    \b
    Examples:
      demur triage results.sarif
      demur triage comments.json --base main
      demur triage --pr 7 --post
    """
    results.note_request()
    results.refuse_overwrite([*paths, str(file) if file else None])
    files, text = options.paths_or_stdin(paths)
    keywords |= {"text": text, "config": results.config, "store": results.store}
    keywords["notify"] = lambda words: say(f"demur: {words}")
    return run_and_post(lambda progress: triage_async(file, *files, progress=progress, **keywords), results)
