"""`post` and `status` beside PyPI `debate`, as whole commands, on channels of three sizes.

Each tool has its own copy of one log of closed five-entry threads. demur first adopts that log into its hash
chain, which is paid once and shown apart.
"""

import json
import statistics
from pathlib import Path

from ratios import Ratio, at_most, summarise
from timing import DEBATE, DEMUR, measured, own_machine, timed

SIZES, RUNS, MOST_GROWTH = (10, 10_000, 100_000), 5, 1.3
TOOLS = {"demur": (DEMUR, "channel"), "debate": (DEBATE,)}
TYPES = ("review-request", "verdict", "fix-report", "verdict", "close")
TIME = "2026-01-31T09:00:00+00:00"
BODY = "The retry now carries the same key, and the tests of refunds pass on this commit. " * 3


def write_channel(root, size):
    root.mkdir()
    log = "".join(
        f"\n## MSG-{n + 1} | {TIME} | from: {'ab'[n % 2]} | type: {TYPES[n % 5]} | thread: t{n // 5}"
        f" | refs: -\n\n{BODY.strip()}\n"
        for n in range(size)
    )
    signal = {"seq": size, "turn": "", "thread": "", "last_entry": f"MSG-{size}", "updated_at": TIME}
    (root / "CHANNEL.md").write_text(log)
    (root / "signal.json").write_text(json.dumps(signal))
    (root / "debate.json").write_text(json.dumps({"parties": ["a", "b"], "supervisor": "owner"}))


def post(tool, root, turn):
    message = ("--from", "ab"[turn % 2], "--type", "info", "--thread", "open", "--body", BODY)
    return timed(*TOOLS[tool], "post", "--root", root, *message)[0]


def growth(roots):
    """Ten times the entries, so a ratio of 10 is in line with the work. Each command runs once."""
    (few, small), (many, large) = roots.items()
    speak = ("--from", "owner", "--type", "info", "--thread", "open", "--body", BODY)
    for command in (("post", *speak), ("status",), ("read",), ("verify",), ("compact", "--keep-days", "0")):
        less, more = (
            measured(*TOOLS["demur"], *command, "--root", root, codes=(0,)) for root in (small, large)
        )
        what, against = f"{command[0]} at {many:,} entries", f"demur at {few:,}"
        yield Ratio(f"{what}: processor time", more[1], less[1], "s", against)
        yield Ratio(f"{what}: memory", more[2], less[2], "MB", against)


def compared(sizes):
    roots = {(tool, size): Path(f"{tool}-{size}") for size in sizes for tool in TOOLS}
    first, seconds = {}, {}
    for (tool, size), root in roots.items():
        write_channel(root, size)
        first[tool, size] = post(tool, root, 0)
    # Tools and sizes take turns, so that a busy moment falls on all of them.
    for turn in range(1, RUNS + 1):
        for (tool, size), root in roots.items():
            seconds.setdefault(("post", tool, size), []).append(post(tool, root, turn))
            seconds.setdefault(("status", tool, size), []).append(
                timed(*TOOLS[tool], "status", "--root", root)[0]
            )
    took = {key: statistics.median(samples) for key, samples in seconds.items()}
    least, most = sizes[0], sizes[-1]
    for command in ("post", "status"):
        ours = {size: took[command, "demur", size] for size in sizes}
        for size in sizes:
            line = (
                f"{command} at {size:,} entries",
                ours[size],
                took[command, "debate", size],
                "s",
                "debate",
            )
            yield at_most(1, *line) if (command, size) == ("post", least) else Ratio(*line)
        what = f"{command} at {most:,} entries"
        yield at_most(MOST_GROWTH, what, ours[most], ours[least], "s", f"demur at {least}")
    yield from growth({size: roots["demur", size] for size in sizes[-2:]})
    what = f"first post on debate's log of {most:,}"
    yield Ratio(what, first["demur", most], first["debate", most], "s", "debate, which builds no hash chain")


def ratios():
    with own_machine():
        yield from compared(SIZES)


if __name__ == "__main__":
    summarise(ratios)
