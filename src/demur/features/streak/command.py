"""`demur streak`. Its actions are arguments, so that options may stand before or after them."""

import click

from demur.cases.project import Project
from demur.cli import options
from demur.cli.output import Output
from demur.features.streak.api import check_health, intervene, streak
from demur.features.streak.log import NAME
from demur.features.streak.report import check_blocks, streak_blocks

EXITS = {"passed": 0, "failed": 1, "could_not_run": 3}


@click.command("streak")
@click.argument("action", required=False, type=options.one_of("check", "intervene"))
@click.argument("reason", nargs=-1, metavar="[REASON]")
@click.option("--check", metavar="NAME", help="The check to run. Default: [streak]'s, or else health.")
@options.results
def command(action: str | None, reason: tuple[str, ...], check: str | None, results: Output) -> int:
    """Show the project's consecutive green days without human intervention.

    `check` runs the health check in the live project and logs it, for cron or CI. It exits with 0 for green,
    1 for red and 3 if it could not run. `intervene REASON` logs a human touch. An intervention resets the
    count, and so does a check that does not pass, or a day with no check.

    \b
    Examples:
      demur streak
      demur streak check
      demur streak intervene "restarted the importer"
    """
    if reason and action != "intervene":
        raise click.UsageError("`check` takes no argument. To choose the check, write --check NAME.")
    if check is not None and action != "check":
        raise click.UsageError("--check goes with `demur streak check`.")

    config, store = results.config, results.store
    results.refuse_overwrite([Project(None, config, store).store.root / NAME])
    if action == "check":
        result, found = check_health(check, config=config, store=store)
        results.facts({**dict(found), "check": result}, check_blocks(result, found))
        return EXITS[result.result]
    if action == "intervene":
        found = intervene(" ".join(reason), config=config, store=store)
    else:
        found = streak(config=config, store=store)
    results.facts(found, streak_blocks(found, results.flags))
    return 0
