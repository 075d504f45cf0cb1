"""`demur hook`. To a host, exit 2 means "block", so every fault here, even a bad flag, exits with 0."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from demur.cli.terminal.streams import print_result
from demur.errors import DemurError
from demur.features.hosts.gate import idle
from demur.features.hosts.gate.event import Stop, read_stop
from demur.features.hosts.gate.replies import Reply, not_reviewed
from demur.features.hosts.gate.repository import is_gated


class NeverBlocksByAccident(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.ClickException as error:
            _send(not_reviewed(f"{error.format_message()} Correct the hook; see: demur hook --help"))
            ctx.exit(0)


@click.command("hook", cls=NeverBlocksByAccident)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=540,
    metavar="SECONDS",
    help="Let the agent stop after this long. Keep it under the host's own limit. Default: 540.",
)
@click.option(
    "--max-blocks",
    type=click.IntRange(1, 100),
    default=3,
    metavar="N",
    help="The most times that one session is blocked. Default: 3.",
)
@click.option(
    "--seat",
    "seats",
    multiple=True,
    metavar="SEAT",
    help="A seat to review with. Repeatable. Default: the config's panel.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["blocker", "major", "minor", "never"], case_sensitive=False),
    help="The lowest severity that is handed to the agent. Default: the config's, or major.",
)
@click.option(
    "--max-cost", type=float, metavar="USD", help="Stop before the case spends more US dollars than this."
)
@click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Use this config file, trusted.",
)
@click.option(
    "--store",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Default: the project's .demur/.",
)
def command(timeout: float, max_blocks: int, config: Path | None, store: Path | None, **keywords: Any) -> int:
    """The stop gate, which Claude Code, Codex or Gemini CLI runs when its agent wants to stop.

    It reads the host's event on standard input, reviews the branch and its uncommitted work, and hands the
    agent the open findings. When the agent has changed the code, it rechecks them. It exits with 0, and says
    "not reviewed" when it cannot review.

    \b
    To set it up:
      demur install claude --gate
    To turn it off in one repository:
      git config demur.gate off
    """
    if os.environ.get("DEMUR_SEAT"):
        return 0
    try:
        keywords |= {"config": config and config.absolute(), "store": store and store.absolute()}
        reply = _answer(timeout, max_blocks, keywords)
    except DemurError as error:
        reply = not_reviewed(str(error))
    except Exception as error:
        reply = not_reviewed(f"an unexpected {type(error).__name__}. To see it, run: demur review")
    _send(reply)
    return 0


def _answer(seconds: float, max_blocks: int, keywords: dict[str, Any]) -> Reply:
    if sys.stdin is None:
        raise DemurError("the hook has no standard input. To review by hand, run: demur review")
    stop = read_stop(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))
    if not is_gated(stop.cwd):
        return {}
    state = idle.digest_clean_tree(stop, keywords["store"])
    if state and idle.was_idle(state):
        return {}
    reply = _run_gate(stop, seconds, max_blocks, keywords)
    if state and not reply:
        idle.note_idle(state)
    return reply


def _run_gate(stop: Stop, seconds: float, max_blocks: int, keywords: dict[str, Any]) -> Reply:
    # These take most of a second to load, which an idle stop must not pay.
    from demur.cli.output import Output
    from demur.cli.run_case import run_case
    from demur.features.hosts.gate.decision import Gate

    results = Output(keywords["config"], keywords["store"], "json", None)
    return run_case(Gate(stop, seconds, max_blocks, keywords, results.flags).answer, results)


def _send(reply: Reply) -> None:
    if reply:
        print_result(json.dumps(reply) + "\n")
