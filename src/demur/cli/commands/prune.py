"""`demur prune`. Nothing goes before the user has said yes, at the prompt or with a flag."""

import sys
from collections import Counter
from collections.abc import Sequence

import click

from demur.cases.project import Project
from demur.cases.prune import Choice, Chosen, choose, prune
from demur.cli import options
from demur.cli.output import Output
from demur.cli.panel_offer import can_ask, show
from demur.cli.terminal.streams import say
from demur.errors import DemurError
from demur.reports.blocks import Block, Paragraph, Table, Text, literal
from demur.text import counted, listed

MOST_NAMED = 20


@click.command("prune")
@click.option(
    "--older-than",
    metavar="WHEN",
    help="Only cases from before this UTC day: 30d, 8w or 2026-03-15. Default: 30d; with --keep, any.",
)
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Keep the newest N, however old.")
@click.option("--unfinished", is_flag=True, help="Also remove waiting, interrupted and damaged cases.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask. Needed without a terminal.")
@options.results
def command(
    older_than: str | None, keep: int | None, unfinished: bool, dry_run: bool, yes: bool, results: Output
) -> int:
    """Remove old closed cases for good, with the frozen files that only they need.

    It says what will go and what is lost with it, and asks. A running case is never removed.

    \b
    Examples:
      demur prune --dry-run
      demur prune --older-than 8w --keep 100 --yes
      demur prune --store .demur/eval --keep 0
    """
    store = Project(None, store=results.store).store
    choice = choose(store, older_than, keep, unfinished=unfinished)
    gone, size = choice.going, sum(each.size for each in choice.going)
    if gone and not (dry_run or yes):
        show(_told("Would remove", gone, size, choice))
        if not can_ask():
            raise DemurError("nothing was removed, since there is no terminal to ask in. Add --yes.")
        if not _agrees():
            say("Nothing was removed.")
            return 0
    if not dry_run:
        if len(gone) > MOST_NAMED:
            say(f"demur: removing {len(gone):,} cases. It is safe to interrupt this, and run it again.")
        gone, size = prune(store, choice)
        in_use = {each.summary.case for each in choice.going} - {each.summary.case for each in gone}
        choice.spared.update(dict.fromkeys(sorted(in_use), "in use"))
    data = {
        "dry_run": dry_run,
        "cases": [each.summary.case for each in gone],
        "bytes": size,
        "dismissals": sum(each.dismissals for each in gone),
        "spared": choice.spared,
    }
    results.facts(data, _told("Would remove" if dry_run else "Removed", gone, size, choice))
    return 0


def _agrees() -> bool:
    print("Remove them for good? [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")
    except (OSError, KeyboardInterrupt):
        return False


def _told(verb: str, gone: Sequence["Chosen"], size: int, choice: "Choice") -> list["Block"]:
    blocks: list[Block] = []
    amount = f"{size / 10**6:,.1f} MB" if size >= 10**6 else f"{-(-size // 1000)} kB"
    if gone:
        named = sorted(gone, key=lambda each: not each.dismissals)[:MOST_NAMED]
        rows: list[list[Text]] = [
            [literal(case.case), case.protocol, case.verdict or case.state, case.title]
            for case in (each.summary for each in named)
        ]
        rest = f" For the {len(gone) - len(rows):,} not shown, add --format json." * (len(gone) > len(rows))
        blocks += [
            Table(("case", "protocol", "result", "subject"), rows),
            Paragraph(f"{verb} {len(gone):,} of {counted(choice.total, 'case')}, {amount}.{rest}"),
            Paragraph("A removed case no longer counts in `demur stats`, and a rerun pays for it again."),
        ]
    else:
        freed = f" Freed {amount} of frozen files." if size else ""
        blocks.append(Paragraph(f"No case to remove, of {choice.total:,}.{freed}"))
        if choice.total > len(choice.spared):
            blocks.append(Paragraph("To reach newer cases, lower --older-than or --keep, as in --keep 10."))
    if dismissals := sum(each.dismissals for each in gone):
        lost = counted(dismissals, "dismissal")
        blocks.append(Paragraph(f"Lost with them: {lost}. Later reviews may raise those findings again."))
    if reasons := Counter(choice.spared.values()):
        words = {
            "lending": "lending answers to an open case",
            "followed": "with a test that later reviews run",
        }
        kept = listed([f"{count:,} {words.get(why, why)}" for why, count in reasons.items()])
        hint = " Add --unfinished for those that are waiting, interrupted or damaged."
        hinted = bool(reasons.keys() & {"waiting", "interrupted", "damaged"})
        blocks.append(Paragraph(f"Old, but kept: {kept}.{hint * hinted}"))
    return blocks
