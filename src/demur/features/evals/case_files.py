"""Adding rows to a file of eval cases that the user may have edited. What is in it stays, word for word."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demur.errors import DemurError
from demur.features.evals.cases import BadRow, EvalCase
from demur.features.evals.read_cases import read_cases
from demur.system.files import read_text, write_atomically
from demur.system.locks import locked

FOLDER = "eval-cases"

_ID = re.compile(r'"id"\s*:\s*"([^"\\]*)"', re.I)


@dataclass(frozen=True)
class CaseFile:
    path: Path

    def rows(self) -> list[EvalCase | BadRow]:
        good, bad = read_cases([self.path] if self._text() else [])
        return [*(row.case for row in good), *bad]

    def add(self, rows: Sequence[dict[str, Any]], *, deleted_stay_out: bool = False) -> int:
        """Append the rows whose ids are new, and count them.

        The ids ever written are kept in a file beside this one, which is also the lock.
        """
        if not rows:
            return 0
        ledger = self.path.with_name(f".{self.path.name}.ids")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with locked(ledger, byte=1 << 30):
                text = self._text()
                written = ledger.read_text(encoding="utf-8", errors="replace").split() if text else []
                # By pattern, so that a row that an edit has broken still counts as being there.
                known = {*_ID.findall(text), *(written if deleted_stay_out else ())}
                new = [row for row in rows if row["id"] not in known]
                if new:
                    self._write(
                        text + "\n" * bool(text and not text.endswith("\n")) + "".join(map(_line, new))
                    )
                ids = dict.fromkeys([*written, *(row["id"] for row in rows)])
                ledger.write_text("".join(f"{each}\n" for each in ids), encoding="utf-8")
        except OSError as error:
            raise DemurError(
                f"cannot write {self.path}: {error.strerror}. Check the path and its permissions."
            ) from None
        return len(new)

    def replace(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        """Only a row that is still as it was written."""
        if _line(old) in (text := self._text()):
            self._write(text.replace(_line(old), _line(new)))

    def _text(self) -> str:
        text = ""
        with suppress(OSError):
            if self.path.exists() and not (self.path.is_file() or self.path.is_dir()):
                raise DemurError(f"{self.path} is no ordinary file, and cases are kept in one. Name a file.")
            text = read_text(self.path, "file of cases") if self.path.exists() else ""
        if re.sub(r"(?m)^\s*(?:#|//).*|\s", "", text) and not _ID.search(text):
            raise DemurError(
                f"{self.path} holds something other than eval cases. Move it, or name another file."
            )
        return text

    def _write(self, text: str) -> None:
        write_atomically(self.path, text.encode(errors="replace"))


def _line(row: dict[str, Any]) -> str:
    """In ASCII where a character could be taken for the end of a line."""
    text = json.dumps(row, ensure_ascii=False)
    return (text if text.isprintable() else json.dumps(row)) + "\n"
