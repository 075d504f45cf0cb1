"""The streak and its calendar. Each state has its own ASCII mark, so colour adds nothing that is needed."""

from datetime import date, timedelta

from demur.features.streak.days import State, Streak
from demur.reports.blocks import Block, Code, Command, Paragraph, Span, Table, Text, Tone, literal
from demur.subjects.text.queries import CheckResult
from demur.text import counted

_WEEKDAYS = ("Mo", "Tu", "We", "Th", "Fr", "Sa", "Su")
_MARKS: dict[State, tuple[str, Tone, str]] = {
    "green": ("+", "good", "green"),
    "red": ("x", "bad", "red"),
    "intervention": ("!", "warn", "intervention"),
    "could_not_run": ("?", "warn", "could not run"),
    "damaged": ("%", "warn", "damaged entry"),
    "unchecked": (".", "quiet", "no check"),
    "pending": ("_", "plain", "no check yet today"),
}
_RESULTS: dict[str, tuple[str, Tone]] = {
    "passed": ("Green", "good"),
    "failed": ("Red", "bad"),
    "could_not_run": ("Could not run", "warn"),
}


def sentence(streak: Streak) -> str:
    reset = streak.last_reset
    ending = f"; it was last reset on {reset.date} by {reset.cause}" if reset else ""
    return f"The streak is {_length(streak)}, and the best is {streak.best:,}{ending}."


def streak_blocks(streak: Streak, flags: str = "") -> list[Block]:
    goal: list[Block] = [Paragraph(f"Goal: {streak.goal}")] if streak.goal else []
    warnings = [Paragraph([Span("Warning: ", "warn"), warning]) for warning in streak.warnings]
    if not streak.days:
        start = Command("No streak yet. To start one, run this every day:", f"demur streak check{flags}")
        return [*goal, start, *warnings]
    headline = Span(f"Streak: {_length(streak)}.", "good" if streak.count else "strong")
    reset = streak.last_reset
    history = f"Last reset on {reset.date} by {reset.cause}." if reset else "Never reset."
    states = {day.state for day in streak.days}
    legend: list[str | Span] = []
    for state, (mark, _, meaning) in _MARKS.items():
        if state in states:
            legend += [literal(f"{mark} {meaning}", "quiet"), Span(", ", "quiet")]
    return [
        Paragraph([headline, f" Best: {streak.best:,}."]),
        Paragraph(history),
        *goal,
        _calendar(streak),
        Paragraph(legend[:-1]),
        Paragraph(Span(f"Today is {streak.today} in {streak.timezone}.", "quiet")),
        *warnings,
    ]


def check_blocks(check: CheckResult, streak: Streak) -> list[Block]:
    word, tone = _RESULTS[check.result]
    blocks: list[Block] = [Paragraph([Span(f"{word}:", tone), f" check {check.name}, {check.detail}"])]
    if check.result != "passed" and check.output.strip():
        blocks.append(Code(check.output))
    return [*blocks, *streak_blocks(streak)]


def _length(streak: Streak) -> str:
    return f"{counted(streak.count, 'green day')} without intervention"


def _calendar(streak: Streak) -> Table:
    weeks: dict[date, list[Text]] = {}
    for day in streak.days:
        monday = day.date - timedelta(days=day.date.weekday())
        mark, tone, _ = _MARKS[day.state]
        weeks.setdefault(monday, [""] * 7)[day.date.weekday()] = Span(mark, tone)
    return Table(("Week of", *_WEEKDAYS), [[literal(str(monday)), *row] for monday, row in weeks.items()])
