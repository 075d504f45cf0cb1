"""`demur list`. A limit never hides a case silently: the table counts what it leaves out."""

from collections.abc import Sequence
from pathlib import Path

import click

from demur.cases.outcome import EXIT_CODES
from demur.cases.store.store import Store, Summary
from demur.cli import options
from demur.cli.output import Output
from demur.reports.blocks import Block, Command, Paragraph, Span, Table, Text, literal

USUAL_LIMIT = 20
UNNAMED = "standard input"
"""Cases with this title need not share a subject."""


@click.command("list")
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(1),
    metavar="N",
    help=f"Show the newest N, and any that are running. Default: {USUAL_LIMIT}; in JSON, all.",
)
@click.option("--all", "everything", is_flag=True, help="Show every case.")
@options.results
def command(limit: int | None, everything: bool, results: Output) -> int:
    """List the cases in the store, newest first: > marks those running, and ! those that need attention.

    A case needs attention when it is waiting, interrupted or damaged, or did not pass, until a later case on
    the same subject reaches a verdict.
    """
    # Not through the API, whose imports take as long as reading 10,000 cases.
    cases = Store.locate(Path.cwd(), results.store).summaries()
    results.warn_if_no_store()
    needy = _needing_attention(cases)
    if everything or (limit is None and results.form == "json"):
        limit = len(cases)
    newest = limit or USUAL_LIMIT
    shown = [each for number, each in enumerate(cases) if number < newest or each.state == "running"]
    if results.form == "json":
        results.facts([{**each._asdict(), "attention": each.case in needy} for each in shown], ())
    else:
        results.facts(None, _blocks(shown, len(cases), needy, results.flags))
    return 0


def _needing_attention(cases: Sequence["Summary"]) -> set[str]:
    needy, decided = set(), set()
    for each in cases:
        subject = (each.protocol, each.title)
        settled = each.state == "running" or EXIT_CODES.get(each.verdict or "") == 0
        if each.state == "damaged" or not (settled or subject in decided):
            needy.add(each.case)
        if each.verdict not in (None, "incomplete") and each.title != UNNAMED:
            decided.add(subject)
    return needy


def _blocks(shown: Sequence["Summary"], total: int, needy: set[str], flags: str) -> list["Block"]:
    def result(each: "Summary") -> Span:
        word = each.verdict or each.state
        if each.state == "running":
            return literal(f"> {word}", "strong")
        return literal(f"! {word}", "warn") if each.case in needy else Span(word)

    if not shown:
        return [Command("No cases yet. Run:", f"demur review{flags}")]
    rows: list[list[Text]] = [[literal(each.case), each.protocol, result(each), each.title] for each in shown]
    blocks: list[Block] = [Table(("case", "protocol", "result", "subject"), rows)]
    running = sum(each.state == "running" for each in shown)
    counts = [f"{running} running (>)"] * bool(running) + [f"{_need(len(needy))} (!)"] * bool(needy)
    if counts:
        blocks.append(Paragraph(", ".join(counts) + "."))
    if first := next((each for each in shown if each.case in needy), None):
        step = {"interrupted": "resume", "damaged": "verify"}.get(first.state, "show")
        blocks.append(Command("For the newest of those, run:", f"demur {step} {first.case}{flags}"))
    if older := total - len(shown):
        hidden = len(needy - {each.case for each in shown})
        among = f", of which {_need(hidden)}" if hidden else ""
        blocks.append(Command(f"{older} older not shown{among}. Run:", f"demur list --all{flags}"))
    return blocks


def _need(count: int) -> str:
    return f"{count} {'needs' if count == 1 else 'need'} attention"
