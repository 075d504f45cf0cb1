"""What demur's own process leaves out as it starts and ends. A program that imports demur is not touched."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from demur import lean
from demur.cli.terminal.streams import settle

_PLUGIN_SEARCH = "pydantic.plugin._loader"


def hastened(command: Callable[[], int]) -> NoReturn:
    """Run the command, and exit with its code."""
    # Imports make many objects and almost no garbage, so searching them is time wasted.
    gc.set_threshold(200_000)
    sys.modules.setdefault(_PLUGIN_SEARCH, _NoPlugins(_PLUGIN_SEARCH))
    lean.chosen = True
    codes: list[int] = []
    # Registered first, so it runs when threads and other handlers have ended, and only freeing is left.
    atexit.register(_leave, codes)
    codes.append(command())
    sys.exit(codes[0])


def _leave(codes: list[int]) -> None:
    settle()
    for code in codes:
        os._exit(code)


class _NoPlugins(ModuleType):
    """Spares pydantic reading every installed package for plugins, which would then be shown every value.

    Its own switch, PYDANTIC_DISABLE_PLUGINS, saves little of the time, and would reach the user's checks.
    """

    def get_plugins(self) -> tuple[()]:
        return ()

    def __getattr__(self, name: str) -> Any:
        """A later pydantic that wants more of this module gets the real one."""
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(_PLUGIN_SEARCH) is self:
            del sys.modules[_PLUGIN_SEARCH]
        return getattr(import_module(_PLUGIN_SEARCH), name)
