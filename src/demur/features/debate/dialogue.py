"""Putting the user in a debate's chair. The screen leaves nothing behind, so what it came to is printed."""

import sys
from collections.abc import Awaitable, Callable

from demur.cases.api import resume_async, show
from demur.cases.outcome import Outcome
from demur.cases.progress import Listener, Progress
from demur.cli.output import Output
from demur.cli.questions import can_ask
from demur.cli.run_case import how_to_go_on, resume_case
from demur.cli.terminal.signals import Interrupted
from demur.cli.terminal.streams import can_draw, say
from demur.features.debate.protocol.outcome import CHAIR, Debate


def has_screen(results: Output) -> bool:
    return results.form == "text" and can_draw(sys.stdout) and can_ask()


def wants_chair(case: str | None, results: Output) -> str | None:
    """The case's id, if it is an open debate that somebody chairs."""
    outcome = show(case, store=results.store)
    return outcome.case if isinstance(outcome, Debate) and not (outcome.closed or outcome.auto) else None


def chaired(start: "Callable[[Listener], Awaitable[Outcome]]", results: Output) -> int:
    """Hold the debate on the screen, then print its report or how to go on. Gives the exit code."""
    from demur.features.debate.tui.screen import run_screen

    case = ""

    def noting(tell: "Listener") -> "Awaitable[Outcome]":
        def listen(event: "Progress") -> None:
            nonlocal case
            case = event.case
            tell(event)

        return start(listen)

    try:
        outcome = run_screen(noting, config=results.config, store=results.store)
    except KeyboardInterrupt:
        outcome = None
    case = outcome.case if outcome else case
    advice = how_to_go_on(case, results)
    if outcome is None or not (outcome.closed or outcome.waiting or outcome.failures):
        raise Interrupted(advice)
    if not results.output and [pending.seat for pending in outcome.waiting] == [CHAIR]:
        say(f"demur: the debate waits for you. {advice}")
        return outcome.exit_code
    return results.outcome(outcome)


def resume_debate(case: str | None, results: Output) -> int:
    """`demur resume` for a debate: in a terminal, one that the user steers opens its screen."""
    config, store = results.config, results.store
    if has_screen(results) and (debate := wants_chair(case, results)):
        return chaired(lambda tell: resume_async(debate, config=config, store=store, progress=tell), results)
    return results.outcome(resume_case(case, results))
