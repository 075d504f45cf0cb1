"""Shares and other values with their intervals, and their plots in text and as a self-contained SVG."""

from collections.abc import Sequence
from html import escape
from math import floor, sqrt
from typing import NamedTuple

from rich.cells import cell_len

from demur.model import Frozen
from demur.reports.text import one_line

Z = 1.959964
"""For 95%, two-sided."""


class Share(Frozen):
    """From 0 to 1, with Wilson's interval, which stays honest for small counts and at either end."""

    value: float
    low: float
    high: float


def share(count: float, total: int) -> Share | None:
    """None of nothing: that is no share of zero."""
    if not total:
        return None
    centre = count + Z**2 / 2
    reach = Z * sqrt(count * (total - count) / total + Z**2 / 4)
    low, high = (max(0.0, centre - reach) / (total + Z**2), (centre + reach) / (total + Z**2))
    return Share(value=round(count / total, 4), low=round(low, 4), high=round(high, 4))


COLUMNS = 74
"""With a section's indent and the gutter, the plot fits in 80."""
LONGEST_NAME = 28
_COLORS = {"light": ("#59626d", "#1558c0", "#6d3bc4"), "dark": ("#a0a9b4", "#84b6ff", "#c7a8ff")}


class Interval(NamedTuple):
    name: str
    value: float
    low: float
    high: float
    shade: int = 0
    """0, 1 or 2. It repeats what the name says."""
    note: str = ""


def _ticks(rows: Sequence[Interval]) -> list[float]:
    """Up to 1, from 0 or from below the lowest interval."""
    lowest = min([0, *(row.low for row in rows)])
    step = 0.25
    while (1 - lowest) / step > 6:
        step *= 2
    return [1 - step * at for at in range(-floor((lowest - 1) / step), -1, -1)]


def _cut(name: str, most: int) -> str:
    """In the middle, since names that share a start differ at the end."""
    name = one_line(name)
    return name if len(name) <= most else f"{name[: most // 2 - 2]}…{name[-(most - most // 2 + 1) :]}"


def text_plot(rows: Sequence[Interval]) -> str:
    names = [_cut(row.name, LONGEST_NAME) for row in rows]
    indent, ticks = max(map(cell_len, names)) + 2, _ticks(rows)
    gap = max(6, (COLUMNS - indent - 1) // (len(ticks) - 1))
    last = gap * (len(ticks) - 1)

    def at(value: float) -> int:
        return round((value - ticks[0]) / (1 - ticks[0]) * last)

    lines = []
    for name, row in zip(names, rows, strict=True):
        cells = [" " if column % gap else "·" for column in range(last + 1)]
        low, high = at(row.low), at(row.high)
        cells[low : high + 1] = "─" * (high - low + 1)
        cells[low], cells[high], cells[at(row.value)] = "├", "┤", "●"
        lines.append(name + " " * (indent - cell_len(name)) + "".join(cells))
    axis = "".join(f"{tick:<{gap}g}" for tick in ticks).rstrip()
    return "\n".join([*lines, " " * indent + axis])


def svg_plot(rows: Sequence[Interval], title: str, caption: Sequence[str]) -> str:
    """It follows the reader's light or dark scheme, on a background of its own."""
    names, ticks = [_cut(row.name, 48) for row in rows], _ticks(rows)
    left = 44 + round(8.4 * max(map(len, names), default=8))
    right, top = left + 400, 52
    bottom = top + 30 * len(rows)
    longest = max((len(row.note) for row in rows), default=0)
    width = max(right + 90 + round(7 * longest), *(40 + 7 * len(line) for line in ("", *caption)))
    height = bottom + 42 + 18 * len(caption)

    def x(value: float) -> str:
        return f"{left + (value - ticks[0]) / (1 - ticks[0]) * (right - left):.1f}"

    def words(at: object, y: int, text: str, kind: str = "") -> str:
        return f'<text x="{at}" y="{y}" class="{kind}">{escape(one_line(text))}</text>'

    parts = [f'<rect width="{width}" height="{height}"/>', words(20, 30, title, "title")]
    for tick in ticks:
        parts.append(f'<path class="rule" d="M{x(tick)} {top}V{bottom}"/>')
        parts.append(words(x(tick), bottom + 17, f"{tick:g}", "quiet middle"))
    for number, (name, row) in enumerate(zip(names, rows, strict=True)):
        y = top + 15 + 30 * number
        bar = f"M{x(row.low)} {y - 5}v10m0 -5H{x(row.high)}m0 -5v10"
        parts += [
            words(20, y + 5, name),
            f'<g class="s{row.shade}"><path d="{bar}"/><circle cx="{x(row.value)}" cy="{y}" r="4"/></g>',
            words(right + 56, y + 5, f"{row.value:.2f}", "end"),
            words(right + 72, y + 5, row.note, "quiet"),
        ]
    parts += [words(20, bottom + 44 + 18 * at, line, "quiet") for at, line in enumerate(caption)]
    light, dark = (
        "".join(f".s{at}{{fill:{color};stroke:{color}}}" for at, color in enumerate(colors))
        + f".quiet{{fill:{colors[0]}}}"
        for colors in _COLORS.values()
    )
    style = (
        "text{font:14px system-ui,sans-serif;fill:#1c2127}rect{fill:#fff}.rule{stroke:#dadde1}"
        "g{stroke-width:2}g path{fill:none}.title{font-size:16px;font-weight:600}.quiet{font-size:12px}"
        f".middle{{text-anchor:middle}}.end{{text-anchor:end}}{light}@media(prefers-color-scheme:dark)"
        f"{{text{{fill:#e4e7eb}}rect{{fill:#1a1d22}}.rule{{stroke:#353b44}}{dark}}}"
    )
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img"><title>{escape(one_line(title))}</title>'
    )
    svg = "\n".join([head, f"<style>{style}</style>", *parts, "</svg>\n"])
    return svg.encode("ascii", "xmlcharrefreplace").decode()
