"""`demur install`."""

import sys
from pathlib import Path

import click

from demur.cli import options
from demur.cli.terminal.streams import is_terminal, print_result, say
from demur.errors import DemurError
from demur.features.hosts.install.api import plan_install
from demur.reports.text import defused, plain


@click.command("install")
@click.argument("host", metavar="HOST", type=options.one_of("claude", "codex", "gemini", "opencode", "git"))
@click.option("--gate", is_flag=True, help="Also review the agent's work each time it is about to stop.")
@click.option("--remove", is_flag=True, help="Take out all that an install added, the gate included.")
@click.option("--yes", "-y", is_flag=True, help="Make the change without asking.")
def command(host: str, gate: bool, remove: bool, yes: bool) -> int:
    """Add demur to HOST: claude, codex, gemini, opencode or git. The change is shown first.

    An agent gets the MCP server and the skills, in your user settings. git gets a hook that reviews each
    commit of this repository in the background. It is safe to run again.

    \b
    Examples:
      demur install claude --gate
      demur install git --yes
      demur install codex --remove
    """
    plan = plan_install(host, Path.cwd(), gate=gate, remove=remove)
    shown = plan.describe()
    _print(shown, *plan.warnings)
    if not shown:
        _print("Nothing to remove." if remove else "Nothing to change.")
        return 0
    if not yes:
        if not _agrees():
            say("Nothing was changed.")
            return 1
        # A running agent rewrites its settings often, and may have done so while the question waited.
        plan = plan_install(host, Path.cwd(), gate=gate, remove=remove)
        if plan.describe() != shown:
            raise DemurError("the files changed while demur waited, so it wrote nothing. Run this again.")
    plan.apply()
    _print("Removed." if remove else "Installed.", *plan.next_steps)
    return 0


def _agrees() -> bool:
    if not is_terminal(sys.stdin):
        raise DemurError("there is no terminal to ask in, so nothing was changed. To go ahead, add --yes.")
    say("Make this change? [y/N]")
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")


def _print(*paragraphs: str) -> None:
    print_result("".join(defused(plain(paragraph)) + "\n" for paragraph in paragraphs if paragraph))
