"""Every subcommand, and the way from arguments to an exit code.

A subcommand is a row here and two functions in the row's file. For `watch-once` they are
`watch_once_options(parser)`, which adds its own flags, and `watch_once(given)`, which returns the exit code.
Every one gets `given.root` and `given.json`, and `given.channel` unless it makes or renames a channel.
A `DemurError` is a refusal: its message is printed, and the exit code is 1.
"""

import argparse
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from demur.cli.terminal.streams import say
from demur.errors import DemurError
from demur.features.channel.commands.printing import print_json, print_lines
from demur.text import nearest

REFUSED, BAD_USAGE = 1, 2

SUBCOMMANDS = {
    "init": ("admin", "Make a channel for two parties and a supervisor."),
    "post": ("writing", "Add an entry, if the rules allow it."),
    "correct": ("writing", "Add an entry that corrects an earlier one."),
    "read": ("reading", "Print the open thread, another thread, or all that is new."),
    "status": ("reading", "Print whose turn it is, and since when."),
    "wait": ("watch", "Block until it is a party's turn."),
    "verify": ("admin", "Check that no entry was edited, removed or reordered."),
    "compact": ("admin", "Move old closed threads to the archive."),
    "migrate": ("admin", "Give an unnamed channel a name."),
    "watch": ("watch", "Start each party when its turn comes."),
    "watch-once": ("watch", "Look once and start whoever is due, as from cron."),
    "watch-status": ("watch", "Tell whether anything is driving the channel."),
}

ABOUT = "A folder through which two long-lived agents write to each other, in turns."
EXITS = "Exit codes: 0 done, 1 refused, 2 bad usage, 3 stale, 4 needs attention, 130 interrupted."


class _Ended(Exception):
    """Help or a usage error was printed. The one argument is the exit code."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"demur: {message}. Run: {self.prog} --help")
        raise _Ended(BAD_USAGE)

    def print_help(self, file: Any = None) -> NoReturn:
        print_lines(self.format_help().rstrip())
        raise _Ended(0)


def run(arguments: Sequence[str]) -> int:
    name = arguments[0] if arguments else ""
    if name not in SUBCOMMANDS:
        return _no_subcommand(name)
    try:
        given = parser_for(name).parse_args(arguments[1:])
    except _Ended as ended:
        return int(ended.args[0])
    given.json = given.json or given.format == "json"
    try:
        return int(_function(name)(given))
    except DemurError as error:
        reason = str(error).removeprefix("refused: ")
    except OSError as error:
        reason = f"cannot use {error.filename or given.root}: {error.strerror}. Check the path and the disk."
    say(f"refused: {reason}")
    if given.json:
        print_json({"refused": reason})
    return REFUSED


def parser_for(name: str) -> Parser:
    """One subcommand's parser. Building all twelve would cost more than a post does."""
    parser = Parser(prog=f"demur channel {name}", description=SUBCOMMANDS[name][1], epilog=EXITS)
    _function(name, "_options")(parser)
    add = parser.add_argument_group("shared options").add_argument
    add(
        "--root", type=_folder, default=Path(), metavar="DIR", help="The channel's folder. Default: this one."
    )
    if name not in ("init", "migrate"):
        add("--channel", metavar="ID", help="Which channel, where the folder holds several.")
    add("--format", type=str.lower, choices=("text", "json"), default="text", help="Default: text.")
    add("--json", action="store_true", help="The same as --format json.")
    return parser


def overview() -> str:
    rows = (f"  {name:<14}{summary}" for name, (_, summary) in SUBCOMMANDS.items())
    return "\n".join(["Usage: demur channel COMMAND [OPTIONS]", "", ABOUT, "", "Commands:", *rows, "", EXITS])


def _function(name: str, suffix: str = "") -> Any:
    return getattr(
        import_module(f"demur.features.channel.commands.{SUBCOMMANDS[name][0]}"),
        name.replace("-", "_") + suffix,
    )


def _folder(text: str) -> Path:
    return Path(text).expanduser()


def _no_subcommand(name: str) -> int:
    if name in ("-h", "--help"):
        print_lines(overview())
        return 0
    if name:
        near = nearest(name.lower(), SUBCOMMANDS)
        say(f"demur: there is no channel command {name!r}.{near} Run: demur channel --help")
    else:
        say(overview())
    return BAD_USAGE
