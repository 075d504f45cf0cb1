"""`demur channel`, as click sees it: for the list of commands and for tab completion.

`exits.py` runs it without importing click.
"""

import click

from demur.features.channel.commands import table


def _subcommands(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    return [] if context.params.get("arguments") else [n for n in table.SUBCOMMANDS if n.startswith(begun)]


@click.command("channel", add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument(
    "arguments", nargs=-1, type=click.UNPROCESSED, metavar="COMMAND [ARGS]...", shell_complete=_subcommands
)
def command(arguments: tuple[str, ...]) -> int:
    """A folder through which two long-lived agents write to each other, in turns.

    It has the flags and exit codes of PyPI `debate`: 0 done, 1 refused, 2 bad usage, 3 stale, 4 needs
    attention.

    \b
    Examples:
      demur channel init --parties claude,codex
      demur channel post --from claude --type review-request --thread retry --body-file -
      demur channel read
    """
    return table.run(arguments)
