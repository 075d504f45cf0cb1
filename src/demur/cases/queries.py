"""Answering what a protocol asks of the user's machine. A new kind of inquiry is a function and a row.

Each imports what it needs, since most cases ask few of these and none should wait for the rest.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from demur.model import Frozen
from demur.subjects.repo.checks import CheckSettings, could_not_run, run_check
from demur.subjects.repo.secret_files import mask_secret_files, read_secret_values
from demur.subjects.text.masking import mask_keys
from demur.subjects.text.queries import CheckResult, FactT, FindQuotes, Inquiry, Places, RunCheck
from demur.system.environment import secret_values

if TYPE_CHECKING:
    from demur.features.counter_read.protocol.queries import (
        LookUpMentions,
        Mentions,
        Origin,
        Refreeze,
        Refrozen,
    )
    from demur.features.review.protocol.proof_queries import HowTestsRun, RunProof, Testing, Trial
    from demur.features.review.protocol.symbols import LookUpNames, Sightings
    from demur.subjects.repo.lookup import FrozenTree


class Workspace:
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

    async def answer(self, inquiry: Inquiry[FactT]) -> FactT:
        return cast(FactT, await _ANSWERS[type(inquiry).__name__](inquiry, self))


async def _find_quotes(inquiry: FindQuotes, workspace: Workspace) -> Places:
    from demur.subjects.repo.lookup import FrozenTree

    fresh = FrozenTree(workspace.vault, inquiry.snapshot, workspace.key_names)
    tree = workspace.searched.setdefault(inquiry.snapshot.tree, fresh)
    return Places(places=await asyncio.to_thread(lambda: tuple(map(tree.find, inquiry.quotes))))


async def _look_up_names(inquiry: "LookUpNames", workspace: Workspace) -> "Sightings":
    from demur.features.review.symbol_search import look_up_names

    return await asyncio.to_thread(look_up_names, inquiry, workspace.vault, workspace.key_names)


async def _run_check(inquiry: RunCheck, workspace: Workspace) -> CheckResult:
    name, snapshot = inquiry.name, inquiry.snapshot
    if name not in workspace.checks:
        return could_not_run(name, f"the config has no check named {name}. Add it under [checks].", snapshot)
    settings = workspace.checks[name]
    result = await run_check(name, settings, snapshot, vault=workspace.vault, key_names=workspace.key_names)
    values = await asyncio.to_thread(read_secret_values, workspace.vault, snapshot) if snapshot else ()
    return result.model_copy(update={"output": mask_keys(result.output, values)})


async def _look_up(inquiry: "LookUpMentions", workspace: Workspace) -> "Mentions":
    from demur.features.counter_read.mentions import look_up

    cwd = Path(workspace.origin.cwd) if workspace.origin else None
    return await asyncio.to_thread(look_up, inquiry.account, cwd)


async def _refreeze(inquiry: "Refreeze", workspace: Workspace) -> "Refrozen":
    from demur.features.counter_read.refreeze import refreeze

    secrets = secret_values(workspace.key_names)
    return await asyncio.to_thread(refreeze, workspace.origin, inquiry.since, workspace.vault, secrets)


async def _run_proof(inquiry: "RunProof", workspace: Workspace) -> "Trial":
    from demur.features.review.prove.run import run_proof

    # A seat wrote this test, and it could print a file in an encoding that no masking recognises.
    secrets = secret_values(workspace.key_names)
    snapshot = await asyncio.to_thread(mask_secret_files, workspace.vault, inquiry.snapshot, secrets)
    inquiry = inquiry.model_copy(update={"snapshot": snapshot})
    return await run_proof(inquiry, vault=workspace.vault, key_names=workspace.key_names)


async def _how_tests_run(inquiry: "HowTestsRun", workspace: Workspace) -> "Testing":
    from demur.features.review.prove.test_setup import how_tests_run

    vault, key_names = workspace.vault, workspace.key_names
    return await how_tests_run(inquiry, workspace.checks, vault=vault, key_names=key_names)


_ANSWERS: dict[str, Callable[[Any, Workspace], Awaitable[Frozen]]] = {
    "FindQuotes": _find_quotes,
    "LookUpNames": _look_up_names,
    "RunCheck": _run_check,
    "LookUpMentions": _look_up,
    "Refreeze": _refreeze,
    "RunProof": _run_proof,
    "HowTestsRun": _how_tests_run,
}
