"""`demur trust`."""

from pathlib import Path

import click

from demur.cli import options
from demur.cli.output import Output
from demur.config import trust
from demur.reports.blocks import Bullets, Paragraph, literal


@click.command("trust")
@click.argument("file", required=False, type=options.PATH)
@click.option("--revoke", is_flag=True, help="Take the trust back.")
@options.results
def command(file: Path | None, revoke: bool, results: Output) -> int:
    """Let FILE, or the project's demur.toml, run commands and name endpoints. Read it first.

    The trust is for the file, and the project's files that its seats run, as they are now. After any change
    to them, run this again.
    """
    file = file or results.config
    results.refuse_overwrite([file])
    if revoke:
        revoked = trust.revoke(Path.cwd(), file)
        words = "The file is no longer trusted." if revoked else "The file was not trusted."
        results.facts({"revoked": revoked}, [Paragraph(words)])
    else:
        trusted = trust.trust(Path.cwd(), file)
        lead = Paragraph(["Trusted ", literal(str(trusted.path)), ", until it changes."])
        results.facts(trusted, [lead, Bullets(trusted.lines or ["Nothing in it needs trust."])])
    return 0
