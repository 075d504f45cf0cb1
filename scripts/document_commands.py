"""Writes docs/commands.md from the commands themselves. Run it after changing a command or an option."""

import argparse
import inspect
from pathlib import Path

import click

from demur.cli.channel.table import SUBCOMMANDS, parser_for
from demur.cli.table import EXITS, demur

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"

OPENING = """\
# Commands

<!-- Generated. To change it, edit the command or the script, and run: python scripts/document_commands.py -->

| command | job |
| --- | --- |
{commands}

## What they share

The result goes to stdout, or to `--output`. Progress and errors go to stderr. Standard input is read only
for `-`. The values of `--format` and `--fail-on` may be in any case.

| option | meaning |
| --- | --- |
{shared}

| exit | meaning |
| --- | --- |
{exits}

A full disk or a fault in demur itself gives 3. A reader that closes the pipe does not change the code.
SIGINT, SIGTERM and SIGHUP end every seat and check, and give 130.

| variable | effect |
| --- | --- |
| `NO_COLOR` | No colour. Without it, colour is used on a terminal. |
| `FORCE_COLOR` | A coloured report in a pipe too. |
| `COLUMNS` | The report's width, up to 120. Default: the terminal's, or 100. |
| `TERM=dumb` | Progress as plain lines, as in a pipe. |
| `DEMUR_DEBUG` | Print the traceback of a fault in demur. |

`demur --version` prints the version. [Setup](setup.md#tab-completion) has tab completion.
"""
SHARED = ("config", "store", "form", "output")


def page() -> str:
    top = click.Context(demur, info_name="demur")
    contexts = {
        name: click.Context(demur.get_command(top, name), parent=top, info_name=name)
        for name in demur.list_commands(top)
    }
    opening = OPENING.format(
        commands="\n".join(
            f"| [`{name}`](#demur-{name}) | {each.command.short_help} |" for name, each in contexts.items()
        ),
        shared="\n".join(rows(contexts["show"], shared=True)),
        exits="\n".join("| {} | {} |".format(*line.split(maxsplit=1)) for line in EXITS.splitlines()[2:]),
    )
    return "\n".join([opening, *map(section, contexts.values())])


def section(context: click.Context) -> str:
    usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    words, _, examples = inspect.cleandoc(context.command.help).partition("\n\n\b\nExamples:\n")
    blocks = [f"## {context.command_path}", f"```\n{usage}\n```", words]
    if own := rows(context, shared=False):
        blocks.append("\n".join(["| option | meaning |", "| --- | --- |", *own]))
    if rows(context, shared=True):
        blocks.append("It takes the [shared options](#what-they-share).")
    if examples:
        blocks.append(f"```sh\n{inspect.cleandoc(chr(10) + examples)}\n```")
    if context.info_name == "channel":
        blocks += channel_blocks()
    return "\n\n".join(blocks) + "\n"


def channel_blocks() -> list[str]:
    """These have argparse parsers, in which the last group of options is the shared one."""
    shared = parser_for("read")._action_groups[-1]._group_actions
    blocks = ["All take these, except that `init` and `migrate` take no `--channel`.", flags(shared)]
    for name, (_, summary) in SUBCOMMANDS.items():
        skipped = {"help", *(each.dest for each in shared)}
        actions = parser_for(name)._actions
        own = [each for each in actions if each.dest not in skipped and each.help != argparse.SUPPRESS]
        blocks += [f"### demur channel {name}", summary, *([flags(own)] if own else [])]
    return blocks


def flags(actions: list[argparse.Action]) -> str:
    lines = ["| option | meaning |", "| --- | --- |"]
    for each in actions:
        value = "" if each.nargs == 0 else each.metavar or r"\|".join(each.choices or [each.dest.upper()])
        required = " Required." if each.required else ""
        lines.append(f"| `{' '.join([*each.option_strings, value]).strip()}` | {each.help}{required} |")
    return "\n".join(lines)


def rows(context: click.Context, *, shared: bool) -> list[str]:
    options = [each for each in context.command.params if isinstance(each, click.Option)]
    records = [each.get_help_record(context) for each in options if (each.name in SHARED) == shared]
    return ["| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in record)) for record in records]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
