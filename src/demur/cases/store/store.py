"""The folder that holds cases, and their removal. Reading it takes no lock and writes nothing.

All worktrees of a repository share one, as they share their branches. Each has its own latest case.

It hides itself from git, and never a file of the user's.

A case goes in one rename, made under its lock, so it is either whole or gone whenever this is interrupted.
Whatever is left over is swept up the next time. No link is followed out of a case's folder.

Git obeys the settings and objects in its own folder, and nothing there is signed. A branch that shipped that
folder could hide its own diff, or have git run a command.
"""

import errno
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

from demur.cases.store.entries import Entry
from demur.cases.store.head import Head, head_of, read_head
from demur.cases.store.migration import can_move, move_store
from demur.cases.store.record import LOCK, PATIENCE, RECORD, Record, cannot_write, open_record, scan
from demur.errors import DemurError
from demur.subjects.repo.snapshots import sweep
from demur.system.atomic import replace_contents
from demur.system.files import write_atomically
from demur.system.git import git_or_none
from demur.system.locks import is_locked, locked
from demur.system.worktrees import find_worktree

_CAUTION = ("-c", "core.fsmonitor=false", "-c", "safe.bareRepository=explicit")


def refuse_if_tracked(snapshot_dir: Path, start: Path) -> None:
    """Refuse a snapshot store that git tracks. `start` is a folder above it that no branch can replace."""
    if not os.path.lexists(snapshot_dir):
        return
    way = [part.casefold() for part in snapshot_dir.relative_to(start).parts]
    listing = git_or_none(*_CAUTION, "ls-files", "-z", "--", f":(icase,literal){way[0]}", cwd=start) or ""
    for name in filter(None, listing.split("\0")):
        # A file in the snapshot store, or a link or a submodule on the way to it.
        if all(ours == part for ours, part in zip(way, PurePath(name.casefold()).parts, strict=False)):
            raise DemurError(
                f"git tracks files at {snapshot_dir}, where a branch could hide its own changes from "
                f"the seats. Remove that folder with `git rm -r` and `rm -r`, or name another store with "
                "--store."
            )


DEFAULT = ".demur"
IGNORE = b"# Made by demur.\n*\n"
INDEX = ".index"
LATEST = ".latest"
"""A file with two ids: the newest case when a command last asked for one, and the case that it got, if any.

It applies until a newer case opens.
"""
WORKTREE = "worktree"
"""A file in a case's folder that names the linked worktree in which the case opened."""
TICKS = 0x10000
"""An id ends in the fraction of its second, as four hex digits."""

ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")
_NAME = re.compile(r"\w[\w.-]{0,99}")
_DRAFT = re.compile(r"\.[0-9a-f]{16}\.tmp")

State = Literal["running", "interrupted", "waiting", "closed", "damaged"]


class Summary(NamedTuple):
    """Not a `Frozen`, since a store may hold many thousands."""

    case: str
    protocol: str
    title: str
    time: str
    """When it opened."""
    state: State
    verdict: str | None = None
    commit: str = ""
    findings: tuple[str, ...] = ()
    thread: str = ""


@dataclass(frozen=True)
class Store:
    root: Path
    worktree: str = ""
    """The linked worktree from which the repository's store is used, if any."""

    @classmethod
    def locate(cls, cwd: Path, path: Path | None) -> "Store":
        """The store at `path`, or else the repository's, which lies in its main working tree."""
        if path is not None and path.name != DEFAULT:
            return cls((cwd / path).absolute())
        here = find_worktree(cwd.absolute())
        shared = cls(here.main / DEFAULT, here.name)
        if path is not None and (cwd / path).resolve() != shared.root.resolve():
            return cls((cwd / path).absolute())
        if path is None and here.name and not shared._take_over(here.root / DEFAULT):
            return cls(here.root / DEFAULT)
        return shared

    def _take_over(self, old: Path) -> bool:
        """Move a linked worktree's own store into this one. False if it has one that must stay in use."""
        tracked = (*_CAUTION, "ls-files", "--", f":(icase){DEFAULT}")
        if not _has_our_mark(old / "cases") or git_or_none(*tracked, cwd=old.parent):
            return True
        try:
            if old.is_symlink() or not can_move(old, self.root):
                return old.resolve() == self.root.resolve()
            self.create()
            # A command that lost the race must not go on in a store that is being deleted.
            with locked(self.cases / ".move.lock"):
                for folder in filter(Path.is_dir, old.glob("cases/[!.]*")):
                    self._note_worktree(folder)
                move_store(old, self.root)
        except (OSError, DemurError):
            return not old.exists()
        return True

    @cached_property
    def snapshot_dir(self) -> Path:
        # An eval's store lies in the user's.
        start = next(
            (folder.parent for folder in (self.root.parent, self.root) if folder.name == DEFAULT), self.root
        )
        refuse_if_tracked(self.root / "git", start)
        return self.root / "git"

    @property
    def index(self) -> Path:
        return self.cases / INDEX

    @property
    def cases(self) -> Path:
        return self.root / "cases"

    def has_snapshot_dir(self) -> bool:
        return _has_our_mark(self.root / "git")

    def create(self) -> None:
        try:
            self.root.parent.mkdir(parents=True, exist_ok=True)
            # Even an empty folder of the user's, such as `.`, may be about to hold their files.
            if not self.root.exists() or (self.root.name == DEFAULT and not any(self.root.iterdir())):
                _claim(self.root)
            for folder in (self.cases, self.snapshot_dir):
                if _is_the_users(folder):
                    raise DemurError(
                        f"{folder} holds files that are not demur's. Name another folder with --store."
                    )
                _claim(folder)
        except OSError as error:
            raise self._unwritable(error.strerror) from None
        if not os.access(self.cases, os.W_OK):
            raise self._unwritable("it is read-only")

    def new_case(self) -> str:
        """Making the folder is what reserves the id."""
        self.create()
        tick = time.time_ns() * TICKS // 10**9
        while True:
            case = time.strftime("%Y%m%d-%H%M%S", time.gmtime(tick // TICKS)) + f"-{tick % TICKS:04x}"
            try:
                (self.cases / case).mkdir(mode=0o700)
                self._note_worktree(self.cases / case)
            except FileExistsError:
                tick += 1
            except OSError as error:
                raise self._unwritable(error.strerror) from None
            else:
                return case

    def _note_worktree(self, folder: Path) -> None:
        if self.worktree:
            (folder / WORKTREE).write_bytes(os.fsencode(self.worktree))

    def worktree_of(self, case: str) -> str:
        """The linked worktree in which the case opened, if any."""
        try:
            return os.fsdecode((self.cases / case / WORKTREE).read_bytes())
        except OSError:
            return ""

    def is_own(self, case: str) -> bool:
        """Whether the case opened in this worktree."""
        return self.worktree_of(case) == self.worktree

    def find(self, case: str | None) -> str:
        """The id of the latest case, or of the one whose id is, starts with or ends with `case`."""
        if case is None or case == "latest":
            return self._latest()
        if _NAME.fullmatch(case) and self._is_case(case):
            return case
        near = (name for name in self._names() if case and (name.startswith(case) or name.endswith(case)))
        matches = list(filter(self._is_case, near))
        if not matches:
            raise self._unknown(case)
        if len(matches) > 1:
            some = ", ".join(matches[:3]) + (", ..." if len(matches) > 3 else "")
            raise DemurError(f"{case!r} fits {len(matches)} cases: {some}. Give more of the id.")
        return matches[0]

    def newest(self) -> str | None:
        """This worktree's newest case."""
        return next((case for case in self._names() if self.is_own(case) and self._is_case(case)), None)

    def note_request(self) -> str | None:
        """Note that a command asks for a case, so that no earlier one is `latest`. Returns the newest."""
        newest = self.newest()
        self.note_result(newest, "")
        return newest

    def note_result(self, newest: str | None, case: str) -> None:
        """Make `case` the latest, unless a case has opened since `newest`."""
        if newest and newest == self.newest():
            # A store that cannot be written is reported when a case has to open in it.
            with suppress(OSError):
                _replace(self._latest_note, f"{newest} {case}")

    @property
    def _latest_note(self) -> Path:
        return self.cases / (f"{LATEST}-{self.worktree}" if self.worktree else LATEST)

    def _latest(self) -> str:
        case = self.newest()
        if case is None and any(map(self._is_case, self._names())):
            raise DemurError(
                "no case has run in this worktree, so it has no latest one. Run demur review, or give the id "
                "of another worktree's case; for the ids, run: demur list"
            )
        if case is None:
            raise DemurError(f"there is no case in {self.root}. Run demur review, or name another --store.")
        noted_after = result = ""
        with suppress(OSError, ValueError), self._latest_note.open(encoding="ascii") as note:
            noted_after, _, result = note.read(250).partition(" ")
        if noted_after == case:
            if not (_NAME.fullmatch(result) and self._is_case(result)):
                raise DemurError(
                    "the last command that asked for a case has not opened one, so there is no latest "
                    f"case. If it has stopped, run it again. For an earlier case, give its id, like {case}."
                )
            case = result
        if self.root.name == DEFAULT and git_or_none("ls-files", "--", ".", cwd=self.cases / case):
            raise DemurError(
                f"case {case} is tracked by git, so it may have come with a checkout and is not taken for "
                "your latest. Give a case's id; for the ids, run: demur list"
            )
        return case

    def folder(self, case: str) -> Path:
        if not (_NAME.fullmatch(case) and os.path.isdir(self.cases / case)):  # noqa: PTH112 (never raises)
            raise self._unknown(case)
        return self.cases / case

    def read(self, case: str) -> list[Entry]:
        return scan(self.folder(case)).sound_entries(case)

    def open(self, case: str, *, lazy: bool = False) -> AbstractContextManager[Record]:
        """The case's record, locked until the block ends."""
        return open_record(self.folder(case), lazy=lazy)

    def is_running(self, case: str) -> bool:
        return is_locked(self.folder(case) / LOCK)

    def summaries(self) -> list[Summary]:
        """The newest first."""
        cases = str(self.cases)
        return [each for name in self._names() if (each := _summary(name, f"{cases}/{name}"))]

    def own_summaries(self) -> list[Summary]:
        """Those of the cases that opened in this worktree."""
        return [summary for summary in self.summaries() if self.is_own(summary.case)]

    def remember(self, key: str, case: str) -> None:
        """Note the latest case for a key made of hex digits. It is only a hint, so it may be lost.

        On a full disk it raises: the case is about to stop, and a rerun would not find what it had paid for.
        """
        try:
            self.index.mkdir(exist_ok=True)
            _replace(self.index / key, case)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise self._unwritable(error.strerror) from None

    def recall(self, key: str) -> str | None:
        with suppress(OSError, ValueError), (self.cases / INDEX / key).open(encoding="ascii") as hint:
            return hint.read(100)
        return None

    def heads(self) -> Iterator[tuple[str, Head]]:
        """Each case's id and side file, newest first. The record is read where that may be out of date."""
        for case in self._names():
            head = read_head(self.cases / case)
            yield case, head if head and head.closed else self._scanned(case)

    def _scanned(self, case: str) -> Head:
        found = scan(self.cases / case)
        return head_of(list(found.entries.values()), found.last_hash, found.size)

    def _names(self) -> list[str]:
        """The newest first, and last any that someone has renamed."""
        try:
            with os.scandir(self.cases) as listing:
                names = [entry.name for entry in listing if _NAME.fullmatch(entry.name) and entry.is_dir()]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise DemurError(
                f"the store {self.root} cannot be read: {error.strerror}. Check --store and its permissions."
            ) from None
        names.sort(reverse=True)
        return [*filter(ID.fullmatch, names), *filterfalse(ID.fullmatch, names)]

    def _is_case(self, name: str) -> bool:
        folder = self.cases / name
        return os.path.isdir(folder) and _summary(name, str(folder)) is not None  # noqa: PTH112

    def _unknown(self, case: str) -> DemurError:
        return DemurError(f"there is no case {case[:100]!r} in {self.root}. For the ids, run: demur list")

    def _unwritable(self, reason: str | None) -> DemurError:
        return DemurError(
            f"cannot write to the store {self.root}: {reason}. "
            "Check its permissions and the free space, or name another folder with --store."
        )


def _replace(path: Path, text: str) -> None:
    """Write a small file whole, without waiting for the disk. A link in its place is not followed."""
    replace_contents(path, text.encode(), durable=False)


def _claim(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", IGNORE)
        with suppress(OSError):
            folder.chmod(0o700)


def _is_the_users(folder: Path) -> bool:
    """Whether a folder that has the name of one of ours was there for another purpose."""
    if _has_our_mark(folder):
        return False
    try:
        names = {path.name for path in folder.iterdir()} - {".gitignore"}
    except FileNotFoundError:
        return False
    # Read again after the listing, since another process writes this file before any other.
    if _has_our_mark(folder):
        return False
    of_a_snapshot_dir = {"setup.lock", "sha256"} & names
    return not of_a_snapshot_dir and any(not (ID.fullmatch(name) or _DRAFT.fullmatch(name)) for name in names)


def _has_our_mark(folder: Path) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError):
        return (folder / ".gitignore").read_bytes().split() == IGNORE.split()
    return False


def _summary(case: str, folder: str) -> Summary | None:
    """Paths are strings here, as building a `Path` costs more than reading the side file."""
    head, damaged = read_head(folder), False
    try:
        size = os.stat(f"{folder}/{RECORD}").st_size  # noqa: PTH116
    except OSError:
        size = 0
    if head is None or head.size != size:
        found = scan(Path(folder))
        damaged = bool(found.problems or found.newer)
        if not (damaged and head):
            head = head_of(list(found.entries.values()), found.last_hash, found.size)
    assert head is not None
    state: State
    if damaged:
        state = "damaged"
    elif head.count == 0:
        return None
    elif head.closed:
        state = "closed"
    elif is_locked(f"{folder}/{LOCK}"):
        state = "running"
    else:
        state = "waiting" if head.waiting else "interrupted"
    verdict = None if damaged else head.verdict
    return Summary(
        case, head.protocol, head.title, head.time, state, verdict, head.commit, head.findings, head.thread
    )


GONE = ".pruned-"
"""A folder whose name starts with a dot is no case."""

_KEY = re.compile(r"[0-9a-f]{32,64}")
_OBJECT = re.compile(rb'"([0-9a-f]{40}|[0-9a-f]{64})"')


def length_of(store: Store, case: str) -> int:
    """Of its record, which only grows, so this tells whether anything has been added."""
    try:
        return (store.cases / case / RECORD).stat().st_size
    except OSError:
        return 0


def size_of(folder: str | Path) -> int:
    """Bytes."""
    with suppress(OSError), os.scandir(folder) as listing:
        return sum(
            size_of(summary.path) if summary.is_dir(follow_symlinks=False) else summary.stat().st_size
            for summary in listing
        )
    return 0


def remove(store: Store, case: str, length: int) -> bool:
    """False if the case is in use or gone, or its record no longer has this length."""
    folder, gone = store.cases / case, store.cases / f"{GONE}{case}"
    try:
        with locked(folder / LOCK, patience=PATIENCE):
            if length_of(store, case) != length:
                return False
            if sys.platform != "win32":
                folder.rename(gone)
        if sys.platform == "win32":
            # It renames no folder in which a file is open, so that takes the place of the lock.
            folder.rename(gone)
    except (TimeoutError, FileNotFoundError):
        return False
    except OSError as error:
        raise cannot_write(folder, error) from None
    _delete(gone)
    return True


def clear_remains(store: Store) -> None:
    for folder in store.cases.glob(f"{GONE}*"):
        _delete(folder)


def free_unneeded(store: Store) -> int:
    """Drop the index entries and frozen objects that no case needs. Gives the objects' bytes."""
    with suppress(OSError):
        for key in filter(_KEY.fullmatch, os.listdir(store.index)):  # noqa: PTH208
            case = (store.recall(key) or "").partition(" ")[0]
            lock = store.index / f"{key}.lock"
            if ID.fullmatch(case) and not (store.cases / case).exists() and not is_locked(lock):
                (store.index / key).unlink(missing_ok=True)
                lock.unlink(missing_ok=True)
    # A batch may still use trees that it froze long ago, for cases that it has yet to open.
    if any(summary.state == "running" for summary in store.summaries()):
        return 0
    try:
        return sweep(store.snapshot_dir, _named_objects(store))
    except OSError:
        return 0


def _named_objects(store: Store) -> Iterator[str]:
    """Read as bytes, so that a damaged record, or one of a newer format, keeps its trees too."""
    for folder in store.cases.iterdir():
        with suppress(FileNotFoundError, NotADirectoryError):
            yield from map(bytes.decode, _OBJECT.findall((folder / RECORD).read_bytes()))


def _delete(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink(missing_ok=True)
    else:
        shutil.rmtree(folder, ignore_errors=True)
