"""Sizes, taken from the same text as the patch."""

from collections.abc import Iterable, Sequence

from demur.features.trim.protocol.outcome import Change, FileSize, Size
from demur.subjects.text.edits import Edit, overlaps, patch
from demur.subjects.text.instructions import Instructions
from demur.subjects.text.parts import estimate_tokens


def sizes(instructions: Instructions, edits: Sequence[Edit]) -> tuple[FileSize, ...]:
    after = patch(instructions, edits).after
    return tuple(
        FileSize(path=each.path, before=_size(each.text), after=_size(after[each.path]))
        for each in instructions.files
    )


def total(each: Iterable[Size]) -> Size:
    parts = list(each)
    return Size(**{name: sum(getattr(part, name) for part in parts) for name in Size.model_fields})


def own_lines(instructions: Instructions, edits: Sequence[Edit]) -> Change:
    """In the instruction files, without a new command's."""
    return Change(**dict(patch(instructions, edits).own.lines))


def clash(these: Sequence[Edit], those: Sequence[Edit]) -> bool:
    return any(overlaps(a, b) for a in these for b in those)


def _size(text: str) -> Size:
    lines = text.removesuffix("\n").count("\n") + 1 if text else 0
    return Size(lines=lines, characters=len(text), tokens=estimate_tokens(text))
