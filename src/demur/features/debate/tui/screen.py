"""The terminal screen of a debate. It draws the latest outcome, and sends each steer through the API.

The case runs in one task at a time. Leaving the screen cancels that task and waits for it, so that no seat
keeps running and the case can be resumed.
"""

import asyncio
import shlex
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.theme import Theme
from textual.widgets import Static

from demur.cases import api
from demur.cases.outcome import Outcome
from demur.cases.progress import Listener, Progress
from demur.cases.project import PathLike
from demur.errors import DemurError
from demur.features.debate.protocol.outcome import CHAIR, Debate
from demur.features.debate.tui import text as wording
from demur.features.debate.tui.form import Form, Question, Reply, build_question, build_reply
from demur.features.debate.tui.panes import Positions, Turns
from demur.features.debate.tui.text import BAD, GOLD, QUIET, keys, lines, said
from demur.text import listed, squeezed


@dataclass
class StoredCase:
    config: PathLike | None
    store: PathLike | None
    cwd: PathLike | None
    id: str = ""
    """Empty until the case has opened."""

    @property
    def flags(self) -> list[str]:
        """What a command needs in order to find the case."""
        given = {"--config": self.config, "--store": self.store}
        return [word for flag, path in given.items() if path for word in (flag, str(path))]

    async def steer(self, reply: Reply, progress: Listener) -> Outcome:
        return await api.answer_async(
            self.id, CHAIR, reply, config=self.config, store=self.store, cwd=self.cwd, progress=progress
        )

    async def resume(self, progress: Listener) -> Outcome:
        return await api.resume_async(
            self.id, config=self.config, store=self.store, cwd=self.cwd, progress=progress
        )

    def show(self) -> Outcome | None:
        return api.show(self.id, store=self.store, cwd=self.cwd) if self.id else None


Start = Callable[[Listener], Awaitable[Outcome]]

THEME = Theme("demur", GOLD, foreground="#d5daea", background="#15171f", surface="#1c1f2b", panel="#262a3b")
STEERS = {
    "p": "direct",
    "c": "challenge",
    "i": "interject",
    "s": "source",
    "m": "met",
    "e": "end",
    "d": "decide",
}
FIRST_KEYS = (
    ("enter", "accept"),
    ("p", "pick speaker"),
    ("c", "challenge"),
    ("i", "interject"),
    ("s", "add source"),
)
SECOND_KEYS = (("m", "mark met"), ("e", "end"), ("d", "decide"))
ALWAYS = (("↑↓", "choose a turn"), ("[ ]", "ledger"), ("q", "quit"))
DOING = {"referee": "is choosing who speaks", "synthesis": "is writing the synthesis"}


class DebateScreen(App[None], inherit_bindings=False):
    CSS_PATH = "screen.tcss"
    TITLE = "demur debate"
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "go"),
        Binding("escape", "cancel"),
        Binding("ctrl+c,ctrl+q", "quit", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("q", "quit"),
        Binding("r", "resume"),
        Binding("up,k", "step(-1)"),
        Binding("down,j", "step(1)"),
        Binding("left_square_bracket", "ledger(-1)"),
        Binding("right_square_bracket", "ledger(1)"),
        # With priority a form opens before the next key is routed, so fast typing lands in it.
        *(Binding(key, f"ask('{steer}')", priority=True) for key, steer in STEERS.items()),
    ]

    def __init__(self, start: Start, case: StoredCase) -> None:
        super().__init__()
        self.case = case
        self.debate = Debate(verdict="incomplete", complete=False)
        self.failure: Exception | None = None
        """What the caller must raise once the terminal is its own again."""
        self.busy = True
        self._start = start
        self._work: asyncio.Task[None] | None = None
        self._under_way: dict[str, Progress] = {}
        self._written = ""
        self._leaving = False
        self._turns, self._form, self._positions = Turns(), Form(), Positions()
        self._texts = {
            name: Static(id=name, markup=False)
            for name in ("question", "meter", "tally", "ledger", "status", "problem", "keys")
        }
        self._entries = VerticalScroll(self._texts["ledger"], id="entries", can_focus=False)

    def compose(self) -> ComposeResult:
        texts = self._texts
        yield Horizontal(texts["question"], texts["meter"], id="top")
        yield self._positions
        yield Horizontal(self._turns, Vertical(texts["tally"], self._entries, id="side"), id="middle")
        yield Vertical(texts["status"], self._form, texts["problem"], texts["keys"], id="foot")

    def on_mount(self) -> None:
        self.register_theme(THEME)
        self.theme = THEME.name
        self._turns.anchor()
        self._begin(self._start)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    async def on_unmount(self) -> None:
        self._leaving = True
        if self._work:
            self._work.cancel()
            await asyncio.wait([self._work])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._form.asked is None or action not in {"ask", "resume", "step"}

    def action_step(self, by: int) -> None:
        self._turns.step(by)

    def action_page(self, by: int) -> None:
        (self._turns.scroll_page_up if by < 0 else self._turns.scroll_page_down)(animate=False)

    def action_ledger(self, by: int) -> None:
        self._entries.scroll_relative(y=by * max(self._entries.size.height - 1, 1), animate=False)

    def action_cancel(self) -> None:
        if self._form.asked is None:
            self._turns.choose(None)
        self._form.close()
        self._show_problem(None)

    def action_resume(self) -> None:
        if not self.busy and not self.debate.closed:
            self._begin(self.case.resume)

    def action_ask(self, steer: str) -> None:
        if self.debate.closed or not self.debate.turns:
            return
        try:
            self._form.open(build_question(steer, self.debate, self._turns.chosen))
            self._show_problem(None)
        except DemurError as error:
            self._show_problem(str(error))

    def action_go(self) -> None:
        asked = self._form.asked
        if asked is None:
            if self._is_chairs_turn():
                self._begin(partial(self.case.steer, {"action": "accept"}))
            return
        if not self._is_chairs_turn():
            self._show_problem("The debate is not waiting for you. Press enter again when it is.")
            return
        text = self._form.text
        try:
            reply = build_reply(asked, self._form.picked, text, Path(self.case.cwd or ".").resolve())
        except DemurError as error:
            self._show_problem(str(error))
            return
        self._form.close()
        self._begin(partial(self.case.steer, reply), (asked, text))

    def _is_chairs_turn(self) -> bool:
        return not self.busy and any(pending.seat == CHAIR for pending in self.debate.waiting)

    def _begin(self, work: Start, sent: tuple[Question, str] | None = None) -> None:
        self.busy = True
        self._turns.choose(None)
        self._show_problem(None)
        self._work = asyncio.create_task(self._run_step(work, sent))

    async def _run_step(self, work: Start, sent: tuple[Question, str] | None) -> None:
        before = len(self.debate.steers)
        problem = None
        try:
            self._take(await work(self._handle_progress))
        except Exception as error:
            if not (isinstance(error, DemurError) and self.case.id):
                self.failure = error
                self.exit()
                return
            problem = str(error)
            with suppress(DemurError):
                self._take(await asyncio.to_thread(self.case.show))
        new = self.debate.steers[before:] if sent else ()
        if sent and new and not new[-1].refused:
            self._form.forget(sent[0].steer, sent[1])
        elif sent and self._form.asked is None and not self.debate.closed:
            self._form.open(sent[0])
        self.busy, self._written = False, ""
        self._under_way.clear()
        self._draw()
        self._show_problem(problem or (new[-1].refused if new else None))
        if self.debate.closed:
            self._turns.show_conclusion()

    def _take(self, outcome: Outcome | None) -> None:
        if outcome is None:
            return
        if not isinstance(outcome, Debate):
            raise DemurError(f"case {outcome.case} is not a debate. Run: demur show {outcome.case}")
        self.case.id = outcome.case or self.case.id
        if len(outcome.turns) != len(self.debate.turns):
            self._written = ""
        self.debate = outcome

    def _handle_progress(self, event: Progress) -> None:
        self.case.id = event.case
        if self._leaving or event.state in ("working", "paused"):
            return
        if event.state == "writing":
            self._written = event.detail
            self._draw_tail()
            return
        if event.state == "changed":
            self._take(event.outcome)
        elif event.state == "opened" and not self.debate.question:
            self.debate = self.debate.model_copy(update={"question": event.detail})
        elif event.state == "started":
            self._under_way[event.turn] = event
        else:
            self._under_way.pop(event.turn, None)
        self._draw()

    def _show_problem(self, problem: str | None) -> None:
        self._texts["problem"].display = bool(problem)
        self._texts["problem"].update(said((f"✗ {problem}" if problem else "", BAD)))
        self._draw_foot()

    def _draw(self) -> None:
        debate, texts, width = self.debate, self._texts, self.size.width
        meter = wording.meter(debate)
        room = max(2 * (width - meter.cell_len - 10), 20)
        texts["question"].update(said(squeezed(debate.question, room)))
        texts["meter"].update(meter)
        texts["tally"].update(wording.tally(debate))
        texts["ledger"].update(wording.ledger(debate, width * 3 // 4))
        self._positions.show(debate)
        self._turns.show(debate)
        self._draw_tail()
        self._draw_foot()

    def _draw_tail(self) -> None:
        debate, now = self.debate, self.debate.speaking
        tail = None
        if debate.closed:
            tail = wording.conclusion(debate)
        elif self.busy and now and now.speaker:
            head = wording.heading(debate, len(debate.turns) + 1, now.speaker, now.move, now.target)
            tail = lines(head, said(self._written, ("▌", GOLD)))
        elif not debate.turns:
            tail = said(("Each seat answers alone. The answers appear together.", QUIET))
        self._turns.end_with(tail)

    def _draw_foot(self) -> None:
        ready = self._is_chairs_turn()
        if self._form.asked:
            legend = self._form.legend()
        elif self.debate.closed:
            legend = keys(*ALWAYS)
        elif self.busy or ready:
            second = keys(*SECOND_KEYS, enabled=ready) + Text("  ") + keys(*ALWAYS)
            legend = Text("  " if self.size.width >= 150 else "\n").join(
                [keys(*FIRST_KEYS, enabled=ready), second]
            )
        else:
            legend = keys(("r", "resume"), *ALWAYS)
        self._texts["keys"].update(legend)
        self._texts["status"].display = not (ready and self._form.asked)
        self._texts["status"].update(self._status())

    def _status(self) -> Text:
        debate = self.debate
        if self.busy:
            events = list(self._under_way.values())
            if not events:
                return said(("Working…", QUIET))
            doing = "are writing" if events[1:] else DOING.get(events[0].kind, "is writing")
            return said((f"{listed([event.seat for event in events])} {doing}…", QUIET))
        if debate.closed:
            return said(("The debate is closed.", "bold"), (" Quit to see the report.", QUIET))
        if self._is_chairs_turn():
            return wording.suggestion(debate, debate.suggestion) if debate.suggestion else said("Your turn.")
        if not debate.waiting:
            return said("The debate has stopped. Nothing recorded is lost.")
        seats = list(dict.fromkeys(pending.seat for pending in debate.waiting))
        command = shlex.join(["demur", "answer", debate.case, "--seat", seats[0], "FILE", *self.case.flags])
        return said(
            (f"Waiting for {listed(seats)}.", f"bold {GOLD}"), " Answer elsewhere, then press r:\n", command
        )


def run_screen(
    start: Start, *, config: PathLike | None, store: PathLike | None, cwd: PathLike | None = None
) -> Outcome | None:
    """`start` opens or resumes a debate. Gives the case as it was left, or None if it never opened."""
    case = StoredCase(config, store, cwd)
    screen = DebateScreen(start, case)
    # Not `asyncio.run`, which would wait for a thread that is downloading a model.
    loop = asyncio.new_event_loop()
    before = {number: signal.getsignal(number) for number in _signals()}
    try:
        for number in before:
            loop.add_signal_handler(number, screen.exit)
        loop.run_until_complete(screen.run_async())
        loop.run_until_complete(loop.shutdown_asyncgens())
    finally:
        loop.close()
        for number, handler in before.items():
            signal.signal(number, handler)
    if screen.failure:
        raise screen.failure
    return case.show()


def _signals() -> list[signal.Signals]:
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        return []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    return [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
