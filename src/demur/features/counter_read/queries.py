"""The functions that answer a counter-read's queries about the user's machine."""

import asyncio
from pathlib import Path
from typing import Any

from demur.cases.protocol import QueryHandler
from demur.cases.queries import QueryContext
from demur.features.counter_read.lookups import look_up, read_named_files, refreeze
from demur.features.counter_read.protocol.queries import (
    LookUpMentions,
    Mentions,
    NamedFiles,
    ReadNamedFiles,
    Refreeze,
    Refrozen,
)
from demur.subjects.repo.lookup import LARGEST_FILE, FrozenTree
from demur.subjects.text.queries import Query
from demur.system.environment import secret_values


async def _look_up(query: LookUpMentions, context: QueryContext) -> Mentions:
    cwd = Path(context.origin.cwd) if context.origin else None
    return await asyncio.to_thread(look_up, query.account, cwd)


async def _read_named_files(query: ReadNamedFiles, context: QueryContext) -> NamedFiles:
    cwd = Path(context.origin.cwd) if context.origin else None
    snapshot = query.snapshot
    tree = FrozenTree(context.snapshot_dir, snapshot, context.key_names, LARGEST_FILE) if snapshot else None
    return await asyncio.to_thread(read_named_files, query.plan, cwd, tree, query.room)


async def _refreeze(query: Refreeze, context: QueryContext) -> Refrozen:
    secrets = secret_values(context.key_names)
    return await asyncio.to_thread(refreeze, context.origin, query.since, context.snapshot_dir, secrets)


HANDLERS: dict[type[Query[Any]], QueryHandler] = {
    LookUpMentions: _look_up,
    ReadNamedFiles: _read_named_files,
    Refreeze: _refreeze,
}
