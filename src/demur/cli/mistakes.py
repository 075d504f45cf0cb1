"""What people type from habit. A request for help is granted; any other slip gets the words that work."""

from collections.abc import Sequence

import click

from demur.text import nearest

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
    flags = {flag: each for each in context.command.get_params(context) for flag in each.opts}
    word = typed.lstrip("-")
    if "--format" in flags and word in getattr(flags["--format"].type, "choices", ()):
        return f" Use --format {word}."
    if typed in _ELSEWHERE and _ELSEWHERE[typed][0] in flags:
        return f" {_ELSEWHERE[typed][1]}"
    # Click's own guess counts the dashes, and so finds short flags alike that share nothing else.
    near = nearest(word, (flag[2:] for flag in flags if flag.startswith("--")))
    return near.replace("mean ", "mean --")
