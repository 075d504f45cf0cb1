"""Answers to what a protocol asks about the user's machine. A protocol may add its own kinds of query."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from demur.cases.protocol import QueryHandler
from demur.subjects.repo.checks import CheckSettings, could_not_run, run_check
from demur.subjects.repo.lookup import FrozenTree
from demur.subjects.repo.secret_files import read_secret_values
from demur.subjects.text.masking.keys import mask_keys
from demur.subjects.text.queries import CheckResult, FactT, FindQuotes, Places, Query, RunCheck
from demur.subjects.text.subject import Origin

Handlers = Mapping[type[Query[Any]], QueryHandler]


class QueryContext:
    """What a query's handler may use: the snapshots, the checks, and the names of the seats' keys."""

    def __init__(
        self,
        snapshot_dir: Path,
        checks: Mapping[str, CheckSettings],
        key_names: tuple[str, ...],
        origin: Origin | None = None,
    ) -> None:
        self.snapshot_dir, self.checks = snapshot_dir, checks
        self.key_names = key_names
        """The variables that hold the seats' keys."""
        self.origin = origin
        """Given only for a case that this machine opened, since any other record could name any path."""
        self.searched: dict[str, FrozenTree] = {}
        """By tree, so that one reply's quotes profit from what another's have read."""

    async def answer(self, query: Query[FactT], handlers: Handlers | None = None) -> FactT:
        """Find the fact. `handlers` are those of the protocol that asks."""
        handler = {**_SHARED_HANDLERS, **(handlers or {})}[type(query)]
        return cast(FactT, await handler(query, self))


async def _find_quotes(query: FindQuotes, context: QueryContext) -> Places:
    fresh = FrozenTree(context.snapshot_dir, query.snapshot, context.key_names)
    tree = context.searched.setdefault(query.snapshot.tree, fresh)
    return Places(places=await asyncio.to_thread(lambda: tuple(map(tree.find, query.quotes))))


async def _run_check(query: RunCheck, context: QueryContext) -> CheckResult:
    name, snapshot = query.name, query.snapshot
    if name not in context.checks:
        return could_not_run(name, f"the config has no check named {name}. Add it under [checks].", snapshot)
    settings = context.checks[name]
    result = await run_check(
        name, settings, snapshot, snapshot_dir=context.snapshot_dir, key_names=context.key_names
    )
    values = await asyncio.to_thread(read_secret_values, context.snapshot_dir, snapshot) if snapshot else ()
    return result.model_copy(update={"output": mask_keys(result.output, values)})


_SHARED_HANDLERS: Handlers = {FindQuotes: _find_quotes, RunCheck: _run_check}
