"""Questions for the person at the terminal. Without a terminal, nobody is asked."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from demur.cli.output import Output
from demur.cli.terminal.streams import is_terminal, say, wants_color, width_of
from demur.config.settings import NoSeats
from demur.registry import find_hook
from demur.reports.blocks import (
    Block,
)
from demur.reports.render import render_blocks

T = TypeVar("T")


def can_ask() -> bool:
    if not (is_terminal(sys.stdin) and is_terminal(sys.stderr)):
        return False
    # A job in the background would be stopped by reading.
    if sys.platform != "win32":
        with suppress(OSError, AttributeError):
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def agrees(question: str) -> bool:
    """Enter means yes, and the end of input means no."""
    while True:
        print(f"{question} [Y/n] ", end="", file=sys.stderr, flush=True)
        try:
            line = sys.stdin.buffer.readline()
        except KeyboardInterrupt:
            say("")
            raise
        if not line.endswith(b"\n"):
            say("")
            return False
        if (answer := line.strip().lower()) in (b"", b"y", b"yes", b"n", b"no"):
            return not answer.startswith(b"n")


def offering_panel(run: Callable[[Sequence[str]], T], results: Output, paths: Sequence[str]) -> T:
    """Run a case. If there are no seats, offer a panel, and call `run` again with the one that is saved."""
    try:
        return run(())
    except NoSeats:
        if not (panel := offer_panel(results, paths)):
            raise
    return run(panel)


def offer_panel(results: Output, paths: Sequence[str] = ()) -> tuple[str, ...]:
    """For a command that met `NoSeats`: the panel that the user has now saved, or nothing.

    `paths` are the command's inputs. When one is standard input, no answer can be read there.
    """
    if {"-", "/dev/stdin", "/dev/fd/0"}.intersection(paths) or not can_ask():
        return ()
    return tuple(find_hook("offer_panel")(results))


def show(blocks: list[Block]) -> None:
    text = render_blocks(blocks, "text", width=width_of(sys.stderr), color=wants_color(sys.stderr))
    encoding = sys.stderr.encoding or "utf-8"
    print("\n" + text.encode(encoding, "backslashreplace").decode(encoding), file=sys.stderr)
