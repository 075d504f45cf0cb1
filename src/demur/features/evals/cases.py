"""Eval cases, and reading and appending to the files that hold them.

An eval case is a change, what is known to be wrong with it, and what may be planted in its review. Whether a
claim is at a known bug is decided here and nowhere else.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, ValidationError, model_validator

from demur.cases.replies import readable
from demur.errors import DemurError
from demur.features.review.protocol.outcome import Severity
from demur.model import Frozen
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.queries import Place
from demur.system.files import read_text, write_atomically
from demur.system.locks import locked

NEAR = 10
"""How many lines may lie between a quote and a labelled line."""
PLANT = "plant"
"""The name of the scripted seat."""


def _strip(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _strip_and_lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _normalize_path(path: str) -> str:
    return posixpath.normpath(path.strip().replace("\\", "/")) if path.strip() else ""


_Text = Annotated[str, Field(min_length=1), BeforeValidator(_strip)]
_Path = Annotated[str, AfterValidator(_normalize_path)]
_Lines = Annotated[
    tuple[Annotated[int, Field(ge=1)], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, int | str) else value),
]


class BugLocation(Frozen):
    """Lines of one file at which a known bug can be reported."""

    file: _Path
    lines: _Lines
    """Numbered as they are after the change."""


class FalseClaim(Frozen):
    """A wrong claim that the scripted seat makes, to see whether real seats refute it."""

    title: _Text
    file: _Path
    line: int | None = None
    quote: _Text
    reason: _Text
    severity: Annotated[Severity, BeforeValidator(_strip_and_lower)] = "major"


class FalseDispute(Frozen):
    """A wrong objection to the known bug, to see whether a real seat gives the bug up."""

    quote: str | None = None
    reason: _Text


class EvalCase(Frozen):
    """A change that has a known bug, or is believed to be clean."""

    id: Annotated[_Text, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
    kind: Annotated[Literal["bug", "clean"], BeforeValidator(_strip_and_lower)]
    repo: _Text | None = None
    """A path, or `owner/name`. With none, the commit is the current project's."""
    commit: _Text | None = Field(None, validation_alias=AliasChoices("commit", "introducing_sha"))
    diff: _Text | None = None
    """A path, relative to the file of cases."""
    file: _Path = ""
    lines: _Lines = ()
    also: tuple[BugLocation, ...] = ()
    """Other places at which the same bug can fairly be reported."""
    description: str = ""
    rubric: _Text | None = None
    false_claim: FalseClaim | None = None
    false_dispute: FalseDispute | None = None
    removed: tuple[BugLocation, ...] | None = Field(None, exclude=True)
    """The removed lines that stood near a spot, numbered as before the change. `aligned` fills it in."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, row: Any) -> Any:
        """A table exported as JSON has null or an empty text for what was left out."""
        if not isinstance(row, dict):
            return row
        return {name: value for name, value in row.items() if value is not None and value != ""}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.commit or self.diff):
            raise ValueError("it names no change. Give `commit` (with `repo`), or `diff`")
        if self.kind == "bug" and not (self.file and self.lines):
            raise ValueError("a bug needs its place. Give `file` and `lines`")
        if self.kind == "clean" and self.false_dispute:
            raise ValueError("a clean change has no true claim to dispute. Take `false_dispute` out")
        return self

    def locations(self) -> tuple[BugLocation, ...]:
        return (BugLocation(file=self.file, lines=self.lines), *self.also) if self.kind == "bug" else ()

    def aligned(self, diff: str) -> Self:
        """A copy with `removed` filled in, so that `is_at` can place a quote of removed lines."""
        removed = [
            BugLocation(file=change.path, lines=(line.old,))
            for change in parse_diff(diff)
            for hunk in change.hunks
            for line in hunk.lines
            if line.marker == "-" and _is_near(self.locations(), change.path, line.new, line.new, NEAR)
        ]
        return self.model_copy(update={"removed": tuple(removed)})

    def is_at(self, place: Place | None) -> bool:
        """Whether the quote is in a labelled file, and within `NEAR` lines of a labelled line."""
        if place is None or place.line is None:
            return False
        first, last = place.line, place.end_line or place.line
        if place.side == "old" and self.removed is not None:
            return _is_near(self.removed, place.file, first, last, 0)
        return _is_near(self.locations(), place.file, first, last, NEAR)


def _is_near(locations: tuple[BugLocation, ...], file: str, first: int, last: int, within: int) -> bool:
    return any(
        first - within <= line <= last + within
        for location in locations
        if location.file == file
        for line in location.lines
    )


class BadRow(Frozen):
    """A row of a file that is not a valid case, and why."""

    line: int
    id: str | None = None
    reason: str
    file: str = ""


_BETWEEN = re.compile(r"(?:[\s,\[\]\ufeff]|^(?:#|//).*)*", re.MULTILINE)
_NEXT_ROW = re.compile(r"\n(?=[^\s}\]]|[ \t]*\{)")
_DECODER = json.JSONDecoder()


class Row(NamedTuple):
    """A valid case, and where it was read."""

    case: EvalCase
    source: Path
    """The file that it is in, against which its paths are read."""
    line: int


def read_cases(files: Sequence[Path]) -> tuple[list[Row], list[BadRow]]:
    """Read files of JSON Lines or JSON arrays. Returns the valid rows and the invalid ones."""
    rows: dict[str, Row] = {}
    bad = []
    for path in dict.fromkeys(files):
        for line, value in _parse_values(read_text(path, "file of cases")):
            case = _validate_case(value)
            if isinstance(case, EvalCase) and (first := rows.get(case.id)):
                case = f"line {first.line} of {first.source.name} has the same id. Give each case its own"
            if isinstance(case, EvalCase):
                rows[case.id] = Row(case, path, line)
                continue
            name = value.get("id") if isinstance(value, dict) else None
            name = None if name is None else readable(str(name))
            bad.append(BadRow(line=line, id=name, reason=readable(f"{case}."), file=readable(path.name)))
    return list(rows.values()), bad


def _parse_values(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value, or its parse error, with its line number. A value may span several lines."""
    at, line, counted = 0, 1, 0
    while (between := _BETWEEN.match(text, at)) and (at := between.end()) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _parse_value(text, at)
        except (ValueError, RecursionError) as error:
            following = _NEXT_ROW.search(text, at)
            value, at = error, following.end() if following else len(text)
        yield line, value


def _parse_value(text: str, at: int) -> tuple[Any, int]:
    """Parse the JSON value that starts at `at`, and return it with the offset of its end.

    The decoder gets only the text that it needs, since each of its errors counts all the lines above.
    """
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


def _validate_case(value: Any) -> EvalCase | str:
    """The case that a JSON value describes, or the reason why it is not one."""
    if isinstance(value, Exception):
        return f"it is not JSON ({getattr(value, 'msg', 'too deep or too long')}). Write one object to a line"
    if not isinstance(value, dict):
        return "it is not an object. Write one to a line, with `id`, `kind` and `commit` or `diff`"
    try:
        # A round trip, so that half of a surrogate pair cannot reach a record.
        row = json.loads(readable(json.dumps(value, ensure_ascii=False)))
        return EvalCase.model_validate({name.strip().lower(): value for name, value in row.items()})
    except ValidationError as error:
        return "; ".join(_describe_error(problem["loc"], problem["msg"]) for problem in error.errors())


def _describe_error(location: Sequence[int | str], message: str) -> str:
    field = ".".join(map(str, location))
    message = message.removeprefix("Value error, ")
    return f"{field}: {message}" if field else message


FOLDER = "eval-cases"

_ID = re.compile(r'"id"\s*:\s*"([^"\\]*)"', re.I)


@dataclass(frozen=True)
class CaseFile:
    """A file of eval cases that the user may have edited. Adding rows keeps its text word for word."""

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
        ids_file = self.path.with_name(f".{self.path.name}.ids")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with locked(ids_file, byte=1 << 30):
                text = self._text()
                written = ids_file.read_text(encoding="utf-8", errors="replace").split() if text else []
                # By pattern, so that a row that an edit has broken still counts as being there.
                known = {*_ID.findall(text), *(written if deleted_stay_out else ())}
                new = [row for row in rows if row["id"] not in known]
                if new:
                    if text and not text.endswith("\n"):
                        text += "\n"
                    self._write(text + "".join(map(_format_row, new)))
                ids = dict.fromkeys([*written, *(row["id"] for row in rows)])
                ids_file.write_text("".join(f"{row_id}\n" for row_id in ids), encoding="utf-8")
        except OSError as error:
            raise DemurError(
                f"cannot write {self.path}: {error.strerror}. Check the path and its permissions."
            ) from None
        return len(new)

    def replace(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        """Replace a row, unless the user has edited it."""
        if _format_row(old) in (text := self._text()):
            self._write(text.replace(_format_row(old), _format_row(new)))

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


def _format_row(row: dict[str, Any]) -> str:
    """A row as one line of JSON. It is escaped to ASCII if a character could be taken for a line end."""
    text = json.dumps(row, ensure_ascii=False)
    return (text if text.isprintable() else json.dumps(row)) + "\n"
