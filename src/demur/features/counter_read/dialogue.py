"""Asking a person at a terminal for the builder's answers.

Nothing is recorded until an answer is whole, so Ctrl-C or the end of input leaves the case waiting. An answer
that was typed and not recorded is handed back as a command.
"""

import sys
from collections.abc import Mapping

from demur.cases.api import answer_async
from demur.cases.outcome import Outcome, Pending
from demur.cases.report import warnings
from demur.cli.output import Output
from demur.cli.questions import can_ask, show
from demur.cli.run_case import resume_case, run_case
from demur.cli.terminal.streams import say
from demur.errors import DemurError, Stopped
from demur.features.counter_read.protocol.outcome import CounterRead, Round
from demur.features.counter_read.report import answering, builders_turn, question, reply_to
from demur.reports.blocks import Block, Paragraph, Span, View
from demur.text import listed

CHOICES = {"builder": ("accept", "reject"), "decision": ("ship", "rework", "drop")}
LEADS = {"builder": "Your answer", "decision": "There is no third round. Your decision"}


def ask_builder(outcome: Outcome, results: Output) -> Outcome:
    """The outcome after all that the person answers. Without a terminal, the same outcome."""
    view = View(flags=results.flags)
    while isinstance(outcome, CounterRead) and (pending := builders_turn(outcome)) and can_ask():
        notice: list[Block] = [Paragraph(Span(outcome.notice, "warn"))] if outcome.notice else []
        show([*notice, *question(outcome, view), *warnings(outcome.warnings)])
        answered = _converse(outcome, pending, results)
        say("")
        if answered is None:
            break
        outcome = answered
    return outcome


def _converse(outcome: CounterRead, pending: Pending, results: Output) -> Outcome | None:
    while True:
        reply = None
        try:
            choice = _choose(LEADS[pending.kind], CHOICES[pending.kind])
            reply = reply_to(pending, choice, _reason())
            if pending.kind == "builder":
                _pause(outcome.rounds[-1], choice)
        except (EOFError, KeyboardInterrupt):
            say("")
            if reply:
                _hand_back(pending, reply, results)
            return None
        try:
            return _send(pending, reply, results)
        except Stopped:
            raise
        except DemurError as error:
            problem, refused, _ = str(error).partition(" The case still waits")
            if not refused:
                _hand_back(pending, reply, results)
                raise
            say(f"demur: {problem}")


def _pause(last: Round, choice: str) -> None:
    """Only where the work is about to be looked at again."""
    if choice == "accept" and last.answer == "close_with_change":
        _line("Make the change now. Then press Enter to close the case. ")
    elif last.number == 1:
        _line("Make any edits to the work now. Then press Enter to start round two. ")


def _send(pending: Pending, reply: Mapping[str, str], results: Output) -> Outcome:
    config, store = results.config, results.store
    return run_case(
        lambda tell: answer_async(
            pending.case, pending.seat, reply, turn=pending.turn, config=config, store=store, progress=tell
        ),
        results,
    )


def _hand_back(pending: Pending, reply: Mapping[str, str], results: Output) -> None:
    command = answering(pending, reply, View(flags=results.flags))
    say(f"demur: your answer was not recorded. To give it later, run:\n  {command}")


def _choose(lead: str, words: tuple[str, ...]) -> str:
    """The start of a word will do. There is no default."""
    while True:
        typed = _line(f"{lead} ({listed(words, 'or')}): ").lower()
        if typed and (chosen := next((word for word in words if word.startswith(typed)), None)):
            return chosen
        lead = "Ctrl-C leaves the case waiting. Type one"


def _reason() -> str:
    while not (reason := _line("Why? ")):
        say("A reason is needed: it stays in the record.")
    return reason


def _line(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    try:
        line = sys.stdin.buffer.readline()
    except OSError:
        raise EOFError from None
    if not line.endswith(b"\n"):
        raise EOFError
    return line.decode(sys.stdin.encoding or "utf-8", "replace").strip()


def resume_counter_read(case: str | None, results: Output) -> int:
    """`demur resume` for a counter-read: in a terminal, one that waits for its builder asks the user."""
    return results.outcome(ask_builder(resume_case(case, results), results))
