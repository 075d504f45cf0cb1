"""The one table in which every benchmark reports. A line is a figure, its yardstick, and its target."""

import os
from typing import NamedTuple


class Ratio(NamedTuple):
    what: str
    ours: float
    other: float
    unit: str
    against: str
    """What `other` is: debate's figure, or where debate has none, an ideal, a limit or our own."""
    target: str = ""
    met: bool | None = None


def at_most(most, what, ours, other, unit, against):
    return Ratio(what, ours, other, unit, against, f"ratio <= {most:g}", ours <= most * other)


def under(limit, what, ours, unit="s"):
    return Ratio(what, ours, limit, unit, "the limit", f"under {limit:g} {unit}", ours < limit)


def figure(value, unit):
    return f"{value:,.{3 if value < 1 else 2}f} s" if unit == "s" else f"{value:,.0f} {unit}"


def summarise(*benchmarks):
    """Run them in turn, and then print all that they found."""
    found, loads = [], []
    for benchmark in benchmarks:
        for ratio in benchmark():
            found.append(ratio)
            loads.append(os.getloadavg()[0])
            print(
                f"{ratio.what}: {figure(ratio.ours, ratio.unit)}, at load {loads[-1]:.1f}",
                flush=True,
            )
    table = [("", "demur", "against", "ratio", "target", "")]
    for what, ours, other, unit, against, target, met in found:
        yardstick, verdict = f"{figure(other, unit)}, {against}", {True: "met", False: "MISSED"}.get(met, "")
        table.append((what, figure(ours, unit), yardstick, f"{ours / other:.2f}", target or "none", verdict))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print()
    for line in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    judged = [ratio.met for ratio in found if ratio.met is not None]
    print(
        f"\n{sum(judged)} of {len(judged)} targets met, on {os.cpu_count()} cores at a load of "
        f"{min(loads):.1f} to {max(loads):.1f}. A lower ratio is better.\n"
        "A line that is not against debate measures something that debate does not do, or our own growth."
    )
