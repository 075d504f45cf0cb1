"""The parts of the screen that show the debate. They hold no rule: each draws the state that it is given."""

from rich.text import Text
from textual.containers import Grid, VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from demur.features.debate.protocol.outcome import Debate, Speech
from demur.features.debate.tui import text as wording

NARROWEST_POSITION = 25


class Position(Widget):
    """A seat's name over as much of its position as fits."""

    words = (Text(), Text())

    def render(self) -> Text:
        width, height = max(self.size.width, 2), max(self.size.height - 1, 1)
        head, body = self.words[0].copy(), list(self.words[1].wrap(self.app.console, width))
        head.truncate(width, overflow="ellipsis")
        if len(body) > height:
            last = body[height - 1]
            last.rstrip()
            last.truncate(width - 1)
            last.append("…")
        return wording.lines(head, *body[:height])


class Positions(Grid):
    def show(self, debate: Debate) -> None:
        if not debate.seats:
            return
        cards = list(self.query(Position))
        if not cards:
            self.mount_all(cards := [Position() for _ in debate.seats])
        for card, debater in zip(cards, debate.seats, strict=True):
            card.words = wording.position(debate, debater.seat)
            card.styles.border_left = ("outer", wording.colour(debate, debater.seat))
            card.refresh()
        width, height = self.app.size
        rows = -(-len(cards) // max(width // NARROWEST_POSITION, 1))
        self.styles.grid_size_columns = -(-len(cards) // rows)
        self.styles.height = rows * max(2, min(5, height // 4 // rows))


class Turn(Static):
    def __init__(self, debate: Debate, speech: Speech) -> None:
        super().__init__(wording.speech(debate, speech))
        self.number = speech.number

    def on_click(self) -> None:
        self.query_ancestor(Turns).choose(self.number)


class Turns(VerticalScroll, can_focus=False):
    """It follows the newest words until the chair chooses a turn or scrolls back."""

    def __init__(self) -> None:
        self._tail = Static(id="tail")
        super().__init__(self._tail)
        self._cards: dict[int, Turn] = {}
        self.chosen: int | None = None

    def show(self, debate: Debate) -> None:
        for speech in debate.turns:
            if speech.number not in self._cards:
                self._cards[speech.number] = Turn(debate, speech)
                self.mount(self._cards[speech.number], before=self._tail)

    def end_with(self, text: Text | None) -> None:
        """The turn being written, or the conclusion."""
        self._tail.display = text is not None
        self._tail.update(text or "")

    def show_conclusion(self) -> None:
        """From its first line, once it has been laid out."""

        def scroll() -> None:
            if self._tail.size.height > self.size.height:
                self.anchor(False)
                self.scroll_to(y=self._tail.virtual_region.y, animate=False)

        self.anchor()
        self.set_timer(0.1, lambda: self.call_after_refresh(scroll))

    def step(self, by: int) -> None:
        if self.chosen is not None:
            self.choose(max(1, self.chosen + by))
        elif by < 0:
            self.choose(len(self._cards))
        else:
            self.scroll_down(animate=False)

    def choose(self, number: int | None) -> None:
        self.chosen = number if number in self._cards else None
        for card in self._cards.values():
            card.set_class(card.number == self.chosen, "chosen")
        self.anchor(self.chosen is None)
        if self.chosen is not None:
            card = self._cards[self.chosen]
            self.scroll_to_widget(card, animate=False, top=card.size.height >= self.size.height)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        # An anchor would otherwise push a short transcript to the foot of the pane.
        if new_value < 0:
            self.scroll_y = 0
        else:
            super().watch_scroll_y(old_value, new_value)
