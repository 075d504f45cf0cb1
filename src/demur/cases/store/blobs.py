"""Long strings, stored once for each case in files named by their SHA-256.

In a line, `{"$blob": HASH}` stands for such a string. A key of the user's that looks like that one gains
a `$` on the way in and loses it on the way out, so no data can pass for a reference.
"""

import hashlib
import re
from pathlib import Path
from typing import Any

from demur.errors import DemurError
from demur.subjects.text.nesting import MAX_NESTING
from demur.system.files import write_atomically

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
            return {_escaped(str(key)): self.pack(each, depth + 1) for key, each in value.items()}
        elif isinstance(value, list | tuple):
            return [self.pack(each, depth + 1) for each in value]
        return value

    def unpack(self, value: Any) -> Any:
        """Plain values and keys cost no call, since `stats` walks every entry of every case."""
        if isinstance(value, dict):
            if REFERENCE in value:
                return self._get(value[REFERENCE])
            return {
                _unescaped(key) if "$" in key else key: self.unpack(each) if type(each) in _NESTS else each
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [self.unpack(each) if type(each) in _NESTS else each for each in value]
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
