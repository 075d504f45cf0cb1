"""The workers that serve a store, and which of them may take a run's jobs.

A queue is named after all that a client and a worker must have in common, so a worker that differs is never
offered a job. Each keeps a card in the store, locked while it lives, so a client can say what differs.
"""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from demur.cases.project import Project
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.model import Frozen
from demur.system.files import user_state_dir, write_atomically
from demur.system.locks import is_locked, locked
from demur.system.signing import sign


class Card(Frozen):
    version: str
    store: str
    key: str
    """A signature, which shows whether two machines have one key."""
    seats: dict[str, str]
    """A digest of each seat's table, and of the panel."""

    @property
    def queue(self) -> str:
        return f"demur-{_digest(self.model_dump())}"

    def differences(self, theirs: "Card") -> Iterator[str]:
        if theirs.version != self.version:
            yield f"runs demur {theirs.version}, not {self.version}"
        if theirs.store != self.store:
            yield f"has the store at {theirs.store}, not at {self.store}"
        if theirs.key != self.key:
            yield f"has another key (copy {user_state_dir() / 'machine.key'} to its machine)"
        if unlike := sorted({name for name, _ in self.seats.items() ^ theirs.seats.items()}):
            yield f"differs in the config of {', '.join(unlike)}"


def card_of(project: Project) -> Card:
    if not (key := sign(b"demur worker")):
        raise DemurError(
            "workers need machine.key, which cannot be kept. Set XDG_STATE_HOME to a writable folder."
        )
    seats = {
        f"seat {name}": _digest(each.model_dump(mode="json")) for name, each in project.config.seats.items()
    }
    seats["the panel"] = _digest(project.config.panel)
    return Card(version=version("demur"), store=os.path.realpath(project.store.root), key=key, seats=seats)


def shared_folder(store: Store) -> Path:
    """Among the cases, where git ignores it and only the store's owner may write."""
    return store.root / "cases" / ".temporal"


def new_name() -> str:
    return f"{os.getpid()}-{os.urandom(3).hex()}@{socket.gethostname()}"


class Roster:
    def __init__(self, store: Store) -> None:
        self._folder = shared_folder(store) / "workers"

    @contextmanager
    def enrolled(self, name: str, card: Card) -> Iterator[None]:
        path = self._folder / f"{name}.json"
        self._folder.mkdir(parents=True, exist_ok=True)
        with locked(path.with_suffix(".lock")):
            try:
                write_atomically(path, card.model_dump_json().encode())
                yield
            finally:
                path.unlink(missing_ok=True)
                with suppress(OSError):
                    path.with_suffix(".lock").unlink()

    def is_alive(self, name: str) -> bool:
        return is_locked(self._folder / f"{name}.lock")

    def alive(self) -> dict[str, Card]:
        cards = {}
        for path in sorted(self._folder.glob("*.json")):
            with suppress(OSError, ValueError):
                if self.is_alive(path.stem):
                    cards[path.stem] = Card.model_validate_json(path.read_bytes())
        return cards


def _digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
