"""What a client and its workers share through the store: who works, the jobs, the budget and the limits.

A queue is named after all that a client and a worker must have in common, so a worker that differs is never
offered a job. Each keeps a card in the store, locked while it lives, so a client can say what differs.

A worker believes only what is signed with its own key, and works only while the client holds the run's lock.
So a client that is stopped, however rudely, stops the spending too.

The system drops a dead worker's locks. Its places are then free, and whatever it had set aside counts as
spent, since those calls may have been billed.
"""

import asyncio
import json
import os
import random
import re
import shutil
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from demur.cases.budget import Allowance, Budget
from demur.cases.project import Project
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.seat import Seat
from demur.system.files import user_state_dir, write_atomically
from demur.system.locks import is_locked, locked
from demur.system.signing import is_ours, sign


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
        f"seat {name}": _digest(seat.model_dump(mode="json")) for name, seat in project.config.seats.items()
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


KEPT_SECONDS = 3600
"""Workers may still be tidying up in the folder of a run that was interrupted."""

_RUN = re.compile(r"[0-9a-f]{16}")


class Posting:
    def __init__(self, store: Store, run: str) -> None:
        if not _RUN.fullmatch(run):
            raise DemurError("the ticket names no run. Start jobs with demur batch or demur eval.")
        self.run = run
        self.folder = shared_folder(store) / "runs" / run

    @property
    def is_open(self) -> bool:
        return is_locked(self.folder / "client.lock")

    def write(self, name: str, content: dict[str, Any]) -> None:
        body = json.dumps(content).encode()
        write_atomically(self.folder / name, sign(self._as_signed(name, body)).encode() + b"\n" + body)

    def read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            signature, _, body = path.read_bytes().partition(b"\n")
        except OSError as error:
            raise DemurError(
                f"cannot read {path}: {error.strerror}. Check that the store is shared."
            ) from None
        if not is_ours(self._as_signed(name, body), signature.decode(errors="replace")):
            raise DemurError(f"{path} is not signed with this machine's key. Run the same command again.")
        content: dict[str, Any] = json.loads(body)
        return content

    def _as_signed(self, name: str, body: bytes) -> bytes:
        return f"demur run {self.run} {name}\n".encode() + body


@contextmanager
def posted(store: Store) -> Iterator[Posting]:
    posting = Posting(store, os.urandom(8).hex())
    posting.folder.mkdir(parents=True)
    for folder in posting.folder.parent.iterdir():
        with suppress(OSError, DemurError):
            if (
                time.time() - folder.stat().st_mtime > KEPT_SECONDS
                and not Posting(store, folder.name).is_open
            ):
                shutil.rmtree(folder)
    with locked(posting.folder / "client.lock"):
        yield posting
    shutil.rmtree(posting.folder, ignore_errors=True)


POLL_SECONDS = 0.05


@asynccontextmanager
async def place_in(folder: Path, limit: str, places: int) -> AsyncIterator[None]:
    """Wait until one of the limit's places is free, and hold it."""
    stem = limit.encode().hex()
    with ExitStack() as stack:
        while not any(_took(stack, folder / f"{stem}-{place}.lock") for place in range(places)):
            # At random, so that no worker always looks just after another.
            await asyncio.sleep(random.uniform(0, 2 * POLL_SECONDS))
        yield


def _took(stack: ExitStack, path: Path) -> bool:
    with suppress(TimeoutError):
        stack.enter_context(locked(path, patience=0))
        return True
    return False


class Ledger(BaseModel):
    spent: float = 0.0
    set_aside: dict[str, dict[int, float]] = {}
    """The worst case of each running call, by worker."""


class SharedBudget(Budget):
    def __init__(self, limit: float, path: Path, worker: str, is_alive: Callable[[str], bool]) -> None:
        super().__init__(limit)
        self._path, self._worker, self._is_alive = path, worker, is_alive

    @asynccontextmanager
    async def allow(self, seat: Seat, input_tokens: int, output_tokens: int) -> AsyncIterator[Allowance]:
        while (allowance := self._reserve(seat, input_tokens, output_tokens)) is None:
            await asyncio.sleep(4 * POLL_SECONDS)
        try:
            yield allowance
        finally:
            with self._ledger() as ledger:
                ledger.set_aside[self._worker].pop(id(allowance), None)
                ledger.spent += allowance.cost

    def extend(self, allowance: Allowance, cost: float) -> bool:
        with self._ledger() as ledger:
            fits = super().extend(allowance, cost)
            ledger.set_aside[self._worker][id(allowance)] = allowance.cost
        return fits

    def _reserve(self, seat: Seat, input_tokens: int, output_tokens: int) -> Allowance | None:
        """None while running calls may yet leave enough."""
        with self._ledger() as ledger:
            worst = seat.worst_price(input_tokens, output_tokens)
            if worst and worst > self._left():
                if self._set_aside:
                    return None
                output_tokens = self._affordable(seat, input_tokens, output_tokens)
            allowance = Allowance(output_tokens, seat.worst_price(input_tokens, output_tokens) or 0.0)
            ledger.set_aside[self._worker][id(allowance)] = allowance.cost
        return allowance

    @contextmanager
    def _ledger(self) -> Iterator[Ledger]:
        """Within the block, the base class reckons with every worker's calls."""
        with locked(self._path.with_suffix(".lock")):
            before = self._path.read_bytes() if self._path.exists() else b"{}"
            ledger = Ledger.model_validate_json(before)
            for worker in ledger.set_aside.keys() - {self._worker}:
                if not self._is_alive(worker):
                    ledger.spent += sum(ledger.set_aside.pop(worker).values())
            ledger.set_aside.setdefault(self._worker, {})
            self.spent = ledger.spent
            self._set_aside = [
                Allowance(0, cost) for own in ledger.set_aside.values() for cost in own.values()
            ]
            yield ledger
            if (after := ledger.model_dump_json().encode()) != before:
                write_atomically(self._path, after)
