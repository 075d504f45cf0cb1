"""Every command's name and summary. `demur --help` is printed from here, and imports no command."""

from importlib import import_module
from typing import TYPE_CHECKING

import click

from demur.registry import COMMAND_MODULES
from demur.text import nearest

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

COMMANDS = {
    "review": "Have seats review a change in private, then cross-examine.",
    "counter-read": "Ask one reader for its one objection, in two rounds at most.",
    "trim": "Have an Improver and a Critic keep CLAUDE.md short and true.",
    "debate": "Have seats argue a question, with you in the chair.",
    "worker": "Run a batch's or an eval's cases for a Temporal server.",
    "show": "Print a case's report, or its whole exchange.",
    "list": "List the cases: what is running, and what needs attention.",
    "resume": "Go on with an interrupted case, repeating no call.",
    "answer": "Reply for a seat that a case is waiting for.",
    "mark": "Mark what became of a finding or an objection.",
    "apply": "Make the changes that a case proposes.",
    "verify": "Check that a case's record is whole and unedited.",
    "prune": "Remove old cases, after saying what is lost with them.",
    "stats": "Show what each seat adds and costs, and objection yield.",
    "batch": "Run many reviews on one budget, doing only what is missing.",
    "eval": "Measure panels on known bugs: alone, pooled and after debate.",
    "channel": "Let two long-lived agents write to each other, in turns.",
    "audit": "Find paperwork that is broken, stale or bloated.",
    "streak": "Count green days without human intervention.",
    "init": "Find the models on this machine, and save two as the panel.",
    "doctor": "Check git, the config and each seat, spending nothing.",
    "trust": "Let a project's config run commands and name endpoints.",
    "mcp": "Serve demur's tools to a coding agent.",
    "install": "Add demur to a coding agent, or to git.",
    "hook": "The stop gate, which a coding agent runs before it stops.",
}

EXITS = """\b
Exit codes:
  0    pass, or done
  1    something needs a person
  2    bad usage, input or config; no seat was called
  3    incomplete
  4    waiting for `demur answer`
  130  interrupted; `demur resume` goes on
"""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        found: click.Command = import_module(COMMAND_MODULES[cmd_name]).command
        found.short_help = COMMANDS[cmd_name]
        return found

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            near = nearest(args[0].lower(), COMMANDS)
            ctx.fail(f"there is no command {args[0]!r}.{near}")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        """Click's own would import every command for its summary."""
        from click.shell_completion import CompletionItem

        names = [
            CompletionItem(name, help=COMMANDS[name]) for name in COMMANDS if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=Commands, epilog=EXITS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="demur", message="demur %(version)s")
def demur() -> None:
    """AI models from different labs check each other's work. Code keeps the rules and the record."""
