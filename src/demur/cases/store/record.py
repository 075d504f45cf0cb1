"""A case's record on disk: the lines of `record.jsonl`, and the files that hold its long strings.

Blobs reach the disk first, then the lines that name them, then the side file that counts those lines.
A crash at any point therefore leaves a record that opens. An append that fails is taken back.

Every line is handed to the system at once, and so outlives its process. One that costs nothing to write again
waits for the disk together with the next that does. A lazy record waits only in `flush`, which another thread
may call, so a power cut can take what came after the last one.

A line is `{"n": NUMBER, "entry": {...}, "prev": HASH, "hash": HASH}`, and the first also has `"format"`.
Its hash is the SHA-256 of its bytes up to the comma before `"hash"`. Everything that reads a record
reads it through `scan`, so nothing accepts a chain that `verify` would refuse.

A line may have a `"signature"` of the bytes before it. Through `prev` it covers every earlier line, so a
record is this machine's only while its last line is: an opening vouches for no tail that another wrote.

In a line, `{"$blob": HASH}` stands for such a string. A key of the user's that looks like that one gains
a `$` on the way in and loses it on the way out, so no data can pass for a reference.
"""

import codecs
import hashlib
import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from demur.cases.store.entries import Asked, Entry, Opened, Reserved, Sealed, Unsealed, entry_from
from demur.cases.store.head import HEAD, Head, head_of, read_head, write_head
from demur.errors import DemurError
from demur.subjects.text.nesting import MAX_NESTING
from demur.system.atomic import sync_folder
from demur.system.files import write_atomically
from demur.system.locks import locked
from demur.system.signing import is_ours, sign

LONGEST_INLINE = 2048
"""Bytes of UTF-8."""
MAX_ENTRY_BYTES = 250_000_000
"""A line and the blobs that it adds. Only writing is limited, so whatever was once stored still opens."""
REFERENCE = "$blob"

_NESTS = (dict, list)
_LOOKALIKE = re.compile(r"\$+blob")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_SURROGATE = re.compile("[\ud800-\udfff]")


class BlobError(Exception):
    """A reference whose text cannot be had."""


class Blobs:
    def __init__(self, case_folder: Path) -> None:
        self._folder = case_folder / "blobs"
        self._sound: dict[str, str] = {}
        self._digests: dict[str, str] = {}
        """Of the texts that were put here. Every request of a part repeats its material."""
        self._room = MAX_ENTRY_BYTES

    def start_entry(self) -> None:
        self._room = MAX_ENTRY_BYTES

    def count(self, data: bytes) -> None:
        """Take it from the room that the entry has left, before it is written."""
        self._room -= len(data)
        if self._room < 0:
            raise DemurError(
                f"an entry of the record would be over {MAX_ENTRY_BYTES // 10**6} MB. "
                "Start a case with fewer or smaller files."
            )

    def pack(self, value: Any, depth: int = 0) -> Any:
        """The value with references for its long strings, which are on the disk when this returns."""
        if depth > MAX_NESTING:
            raise DemurError(f"an entry nests over {MAX_NESTING} levels deep. Flatten the data.")
        if isinstance(value, str):
            if len(value) <= LONGEST_INLINE and value.isascii():
                return value
            if digest := self._digests.get(value):
                return {REFERENCE: digest}
            data = value.encode("utf-8", "surrogatepass")
            # JSON would join two lone surrogates into one character, and many readers refuse even one.
            if len(data) > LONGEST_INLINE or _SURROGATE.search(value):
                return {REFERENCE: self._put(value, data)}
        elif isinstance(value, dict):
            return {_escaped(str(key)): self.pack(item, depth + 1) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            return [self.pack(item, depth + 1) for item in value]
        return value

    def unpack(self, value: Any) -> Any:
        """Plain values and keys cost no call, since `stats` walks every entry of every case."""
        if isinstance(value, dict):
            if REFERENCE in value:
                return self._get(value[REFERENCE])
            return {
                _unescaped(key) if "$" in key else key: self.unpack(item) if type(item) in _NESTS else item
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.unpack(item) if type(item) in _NESTS else item for item in value]
        return value

    def _put(self, text: str, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if digest not in self._sound:
            self.count(data)
            write_atomically(self._folder / digest, data)
            self._sound[digest] = text
        self._digests[text] = digest
        return digest

    def _get(self, digest: object) -> str:
        if not isinstance(digest, str) or not _DIGEST.fullmatch(digest):
            raise BlobError("names a blob by something that is not a hash")
        if digest not in self._sound:
            try:
                data = (self._folder / digest).read_bytes()
            except FileNotFoundError:
                raise BlobError(f"needs blobs/{digest}, which is missing") from None
            except OSError as error:
                raise BlobError(f"needs blobs/{digest}, which cannot be read: {error.strerror}") from None
            if hashlib.sha256(data).hexdigest() != digest:
                raise BlobError(f"needs blobs/{digest}, which was changed")
            self._sound[digest] = data.decode("utf-8", "surrogatepass")
        return self._sound[digest]


def _escaped(key: str) -> str:
    return "$" + key if "$" in key and _LOOKALIKE.fullmatch(key) else key


def _unescaped(key: str) -> str:
    return key[1:] if _LOOKALIKE.fullmatch(key) else key


FORMAT = 1
RECORD = "record.jsonl"
UPGRADE = "Upgrade demur to open it."

_HASH = b', "hash": "'
_SIGNATURE = b', "signature": "'
# Legal in JSON, but they end a line for some readers, or steer the terminal of whoever prints the file.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@dataclass
class Scan:
    blobs: Blobs
    head: Head | None
    entries: dict[int, Entry] = field(default_factory=dict)
    """Those that could be read, by line number."""
    hashes: list[str | None] = field(default_factory=list)
    """What each line gives as its hash."""
    size: int = 0
    """Bytes before the torn line."""
    torn: bytes = b""
    unterminated: bool = False
    """Whether the last line is whole but for its line end."""
    problems: list[str] = field(default_factory=list)
    newer: str | None = None
    """Why this version of demur cannot judge the record."""

    @property
    def last_hash(self) -> str:
        return (self.hashes[-1] or "") if self.hashes else ""

    def sound_entries(self, case: str) -> list[Entry]:
        if self.newer:
            raise DemurError(f"case {case}: {self.newer}")
        if self.problems:
            raise DemurError(f"case {case} is damaged: {self.problems[0]} Run: demur verify {case}")
        return list(self.entries.values())


def line_for(number: int, packed: Any, previous: str, *, signed: bool = False) -> tuple[bytes, str]:
    """The line, and its hash."""
    fields = {"n": number, **({"format": FORMAT} if number == 1 else {}), "entry": packed, "prev": previous}
    text = json.dumps(fields, ensure_ascii=False, default=to_jsonable_python)[:-1]
    if not text.isascii() or "\x7f" in text:
        text = _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    body = text.encode("utf-8", "backslashreplace")
    if signed:
        body += _SIGNATURE + sign(_as_signed(body)).encode() + b'"'
    digest = hashlib.sha256(body).hexdigest()
    return body + _HASH + digest.encode() + b'"}\n', digest


def scan(folder: Path) -> Scan:
    # The side file comes first, so that a writer at work can only make it lag.
    found = Scan(Blobs(folder), read_head(folder))
    try:
        data = (folder / RECORD).read_bytes()
    except FileNotFoundError:
        data = b""
    except OSError as error:
        found.problems.append(f"{RECORD} cannot be read: {error.strerror}.")
        return found
    *lines, last = data.removeprefix(codecs.BOM_UTF8).split(b"\n")
    found.unterminated = _is_intact(last)
    if found.unterminated:
        lines.append(last)
    else:
        found.torn = last
    found.size = len(data) - len(found.torn)
    _read_lines(found, lines, folder.name)
    if not found.newer:
        _compare_with_head(found)
    opened = found.entries.get(1)
    if isinstance(opened, Opened) and opened.signs_lines and not _is_signed(lines[-1]):
        found.entries[1] = opened.model_copy(update={"signature": ""})
    return found


def _read_lines(found: Scan, lines: list[bytes], case: str) -> None:
    expected = 1
    for number, line in enumerate(lines, 1):
        fields = _fields(line)
        version = fields.get("format")
        if number == 1 and isinstance(version, int) and version > FORMAT:
            found.newer = (
                f"its record is in format {version}, and this demur reads format {FORMAT}. {UPGRADE}"
            )
            return
        if not (isinstance(fields.get("n"), int) and isinstance(fields.get("hash"), str)):
            found.problems.append(
                f"entry {number} is not a line of a record: it was overwritten or inserted."
            )
            found.hashes.append(None)
            continue
        if not _is_intact(line):
            found.problems.append(f"entry {number} was edited: it does not match its hash.")
        else:
            if problem := _misplaced(found, fields, number, expected):
                found.problems.append(problem)
            _take_entry(found, fields, number, case, packed=REFERENCE.encode() in line)
        found.hashes.append(fields["hash"])
        expected = fields["n"] + 1


def _misplaced(found: Scan, fields: dict[str, Any], number: int, expected: int) -> str | None:
    written = fields["n"]
    if found.hashes and found.hashes[-1] is None:
        return None
    if written > expected:
        gone = (
            f"entry {expected} was"
            if written == expected + 1
            else f"entries {expected} to {written - 1} were"
        )
        return f"{gone} removed or moved: line {number} holds entry {written}."
    if written < expected:
        return f"entry {written} was inserted or moved: it is on line {number}, after entry {expected - 1}."
    if fields.get("prev") != found.last_hash:
        return f"entry {number} does not follow from the one before it: one of the two was replaced."
    return None


def _take_entry(found: Scan, fields: dict[str, Any], number: int, case: str, *, packed: bool) -> None:
    try:
        value = found.blobs.unpack(fields.get("entry")) if packed else fields.get("entry")
        entry = entry_from(value)
    except BlobError as error:
        found.problems.append(f"entry {number} {error}.")
        return
    except (ValueError, RecursionError):
        found.problems.append(
            f"entry {number} is of no type that this demur knows. If a newer one wrote it, upgrade."
        )
        return
    found.entries[number] = entry
    if isinstance(entry, Opened) != (fields["n"] == 1):
        found.problems.append(f"entry {number} is out of place: a case opens once, in its first entry.")
    elif isinstance(entry, Opened) and entry.case != case:
        found.problems.append(f"entry {number} opens case {entry.case[:80]!r}: the record was moved here.")


def _compare_with_head(found: Scan) -> None:
    head, count = found.head, len(found.hashes)
    if head is None or head.count == 0 or head.hash in found.hashes:
        return
    if head.count > count:
        found.problems.append(
            f"the record is cut off: entry {count + 1} is gone, though {HEAD} counts {head.count}."
        )
    else:
        found.problems.append(f"entry {head.count} is not the one that {HEAD} names: one was replaced.")


def _is_intact(line: bytes) -> bool:
    body, _, rest = line.removesuffix(b"\r").rpartition(_HASH)
    return bool(body) and rest == hashlib.sha256(body).hexdigest().encode() + b'"}'


def _is_signed(line: bytes) -> bool:
    body, _, signature = line.rpartition(_HASH)[0].rpartition(_SIGNATURE)
    return is_ours(_as_signed(body), signature.removesuffix(b'"').decode(errors="replace"))


def _as_signed(body: bytes) -> bytes:
    """The prefix keeps a signature that was made for something else from passing for a line's."""
    return b"record line " + body


def _fields(line: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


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
    if isinstance(entry, Reserved):
        return not entry.cost
    return isinstance(entry, Sealed | Unsealed) or (isinstance(entry, Asked) and not entry.later)


def cannot_write(path: Path, error: OSError) -> DemurError:
    return DemurError(f"cannot write {path}: {error.strerror}. Check its permissions and the free space.")
