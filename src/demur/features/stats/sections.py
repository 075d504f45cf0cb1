"""The two smaller sections of `demur stats`: objection yield, and the sizes of instruction files."""

import io
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from math import ceil
from pathlib import Path
from typing import Any, Literal, Self

from demur.errors import DemurError
from demur.features.audit.documents import instructs_agents, role_of
from demur.features.counter_read.protocol.outcome import CounterRead
from demur.features.stats.closed import ClosedCase
from demur.features.stats.report import NOTHING
from demur.features.trim.protocol.outcome import Trim
from demur.model import Frozen
from demur.reports.blocks import Block, Paragraph, Section, Span, Table, Text, literal
from demur.reports.intervals import Share, share
from demur.subjects.text.parts import estimate_tokens
from demur.system.decoding import decode
from demur.system.files import read_bytes
from demur.system.git import GitError, git_or_none, printable, run_git, user_environment
from demur.text import counted, percent

Period = Literal["week", "month"]

LONGEST_BY_WEEK = timedelta(weeks=12)


def period_for(days: Collection[date]) -> Period:
    return "month" if days and max(days) - min(days) > LONGEST_BY_WEEK else "week"


def start_of(period: Period, day: date) -> date:
    """A week starts on Monday."""
    return day.replace(day=1) if period == "month" else day - timedelta(days=day.weekday())


COLUMNS = ("cases", "sent", "changed", "parked", "yield", "95% interval")


class Tally(Frozen):
    cases: int
    sent: int
    changed: int
    parked: int
    marked: int
    """Of those sent, how many a person ruled on."""
    share: Share | None
    """The yield. None when nothing was sent."""

    def cells(self) -> list[Text]:
        counts = [f"{count:,}" for count in (self.cases, self.sent, self.changed, self.parked)]
        if self.share is None:
            return [*counts, NOTHING, NOTHING]
        interval = f"{percent(self.share.low)}-{percent(self.share.high)}"
        return [*counts, Span(percent(self.share.value), "strong"), literal(interval)]


class ReaderTally(Tally):
    reader: str
    model: str | None

    @property
    def label(self) -> str:
        return self.reader if self.model in (None, self.reader) else f"{self.reader} ({self.model})"


class PeriodTally(Tally):
    start: date


class ObjectionYield(Frozen):
    """Of the objections that counter-readers sent, the share that changed the outcome.

    A person's mark overrides what the case recorded. Parked objections are counted, but are no part of the
    yield.
    """

    total: Tally
    by_reader: tuple[ReaderTally, ...]
    """The busiest first. A seat's name may pass to another model, which is then another reader."""
    period: Period
    by_period: tuple[PeriodTally, ...]
    """The oldest first, and only those with a case."""

    @classmethod
    def of(cls, cases: Sequence[ClosedCase]) -> Self:
        period = period_for([case.day for case in cases])
        readers: dict[tuple[str, str | None], list[CounterRead]] = defaultdict(list)
        periods: dict[date, list[CounterRead]] = defaultdict(list)
        for case in cases:
            assert isinstance(case.outcome, CounterRead)
            readers[case.outcome.reader, case.outcome.reader_model].append(case.outcome)
            periods[start_of(period, case.day)].append(case.outcome)
        by_reader = (
            ReaderTally(reader=name, model=model, **_counts(own)) for (name, model), own in readers.items()
        )
        return cls(
            total=Tally(**_counts([outcome for own in readers.values() for outcome in own])),
            by_reader=tuple(sorted(by_reader, key=lambda tally: (-tally.sent, tally.label))),
            period=period,
            by_period=tuple(PeriodTally(start=start, **_counts(periods[start])) for start in sorted(periods)),
        )

    def blocks(self) -> list[Block]:
        readers: list[list[Text]] = [[tally.label, *tally.cells()] for tally in self.by_reader]
        if len(readers) > 1:
            readers.append([Span("all", "strong"), *self.total.cells()])
        heading, form = ("month", "%Y-%m") if self.period == "month" else ("week of", "%Y-%m-%d")
        periods: list[list[Text]] = [
            [literal(tally.start.strftime(form)), *tally.cells()] for tally in self.by_period
        ]
        tables = [Table(("reader", *COLUMNS), readers), Table((heading, *COLUMNS), periods)]
        return [Section("Objection yield", [Paragraph(self._headline()), *tables])]

    def _headline(self) -> str:
        total = self.total
        if not total.sent:
            return "No objection was sent, so there is nothing to count yet."
        marked = f" A person's mark decides {total.marked:,} of those sent." if total.marked else ""
        return f"{total.changed:,} of {counted(total.sent, 'objection')} sent changed the outcome.{marked}"


def _counts(outcomes: Sequence[CounterRead]) -> dict[str, Any]:
    sent = [objection for outcome in outcomes for objection in outcome.objections]
    changed = sum(objection.changed_outcome for objection in sent)
    return {
        "cases": len(outcomes),
        "sent": len(sent),
        "changed": changed,
        "parked": sum(len(outcome.parked) for outcome in outcomes),
        "marked": sum(objection.mark is not None for objection in sent),
        "share": share(changed, len(sent)),
    }


MOST_FILES = 10
MOST_COMMITS = 200
MOST_BYTES = 500_000
MOST_ROWS = 12
BAR_WIDTH = 16
USUAL = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md", "GEMINI.md")
"""Looked for even when git ignores them, or there is no git."""


class Point(Frozen):
    """The size of a file at one time."""

    day: date
    source: Literal["commit", "trim", "now"]
    ref: str = ""
    """The commit or the case."""
    lines: int
    tokens: int
    """An estimate."""


class FileHistory(Frozen):
    path: str
    points: tuple[Point, ...]
    """The oldest first."""
    cut: bool = False
    """Whether there are older commits than were read."""

    def section(self) -> Section:
        count = len(self.points)
        # Evenly spread, with the first and the last.
        rows = min(count, MOST_ROWS)
        shown = [self.points[round(at * (count - 1) / max(rows - 1, 1))] for at in range(rows)]
        most = max(1, *(point.lines for point in shown))
        table: list[list[Text]] = [
            [
                literal(str(point.day)),
                f"commit {point.ref[:7]}" if point.source == "commit" else point.source,
                f"{point.lines:,}",
                f"{point.lines - before.lines:+,}" if point.lines != before.lines else "",
                f"{point.tokens:,}",
                Span("#" * ceil(point.lines * BAR_WIDTH / most), "quiet"),
            ]
            for before, point in zip([shown[0], *shown], shown, strict=False)
        ]
        notes = []
        if rows < count:
            notes.append(f"{rows} of {count:,} sizes are shown; JSON has them all.")
        if self.cut:
            notes.append(f"Only its last {MOST_COMMITS} commits were read.")
        blocks: list[Block] = [Table(("day", "at", "lines", "change", "tokens", "size"), table)]
        return Section(literal(self.path), [*blocks, *map(Paragraph, notes)])


class InstructionSizes(Frozen):
    """The size of each instruction file at its commits, at its trims, and now."""

    files: tuple[FileHistory, ...]
    more_files: int = 0

    def blocks(self) -> list[Block]:
        rest = [Paragraph(f"Not shown: {counted(self.more_files, 'more file')}.")] if self.more_files else []
        return [Section("Instruction files", [*(file.section() for file in self.files), *rest])]


def instruction_sizes(root: Path, cases: Sequence[ClosedCase], since: date | None) -> InstructionSizes | None:
    """Measure the instruction files over time.

    `cases` come newest first. None when there is no instruction file.
    """
    trims: dict[str, list[Point]] = {}
    for case in reversed(cases):
        if isinstance(trim := case.outcome, Trim):
            for file in (trimmed for trimmed in trim.files if trimmed.before.characters):
                size = file.before
                point = Point(
                    day=case.day, source="trim", ref=trim.case, lines=size.lines, tokens=size.tokens
                )
                trims.setdefault(file.path, []).append(point)
    paths = sorted(
        {*trims, *_find_instruction_files(root)}, key=lambda path: (path not in trims, path.count("/"), path)
    )
    files = [_history(root, path, trims.get(path, []), since) for path in paths[:MOST_FILES]]
    files = [history for history in files if history.points]
    if not files:
        return None
    return InstructionSizes(files=tuple(files), more_files=len(paths[MOST_FILES:]))


def _find_instruction_files(root: Path) -> list[str]:
    """The project's instruction files. Symbolic links are left out, since their targets are measured."""
    tracked = (git_or_none("ls-files", "-z", cwd=root) or "").split("\0")
    named = (path for path in (*tracked, *USUAL) if instructs_agents(path) and role_of(path) == "briefing")
    return [path for path in named if os.path.isfile(root / path) and not os.path.islink(root / path)]  # noqa: PTH113, PTH114 (never raise)


def _history(root: Path, path: str, trims: list[Point], since: date | None) -> FileHistory:
    commits: list[Point] = []
    cut = False
    with suppress(GitError):
        commits, cut = _commits(root, path, since)
    points = list(commits)
    for trim in trims:
        # Days are all that is known, so within one a trim follows the commit whose size it read.
        earlier = [
            at
            for at, point in enumerate(points, 1)
            if point.day < trim.day
            or (point.day == trim.day and (point.source == "trim" or point.lines == trim.lines))
        ]
        points.insert(max(earlier, default=0), trim)
    with suppress(DemurError, OSError):
        if (root / path).resolve().is_relative_to(root.resolve()):
            points += _measure(read_bytes(root / path, "instruction file"), datetime.now(UTC), "now")
    return FileHistory(path=printable(path), points=tuple(points), cut=cut)


def _commits(root: Path, path: str, since: date | None) -> tuple[list[Point], bool]:
    window = [f"--since={since}T00:00:00Z"] if since and since.year > 1970 else []
    log = ["log", "--first-parent", "--no-show-signature", f"-{MOST_COMMITS + 1}", "--format=%H %ct", *window]
    lines = run_git(*log, "--", f":(literal){path}", cwd=root).stdout.decode().splitlines()
    commits = [line.split() for line in reversed(lines[:MOST_COMMITS])]
    if not commits or "\n" in path:
        return [], False
    # A partial clone would otherwise fetch each old version from the network.
    offline = {**user_environment(), "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    names = os.fsencode("".join(f"{commit}:{path}\n" for commit, _ in commits))
    found = run_git("cat-file", "--batch-check", cwd=root, env=offline, stdin=names).stdout.splitlines()
    wanted = [
        (commit, int(time), words[0])
        for (commit, time), words in zip(commits, map(bytes.split, found), strict=True)
        if words[1] == b"blob" and words[2].isdigit() and int(words[2]) <= MOST_BYTES
    ]
    blobs = b"".join(blob + b"\n" for _, _, blob in wanted)
    stream = io.BytesIO(run_git("cat-file", "--batch", cwd=root, env=offline, stdin=blobs).stdout)
    points: list[Point] = []
    for commit, time, _ in wanted:
        data = stream.read(int(stream.readline().split()[2]) + 1)[:-1]
        with suppress(ValueError, OverflowError):
            points += _measure(data, datetime.fromtimestamp(time, UTC), "commit", commit)
    return points, len(lines) > MOST_COMMITS


def _measure(data: bytes, time: datetime, source: Literal["commit", "now"], ref: str = "") -> list[Point]:
    if (text := decode(data)) is None:
        return []
    text = text.replace("\r\n", "\n")
    lines = text.removesuffix("\n").count("\n") + 1 if text else 0
    tokens = estimate_tokens(text) if text else 0
    return [Point(day=time.date(), source=source, ref=ref, lines=lines, tokens=tokens)]
