"""Findings at files and lines, for the formats that tools read.

An annotation is made only of what still stands. Whatever kept the work from being complete is a gap, so that
an empty list never passes for a clean result. Nothing here is escaped: each format does that.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from demur.reports.blocks import Block, Code, Fold, Paragraph, Section, Sides, Text, spans
from demur.subjects.text.queries import CheckResult, Place
from demur.subjects.text.subject import Skipped

Level = Literal["error", "warning", "note"]


LEVELS: tuple[Level, ...] = ("error", "warning", "note")


class Location(NamedTuple):
    file: str = "."
    """`.` is the project as a whole."""
    line: int | None = None
    end_line: int | None = None


class Annotation(NamedTuple):
    rule: str
    level: Level
    title: str
    body: str
    spot: Location
    fingerprint: str
    id: str = ""
    dismissed: str | None = None
    """Why a person dismissed it."""
    evidence: tuple[tuple[Location, str], ...] = ()
    reproduced: bool = False


class Rule(NamedTuple):
    """A kind of annotation, as SARIF describes it."""

    summary: str
    advice: str


CHECK_RULES = {"check/failed": Rule("A check failed", "Run the check to see why.")}


class Annotations(NamedTuple):
    """All that a format for tools says about one result."""

    name: str
    """The protocol or command that gave the result."""
    case: str
    verdict: str
    exit_code: int
    complete: bool
    annotations: list[Annotation]
    """The reproduced and then the gravest first, so that a limit cuts off the least."""
    gaps: list[str]
    warnings: list[str]
    rules: Mapping[str, Rule]
    """Every rule that such a result can have, whatever was found."""


def annotate_failed_checks(checks: Iterable[CheckResult]) -> list[Annotation]:
    found = []
    for check in checks:
        if check.result == "failed":
            title = f"Check {check.name} failed: {check.detail}"
            found.append(Annotation("check/failed", "error", title, check.output, Location(), check.name))
    return with_fingerprints(found)


def describe_unrun_checks(checks: Iterable[CheckResult]) -> list[str]:
    unrun = [check for check in checks if check.result == "could_not_run"]
    return [f"Check {check.name} could not run: {check.detail}" for check in unrun]


def describe_unread_files(skipped: Iterable[Skipped]) -> list[str]:
    return [f"Not read: {skip.file}: {skip.reason}" for skip in skipped if not skip.harmless]


def with_fingerprints(annotations: Iterable[Annotation]) -> list[Annotation]:
    """The annotations with real fingerprints. Each must come with its identifying text in that field."""
    given = list(annotations)
    fingerprints = number_keys((item.rule, item.spot.file, item.fingerprint) for item in given)
    return [item._replace(fingerprint=digest) for item, digest in zip(given, fingerprints, strict=True)]


def number_keys(keys: Iterable[Sequence[str]]) -> list[str]:
    """A distinct fingerprint for each key. White space is ignored, so reformatting changes none."""
    seen = Counter[str]()
    prints = []
    for key in keys:
        joined = "\0".join("".join(part.split()) for part in key)
        seen[joined] += 1
        data = f"{joined}\0{seen[joined]}".encode(errors="backslashreplace")
        prints.append(hashlib.sha256(data).hexdigest()[:32])
    return prints


def locate(place: Place) -> Location:
    """A place as a location. A removed line's number would point at other code, so it gives only the file."""
    return Location(place.file) if place.side == "old" else Location(place.file, place.line, place.end_line)


def block_lines(blocks: Sequence[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Paragraph():
                yield _words(block.text)
            case Code():
                yield from (f"    {line}" for line in block.text.split("\n"))
            case Fold():
                yield f"{_words(block.summary)} (See demur show --all.)"
            case Sides():
                yield from block_lines(block)
            case Section():
                yield from ("", f"{_words(block.title)}:", *block_lines(block.blocks))


def _words(text: Text) -> str:
    return "".join(span.text for span in spans(text))
