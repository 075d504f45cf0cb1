"""Places, checks and skipped files, shown alike in every protocol's report."""

import textwrap
from collections.abc import Sequence

from demur.reports.blocks import Block, Bullets, Code, Paragraph, Span, Text, Tone, View, literal, section
from demur.subjects.text.queries import CheckResult, Place
from demur.subjects.text.subject import Skipped
from demur.text import counted

FEW = 8
"""A longer list folds."""


def where(place: Place) -> list[str | Span]:
    notes = [
        note
        for note, holds in (
            ("in the diff's header", place.line is None),
            ("removed line, numbered as before the change", place.side == "old"),
            ("outside the change", place.within == "repository"),
        )
        if holds
    ]
    return [file_line(place.file, place.line), f" ({'; '.join(notes)})" if notes else ""]


def file_line(file: str, line: int | None) -> Span:
    return literal(file if line is None else f"{file}:{line}")


def excerpt(place: Place) -> Code:
    return Code(textwrap.dedent(place.excerpt), place.line)


def checks(results: Sequence[CheckResult], view: View) -> list[Block]:
    tones: dict[str, Tone] = {"passed": "good", "failed": "bad", "could_not_run": "warn"}
    blocks: list[Block] = []
    for check in results:
        result = Span(check.result.replace("_", " "), tones[check.result])
        when = f" ({check.time}{f', commit {check.commit[:10]}' if check.commit else ''})"
        detail = f": {check.detail}" if check.detail else ""
        blocks.append(Paragraph([literal(check.name), " ", result, detail, Span(when, "quiet")]))
        lines = check.output.rstrip().split("\n")
        if not check.output.strip() or (check.result == "passed" and not view.everything):
            continue
        if len(lines) > FEW and not view.everything:
            earlier = Span(f"{counted(len(lines) - FEW, 'earlier line')} of output, then:", "quiet")
            blocks.append(view.fold(earlier, [Code("\n".join(lines[:-FEW]))]))
            lines = lines[-FEW:]
        blocks.append(Code("\n".join(lines)))
    return section("Checks", blocks)


def skipped(files: Sequence[Skipped], view: View) -> list[Block]:
    """A skip that matters is never counted together with harmless ones."""
    unread: list[Text] = [[literal(skip.file), f": {skip.reason}"] for skip in files if not skip.harmless]
    harmless: list[Text] = [
        [literal(skip.file), f": {skip.reason}"] for skip in files if skip.harmless and not skip.is_excluded
    ]
    excluded: list[Text] = [[literal(skip.file)] for skip in files if skip.is_excluded]
    blocks: list[Block] = []
    if unread:
        shown = len(unread) if view.everything else FEW
        blocks += [
            Paragraph(Span(f"Not read, in whole or in part ({len(unread)}):", "warn")),
            Bullets(unread[:shown]),
        ]
        if unread[shown:]:
            blocks.append(view.fold(f"And {len(unread) - shown} more not read.", [Bullets(unread[shown:])]))
    if harmless:
        blocks += listing(f"Skipped {counted(len(harmless), 'binary or generated file')}", harmless, view)
    if excluded:
        blocks += listing(f"Excluded {counted(len(excluded), 'file')}", excluded, view)
    return blocks


def listing(summary: str, items: Sequence[Text], view: View) -> list[Block]:
    if len(items) > FEW and not view.everything:
        return [view.fold(f"{summary}.", [Bullets(items)])]
    return [Paragraph(f"{summary}:"), Bullets(items)]
