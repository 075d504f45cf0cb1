"""The lines of `record.jsonl`: writing one, and reading them all with whatever is wrong.

A line is `{"n": NUMBER, "entry": {...}, "prev": HASH, "hash": HASH}`, and the first also has `"format"`.
Its hash is the SHA-256 of its bytes up to the comma before `"hash"`. Everything that reads a record
reads it through `scan`, so nothing accepts a chain that `verify` would refuse.

A line may have a `"signature"` of the bytes before it. Through `prev` it covers every earlier line, so a
record is this machine's only while its last line is: an opening vouches for no tail that another wrote.
"""

import codecs
import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from demur.cases.store.blobs import REFERENCE, BlobError, Blobs
from demur.cases.store.entries import Entry, Opened, entry_from
from demur.cases.store.head import HEAD, Head, read_head
from demur.errors import DemurError
from demur.system.signing import is_ours, sign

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
