"""Bytes to text. charset-normalizer chooses the encoding, in one call for each file."""

import codecs
import math
import re
from typing import NamedTuple

# UTF-16 and UTF-32 are considered only after a byte order mark, and Latin-1 fits any bytes. In the others, an
# ASCII line end is never part of a character, so even a wrong choice keeps the line numbers. More candidates
# would make short Western text read as Cyrillic or Korean.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "cp932", "latin_1"]
_SAMPLE = 8000
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")


class Decoded(NamedTuple):
    """A file's text with its own line ends, and how it was saved."""

    text: str
    """Without the byte order mark."""
    encoding: str
    """A codec that writes no byte order mark of its own."""
    bom: bool

    @property
    def wide(self) -> bool:
        return self.encoding.startswith(("utf-16", "utf-32"))

    def with_lf(self) -> str:
        """The text with LF line ends. A lone CR ends a line only in a file that has no LF."""
        return self.text.replace("\r\n" if "\n" in self.text else "\r", "\n")


def decode(data: bytes) -> str | None:
    """The text of a file with LF line ends, or None when it is binary."""
    decoded = decode_exactly(data)
    return decoded.with_lf() if decoded else None


def decode_exactly(data: bytes) -> Decoded | None:
    """The text of a file as it was saved, or None when it is binary. A stray NUL in Unicode is still text."""
    decoded = decode_any(data)
    sample = decoded.text[:_SAMPLE]
    if "\0" in sample and not decoded.encoding.startswith("utf"):
        return None
    if len(_CONTROL.findall(sample)) > max(1, len(sample) // 20):
        return None
    return decoded


def decode_any(data: bytes) -> Decoded:
    """The likeliest reading of any bytes. Valid UTF-8 is always read as UTF-8."""
    from charset_normalizer import from_bytes  # Slow to import, and some commands read no file.

    body = data.removeprefix(codecs.BOM_UTF8)
    # With no threshold, every encoding that fits the bytes is a match. They come best first.
    matches = from_bytes(body, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = max(matches, key=lambda candidate: "utf_8" in candidate.could_be_from_charset)
    encoding = "utf-8" if match.encoding == "ascii" else match.encoding.replace("_", "-")
    if match.bom and encoding != "utf-8":
        encoding += "-le" if body.startswith(codecs.BOM_UTF16_LE) else "-be"
    return Decoded(str(match), encoding, bom=match.bom or body != data)
