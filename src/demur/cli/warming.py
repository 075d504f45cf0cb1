"""Getting ready for the replies while the seats think, since that time is free.

Nothing depends on it: whatever has not been done here is done when it is first needed.
"""

import asyncio
from collections.abc import Iterator, Sequence
from importlib import import_module

from demur.patterns import Lazy

LULL = 0.15
"""Seconds with no event, after which there is only waiting to do."""


class Warming:
    def __init__(self, modules: Sequence[str]) -> None:
        self._steps = _steps(modules)
        self._next: asyncio.Handle | None = None

    def put_off(self) -> None:
        """Something has happened, so the case itself has work to do."""
        if self._next:
            self._next.cancel()
        self._next = asyncio.get_running_loop().call_later(LULL, self._step)

    def _step(self) -> None:
        """One at a time, so that a reply waits for no more than one."""
        if next(self._steps, None):
            self._next = asyncio.get_running_loop().call_soon(self._step)


def _steps(modules: Sequence[str]) -> Iterator[object]:
    """Import each module, then compile the patterns that it names."""
    for name in modules:
        yield (module := import_module(name))
        for value in list(vars(module).values()):
            if isinstance(value, Lazy):
                yield value.compiled
