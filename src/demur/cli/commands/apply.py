"""`demur apply`."""

import sys

import click

from demur.cases.apply import Application, apply
from demur.cli import completion, options
from demur.cli.output import Output
from demur.cli.panel_offer import can_ask, show
from demur.cli.terminal.streams import say
from demur.reports.blocks import Block, Code, Command, Paragraph, Section
from demur.text import listed


@click.command("apply")
@click.argument("case", shell_complete=completion.cases)
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--yes", "-y", is_flag=True, help="Do not ask, even in a terminal.")
@click.option("--dry-run", is_flag=True, help="Check and show the changes, and write nothing.")
@options.results
def command(case: str, ids: tuple[str, ...], yes: bool, dry_run: bool, results: Output) -> int:
    """Apply the accepted proposals of the closed CASE, or those with these IDs. CASE may be `latest`.

    A contested proposal is applied only when you name it. A terminal shows each change and asks; without
    one, nothing is asked. If a file has changed since the case read it, or two proposals overlap, nothing
    is written. You can apply some now and others later.

    For a review with --prove, it adds the test of each reproduced finding as a new file. A model wrote
    that test, and in your project it runs outside the sandbox.

    \b
    Examples:
      demur apply latest --dry-run
      demur apply latest P1 P3
      demur apply latest C2
    """
    confirm = _confirm if not yes and can_ask() else None
    try:
        done = apply(case, *ids, dry_run=dry_run, confirm=confirm, store=results.store)
    except EOFError:
        say("\nNothing was changed.")
        return 130
    results.facts(done.model_dump(), _told(done, results.flags))
    return 0


def _confirm(name: str, reason: str, diff: str) -> bool:
    show([Section(name, [Paragraph(reason), Code(diff)])])
    while True:
        try:
            print(f"Apply {name}? [y/N] ", end="", file=sys.stderr, flush=True)
            line = sys.stdin.buffer.readline()
        except (OSError, KeyboardInterrupt):
            line = b""
        if not line:
            raise EOFError
        if (word := line.strip().lower()) in (b"y", b"yes", b"n", b"no", b""):
            return word.startswith(b"y")


def _told(done: "Application", flags: str) -> "list[Block]":
    blocks: list[Block] = [Code(done.diff)] if done.dry_run and done.diff else []
    verb = "Would apply" if done.dry_run else "Applied"
    said = [f"{verb} {listed(done.applied)} to {listed(done.files)}." if done.applied else "Nothing changed."]
    if done.tests and done.applied:
        verb, when = ("Would add", "it would run") if done.dry_run else ("Added", "from now on it runs")
        said = [
            f"{verb} {listed(done.files)}, for {listed(done.applied)}.",
            f"A model wrote this code, and {when} outside the sandbox: read it before you run your tests.",
        ]
    if done.already:
        said.append(f"Applied before: {listed(done.already)}.")
    if done.declined:
        said.append(f"Declined: {listed(done.declined)}.")
    if not (done.applied or done.already or done.declined):
        said.append(f"The case has no {'reproduced finding' if done.tests else 'accepted proposal'}.")
    blocks.append(Paragraph(" ".join(said)))
    if done.contested:
        lead = f"Contested, and applied only by id: {listed(done.contested)}."
        blocks.append(Command(lead, f"demur apply {done.case} {done.contested[0]}{flags}"))
    return blocks
