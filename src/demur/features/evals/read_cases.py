"""Reading files of eval cases: JSON Lines, or a JSON array.

Every row becomes a case or a `BadRow` with the reason, and one bad row spoils no other.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from demur.cases.replies import readable
from demur.features.evals.cases import BadRow, EvalCase
from demur.system.files import read_text

_BETWEEN = re.compile(r"(?:[\s,\[\]\ufeff]|^(?:#|//).*)*", re.MULTILINE)
_NEXT_ROW = re.compile(r"\n(?=[^\s}\]]|[ \t]*\{)")
_DECODER = json.JSONDecoder()


class Row(NamedTuple):
    case: EvalCase
    source: Path
    """The file that it is in, against which its paths are read."""
    line: int


def read_cases(files: Sequence[Path]) -> tuple[list[Row], list[BadRow]]:
    rows: dict[str, Row] = {}
    bad = []
    for path in dict.fromkeys(files):
        for line, value in _values(read_text(path, "file of cases")):
            case = _case(value)
            if isinstance(case, EvalCase) and (first := rows.get(case.id)):
                case = f"line {first.line} of {first.source.name} has the same id. Give each case its own"
            if isinstance(case, EvalCase):
                rows[case.id] = Row(case, path, line)
                continue
            name = value.get("id") if isinstance(value, dict) else None
            name = None if name is None else readable(str(name))
            bad.append(BadRow(line=line, id=name, reason=readable(f"{case}."), file=readable(path.name)))
    return list(rows.values()), bad


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line, or the error in its place. A row may run over several lines."""
    at, line, counted = 0, 1, 0
    while (between := _BETWEEN.match(text, at)) and (at := between.end()) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _value_at(text, at)
        except (ValueError, RecursionError) as error:
            following = _NEXT_ROW.search(text, at)
            value, at = error, following.end() if following else len(text)
        yield line, value


def _value_at(text: str, at: int) -> tuple[Any, int]:
    """The decoder gets only the text that it needs, since each of its errors counts all the lines above."""
    size = 4096
    while True:
        piece, is_all = text[at : at + size], at + size >= len(text)
        try:
            value, end = _DECODER.raw_decode(piece)
        except json.JSONDecodeError as error:
            if is_all or (error.pos < size // 2 and "Unterminated" not in error.msg):
                raise
        else:
            if is_all or end < size // 2:
                return value, at + end
        size *= 4


def _case(value: Any) -> EvalCase | str:
    if isinstance(value, Exception):
        return f"it is not JSON ({getattr(value, 'msg', 'too deep or too long')}). Write one object to a line"
    if not isinstance(value, dict):
        return "it is not an object. Write one to a line, with `id`, `kind` and `commit` or `diff`"
    try:
        # A round trip, so that half of a surrogate pair cannot reach a record.
        row = json.loads(readable(json.dumps(value, ensure_ascii=False)))
        return EvalCase.model_validate({name.strip().lower(): each for name, each in row.items()})
    except ValidationError as error:
        return "; ".join(
            ": ".join(
                filter(None, [".".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")])
            )
            for each in error.errors()
        )
