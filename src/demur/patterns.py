"""Regular expressions that are compiled when first used.

Compiling one takes up to several milliseconds, and a command uses few of those that it imports.
"""

import re
from functools import cached_property
from typing import Any, AnyStr, cast


class Lazy:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self._source, self._flags = source, flags

    @cached_property
    def compiled(self) -> re.Pattern[Any]:
        return re.compile(self._source, self._flags)

    def __getattr__(self, name: str) -> Any:
        """Called once for each method, which is then found at once."""
        found = getattr(self.compiled, name)
        setattr(self, name, found)
        return found


def pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """In place of `re.compile`, at the top of a module. Call its methods: `re`'s functions refuse it."""
    return cast("re.Pattern[AnyStr]", Lazy(source, flags))
