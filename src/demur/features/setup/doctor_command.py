"""`demur doctor`."""

from collections.abc import Sequence
from pathlib import Path

import click

from demur.cli import options
from demur.cli.output import Output
from demur.cli.run_case import run_case
from demur.features.setup.doctor import diagnose
from demur.reports.blocks import Bullets, Paragraph, Span, Table, Text, Tone, section
from demur.text import counted

TONES: "dict[str, Tone]" = {"ok": "good", "note": "warn", "wrong": "bad"}


@click.command("doctor")
@click.option(
    "--seat",
    "seats",
    multiple=True,
    metavar="SEAT",
    help="Check only this name or model. Repeat it. Default: the panel and every seat in the config.",
)
@options.results
def command(seats: Sequence[str], results: Output) -> int:
    """Check git, the config and each seat, and give the fix for each fault.

    It calls no model and downloads nothing. It exits with 1 when something is wrong.
    """
    results.refuse_overwrite([])
    lines = run_case(lambda _: diagnose(Path.cwd(), seats, results.config), results)
    wrong = sum(line.state == "wrong" for line in lines)
    rows: list[list[Text]] = [[Span(line.state, TONES[line.state]), line.name, line.detail] for line in lines]
    fixes: list[Text] = [[Span(line.name, "strong"), f": {line.fix}"] for line in lines if line.fix]
    blocks = [
        Table(("state", "what", "found"), rows),
        *section("What to do", [Bullets(fixes)] if fixes else []),
        Paragraph(f"{counted(wrong, 'thing is', 'things are')} wrong." if wrong else "Nothing is wrong."),
    ]
    results.facts({"ok": not wrong, "lines": lines}, blocks)
    return 1 if wrong else 0
