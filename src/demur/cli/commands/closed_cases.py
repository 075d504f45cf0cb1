"""The commands that act on closed cases: `demur mark`, `demur apply` and `demur prune`."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from demur.cases.apply import Application, apply
from demur.cases.marks import mark
from demur.cases.project import Project
from demur.cases.prune import Choice, Chosen, choose, prune
from demur.cli import options
from demur.cli.output import Output
from demur.cli.questions import can_ask, show
from demur.cli.terminal.streams import say
from demur.errors import DemurError
from demur.registry import find_hook
from demur.reports.blocks import Block, Code, Command, Paragraph, Section, Table, Text, literal
from demur.text import counted, listed, squeezed


@click.command("mark")
@click.argument("case", shell_complete=options.complete_cases)
@click.argument("name", metavar="[ID", required=False)
@click.argument("word", metavar="fixed|dismissed|changed|unchanged]", required=False)
@click.option(
    "--missed", metavar="FILE:LINE", help="A bug that the review missed. Say what is wrong in place of ID."
)
@click.option("--reason", metavar="TEXT", help="Why. Later reviews may show it to the seats.")
@options.results
def mark_command(
    case: str, name: str | None, word: Any, missed: str | None, reason: str | None, results: Output
) -> int:
    """Mark the finding or objection ID, such as C1 or O1, of the closed CASE. CASE may be `latest`.

    A dismissed finding stops counting toward the verdict, and stays out of later reviews of the branch while
    its code is unchanged. A fixed one counts until it is rechecked. A later mark replaces an earlier one.

    On a counter-read's objection, `changed` or `unchanged` corrects whether it changed the outcome.

    With --missed, it records a bug that escaped a review, and makes it a case for `demur eval`.

    \b
    Examples:
      demur mark latest C2 dismissed --reason "Callers never pass an empty list."
      demur mark latest --missed src/pay.py:42 "A refund is counted twice."
    """
    if missed is not None:
        if word is not None or (name and reason):
            raise DemurError('--missed takes one description. Put it in quotes: --missed FILE:LINE "..."')
        return int(find_hook("mark_missed_command")(case, missed, name or reason, results))
    if name and word is None and re.fullmatch(r"[CO]\d{1,4}", case, re.IGNORECASE) and name.isalpha():
        raise DemurError(
            f"name the case first. For the newest, run: demur mark latest {case} {name}{results.flags}"
        )
    if name is None or word is None:
        raise DemurError(
            'say what to mark. Give an id and a mark, such as C1 fixed, or --missed FILE:LINE "..."'
        )
    if word.strip().lower() == "missed":
        return int(find_hook("mark_missed_command")(case, name, reason, results))

    outcome = mark(case, name, word, reason=reason, store=results.store)
    made = outcome.marks[-1]
    title = outcome.titles().get(made.id, "")
    caveat = " That does not count edits made since the case ran." if outcome.verdict == "fail" else ""
    said = [
        Paragraph(f"Marked {made.id} {made.mark}: {squeezed(title, 200)}"),
        Paragraph(["The verdict of case ", literal(outcome.case), f" is {outcome.verdict}.{caveat}"]),
    ]
    results.facts(
        {"case": outcome.case, **made.model_dump(), "title": title, "verdict": outcome.verdict}, said
    )
    return 0


@click.command("apply")
@click.argument("case", default="latest", shell_complete=options.complete_cases)
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--yes", "-y", is_flag=True, help="Do not ask, even in a terminal.")
@click.option("--dry-run", is_flag=True, help="Check and show the changes, and write nothing.")
@options.results
def apply_command(case: str, ids: tuple[str, ...], yes: bool, dry_run: bool, results: Output) -> int:
    """Write the edits from `demur fix` or `demur trim` to your files: all, or those with these IDs.

    CASE is the latest by default.

    A contested proposal is applied only when you name it. A terminal shows each change and asks; without
    one, nothing is asked. If a file has changed since the case read it, or two proposals overlap, nothing
    is written. You can apply some now and others later.

    For a review with --prove, it adds the test of each reproduced finding as a new file. A model wrote
    that test, and in your project it runs outside the sandbox.

    \b
    Examples:
      demur apply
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
    results.facts(done.model_dump(), _describe_application(done, results.flags))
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


def _describe_application(done: "Application", flags: str) -> "list[Block]":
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
        said.append(f"Already applied: {listed(done.already)}.")
    if done.declined:
        said.append(f"Declined: {listed(done.declined)}.")
    if not (done.applied or done.already or done.declined):
        said.append(f"The case has no {'reproduced finding' if done.tests else 'accepted proposal'}.")
    blocks.append(Paragraph(" ".join(said)))
    if done.contested:
        lead = f"Contested, and applied only by id: {listed(done.contested)}."
        blocks.append(Command(lead, f"demur apply {done.case} {done.contested[0]}{flags}"))
    return blocks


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
def prune_command(
    older_than: str | None, keep: int | None, unfinished: bool, dry_run: bool, yes: bool, results: Output
) -> int:
    """Remove old closed cases for good, with the snapshots that only they need.

    It says what will go and what is lost with it, and asks. A running case is never removed.

    \b
    Examples:
      demur prune --dry-run
      demur prune --older-than 8w --keep 100 --yes
      demur prune --store .demur/eval --keep 0
    """
    store = Project(None, store=results.store).store
    choice = choose(store, older_than, keep, unfinished=unfinished)
    gone, size = choice.going, sum(chosen.size for chosen in choice.going)
    if gone and not (dry_run or yes):
        show(_describe_removal("Would remove", gone, size, choice))
        if not can_ask():
            raise DemurError("nothing was removed, since there is no terminal to ask in. Add --yes.")
        if not _agrees():
            say("Nothing was removed.")
            return 0
    if not dry_run:
        if len(gone) > MOST_NAMED:
            say(f"demur: removing {len(gone):,} cases. It is safe to interrupt this, and run it again.")
        gone, size = prune(store, choice)
        in_use = {chosen.summary.case for chosen in choice.going} - {chosen.summary.case for chosen in gone}
        choice.spared.update(dict.fromkeys(sorted(in_use), "in use"))
    data = {
        "dry_run": dry_run,
        "cases": [chosen.summary.case for chosen in gone],
        "bytes": size,
        "dismissals": sum(chosen.dismissals for chosen in gone),
        "spared": choice.spared,
    }
    results.facts(data, _describe_removal("Would remove" if dry_run else "Removed", gone, size, choice))
    return 0


def _agrees() -> bool:
    print("Remove them for good? [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")
    except (OSError, KeyboardInterrupt):
        return False


def _describe_removal(verb: str, gone: Sequence["Chosen"], size: int, choice: "Choice") -> list["Block"]:
    blocks: list[Block] = []
    amount = f"{size / 10**6:,.1f} MB" if size >= 10**6 else f"{-(-size // 1000)} kB"
    if gone:
        named = sorted(gone, key=lambda chosen: not chosen.dismissals)[:MOST_NAMED]
        rows: list[list[Text]] = [
            [literal(case.case), case.protocol, case.verdict or case.state, case.title]
            for case in (chosen.summary for chosen in named)
        ]
        rest = f" For the {len(gone) - len(rows):,} not shown, add --format json." * (len(gone) > len(rows))
        blocks += [
            Table(("case", "kind", "result", "subject"), rows),
            Paragraph(f"{verb} {len(gone):,} of {counted(choice.total, 'case')}, {amount}.{rest}"),
            Paragraph("A removed case no longer counts in `demur stats`, and a rerun pays for it again."),
        ]
    else:
        freed = f" Freed {amount} of snapshots." if size else ""
        blocks.append(Paragraph(f"No case to remove, of {choice.total:,}.{freed}"))
        if choice.total > len(choice.spared):
            blocks.append(Paragraph("To reach newer cases, lower --older-than or --keep, as in --keep 10."))
    if dismissals := sum(chosen.dismissals for chosen in gone):
        lost = counted(dismissals, "dismissal")
        blocks.append(Paragraph(f"Lost with them: {lost}. Later reviews may raise those findings again."))
    if reasons := Counter(choice.spared.values()):
        words = {
            "lending": "with answers that an open case uses",
            "followed": "needed for a branch's findings",
        }
        kept = listed([f"{count:,} {words.get(why, why)}" for why, count in reasons.items()])
        hint = " Add --unfinished for those that are waiting, interrupted or damaged."
        hinted = bool(reasons.keys() & {"waiting", "interrupted", "damaged"})
        blocks.append(Paragraph(f"Old, but kept: {kept}.{hint * hinted}"))
    return blocks
