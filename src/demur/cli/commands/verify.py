"""`demur verify`."""

import click

from demur.cases.api import verify
from demur.cli import options
from demur.cli.output import Output
from demur.reports.blocks import Block, Bullets, Paragraph, Span, literal
from demur.text import counted


@click.command("verify")
@options.case
@options.results
def command(case: str | None, results: Output) -> int:
    """Check the record of CASE, or of the latest case, and exit with 1 if it fails.

    This finds an edited, removed or reordered entry, a closed case whose end was cut off, and a sealed
    request that held another seat's words.
    """
    found = verify(case, store=results.store)
    if found.ok:
        size = f"{counted(found.entries, 'entry', 'entries')}, {'closed' if found.closed else 'still open'}"
        lead, rest = Span("OK", "good"), f" ({size}) is unedited, and its seal held."
    else:
        lead, rest = Span("FAILED", "bad"), " does not verify. Do not rely on its report."
    blocks: list[Block] = [Paragraph([lead, ": the record of case ", literal(found.case), rest])]
    if remarks := (*found.problems, *found.notes):
        blocks.append(Bullets(remarks))
    results.facts(found, blocks)
    return 0 if found.ok else 1
