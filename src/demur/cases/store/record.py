"""Appending to a case's record, which only the holder of its lock may do.

Blobs reach the disk first, then the lines that name them, then the side file that counts those lines.
A crash at any point therefore leaves a record that opens. An append that fails is taken back.

Every line is handed to the system at once, and so outlives its process. One that costs nothing to write again
waits for the disk together with the next that does. A lazy record waits only in `flush`, which another thread
may call, so a power cut can take what came after the last one.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path

from demur.cases.store.chain import RECORD, Scan, line_for, scan
from demur.cases.store.entries import Asked, Entry, Opened, Sealed, Unsealed
from demur.cases.store.head import head_of, write_head
from demur.errors import DemurError
from demur.system.atomic import sync_folder
from demur.system.locks import locked

LOCK = "lock"
PATIENCE = 0.1
"""Seconds to outwait `demur list`, which touches a lock to see whether its case is running."""


class Record:
    def __init__(self, folder: Path, file: FileIO, found: Scan, *, lazy: bool = False) -> None:
        self.case = folder.name
        self.entries: list[Entry] = list(found.entries.values())
        self._folder, self._file, self._blobs = folder, file, found.blobs
        self._hash, self._size = found.last_hash, found.size
        self._torn = bool(found.torn)
        self._line_end = b"\n" if found.unterminated else b""
        self._lazy, self._flushing = lazy, threading.Lock()
        self._written = self._flushed = (len(self.entries), self._hash, self._size)

    def append(self, *entries: Entry) -> None:
        """Stamp the entries with the time, and return once all are on the disk, unless they can wait."""
        waits = self._lazy or all(map(_can_wait, entries))
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        stamped = [entry.model_copy(update={"time": now}) for entry in entries]
        lines, digest = [self._line_end], self._hash
        opened = next(iter(self.entries or stamped), None)
        # Never on top of another's line, which the signature would then vouch for.
        signed = isinstance(opened, Opened) and opened.signs_lines and bool(opened.signature)
        for number, entry in enumerate(stamped, len(self.entries) + 1):
            fields = entry.model_dump(by_alias=True)
            self._blobs.start_entry()
            packed = self._blobs.pack({"type": entry.type, **fields})
            line, digest = line_for(number, packed, digest, signed=signed)
            self._blobs.count(line)
            lines.append(line)
        self._write(b"".join(lines), synced=not waits)
        self.entries += stamped
        self._hash, self._line_end = digest, b""
        self._written = (len(self.entries), self._hash, self._size)
        if not waits:
            self._acknowledge()
            self._flushed = self._written

    def flush(self) -> None:
        """Return once all that the record has been given is on the disk."""
        with self._flushing:
            if (written := self._written) is self._flushed:
                return
            try:
                os.fsync(self._file.fileno())
            except OSError as error:
                raise cannot_write(self._folder / RECORD, error) from None
            if not self._flushed[0]:
                sync_folder(self._folder)
                sync_folder(self._folder.parent)
            self._acknowledge(written)
            self._flushed = written

    def _write(self, data: bytes, *, synced: bool) -> None:
        try:
            self._drop_torn_line()
            self._torn = True
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
            if synced:
                os.fsync(self._file.fileno())
        except OSError as error:
            with suppress(OSError):
                self._drop_torn_line()
            raise cannot_write(self._folder / RECORD, error) from None
        self._size, self._torn = self._size + len(data), False

    def _drop_torn_line(self) -> None:
        if self._torn:
            self._file.truncate(self._size)
            self._torn = False

    def _acknowledge(self, written: tuple[int, str, int] | None = None) -> None:
        count, last_hash, size = written or self._written
        write_head(self._folder, head_of(self.entries[:count], last_hash, size))


@contextmanager
def open_record(folder: Path, *, lazy: bool = False) -> Iterator[Record]:
    case = folder.name
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / LOCK, patience=PATIENCE))
            found = scan(folder)
            found.sound_entries(case)
            record = Record(folder, stack.enter_context(FileIO(folder / RECORD, "a")), found, lazy=lazy)
            record._drop_torn_line()
            if not record.entries and not lazy:
                sync_folder(folder)
                sync_folder(folder.parent)
            elif record.entries and (found.head is None or found.head.count < len(record.entries)):
                # The last writer may have died between its write and its fsync.
                os.fsync(record._file.fileno())
        except TimeoutError:
            raise DemurError(
                f"case {case} is being run by another process. Wait for it; to look, run: demur show {case}"
            ) from None
        except OSError as error:
            raise cannot_write(folder, error) from None
        # Also before the first entry, so that no killed process leaves a record without its side file.
        record._acknowledge()
        stack.callback(record.flush)
        yield record


def _can_wait(entry: Entry) -> bool:
    """Whether a resumed case would write it again, at no cost."""
    return isinstance(entry, Sealed | Unsealed) or (isinstance(entry, Asked) and not entry.later)


def cannot_write(path: Path, error: OSError) -> DemurError:
    return DemurError(f"cannot write {path}: {error.strerror}. Check its permissions and the free space.")
