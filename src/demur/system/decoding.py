"""Bytes to text, as people save it.

The result has LF line ends, no byte order mark and no lone surrogate. Only LF ends a line, as in git,
so a form feed or a lone CR never shifts a line number.
"""

import codecs
import re

from charset_normalizer import from_bytes

# UTF-32 LE comes before UTF-16 LE, whose mark it starts with.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_OTHER_SCRIPTS = ["cp932", "euc_jp", "gb18030", "big5", "cp949", "cp1251", "koi8_r", "cp1253"]
_SAMPLE = 8000
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")
_SECTION = re.compile(rb"^(?=diff |--- [^\n]*\n\+\+\+ )", re.MULTILINE)


def decode(data: bytes) -> str | None:
    """The text of a file, or None when it is binary."""
    text = _wide(data)
    if text is None:
        if b"\0" in data[:_SAMPLE] and _utf8(data) is None:
            return None
        text = _narrow(data.removeprefix(codecs.BOM_UTF8))
    # A lone CR ends a line only in a file that has no other line ends.
    return None if _is_noise(text[:_SAMPLE]) else text.replace("\r\n" if "\n" in text else "\r", "\n")


def decode_diff(data: bytes) -> str | None:
    """The text of a diff, in which each file may have an encoding of its own."""
    first = _SECTION.search(body := data.removeprefix(codecs.BOM_UTF8))
    if not first or b"\n" not in data or b"\0" in body[: first.start()] or _wide(data) is not None:
        return decode(data)
    return (_utf8(body) or "".join(map(_narrow, _SECTION.split(body)))).replace("\r\n", "\n")


def _is_noise(sample: str) -> bool:
    return len(_CONTROL.findall(sample)) > max(1, len(sample) // 20)


def wide_encoding(data: bytes) -> str | None:
    """UTF-16 or UTF-32, known by its mark or by a zero in every second byte."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    sample = data[:_SAMPLE]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) <= max(len(sample) // 8, 8 * min(even, odd)):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _wide(data: bytes) -> str | None:
    """Without a mark the encoding is a guess, which any fault refutes."""
    if (encoding := wide_encoding(data)) is None:
        return None
    try:
        return data.decode(encoding, "strict" if encoding.endswith(("-be", "-le")) else "replace")
    except UnicodeDecodeError:
        return None


def _narrow(data: bytes) -> str:
    """UTF-8 line by line where it is valid, since a change of encoding puts both kinds in one hunk."""
    whole = _utf8(data)
    if whole is not None:
        return whole
    lines = [(line, _utf8(line)) for line in data.split(b"\n")]
    encoding = _guess(b"\n".join(line for line, text in lines if text is None))
    return "\n".join(line.decode(encoding, "replace") if text is None else text for line, text in lines)


def _utf8(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def _guess(data: bytes) -> str:
    """Detectors misread short Western text, so one is asked only when accents are too dense for that."""
    sample = data[: 8 * _SAMPLE]
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    unusual = re.search(rb"[\x81\x83\x8d\x8f\x90\x9d]", sample)
    dense = sum(runs) >= 16 and 3 * sum(run for run in runs if run >= 4) > sum(runs)
    if unusual or dense:
        # Shift-JIS also decodes as Korean, so the lead bytes of its kana decide.
        kana = 10 * (sample.count(0x82) + sample.count(0x83)) > sum(runs)
        if best := from_bytes(sample, cp_isolation=["cp932"] if kana else _OTHER_SCRIPTS).best():
            return best.encoding
    return "latin-1" if unusual else "cp1252"
