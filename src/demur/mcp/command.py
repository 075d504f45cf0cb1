"""`demur mcp`."""

import asyncio
import os
import sys
from pathlib import Path

import click

from demur.cli.exits import INTERRUPTED
from demur.cli.terminal.signals import on_signals
from demur.cli.terminal.streams import is_terminal, say, settle

WAIT_SECONDS = 45
"""The protocol's TypeScript SDK, on which many clients are built, gives up on a call after 60."""


@click.command("mcp")
@click.option(
    "--wait",
    type=click.IntRange(1, 86_400),
    default=WAIT_SECONDS,
    metavar="SECONDS",
    help=f"How long a tool waits before it says that the case is still running. Default: {WAIT_SECONDS}.",
)
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Use this config for every case, and trust it.",
)
@click.option(
    "--store",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep every case here. Default: .demur in each project.",
)
@click.option(
    "--allow-prove",
    is_flag=True,
    help="Let the agent ask for a review that runs tests written by the seats, in a sandbox.",
)
def command(wait: int, config: Path | None, store: Path | None, allow_prove: bool) -> int:
    """Serve demur's tools to a coding agent, over the Model Context Protocol on stdin and stdout.

    The agent starts this command itself. When it ends, running cases stop and can be resumed.

    \b
    Examples:
      claude mcp add --scope user demur -- demur mcp
      codex mcp add demur -- demur mcp
    """
    from demur.mcp.calls import Serving
    from demur.mcp.server import serve

    if is_terminal(sys.stdin):
        say("demur: this server is for a coding agent to start; see demur mcp --help. End it with Ctrl-D.")
    serving = Serving(wait, config and config.absolute(), store and store.absolute(), allow_prove)
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    def signalled() -> None:
        loop.call_soon_threadsafe(stop.set)

    with on_signals(signalled):
        loop.run_until_complete(serve(serving, stop))
    settle()
    # Python would wait for the threads that cannot be cancelled: stdin's reader, and a model's download.
    os._exit(INTERRUPTED if stop.is_set() else 0)
