"""The form in which the chair composes a steer: its questions, its widgets and the reply that it makes.

Typed text is kept, for each kind of steer, until the case has accepted it.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widget import Widget
from textual.widgets import Static, TextArea

from demur.errors import DemurError
from demur.features.debate.protocol.outcome import CHAIR, MOVES, Debate
from demur.features.debate.tui.text import GOLD, QUIET, keys, said
from demur.reports.text import plain
from demur.subjects.repo.documents import name_of
from demur.system.files import read_text
from demur.text import squeezed

Reply = dict[str, str | int]


@dataclass(frozen=True)
class Options:
    field: str
    labels: Mapping[str | int, str]
    first: str | int | None = None


@dataclass(frozen=True)
class Question:
    steer: str
    title: str
    hint: str | None = None
    """What to type. None when nothing is typed."""
    options: tuple[Options, ...] = ()
    fixed: Reply = field(default_factory=dict)


def build_question(steer: str, debate: Debate, chosen: int | None) -> Question:
    """`chosen` is the turn that the chair has picked out, if any."""
    if steer == "direct":
        return _direct(debate, chosen)
    if steer == "challenge":
        return _challenge(debate, chosen)
    if steer == "met":
        unmet = [demand for demand in debate.ledger.demands if not demand.met]
        if not unmet:
            raise DemurError("No demand for evidence is unmet.")
        demands = Options(
            "meets", {demand.id: f"{demand.id} {squeezed(demand.text, 55)}" for demand in unmet}
        )
        return Question(
            steer, "Mark a demand met", "What meets it? (optional)", (demands,), {"action": "interject"}
        )
    title, hint = {
        "interject": ("Interject", "Every seat will read this."),
        "source": ("Add a source that the seats can quote", "The path of a text file"),
        "end": (f"End the debate, and have {debate.synthesizer} write the synthesis?", None),
        "decide": ("Close with your own decision, and no synthesis", "What have you decided?"),
    }[steer]
    return Question(steer, title, hint, fixed={"action": steer})


def build_reply(asked: Question, picked: Reply, text: str, folder: Path) -> Reply:
    made = asked.fixed | picked
    if asked.hint is None:
        return made
    if not text.strip():
        if asked.steer in ("challenge", "met"):
            return made
        raise DemurError("Type something first, or press esc.")
    if asked.steer != "source":
        return made | {"text": text.strip()}
    path = _path(text.strip(), folder)
    return made | {"name": name_of(path, folder), "text": read_text(path, "source")}


def _path(typed: str, folder: Path) -> Path:
    """A file dropped on a terminal arrives in quotes, or with its spaces escaped."""
    names = (typed, typed.strip("'\""), typed.replace("\\ ", " "))
    paths = [folder / os.path.expanduser(name) for name in names]  # noqa: PTH111 - Path's raises on ~nobody
    return next(filter(os.path.exists, paths), paths[0])


def _direct(debate: Debate, chosen: int | None) -> Question:
    next_up = debate.suggestion
    speaker, move, target = (next_up.speaker, next_up.move, next_up.target) if next_up else (None,) * 3
    turns: dict[str | int, str] = {
        turn.number: f"#{turn.number} {turn.seat}" for turn in debate.turns if not turn.failed
    }
    options = (
        Options("speaker", {debater.seat: debater.seat for debater in debate.seats}, speaker),
        Options("move", {move: move for move in MOVES}, move),
        Options("target", turns, chosen or target or max(turns, default=None)),
    )
    return Question("direct", "Pick who speaks, and how", None, options, {"action": "direct"})


def _challenge(debate: Debate, chosen: int | None) -> Question:
    open_to_it = {turn.number: turn for turn in debate.turns if not turn.failed and turn.seat != CHAIR}
    turn = open_to_it.get(chosen or max(open_to_it, default=0))
    if turn is None:
        raise DemurError("Choose a turn in which a seat spoke, with ↑ and ↓.")
    title = f"Challenge #{turn.number} {turn.seat}: “{squeezed(turn.text, 45)}”"
    fixed: Reply = {"action": "challenge", "target": turn.number}
    moves = Options("move", {move: move for move in MOVES}, "ground")
    return Question("challenge", title, "Your objection. Leave it empty to ask for support.", (moves,), fixed)


LABELS = {"speaker": "Speaker", "move": "Move", "target": "Answers", "meets": "Demand"}
MOST_OPTIONS = 3


class Choice(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "step(-1)"),
        Binding("right", "step(1)"),
        Binding("up", "app.focus_previous"),
        Binding("down", "app.focus_next"),
    ]
    options = Options("move", {})
    value: str | int = ""

    def offer(self, options: Options) -> None:
        self.options = options
        self.value = next((value for value in options.labels if value == options.first), "")
        self.value = self.value or next(iter(options.labels), "")
        self.refresh()

    def action_step(self, by: int) -> None:
        if values := list(self.options.labels):
            self.value = values[(values.index(self.value) + by) % len(values)]
            self.refresh()

    def render(self) -> Text:
        labels = self.options.labels
        lead = said((f"{'▸' if self.has_focus else ' '} {LABELS[self.options.field]:8}", GOLD))
        shown = [
            (f" {label} ", "bold reverse" if value == self.value else QUIET)
            for value, label in labels.items()
        ]
        row = lead + said(*shown)
        if row.cell_len <= self.size.width or not labels:
            return row
        return lead + said("◂ ", (f" {labels[self.value]} ", "bold reverse"), " ▸")


class Entry(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+j,shift+enter", "new_line")]

    def action_new_line(self) -> None:
        self.insert("\n")

    def on_key(self, event: events.Key) -> None:
        """Enter goes through this queue, so that it cannot overtake the letters typed before it."""
        if event.key == "enter":
            event.stop().prevent_default()
            self.app.call_later(self.app.run_action, "go")

    def on_paste(self, event: events.Paste) -> None:
        event.text = plain(event.text.replace("\r\n", "\n").replace("\r", "\n"))


class Form(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.asked: Question | None = None
        self._drafts: dict[str, str] = {}
        self._choices = [Choice() for _ in range(MOST_OPTIONS)]
        self._entry = Entry(compact=True, highlight_cursor_line=False)
        self._title = Static()

    def compose(self) -> ComposeResult:
        yield from (self._title, *self._choices, self._entry)

    @property
    def text(self) -> str:
        return self._entry.text

    @property
    def picked(self) -> Reply:
        return {choice.options.field: choice.value for choice in self._choices if choice.display}

    def open(self, asked: Question) -> None:
        self.asked, self.display = asked, True
        self._title.update(said((asked.title, f"bold {GOLD}")))
        for number, choice in enumerate(self._choices):
            choice.display = number < len(asked.options)
            if choice.display:
                choice.offer(asked.options[number])
        self._entry.display = asked.hint is not None
        self._entry.placeholder = asked.hint or ""
        self._entry.load_text(self._drafts.get(asked.steer, ""))
        self._entry.move_cursor(self._entry.document.end)
        # At once, or the first letters of a quick typist would be lost.
        if asked.hint:
            self.screen.set_focus(self._entry)
        else:
            self.screen.set_focus(self._choices[0] if asked.options else None)

    def close(self) -> None:
        if self.asked:
            self._drafts[self.asked.steer] = self.text
        self.asked, self.display = None, False
        self.screen.set_focus(None)

    def forget(self, steer: str, sent: str) -> None:
        if self._drafts.get(steer) == sent:
            del self._drafts[steer]

    def legend(self) -> Text:
        pairs = [("enter", "send"), ("esc", "back")]
        if self.asked and self.asked.options:
            pairs += [("tab", "next field"), ("←→", "change it")]
        if self.asked and self.asked.hint:
            pairs.append(("ctrl+j", "new line"))
        return keys(*pairs)
