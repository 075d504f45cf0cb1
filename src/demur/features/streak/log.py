"""The streak's log: one JSON object to a line, each naming its format.

No byte is ever changed or removed. An entry is timed under the lock, so writers agree on the order. Reading
takes no lock. An unreadable line may have been a reset, so it counts as one. A newer format is refused.
"""

import json
import os
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from demur.errors import DemurError
from demur.features.streak.days import Entry, Kind
from demur.system.atomic import sync_folder
from demur.system.decoding import decode_any
from demur.system.files import read_bytes
from demur.system.locks import locked

FORMAT = 1
NAME = "streak.jsonl"
PATIENCE = 30

_KINDS = ("passed", "failed", "could_not_run", "intervention")
_WITHOUT_MARK = {b"{\0": "utf-16-le", b"\0{": "utf-16-be"}
_A_RESET = re.compile(r'"kind":\s*"[fci]')


@dataclass
class Log:
    entries: list[Entry] = field(default_factory=list)
    timezone: str | None = None
    """That of the latest entry."""
    warnings: list[str] = field(default_factory=list)


def now() -> datetime:
    return datetime.now(UTC)


def read(store: Path) -> Log:
    path = store / NAME
    return _parse(_text(_read_bytes(path)), path)


def append(store: Path, kind: Kind, detail: str, timezone: str) -> None:
    path = store / NAME
    try:
        with locked(store / "streak.lock", patience=PATIENCE):
            data = _read_bytes(path)
            text, encoding = _text(data), _encoding(data)
            _parse(text, path)
            time = now().isoformat(timespec="seconds")
            entry = {"format": FORMAT, "kind": kind, "time": time, "timezone": timezone, "detail": detail}
            line = json.dumps(entry) + "\n"
            if text and not text.endswith("\n"):
                line = "\n" + json.dumps(entry | {"after_torn": True}) + "\n"
            padding = bytes(-len(data) % len("\n".encode(encoding)))
            with path.open("ab") as file:
                file.write(padding + line.encode(encoding))
                file.flush()
                os.fsync(file.fileno())
        sync_folder(store)
    except TimeoutError:
        raise DemurError(f"another demur has held {path} for {PATIENCE} s. End it, and try again.") from None
    except OSError as error:
        raise DemurError(
            f"cannot write {path}: {error.strerror}. Check its permissions and the free space."
        ) from None


def _read_bytes(path: Path) -> bytes:
    return read_bytes(path, "the streak's log") if os.path.lexists(path) else b""


def _encoding(data: bytes) -> str:
    """The encoding of the log's start. A crash can leave bytes at its end that fit no encoding."""
    start = decode_any(data[:8])
    return start.encoding if start.wide else _WITHOUT_MARK.get(data[:2], "utf-8")


def _text(data: bytes) -> str:
    text = data.decode(_encoding(data), "replace")
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str, path: Path) -> Log:
    log, lines = Log(), text.split("\n")
    objects = [_parse_object(line, path) for line in lines]
    damaged = []
    for number, (line, fields) in enumerate(zip(lines, objects, strict=True), 1):
        if entry := _parse_entry(fields):
            log.entries.append(entry)
            if isinstance(zone := fields.get("timezone"), str):
                log.timezone = zone
        elif line.strip():
            is_last = number == len(lines)
            is_torn = not fields and (is_last or objects[number].get("after_torn"))
            if not is_torn or _A_RESET.search(line):
                damaged.append(number)
                log.entries.append(Entry("damaged", None, f"line {number} of {NAME} cannot be read"))
            elif is_last:
                log.warnings.append(f"The last line of {path} was cut short, and is passed over.")
    if damaged:
        more = f" and {len(damaged) - 1} more" if damaged[1:] else ""
        log.warnings.append(
            f"Line {damaged[0]}{more} of {path} cannot be read, and may have been a reset. "
            "If the file was edited, restore it."
        )
    return log


def _parse_object(line: str, path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(fields, dict):
        return {}
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise DemurError(f"{path} is in format {version}, and this demur reads {FORMAT}. Upgrade demur.")
    return fields


def _parse_entry(fields: dict[str, Any]) -> Entry | None:
    try:
        time = datetime.fromisoformat(fields["time"])
    except (KeyError, TypeError, ValueError):
        return None
    # The years at the calendar's ends overflow when they change zone.
    is_dated = time.tzinfo is not None and 1969 <= time.year < 9999
    if not is_dated or fields.get("format") != FORMAT or fields.get("kind") not in _KINDS:
        return None
    return Entry(fields["kind"], time, str(fields.get("detail") or ""))
