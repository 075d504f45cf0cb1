"""The part of a report that lists the failed calls and says how to try them again.

A seat's error says what to correct. The command that follows is given here, where the case's id and the
user's --store are known.
"""

import json
import re
from collections import Counter

from demur.cases.outcome import Outcome
from demur.reports.blocks import Block, Bullets, Command, Paragraph, Span, Text, View, literal, section
from demur.seats.kinds import names_a_model
from demur.seats.seat import IT_SAID

_NEEDS_OTHER_SETTINGS = ("budget", "too_large")
"""The causes that would only recur, since `demur resume` uses the recorded settings."""
_SEAT_SETTING = re.compile(r"context_tokens|max_output_tokens|api_key_env|concurrency|timeout|headers =")


def describe_failures(outcome: Outcome, view: View) -> list[Block]:
    """A seat that fails in the same way on forty parts is one item."""
    counts = Counter((failure.seat, failure.reason) for failure in outcome.failures)
    items: list[Text] = [
        f"{seat} ({count} calls): {reason}" if count > 1 else f"{seat}: {reason}"
        for (seat, reason), count in counts.items()
    ]
    if not items:
        return []
    advice = _how_to_retry(outcome, view) if outcome.closed and not outcome.complete else []
    return section(Span("Failed calls", "warn"), [Bullets(items), *advice])


def _how_to_retry(outcome: Outcome, view: View) -> list[Block]:
    blocks: list[Block] = []
    named_by_model = dict.fromkeys(
        failure.seat
        for failure in outcome.failures
        if names_a_model(failure.seat) and _SEAT_SETTING.search(failure.reason.partition(IT_SAID)[0])
    )
    for model in named_by_model:
        header, first_line = map(literal, seat_table(model).splitlines())
        lead = f"The settings of {model} go in its table in demur.toml. If it has none, add "
        blocks.append(Paragraph([lead, header, " and below that ", first_line, "."]))
    if all(failure.cause in _NEEDS_OTHER_SETTINGS for failure in outcome.failures):
        return [*blocks, Paragraph("After that change, run your original command again.")]
    lead = "If you change a setting, run your original command again. Otherwise, repeat only these calls:"
    return [*blocks, Command(lead, view.command("resume", outcome.case))]


def seat_table(model: str) -> str:
    """The start of a table that gives settings to the seat that `--seat MODEL` names."""
    quoted = json.dumps(model, ensure_ascii=False)
    return f"[seats.{quoted}]\nmodel = {quoted}"
