"""The `demur` group of commands. Its help comes from the registry, and imports no command.

A usage error is answered with the words that would have worked.
"""

from collections.abc import Sequence
from pkgutil import resolve_name

import click
from click.shell_completion import CompletionItem

from demur.feature import Group
from demur.registry import COMMANDS
from demur.text import nearest

EXITS = """\b
Exit codes:
  0    pass, or done
  1    something needs a person
  2    bad usage, input or config; no seat was called
  3    incomplete
  4    waiting for `demur answer`
  130  interrupted; `demur resume` continues
"""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        found: click.Command = resolve_name(COMMANDS[cmd_name].target)
        found.short_help = COMMANDS[cmd_name].summary
        return found

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            near = nearest(args[0].lower(), COMMANDS)
            ctx.fail(f"there is no command {args[0]!r}.{near}")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Click's own would import every command for its summary."""
        names = [
            CompletionItem(name, help=COMMANDS[name].summary)
            for name in COMMANDS
            if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for group in Group:
            commands = [command for command in COMMANDS.values() if command.group is group]
            with formatter.section(group.value):
                formatter.write_dl([(command.name.ljust(width), command.summary) for command in commands])


@click.group(cls=Commands, epilog=EXITS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="demur", message="demur %(version)s")
def demur() -> None:
    """AI models from different labs check each other's work. Code keeps the rules and the record."""


_ELSEWHERE = {
    "--seat": ("--panel", "Name the seats together: --panel SEAT,SEAT."),
    "--panel": ("--seat", "Name each seat: --seat SEAT --seat SEAT."),
    "--model": ("--seat", "Name a model as a seat: --seat PROVIDER:MODEL."),
}
"""For a flag that a command lacks: the one that does its job there, and how that is written."""


def as_meant(arguments: Sequence[str]) -> list[str]:
    match arguments:
        case ["help", *command]:
            return [*command, "--help"]
        case ["version"]:
            return ["--version"]
    return list(arguments)


def explained(error: click.ClickException) -> str:
    if isinstance(error, click.NoSuchOption) and error.ctx:
        return f"No such option {error.option_name!r}.{_instead(error.option_name, error.ctx)}"
    if isinstance(error, click.MissingParameter) and error.param and error.param.name == "case":
        return f"{error.format_message()} Give its id from `demur list`, or `latest`."
    return error.format_message()


def _instead(typed: str, context: click.Context) -> str:
    flags = {flag: option for option in context.command.get_params(context) for flag in option.opts}
    word = typed.lstrip("-")
    if "--format" in flags and word in getattr(flags["--format"].type, "choices", ()):
        return f" Use --format {word}."
    if typed in _ELSEWHERE and _ELSEWHERE[typed][0] in flags:
        return f" {_ELSEWHERE[typed][1]}"
    # Click's own guess counts the dashes, and so finds short flags alike that share nothing else.
    near = nearest(word, (flag[2:] for flag in flags if flag.startswith("--")))
    return near.replace("mean ", "mean --")
