"""`demur show`."""

import os
import tempfile
import webbrowser
from pathlib import Path

import click

from demur.cases import api
from demur.cli import options
from demur.cli.output import Output
from demur.cli.terminal.streams import say
from demur.errors import DemurError


@click.command("show")
@options.case
@click.option(
    "--all", "everything", is_flag=True, help="Unfold what is only counted: claims set aside, turns."
)
@click.option("--transcript", is_flag=True, help="Print every request and reply, but for those still sealed.")
@click.option("--open", "browse", is_flag=True, help="Write the HTML page, and open it in your browser.")
@options.results
def command(case: str | None, everything: bool, transcript: bool, browse: bool, results: Output) -> int:
    """Print the report of CASE, or of the latest case. No seat is called.

    The exit code is the case's own. With --transcript it is 0.
    """
    if transcript:
        turns = api.transcript(case, store=results.store)
        results = _for_browser(results) if browse else results
        results.report(turns, everything=everything)
        code = 0
    else:
        outcome = api.show(case, store=results.store)
        results = _for_browser(results) if browse else results
        code = results.outcome(outcome, everything=everything)
    if browse and results.output:
        _open(results.output)
    return code


def _for_browser(results: Output) -> Output:
    """With no --output, the page goes to a new temporary file that only its owner can read."""
    named = click.get_current_context().params["form"]
    if named not in (None, "html") or (results.output and results.form != "html"):
        raise DemurError("--open shows the HTML page. Give no other --format, and end --output in .html.")
    if results.output:
        return results
    try:
        handle, path = tempfile.mkstemp(prefix="demur-", suffix=".html")
    except OSError as error:
        raise DemurError(f"cannot make a temporary file: {error.strerror}. Add --output FILE.html.") from None
    os.close(handle)
    return results._replace(form="html", output=Path(path))


def _open(page: Path) -> None:
    address = page.resolve().as_uri()
    if not webbrowser.open(address):
        say(f"demur: no browser could be started. Set BROWSER, or open this yourself: {address}")
