"""A channel's files: where they are, what its config says, how they are written, and the lock for writers.

The shared files have the names that PyPI `debate` gives them. What demur adds is in one side folder, which
that tool ignores.

The lock, shared with `debate`, is a file that exists while someone writes. It cannot show that its holder
has died, so demur first takes a kernel lock (on the file `gate`) and then signs the lock file. Whoever has
the kernel lock and finds that signature knows that the holder is dead. An unsigned lock is another tool's,
and is respected for its whole lease.
"""

import json
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demur.features.channel.models import Refused
from demur.subjects.repo.own_channels import note_channel_files
from demur.system import locks
from demur.system.atomic import replace_contents

SLUG = re.compile(r"[a-z0-9][a-z0-9-]*")
DEFAULT_CAP = 12
FORMAT = 1
"""A config with no `demur_format` is in the first. None is written, so the file stays that of `debate`."""
_IGNORE = "# Commit the chain with the log. The rest belongs to one machine.\n*\n" + "".join(
    f"!{name}\n" for name in (".gitignore", "chain.jsonl", "head.json", "default", "set-aside-*")
)


class Layout:
    def __init__(self, root: Path, name: str | None) -> None:
        prefix = f"{name}." if name else ""
        self.root = root
        self.name = name
        self.stem = name or "CHANNEL"
        self.config = root / f"{prefix}debate.json"
        self.log = root / (f"{name}.channel.md" if name else "CHANNEL.md")
        self.signal = root / f"{prefix}signal.json"
        self.lock = root / f"{name or ''}.lock"
        self.archive = root / "archive"
        self.index = self.archive / (f"{name}-INDEX.md" if name else "INDEX.md")
        self.side = root / f"{self.stem}.demur"
        self.chain = self.side / "chain.jsonl"
        self.head = self.side / "head.json"
        self.intent = self.side / "intent.json"
        self.default = self.side / "default"
        self.migration = self.side / "migration"

    def archives(self) -> list[Path]:
        """Oldest month first."""
        return sorted(self.archive.glob(f"{self.stem}-[0-9][0-9][0-9][0-9]-[0-9][0-9].md"))

    def files(self) -> list[Path]:
        """Those that git does not ignore, but none in a linked folder, which may hold the user's files."""
        side = [self.side / ".gitignore", self.chain, self.head, self.default]
        # Until there is an archive, a file with the index's name is the user's.
        archived = [self.index, *archives] if (archives := self.archives()) else []
        below = [path for path in (*archived, *side) if not path.parent.is_symlink()]
        return [self.config, self.log, self.signal, *below]

    def make_side(self) -> None:
        with suppress(FileExistsError):
            self.side.mkdir()
            (self.side / ".gitignore").write_text(_IGNORE, encoding="utf-8")


@dataclass(frozen=True, slots=True)
class Settings:
    parties: tuple[str, str]
    supervisor: str
    thread_cap: int
    project: Path | None
    brokered: bool


def check_slug(value: object, what: str) -> None:
    if not isinstance(value, str) or not SLUG.fullmatch(value):
        raise Refused(f"{what} {value!r} is not a slug. Use lower-case letters, digits and dashes.")


def as_settings(config: dict[str, Any]) -> Settings:
    parties, supervisor = config.get("parties"), config.get("supervisor")
    cap, project = config.get("thread_cap", DEFAULT_CAP), config.get("project")
    version = config.get("managed_version")
    if not isinstance(parties, list) or len(parties) != 2 or parties[0] == parties[1]:
        raise Refused(f"a channel needs two different parties, not {parties!r}. Name two: claude,codex.")
    for party in parties:
        check_slug(party, "party")
    check_slug(supervisor, "supervisor")
    if supervisor in parties:
        raise Refused(f"the supervisor {supervisor!r} is also a party. Give the supervisor a third name.")
    if not isinstance(cap, int) or cap < 2:
        raise Refused(f"the thread cap is {cap!r}. Use a whole number, 2 or more.")
    if version not in (None, 1, 2):
        raise Refused(f"managed_version is {version!r}. Use 1 (parties post) or 2 (brokered).")
    if not isinstance(project, str | None):
        raise Refused(f"project is {project!r}. Use the path of the repository.")
    home = Path(project) if project else None
    return Settings((parties[0], parties[1]), str(supervisor), cap, home, version == 2)


def read_config(layout: Layout) -> dict[str, Any]:
    try:
        config = json.loads(layout.config.read_bytes())
    except (ValueError, RecursionError) as error:
        raise Refused(f"{layout.config} is not JSON ({error}). Repair or restore it.") from None
    if not isinstance(config, dict):
        raise Refused(f"{layout.config} is not a JSON object. Repair or restore it.")
    if isinstance(version := config.get("demur_format"), int) and version > FORMAT:
        raise Refused(
            f"{layout.config} is in format {version}, and this demur reads {FORMAT}. Upgrade demur."
        )
    return config


def read_settings(layout: Layout) -> Settings:
    config = read_config(layout)
    if layout.name and config.get("name") != layout.name:
        raise Refused(f"{layout.config} has the name {config.get('name')!r}. Set it to {layout.name!r}.")
    try:
        return as_settings(config)
    except Refused as error:
        raise Refused(f"{layout.config}: {error}") from None


def as_json_bytes(value: dict[str, Any]) -> bytes:
    return json.dumps(value, indent=2).encode()


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Swap the whole file, or the one it links to."""
    target = path.resolve() if path.is_symlink() else path
    replace_contents(target, data, durable=durable)


LEASE_SECONDS = 30.0
LOCK_WAIT_SECONDS = 5.0


class LockBusy(Refused):
    """Someone else held the lock for as long as we would wait."""


def _host() -> str:
    if sys.platform == "win32":
        return os.environ.get("COMPUTERNAME", "")
    return os.uname().nodename


@contextmanager
def locked_for_writing(layout: Layout, patience: float | None = None) -> Iterator[None]:
    began = time.monotonic()
    layout.make_side()
    gate = os.open(layout.side / "gate", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        # A holder of the gate is known to be alive, so a queue behind it is worth a longer wait.
        while not locks.take(gate, byte=0):
            _wait_or_give_up(layout, began + (LEASE_SECONDS if patience is None else patience))
        # Another machine may not share our gate, so only this machine's signature proves a death.
        signature = f"demur {_host()} {os.fstat(gate).st_ino}\n".encode()
        deadline = time.monotonic() + (LOCK_WAIT_SECONDS if patience is None else patience)
        while not _try_lock(layout, signature):
            _wait_or_give_up(layout, deadline)
        done = threading.Event()
        try:
            threading.Thread(target=_renew_lock, args=(layout, done), daemon=True).start()
            yield
            note_channel_files(layout.files())
        finally:
            done.set()
            if read(layout.lock) == signature:
                layout.lock.unlink(missing_ok=True)
    finally:
        os.close(gate)


def _wait_or_give_up(layout: Layout, deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise LockBusy(
            f"another writer holds {layout.lock}. Try again: a lock that its holder has abandoned"
            f" is cleared {LEASE_SECONDS:.0f} s after it was taken."
        )
    time.sleep(0.01)


def _try_lock(layout: Layout, signature: bytes) -> bool:
    with suppress(FileNotFoundError):
        if layout.lock.read_bytes() == signature:
            os.utime(layout.lock)
            return layout.lock.read_bytes() == signature
        if time.time() - layout.lock.stat().st_mtime <= LEASE_SECONDS:
            return False
        layout.lock.unlink()
    try:
        _create_lock(layout, signature)
    except FileExistsError:
        return False
    return True


def _create_lock(layout: Layout, signature: bytes) -> None:
    """By a link, so that the lock never exists unsigned."""
    draft = layout.side / "lock.tmp"
    draft.unlink(missing_ok=True)
    draft.write_bytes(signature)
    try:
        os.link(draft, layout.lock)
    except OSError:  # No hard links here; or the lock is taken, which this finds out again.
        with layout.lock.open("xb") as file:
            file.write(signature)
    finally:
        draft.unlink(missing_ok=True)


def _renew_lock(layout: Layout, done: threading.Event) -> None:
    """Keep the other tool from taking a long `verify` or `compact` for a dead one."""
    while not done.wait(LEASE_SECONDS / 6):
        with suppress(OSError):
            os.utime(layout.lock)
