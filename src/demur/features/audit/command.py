"""`demur audit`. It opens no case, so it takes no store."""

import shlex
from pathlib import Path

import click

from demur.cli import options
from demur.cli.output import Output
from demur.cli.terminal.streams import say
from demur.features.audit.api import audit
from demur.features.audit.report import annotate_audit, report, summary
from demur.reports.render import FOR_TOOLS
from demur.system.git import repository_root

FORMATS = ("text", "markdown", "json", *FOR_TOOLS)


@click.command("audit")
@click.argument("folders", nargs=-1, metavar="[DIR]...", type=click.Path(readable=False))
@click.option("--config", type=options.PATH, metavar="FILE", help="Use this config file for every project.")
@click.option(
    "--format", "form", type=options.one_of(*FORMATS), help="Default: text, or what --output's suffix says."
)
@click.option("--output", "-o", type=options.PATH, metavar="FILE", help="Write the result here.")
def command(folders: tuple[str, ...], config: Path | None, form: str | None, output: Path | None) -> int:
    """Find broken, outdated or oversized documentation in each DIR, or here. No model is called.

    It looks for broken or long headers, outdated instruction files, missing paths and scripts,
    repeated sections, oversize log entries and forgotten documents, and compares the size of the docs and the
    code. A finding gives exit code 1. Thresholds are in the config's [audit] table.
    """
    results = Output.checked(config, None, form, output)
    results.refuse_overwrite([])
    found = audit(*folders, config=config)
    if results.form in FOR_TOOLS:
        results.annotations(annotate_audit(found))
    else:
        results.facts(found, report(found))
    if results.output:
        say(f"demur: {summary(found)} The report is in {results.output}")
    if not folders and (top := repository_root(Path.cwd())) and not top.samefile("."):
        whole = f"demur audit {shlex.quote(str(top))}{results.flags}"
        say(f"demur: only this folder was read. For the repository, run: {whole}")
    return found.exit_code
