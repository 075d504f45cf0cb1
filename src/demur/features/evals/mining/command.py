"""`demur eval mine`."""

import shlex
import sys
from pathlib import Path

import click

from demur.cli import options
from demur.cli.output import Output
from demur.cli.terminal.streams import is_terminal, say
from demur.errors import DemurError
from demur.features.evals.mining.api import Mined, mine
from demur.reports.blocks import Block, Bullets, Command, Paragraph, Span, Table, literal, section
from demur.text import counted

_WAYS = {
    "trailer": "a Fixes: trailer",
    "phrase": "a phrase such as 'regression from'",
    "revert": "a revert",
    "mention": "a fix that mentions the commit",
    "blame": "blame of a fix alone",
}


@click.command("mine")
@click.option("--since", metavar="WHEN", help="Only fixes from this day on: 2026-03-15, 2026-03, 30d or 8w.")
@click.option(
    "--most", type=int, default=30, metavar="N", help="At most this many bugs, the surest first. Default: 30."
)
@click.option(
    "--clean", type=int, default=10, metavar="N", help="At most this many clean controls. Default: 10."
)
@click.option(
    "--output", "-o", type=options.PATH, metavar="FILE", help="Default: eval-cases/mined.jsonl in the store."
)
@click.option("--store", type=options.PATH, metavar="DIR", help="Default: the project's .demur/.")
@click.option(
    "--format",
    "form",
    type=options.one_of("text", "markdown", "json"),
    help="The summary's format. Default: text.",
)
def command(
    since: str | None, most: int, clean: int, output: Path | None, store: Path | None, form: str | None
) -> int:
    """Build eval cases from this repository's history: reverts, Fixes: trailers and blame of fixes.

    Each row says how it was found and how sure that is. Its description is the fix's message, so read and
    edit it. A rerun only adds rows, and keeps your edits and deletions. No seat is called.
    """
    if str(output) == "-":
        raise DemurError("the cases go to a file, where you can edit them. Give --output FILE.")
    told = set[int]()

    def tell(count: int) -> None:
        if count and count % 50 == 0 and count not in told:
            told.add(count)
            say(f"demur: {count} of at most {most} bugs found")

    if is_terminal(sys.stderr):
        say("demur: reading the history; a long one takes a minute.")
    mined = mine(since=since, most=most, clean=clean, output=output, store=store, on_found=tell)
    results = Output(None, store, form or "text", None)
    named = f" {shlex.quote(str(output))}" if output else ""
    results.facts(mined, _blocks(mined, f"demur eval{named}{results.flags}"))
    return 0


def _blocks(mined: Mined, evaluate: str) -> list[Block]:
    ways = [(how, sureness, count) for how in _WAYS for sureness, count in mined.bugs.get(how, {}).items()]
    found = f"{counted(sum(count for *_, count in ways), 'bug')} and {counted(mined.clean, 'clean control')}"
    blocks: list[Block] = [Paragraph(f"Found {found} in {counted(mined.commits, 'commit')}.")]
    if ways:
        rows = [[_WAYS[how], sureness, str(count)] for how, sureness, count in ways]
        blocks.append(Table(["found by", "sureness", "bugs"], rows))
    blocks += [Paragraph([Span("Warning:", "warn"), f" {warning}"]) for warning in mined.warnings]
    if mined.added or mined.kept:
        kept = f", and kept the {mined.kept:,} that it had" if mined.kept else ""
        blocks += [
            Paragraph([f"Added {counted(mined.added, 'row')} to ", literal(mined.file), f"{kept}."]),
            Command("Edit each description, delete the rows that are no bug, and then run:", evaluate),
        ]
    reasons = [f"{count:,}: {reason}" for reason, count in mined.left_out.items()]
    return blocks + section("Fixes left out", [Bullets(reasons)] if reasons else [])
