"""The few lines that show a use or a definition, without imports, licence text or what is shown already."""

from collections.abc import Collection, Sequence

from demur.features.review.protocol.queries import Excerpt
from demur.subjects.text.syntax import Definition, SourceFile
from demur.system.git import printable

LONGEST_LINE = 200
LONGEST_DEFINITION = 900
"""Characters."""
_AROUND = 2
_LONGEST_CALL = 8
"""Lines."""


def excerpt_of_use(source: SourceFile, line: int, shown: Collection[int]) -> Excerpt:
    """The statement, the lines next to it, and the head of its function. `shown` holds line indexes."""
    functions = [found for found in source.around(line) if found.kind == "function"]
    bounds = functions[-1].lines if functions else range(len(source.lines))
    imports = set().union(*source.imports)

    def is_wanted(at: int) -> bool:
        return at in bounds and at < len(source.lines) and at not in shown and at not in imports

    first = last = line
    end = _end_of_statement(source, line) + _AROUND
    while first > line - _AROUND and is_wanted(first - 1):
        first -= 1
    while last < end and is_wanted(last + 1):
        last += 1
    kept = [at for at in range(first, last + 1) if at == line or source.code[at].strip()]
    numbers = list(range(kept[0], kept[-1] + 1))
    if functions and (head := functions[-1].head) < numbers[0] and head not in shown:
        numbers = [head, *numbers] if numbers[0] - head > 2 else list(range(head, numbers[-1] + 1))
    return excerpt_of_lines(source, numbers)


def excerpt_of_definition(
    source: SourceFile, definition: Definition, shown: Collection[int]
) -> Excerpt | None:
    """Its start, or the start of what is not shown. None if all of it is shown."""
    unseen = [at for at in definition.lines if at not in shown and "".join(source.lines[at : at + 1]).strip()]
    if not unseen:
        return None
    numbers, room = [unseen[0]], LONGEST_DEFINITION
    for at in range(unseen[0] + 1, unseen[-1] + 1):
        room -= min(len(source.lines[at]), LONGEST_LINE) + 1
        if room < 0 or at in shown:
            break
        numbers.append(at)
    return excerpt_of_lines(source, numbers, cut=numbers[-1] < unseen[-1])


def excerpt_of_lines(source: SourceFile, numbers: Sequence[int], *, cut: bool = False) -> Excerpt:
    """A line of three dots stands for the lines that are left out between two."""
    lines = []
    for at in numbers:
        if at > numbers[0] and at - 1 not in numbers:
            lines.append("...")
        lines.append(source.lines[at][:LONGEST_LINE] + " ..." * (len(source.lines[at]) > LONGEST_LINE))
    text = "\n".join(lines)
    return Excerpt(
        file=printable(source.path), first=numbers[0] + 1, last=numbers[-1] + 1, text=text, cut=cut
    )


def lines_in(excerpt: Excerpt) -> set[int]:
    """The indexes of the lines that the excerpt of a use or a definition shows."""
    count = excerpt.text.count("\n") + 1
    if count == excerpt.last - excerpt.first + 1:
        return set(range(excerpt.first - 1, excerpt.last))
    return {excerpt.first - 1, *range(excerpt.last - count + 2, excerpt.last)}


def _end_of_statement(source: SourceFile, line: int) -> int:
    depth = 0
    for at in range(line, min(line + _LONGEST_CALL, len(source.code))):
        depth += source.code[at].count("(") - source.code[at].count(")")
        if depth <= 0:
            break
    return at
