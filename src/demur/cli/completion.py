"""What the Tab key offers beyond commands and flags. It writes nothing, and shows no error."""

from pathlib import Path

import click
from click.shell_completion import CompletionItem

from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.registry import find_hook

MOST_CASES = 50


def cases(context: click.Context, _: click.Parameter, begun: str) -> list[CompletionItem]:
    try:
        found = Store.locate(Path.cwd(), context.params.get("store")).summaries()
    except (DemurError, OSError):
        return []
    fitting = [CompletionItem(each.case, help=each.state) for each in found if each.case.startswith(begun)]
    return fitting[:MOST_CASES] or [CompletionItem("latest")] * bool(found and "latest".startswith(begun))


def rubrics(context: click.Context, _: click.Parameter, begun: str) -> list[CompletionItem]:
    """Files only when no name fits, since bash cannot offer both."""
    names = [CompletionItem(name) for name in find_hook("rubrics") if name.startswith(begun)]
    return names or [CompletionItem(begun, type="file")]
