"""The masked copies of the repository in which one agent seat works."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from demur.seats.seat import View
from demur.subjects.repo.safe_copy import safe_copy
from demur.system.temp_folders import empty_folder


class Copies:
    """One copy for each view, shared by the seat's turns and removed by `close`."""

    def __init__(self, renamed: Collection[str], secrets: Sequence[str]) -> None:
        self._renamed = renamed
        self._secrets = secrets
        self._copies: dict[View | None, asyncio.Future[Path]] = {}
        self._cleanup = AsyncExitStack()

    async def get(self, view: View | None) -> Path:
        """Return the copy of `view`, or an empty folder if there is no view."""
        if view not in self._copies:
            copy = (
                safe_copy(view.snapshot_dir, view.snapshot, renamed=self._renamed, secrets=self._secrets)
                if view
                else empty_folder()
            )
            self._copies[view] = asyncio.ensure_future(self._cleanup.enter_async_context(copy))
        # One turn's timeout must not take the copy from the others.
        return await asyncio.shield(self._copies[view])

    async def close(self) -> None:
        copies, self._copies = self._copies.values(), {}
        for copy in copies:
            copy.cancel()
        try:
            await asyncio.gather(*copies, return_exceptions=True)
        finally:
            await self._cleanup.aclose()
