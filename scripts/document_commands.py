"""Writes docs/commands.md from the commands themselves. Run it after changing a command or an option."""

import inspect
import re
from pathlib import Path

import click

from demur.cli.table import EXITS, demur
from demur.features.channel.command import SHARED_OPTIONS
from demur.features.channel.command import command as channel
from demur.features.evals.mining.command import command as mine

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"

OPENING = """\
# Commands

<!-- Generated. To change it, edit the command or the script, and run: python scripts/document_commands.py -->

| command | job | guide |
| --- | --- | --- |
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

`demur channel` has its own options and exit codes. Only a case or an audit can be `sarif` or `github`.
`demur --version` prints the version. [Models](models.md#tab-completion) has tab completion.
"""
SHARED = {"config", "store", "form", "output"}
WATCHER = {"wait", "watch", "watch-once", "watch-status"}
MINE = "Build eval cases from this repository's history."

GUIDES = {
    "review": "review.md",
    "fix": "fix.md",
    "triage": "ci.md#triage",
    "counter-read": "counter-read.md",
    "trim": "trim.md",
    "debate": "debate.md",
    "worker": "batch.md#use-several-machines",
    "show": "cases.md",
    "list": "cases.md",
    "resume": "cases.md",
    "answer": "models.md#answer-as-a-seat",
    "mark": "fix.md#dismiss-a-finding",
    "apply": "fix.md",
    "verify": "cases.md#verify-a-record",
    "prune": "cases.md#remove-old-cases",
    "stats": "evaluate.md#statistics-from-your-own-reviews",
    "batch": "batch.md",
    "eval": "evaluate.md",
    "eval mine": "evaluate.md#collect-bugs-from-your-history",
    "channel": "channel.md",
    "audit": "audit-and-streak.md#audit",
    "streak": "audit-and-streak.md#streak",
    "init": "models.md#choose-seats",
    "doctor": "models.md#choose-seats",
    "trust": "security.md#trust-a-projects-config",
    "mcp": "coding-agents.md#the-mcp-server",
    "install": "coding-agents.md",
    "hook": "coding-agents.md#the-stop-gate",
}
"""Where each command is explained. The first `sh` block there is its main example, which the tests run."""


def page() -> str:
    every = contexts()
    listed = [
        row
        for name, context in every.items()
        for row in [
            entry(name, context.command.short_help or MINE, GUIDES[name]),
            *(channel_entries() if name == "channel" else []),
        ]
    ]
    opening = OPENING.format(
        commands="\n".join(listed),
        shared="\n".join(rows(every["show"], shared=True)),
        exits="\n".join("| {} | {} |".format(*line.split(maxsplit=1)) for line in EXITS.splitlines()[2:]),
    )
    return "\n".join([opening, *(section(name, context) for name, context in every.items())])


def contexts() -> dict[str, click.Context]:
    top, found = click.Context(demur, info_name="demur"), {}
    for name in demur.list_commands(top):
        found[name] = click.Context(demur.get_command(top, name), parent=top, info_name=name)
        if name == "eval":
            found["eval mine"] = click.Context(mine, parent=top, info_name="eval mine")
    return found


def entry(name: str, job: str, guide: str) -> str:
    return f"| [`{name}`](#demur-{name.replace(' ', '-')}) | {job} | {link(guide)} |"


def link(guide: str) -> str:
    title = (PAGE.parent / guide.partition("#")[0]).read_text(encoding="utf-8").partition("\n")[0]
    return f"[{title.removeprefix('# ')}]({guide})"


def section(name: str, context: click.Context) -> str:
    usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    # In click's help, \b marks a paragraph that is not rewrapped: here, a label and its examples.
    words, *examples = re.split(r"\n\n\x08\n.*\n", inspect.cleandoc(context.command.help))
    blocks = [f"## {context.command_path}", f"```\n{usage}\n```", words]
    if own := rows(context, shared=False):
        blocks.append("\n".join(["| option | meaning |", "| --- | --- |", *own]))
    shared = "It takes the [shared options](#what-they-share). " if rows(context, shared=True) else ""
    blocks.append(f"{shared}Guide: {link(GUIDES[name])}.")
    blocks += [f"```sh\n{inspect.cleandoc(chr(10) + example)}\n```" for example in examples]
    if name == "channel":
        blocks += channel_blocks()
    return "\n\n".join(blocks) + "\n"


def channel_entries() -> list[str]:
    return [
        entry(
            f"channel {name}",
            command.help,
            "channel.md#start-agents-automatically" if name in WATCHER else GUIDES["channel"],
        )
        for name, command in channel.commands.items()
    ]


def channel_blocks() -> list[str]:
    blocks = ["All take these, except that `init` and `migrate` take no `--channel`.", flags(SHARED_OPTIONS)]
    for name, command in channel.commands.items():
        blocks += [f"### demur channel {name}", command.help]
        options = [param for param in command.params if isinstance(param, click.Option) and not param.hidden]
        if own := [option for option in options if option not in SHARED_OPTIONS]:
            blocks.append(flags(own))
    return blocks


def flags(options: list[click.Option]) -> str:
    records = [option.get_help_record(click.Context(channel)) for option in options]
    return "\n".join(["| option | meaning |", "| --- | --- |", *map(row, records)])


def row(cells: tuple[str, str]) -> str:
    return "| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in cells))


def rows(context: click.Context, *, shared: bool) -> list[str]:
    options = [option for option in context.command.params if isinstance(option, click.Option)]
    # A command with only some of these gives them a meaning of its own.
    common = SHARED if {option.name for option in options} >= SHARED else set()
    records = [option.get_help_record(context) for option in options if (option.name in common) == shared]
    return [row(record) for record in records]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
