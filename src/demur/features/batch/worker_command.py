"""`demur worker`."""

from pathlib import Path

import click

from demur.cli.options import PATH
from demur.cli.run_case import until_signalled
from demur.cli.terminal.signals import Interrupted
from demur.cli.terminal.streams import say
from demur.features.batch.cli import parse_limits
from demur.features.batch.jobs import Done, Run


@click.command("worker")
@click.option("--temporal", required=True, metavar="ADDRESS", help="The server: HOST:PORT[/NAMESPACE].")
@click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 1000),
    default=8,
    metavar="N",
    help="Jobs at once here. Default: 8.",
)
@click.option(
    "--limit",
    "limits",
    multiple=True,
    callback=parse_limits,
    metavar="PROVIDER=N",
    help="Calls at once to a provider or a seat, from this worker. Repeatable.",
)
@click.option("--config", type=PATH, metavar="FILE", help="Use this config file, trusted for this run.")
@click.option("--store", type=PATH, metavar="DIR", help="The shared store. Default: the project's .demur/.")
def command(temporal: str, jobs: int, limits: dict[str, int], config: Path | None, store: Path | None) -> int:
    """Run the cases of `demur batch --temporal` and `demur eval --temporal`, until stopped.

    A worker uses its own config and keys. It is offered only the jobs of a client that has the same store,
    seats, machine.key and version of demur.

    \b
    Example:
      demur worker --temporal localhost:7233 --store /mnt/demur --jobs 16
    """
    from demur.features.batch.temporal.worker import work

    def ready(name: str) -> None:
        say(f"demur: worker {name} is waiting for jobs at {temporal}. Stop it with Ctrl-C.")

    def report(done: Done) -> None:
        say(" ".join(f"{done.id}: {done.state}{done.reason and ': '}{done.reason}".split()))

    own = Run(
        cwd=Path.cwd(),
        config=config and config.absolute(),
        store=store and store.absolute(),
        at_once=jobs,
        limits=limits,
        temporal=temporal,
    )
    try:
        until_signalled(work(own, ready, report))
    except KeyboardInterrupt:
        raise Interrupted("Its unfinished jobs go to the other workers.") from None
    return 0
