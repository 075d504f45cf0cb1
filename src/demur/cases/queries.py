"""Answering what a protocol asks of the user's machine. A new kind of query is a function and a row.

Each imports what it needs, since most cases ask few of these and none should wait for the rest.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from demur.model import Frozen
from demur.subjects.repo.checks import CheckSettings, could_not_run, run_check
from demur.subjects.repo.lookup import FrozenTree
from demur.subjects.repo.secret_files import mask_secret_files, read_secret_values
from demur.subjects.text.masking import mask_keys
from demur.subjects.text.queries import CheckResult, FactT, FindQuotes, Places, Query, RunCheck
from demur.system.environment import secret_values

if TYPE_CHECKING:
    from demur.features.counter_read.protocol.queries import (
        LookUpMentions,
        Mentions,
        Origin,
        Refreeze,
        Refrozen,
    )
    from demur.features.review.protocol.queries import (
        HowTestsRun,
        LookUpNames,
        RunProof,
        SymbolMatches,
        Testing,
        Trial,
    )


class QueryContext:
    def __init__(
        self,
        vault: Path,
        checks: Mapping[str, CheckSettings],
        key_names: tuple[str, ...],
        origin: "Origin | None" = None,
    ) -> None:
        self.vault, self.checks = vault, checks
        self.key_names = key_names
        """The variables that hold the seats' keys."""
        self.origin = origin
        """Given only for a case that this machine opened, since any other record could name any path."""
        self.searched: dict[str, FrozenTree] = {}
        """By tree, so that one reply's quotes profit from what another's have read."""

    async def answer(self, query: Query[FactT]) -> FactT:
        return cast(FactT, await _ANSWERS[type(query).__name__](query, self))


async def _find_quotes(query: FindQuotes, workspace: QueryContext) -> Places:
    fresh = FrozenTree(workspace.vault, query.snapshot, workspace.key_names)
    tree = workspace.searched.setdefault(query.snapshot.tree, fresh)
    return Places(places=await asyncio.to_thread(lambda: tuple(map(tree.find, query.quotes))))


async def _look_up_names(query: "LookUpNames", workspace: QueryContext) -> "SymbolMatches":
    from demur.features.review.symbol_search import look_up_names

    return await asyncio.to_thread(look_up_names, query, workspace.vault, workspace.key_names)


async def _run_check(query: RunCheck, workspace: QueryContext) -> CheckResult:
    name, snapshot = query.name, query.snapshot
    if name not in workspace.checks:
        return could_not_run(name, f"the config has no check named {name}. Add it under [checks].", snapshot)
    settings = workspace.checks[name]
    result = await run_check(name, settings, snapshot, vault=workspace.vault, key_names=workspace.key_names)
    values = await asyncio.to_thread(read_secret_values, workspace.vault, snapshot) if snapshot else ()
    return result.model_copy(update={"output": mask_keys(result.output, values)})


async def _look_up(query: "LookUpMentions", workspace: QueryContext) -> "Mentions":
    from demur.features.counter_read.lookups import look_up

    cwd = Path(workspace.origin.cwd) if workspace.origin else None
    return await asyncio.to_thread(look_up, query.account, cwd)


async def _refreeze(query: "Refreeze", workspace: QueryContext) -> "Refrozen":
    from demur.features.counter_read.lookups import refreeze

    secrets = secret_values(workspace.key_names)
    return await asyncio.to_thread(refreeze, workspace.origin, query.since, workspace.vault, secrets)


async def _run_proof(query: "RunProof", workspace: QueryContext) -> "Trial":
    from demur.features.review.prove.run import run_proof

    # A seat wrote this test, and it could print a file in an encoding that no masking recognises.
    secrets = secret_values(workspace.key_names)
    snapshot = await asyncio.to_thread(mask_secret_files, workspace.vault, query.snapshot, secrets)
    query = query.model_copy(update={"snapshot": snapshot})
    return await run_proof(query, vault=workspace.vault, key_names=workspace.key_names)


async def _how_tests_run(query: "HowTestsRun", workspace: QueryContext) -> "Testing":
    from demur.features.review.prove.test_setup import how_tests_run

    vault, key_names = workspace.vault, workspace.key_names
    return await how_tests_run(query, workspace.checks, vault=vault, key_names=key_names)


_ANSWERS: dict[str, Callable[[Any, QueryContext], Awaitable[Frozen]]] = {
    "FindQuotes": _find_quotes,
    "LookUpNames": _look_up_names,
    "RunCheck": _run_check,
    "LookUpMentions": _look_up,
    "Refreeze": _refreeze,
    "RunProof": _run_proof,
    "HowTestsRun": _how_tests_run,
}
