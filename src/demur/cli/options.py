"""Options that commands share, so that each means the same everywhere, and their shell completion."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from demur.cases.store.store import Store
from demur.cli.output import Output
from demur.cli.terminal.streams import read_stdin
from demur.errors import DemurError
from demur.registry import find_hook
from demur.reports.render import FORMATS

MOST_CASES = 50


def complete_cases(context: click.Context, _: click.Parameter, begun: str) -> list[CompletionItem]:
    try:
        found = Store.locate(Path.cwd(), context.params.get("store")).summaries()
    except (DemurError, OSError):
        return []
    fitting = [CompletionItem(case.case, help=case.state) for case in found if case.case.startswith(begun)]
    return fitting[:MOST_CASES] or [CompletionItem("latest")] * bool(found and "latest".startswith(begun))


def complete_rubrics(context: click.Context, _: click.Parameter, begun: str) -> list[CompletionItem]:
    """Files only when no name fits, since bash cannot offer both."""
    names = [CompletionItem(name) for name in find_hook("rubrics") if name.startswith(begun)]
    return names or [CompletionItem(begun, type="file")]


Command = Callable[..., int]
Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path, readable=False)
"""Not checked by click: whoever opens the file can say what is wrong with it."""


def one_of(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, listed in the order given."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


case = click.argument("case", required=False, shell_complete=complete_cases)
fresh = click.option("--fresh", is_flag=True, help="Run again, ignoring any stored result.")
max_cost = click.option(
    "--max-cost", type=float, metavar="USD", help="Stop before the case spends more US dollars than this."
)
rubric = click.option(
    "--rubric",
    metavar="NAME|FILE",
    shell_complete=complete_rubrics,
    help="The checklist to follow, such as code or security. Default: chosen to suit the files.",
)
focus = click.option(
    "--focus", multiple=True, metavar="TEXT", help="Something extra for the seats to look for. Repeatable."
)
rounds = click.option(
    "--rounds", type=int, default=2, metavar="N", help="Rounds of cross-examination; 0 for none. Default: 2."
)
fail_on = click.option(
    "--fail-on",
    type=one_of("blocker", "major", "minor", "never"),
    help="The lowest severity that fails the review. Default: major.",
)

subject = together(
    click.argument(
        "paths", nargs=-1, metavar="[PATH...|-]", type=click.Path(readable=False, allow_dash=True)
    ),
    click.option("--base", metavar="REF", help="Compare the branch and its uncommitted work with REF."),
    click.option("--commit", metavar="REV", help="Read only this commit."),
    click.option("--staged", is_flag=True, help="Read only what is staged."),
    click.option("--uncommitted", is_flag=True, help="Read only uncommitted work, new files included."),
)
"""Gives `paths`, for `paths_or_stdin`, and four keywords that the API takes as they are."""


def paths_or_stdin(paths: Sequence[str]) -> tuple[Sequence[str], bytes | None]:
    if "" in paths:
        raise DemurError("an empty path names nothing. Check the variable that it came from.")
    if "-" not in paths:
        return paths, None
    if len(paths) > 1:
        raise DemurError("paths and standard input (-) each choose the subject. Give only one of them.")
    return (), read_stdin()


def results(command: Command) -> Command:
    """Adds --config, --store, --format and --output, and passes them as one `results` argument.

    A command that an error suggests gets the same --config and --store.
    """

    @wraps(command)
    def bundled(**given: Any) -> int:
        shared = {name: given.pop(name) for name in ("config", "store", "form", "output")}
        output = Output.checked(**shared)
        try:
            return command(results=output, **given)
        except DemurError as error:
            error.args = (output.with_flags(str(error)),)
            raise

    return together(
        click.option(
            "--config", type=PATH, metavar="FILE", help="Use this config file, trusted for this run."
        ),
        click.option(
            "--store", type=PATH, metavar="DIR", help="Where cases are kept. Default: the project's .demur/."
        ),
        click.option(
            "--format", "form", type=one_of(*FORMATS), help="Default: text, or what --output's suffix says."
        ),
        click.option(
            "--output", "-o", type=PATH, metavar="FILE", help="Write the result here, not to stdout."
        ),
    )(bundled)
