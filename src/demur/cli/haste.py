"""What demur's own process leaves out as it starts and ends. A program that imports demur is not touched."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from demur import lean
from demur.cli.terminal.streams import settle


def hastened(command: Callable[[], int]) -> NoReturn:
    """Run the command, and exit with its code."""
    # Imports make many objects and almost no garbage, so searching them is time wasted.
    gc.set_threshold(200_000)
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
