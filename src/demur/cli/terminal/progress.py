"""Progress on stderr: a live row for each seat on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from demur.cases.progress import Listener, Progress
from demur.cli.terminal.streams import can_draw, say
from demur.reports.text import flat
from demur.text import squeezed

DOING = {
    "review": "reviewing",
    "cross": "checking findings",
    "defence": "answering objections",
    "recheck": "rechecking open findings",
    "proof": "writing tests",
    "fix": "writing fixes",
    "counter_read": "reading the account",
    "speech": "speaking",
    "synthesis": "summing up",
    "judge": "judging",
    "post": "writing a post",
    "check": "running",
}
"""What a seat is doing, by the kind of its turn."""


def _doing(event: Progress) -> str:
    return DOING.get(event.kind, "answering")


@dataclass
class Row:
    running: dict[str, tuple[str, float]] = field(default_factory=dict)
    """For each open turn, what the seat is doing and since when."""
    done: int = 0
    failure: str = ""
    waiting: bool = False
    status: str = ""
    """How its latest call is going."""

    def note(self, event: Progress) -> None:
        self.status = "" if event.is_step else f", {event.detail}"
        if self.status:
            return
        self.running.pop(event.turn, None)
        if event.state == "started":
            self.running[event.turn] = (_doing(event), time.monotonic())
        elif event.state == "failed":
            self.failure = event.detail
        elif event.state == "waiting":
            self.waiting = True
        else:
            self.done += 1

    def words(self) -> Text:
        if running := list(self.running.values()):
            doing, since = running[0]
            others = f", {len(running)} turns at once" if len(running) > 1 else ""
            done = f", {self.done} done" if self.done else ""
            return Text.assemble(
                doing, (f"  {time.monotonic() - since:.0f} s{others}{done}{self.status}", "dim")
            )
        if self.failure:
            return Text(f"failed: {flat(self.failure)}", "red")
        if self.waiting:
            return Text("waits for an answer", "yellow")
        return Text(f"finished {self.done} turns" if self.done > 1 else "finished", "dim")


class Board:
    def __init__(self) -> None:
        self._console = console = Console(stderr=True)
        self._rows: dict[str, Row] = {}
        self._spinner = Spinner("line" if console.options.ascii_only else "dots", style="cyan")
        self._live = Live(
            console=console,
            get_renderable=self._draw,
            transient=True,
            refresh_per_second=8,
            redirect_stdout=False,
        )

    def show(self, event: Progress) -> None:
        self._rows.setdefault(event.who, Row()).note(event)
        # Not before the first turn: a model's download draws a bar of its own.
        with suppress(OSError):
            self._live.start(refresh=True)

    def close(self) -> None:
        """The terminal may be gone, which is what SIGHUP means."""
        with suppress(OSError):
            self._live.stop()

    def _draw(self) -> Table:
        """Runs on rich's thread, and so reads copies."""
        table = Table.grid(padding=(0, 1), expand=True)
        # Room for the terminal's echo of ^C, which would wrap and so leave a row behind.
        table.width = max(self._console.width - 5, 1)
        table.add_column(width=1)
        table.add_column(no_wrap=True, overflow="crop", max_width=32)
        table.add_column(no_wrap=True, overflow="crop", ratio=1)
        for name, row in list(self._rows.items()):
            table.add_row(self._spinner if row.running else "", Text(flat(name), "bold"), row.words())
        return table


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
        elif event.is_step or event.state in ("working", "paused"):
            show(event)

    return listen


class Lines:
    def __init__(self) -> None:
        self._started: dict[str, float] = {}

    def show(self, event: Progress) -> None:
        words: str = event.state
        if event.state == "working":
            return
        if event.state == "paused":
            words = event.detail
        elif event.state == "started":
            self._started[event.turn] = time.monotonic()
            words = _doing(event)
        elif event.state == "failed":
            words = f"failed: {event.detail}"
        elif event.state == "waiting":
            words = "waits for an answer"
        elif event.turn in self._started:
            words = f"finished in {time.monotonic() - self._started.pop(event.turn):.1f} s"
        say("  " + squeezed(f"{event.who}: {words}"))
