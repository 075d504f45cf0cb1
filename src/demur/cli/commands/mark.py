"""`demur mark`."""

import re
from typing import Any

import click

from demur.cases.marks import mark
from demur.cli import completion, options
from demur.cli.output import Output
from demur.errors import DemurError
from demur.registry import find_hook
from demur.reports.blocks import Paragraph, literal


@click.command("mark")
@click.argument("case", shell_complete=completion.cases)
@click.argument("name", metavar="[ID", required=False)
@click.argument("word", metavar="fixed|dismissed|changed|unchanged]", required=False)
@click.option(
    "--missed", metavar="FILE:LINE", help="A bug that the review missed. Say what is wrong in place of ID."
)
@click.option("--reason", metavar="TEXT", help="Why, for the record. No seat is shown it.")
@options.results
def command(
    case: str, name: str | None, word: Any, missed: str | None, reason: str | None, results: Output
) -> int:
    """Mark the finding or objection ID, such as C1 or O1, of the closed CASE. CASE may be `latest`.

    A dismissed finding stops counting toward the verdict, and stays out of later reviews of the branch while
    its code is unchanged. A fixed one counts until you review again. The last mark on a finding holds.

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
    said = Paragraph(
        [
            f"Marked {made.id} {made.mark}. The verdict of case ",
            literal(outcome.case),
            f" is {outcome.verdict}.",
        ]
    )
    results.facts({"case": outcome.case, **made.model_dump(), "verdict": outcome.verdict}, [said])
    return 0
