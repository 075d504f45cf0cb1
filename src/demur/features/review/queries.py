"""The functions that answer a review's queries about the user's machine."""

import asyncio
from typing import Any

from demur.cases.protocol import QueryHandler
from demur.cases.queries import QueryContext
from demur.cases.store.store import Store
from demur.features.review.followup.threads import reserve_ids
from demur.features.review.protocol.queries import (
    HowTestsRun,
    LookUpNames,
    ReservedIds,
    ReserveIds,
    RunProof,
    SymbolMatches,
    Testing,
    Trial,
)
from demur.features.review.prove.run import run_proof
from demur.features.review.prove.test_setup import how_tests_run
from demur.features.review.symbol_search import look_up_names
from demur.subjects.repo.secret_files import mask_secret_files
from demur.subjects.text.queries import Query
from demur.system.environment import secret_values


async def _look_up_names(query: LookUpNames, context: QueryContext) -> SymbolMatches:
    return await asyncio.to_thread(look_up_names, query, context.snapshot_dir, context.key_names)


async def _run_proof(query: RunProof, context: QueryContext) -> Trial:
    # A seat wrote this test, and it could print a file in an encoding that no masking recognises.
    secrets = secret_values(context.key_names)
    snapshot = await asyncio.to_thread(mask_secret_files, context.snapshot_dir, query.snapshot, secrets)
    query = query.model_copy(update={"snapshot": snapshot})
    return await run_proof(query, snapshot_dir=context.snapshot_dir, key_names=context.key_names)


async def _how_tests_run(query: HowTestsRun, context: QueryContext) -> Testing:
    snapshot_dir, key_names = context.snapshot_dir, context.key_names
    return await how_tests_run(query, context.checks, snapshot_dir=snapshot_dir, key_names=key_names)


async def _reserve_ids(query: ReserveIds, context: QueryContext) -> ReservedIds:
    index = Store(context.snapshot_dir.parent).index
    return ReservedIds(
        first=await asyncio.to_thread(reserve_ids, index, query.thread, query.after, query.count)
    )


HANDLERS: dict[type[Query[Any]], QueryHandler] = {
    LookUpNames: _look_up_names,
    ReserveIds: _reserve_ids,
    RunProof: _run_proof,
    HowTestsRun: _how_tests_run,
}
