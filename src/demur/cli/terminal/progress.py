"""Progress on stderr: a live row for each seat on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from demur.cases.progress import Listener, Progress
from demur.cli.terminal.board import Board
from demur.cli.terminal.streams import can_draw, say
from demur.text import squeezed


@contextmanager
def watching() -> Iterator[Listener]:
    if not can_draw(sys.stderr):
        yield _of_turns(Lines().show)
        return
    board = Board()
    try:
        yield _of_turns(board.show)
    finally:
        board.close()


def _of_turns(show: Listener) -> Listener:
    """A case's opening is a line of its own, wherever its turns are shown."""

    def listen(event: Progress) -> None:
        if event.state == "opened":
            say(f"case {event.case}: {squeezed(event.detail)}")
        elif event.is_step:
            show(event)

    return listen


class Lines:
    def __init__(self) -> None:
        self._started: dict[str, float] = {}

    def show(self, event: Progress) -> None:
        words: str = event.state
        if event.state == "started":
            self._started[event.turn] = time.monotonic()
        elif event.state == "failed":
            words = f"failed: {event.detail}"
        elif event.state == "waiting":
            words = "waits for an answer"
        elif event.turn in self._started:
            words = f"finished in {time.monotonic() - self._started.pop(event.turn):.1f} s"
        turn = f" {event.turn}" if event.seat else ""
        say("  " + squeezed(f"{event.who}:{turn} {words}"))
