"""What the chair is asked for each steer, and the reply that their entries make."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from demur.errors import DemurError
from demur.features.debate.protocol.outcome import CHAIR, MOVES, Debate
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


def question(steer: str, debate: Debate, chosen: int | None) -> Question:
    """`chosen` is the turn that the chair has picked out, if any."""
    if steer == "direct":
        return _direct(debate, chosen)
    if steer == "challenge":
        return _challenge(debate, chosen)
    if steer == "met":
        unmet = [each for each in debate.ledger.demands if not each.met]
        if not unmet:
            raise DemurError("No demand for evidence is unmet.")
        demands = Options("meets", {each.id: f"{each.id} {squeezed(each.text, 55)}" for each in unmet})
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


def reply(asked: Question, picked: Reply, text: str, folder: Path) -> Reply:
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
    paths = [folder / os.path.expanduser(each) for each in names]  # noqa: PTH111 - Path's raises on ~nobody
    return next(filter(os.path.exists, paths), paths[0])


def _direct(debate: Debate, chosen: int | None) -> Question:
    next_up = debate.suggestion
    speaker, move, target = (next_up.speaker, next_up.move, next_up.target) if next_up else (None,) * 3
    turns: dict[str | int, str] = {
        each.number: f"#{each.number} {each.seat}" for each in debate.turns if not each.failed
    }
    options = (
        Options("speaker", {each.seat: each.seat for each in debate.seats}, speaker),
        Options("move", {each: each for each in MOVES}, move),
        Options("target", turns, chosen or target or max(turns, default=None)),
    )
    return Question("direct", "Pick who speaks, and how", None, options, {"action": "direct"})


def _challenge(debate: Debate, chosen: int | None) -> Question:
    open_to_it = {each.number: each for each in debate.turns if not each.failed and each.seat != CHAIR}
    turn = open_to_it.get(chosen or max(open_to_it, default=0))
    if turn is None:
        raise DemurError("Choose a turn in which a seat spoke, with ↑ and ↓.")
    title = f"Challenge #{turn.number} {turn.seat}: “{squeezed(turn.text, 45)}”"
    fixed: Reply = {"action": "challenge", "target": turn.number}
    moves = Options("move", {each: each for each in MOVES}, "ground")
    return Question("challenge", title, "Your objection. Leave it empty to ask for support.", (moves,), fixed)
