"""`demur resume`."""

import click

from demur.cases.project import Project
from demur.cases.store.history import History
from demur.cli import options
from demur.cli.output import Output
from demur.cli.run_case import resume_case
from demur.registry import find_hook


@click.command("resume")
@options.case
@options.results
def command(case: str | None, results: Output) -> int:
    """Go on with CASE, or with the latest case. No recorded call is repeated.

    A closed case prints its report again if you give its id, and is an error otherwise. In a terminal, a
    counter-read that waits for its builder asks you, and a debate opens its screen.
    """
    store = Project(None, store=results.store).store
    protocol = History(store.read(store.find(case))).opened.protocol
    if dialogue := find_hook(f"resume:{protocol}"):
        return int(dialogue(case, results))
    return results.outcome(resume_case(case, results))
