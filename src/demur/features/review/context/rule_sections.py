"""Fitting the project's rules into a budget, by keeping the sections that do most to state rules."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from demur.features.review.protocol.brief import ContextItem
from demur.subjects.text.markdown import scan_markdown

RULES_BUDGET = 6000
"""Characters, for all files together."""
_LONGEST_SECTION = RULES_BUDGET // 2
"""A longer section is divided between its paragraphs and list items."""
_RULE_WORDS = re.compile(
    r"\b(?:must|never|always|should|shall|do not|don['\u2019]t|avoid|prefer|instead of|rather than"
    r"|only|required?|forbidden|ensure|make sure|keep|follow)\b|^\W*(?:use|no|add|write)\b",
    re.IGNORECASE | re.MULTILINE,
)
_RULES_TITLE = re.compile(
    r"\b(?:rule|convention|style|guideline|standard|review|security|invariant|principle|gotcha|pitfall"
    r"|quality|practice|error|exception|compatib|constraint)",
    re.IGNORECASE,
)
_SETUP_TITLE = re.compile(
    r"\b(?:set ?-?up|install|build|command|run|getting started|quick|environment|deploy|releas|troubleshoot"
    r"|commit|pull request|pr\b|git\b|workflow|overview|structure|layout|director|logs?\b|resource|link)",
    re.IGNORECASE,
)
_LIST_ITEM = re.compile(r"(?:[-*+]|\d+[.)]) ")


class RulesFile(NamedTuple):
    """A masked file of rules, and the changed files to which it applies."""

    path: str
    text: str
    applies_to: tuple[str, ...]
    rank: int
    """Lower comes first. An imported file has the rank of the file that imports it."""
    for_reviewers: bool


class _Section(NamedTuple):
    file: RulesFile
    lines: range
    title: str
    text: str
    score: float
    """How densely it states rules. Zero for set-up instructions and plain description."""


def fit_rules(files: Sequence[RulesFile]) -> tuple[list[ContextItem], list[str]]:
    """The items to send, in the files' order, and a line for each shortened file that says what was cut."""
    sections: dict[tuple[str, str], _Section] = {}
    for section in (section for file in _merge_copies(files) for section in _split(file)):
        # The same words may stand in two files. They are sent once if they are about the same changed files.
        sections.setdefault((section.text, "\0".join(section.file.applies_to)), section)
    kept = _choose(list(sections.values()))
    cut: dict[str, list[str]] = {}
    runs: list[list[_Section]] = []
    for section in sections.values():
        if section not in kept:
            cut.setdefault(section.file.path, []).append(section.title or "the opening text")
        elif runs and _adjoins(runs[-1][-1], section):
            runs[-1].append(section)
        else:
            runs.append([section])
    return list(map(_item, runs)), [
        f"{path}: {', '.join(dict.fromkeys(titles))}" for path, titles in cut.items()
    ]


def _merge_copies(files: Sequence[RulesFile]) -> list[RulesFile]:
    merged: dict[str, RulesFile] = {}
    for file in files:
        first = merged.setdefault(file.text.strip(), file)
        merged[file.text.strip()] = first._replace(
            applies_to=tuple(sorted({*first.applies_to, *file.applies_to}))
        )
    return list(merged.values())


def _choose(sections: list[_Section]) -> set[_Section]:
    if sum(len(section.text) for section in sections) <= RULES_BUDGET:
        return set(sections)
    kept, room = set(), RULES_BUDGET
    wanted = [section for section in sections if section.score or section.file.for_reviewers]
    # With no sign of a rule anywhere, as in a file that is not in English, the files' own order decides.
    for section in sorted(wanted or sections, key=_preference):
        if len(section.text) <= room:
            kept.add(section)
            room -= len(section.text)
    return kept


def _preference(section: _Section) -> tuple[bool, bool, int, float]:
    return not section.file.for_reviewers, section.score < 1, section.file.rank, -section.score


def _split(file: RulesFile) -> Iterator[_Section]:
    lines = file.text.split("\n")
    outline = scan_markdown(file.text)
    code = {number for fence in outline.fences for number in fence.lines}
    headings = {heading.lines.start: heading for heading in outline.headings}
    titles: dict[int, str] = {}
    start = 0
    for first, end in pairwise(sorted({0, *headings, len(lines)})):
        body = first
        if heading := headings.get(first):
            titles = {level: title for level, title in titles.items() if level < heading.level}
            titles[heading.level] = heading.title
            body = heading.lines.stop
        # A heading with no text of its own stays with the section below it.
        if not any(line.strip() for line in lines[body:end]):
            continue
        for piece in _divide(lines, range(start, end), code):
            text = "\n".join(lines[piece.start : piece.stop]).strip()
            prose = "\n".join(lines[number] for number in piece if number not in code)
            title = heading.title if heading else ""
            yield _Section(file, piece, title, text, _score(list(titles.values()), prose, len(text)))
        start = end


def _divide(lines: Sequence[str], section: range, code: set[int]) -> list[range]:
    def size(start: int, end: int) -> int:
        return sum(len(line) + 1 for line in lines[start:end])

    if size(section.start, section.stop) <= _LONGEST_SECTION:
        return [section]
    starts, length = [section.start], 0
    for number in section:
        line = lines[number]
        opens_block = line[:1].strip() and (_LIST_ITEM.match(line) or not lines[number - 1].strip())
        if opens_block and number not in code and length > _LONGEST_SECTION // 4:
            starts.append(number)
            length = 0
        length += len(line) + 1
    return [range(start, end) for start, end in pairwise([*starts, section.stop])]


def _score(titles: Sequence[str], prose: str, size: int) -> float:
    """Words that state a rule in each 500 characters, adjusted by the nearest telling heading."""
    density = 500 * len(_RULE_WORDS.findall(prose)) / max(size, 250)
    # The top heading names the whole file, unless it is the only one.
    for title in reversed(titles[1:] or titles):
        if _RULES_TITLE.search(title):
            return 1 + density * 2
        if _SETUP_TITLE.search(title):
            return min(density / 10, 0.9) if density >= 2 else 0
    return density


def _adjoins(before: _Section, after: _Section) -> bool:
    return before.file == after.file and before.lines.stop == after.lines.start


def _item(run: Sequence[_Section]) -> ContextItem:
    file = run[0].file
    lines = file.text.split("\n")
    filled = [number for number in range(run[0].lines.start, run[-1].lines.stop) if lines[number].strip()]
    text = "\n".join(lines[filled[0] : filled[-1] + 1])
    return ContextItem(
        kind="rule",
        file=file.path,
        first=filled[0] + 1,
        last=filled[-1] + 1,
        text=text,
        for_files=file.applies_to,
    )
