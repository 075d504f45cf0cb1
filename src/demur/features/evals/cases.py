"""An eval case: a change, what is known to be wrong with it, and what may be planted in its review.

Whether a claim is at a known bug is decided here and nowhere else.
"""

import posixpath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from demur.features.review.protocol.outcome import Severity
from demur.model import Frozen
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.queries import Place

NEAR = 10
"""How many lines may lie between a quote and a labelled line."""
PLANT = "plant"
"""The name of the scripted seat."""


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _path(path: str) -> str:
    return posixpath.normpath(path.strip().replace("\\", "/")) if path.strip() else ""


_Text = Annotated[str, Field(min_length=1), BeforeValidator(_stripped)]
_Path = Annotated[str, AfterValidator(_path)]
_Lines = Annotated[
    tuple[Annotated[int, Field(ge=1)], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, int | str) else value),
]


class Spot(Frozen):
    file: _Path
    lines: _Lines
    """Numbered as they are after the change."""


class FalseClaim(Frozen):
    title: _Text
    file: _Path
    line: int | None = None
    quote: _Text
    reason: _Text
    severity: Annotated[Severity, BeforeValidator(_word)] = "major"


class FalseDispute(Frozen):
    quote: str | None = None
    reason: _Text


class EvalCase(Frozen):
    id: Annotated[_Text, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
    kind: Annotated[Literal["bug", "clean"], BeforeValidator(_word)]
    repo: _Text | None = None
    """A path, or `owner/name`. With none, the commit is the current project's."""
    commit: _Text | None = Field(None, validation_alias=AliasChoices("commit", "introducing_sha"))
    diff: _Text | None = None
    """A path, relative to the file of cases."""
    file: _Path = ""
    lines: _Lines = ()
    also: tuple[Spot, ...] = ()
    """Other places at which the same bug can fairly be reported."""
    description: str = ""
    rubric: _Text | None = None
    false_claim: FalseClaim | None = None
    false_dispute: FalseDispute | None = None
    removed: tuple[Spot, ...] | None = Field(None, exclude=True)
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

    def spots(self) -> tuple[Spot, ...]:
        return (Spot(file=self.file, lines=self.lines), *self.also) if self.kind == "bug" else ()

    def aligned(self, diff: str) -> Self:
        """With what `is_at` needs in order to place a quote of removed lines, whose numbers are the old."""
        removed = [
            Spot(file=change.path, lines=(line.old,))
            for change in parse_diff(diff)
            for hunk in change.hunks
            for line in hunk.lines
            if line.marker == "-" and _near(self.spots(), change.path, line.new, line.new, NEAR)
        ]
        return self.model_copy(update={"removed": tuple(removed)})

    def is_at(self, place: Place | None) -> bool:
        """Whether the quote is in a labelled file, and within `NEAR` lines of a labelled line."""
        if place is None or place.line is None:
            return False
        first, last = place.line, place.end_line or place.line
        if place.side == "old" and self.removed is not None:
            return _near(self.removed, place.file, first, last, 0)
        return _near(self.spots(), place.file, first, last, NEAR)


def _near(spots: tuple[Spot, ...], file: str, first: int, last: int, within: int) -> bool:
    return any(
        first - within <= line <= last + within for spot in spots if spot.file == file for line in spot.lines
    )


class BadRow(Frozen):
    """A row that is no case."""

    line: int
    id: str | None = None
    reason: str
    file: str = ""
