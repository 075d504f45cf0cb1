"""`demur resume`."""

import click

from demur.cases.api import resume_async
from demur.cli import options
from demur.cli.output import Output
from demur.cli.run_case import run_case


@click.command("resume")
@options.case
@options.results
def command(case: str | None, results: Output) -> int:
    """Go on with CASE, or with the latest case. No recorded call is repeated.

    A closed case prints its report again if you give its id, and is an error otherwise. In a terminal, a
    counter-read that waits for its builder asks you, and a debate opens its screen.
    """
    from demur.features.debate.dialogue import chaired, has_screen, wants_chair

    config, store = results.config, results.store
    if has_screen(results) and (debate := wants_chair(case, results)):
        return chaired(lambda tell: resume_async(debate, config=config, store=store, progress=tell), results)
    outcome = run_case(lambda tell: resume_async(case, config=config, store=store, progress=tell), results)
    if outcome.protocol == "counter-read":
        from demur.features.counter_read.dialogue import ask_builder

        outcome = ask_builder(outcome, results)
    return results.outcome(outcome)
