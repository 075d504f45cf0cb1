"""Whether time and memory grow in line with the work: a diff, and a store, each at two sizes.

Figures are for whole commands, with git and the seats, which answer at once. `diff` or `store` as an argument
measures only that. Channels are in bench_channel.py. A child starts with this process's peak of memory, so no
figure is below that.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench_stats import fill
from timing import DEMUR, own_machine

LINES, CASES, RUNS = (5_000, 50_000), (1_000, 10_000), 3
LINES_IN_FILE = 50
WORDS = "order total price count amount refund ledger account batch retry limit stock buyer cart".split()  # noqa: SIM905

# A claim for each 500 lines. Every other one misquotes until it is asked again, and a third of the responses
# quote what is nowhere, in words that every file has.
SEAT = r"""
import json, re, sys
request = json.load(sys.stdin)
if request["kind"] == "review":
    lines = re.findall(r"\+(    \w+ = \w+\.get\(\w+, (\d+)_\d+\).*)", request["prompt"])
    chosen = lines[{"a": 7, "b": 111}[request["seat"]] :: 400]
    again = request["turn"].endswith("quotes")
    claims = [
        {"title": f"The default in {line.strip()} hides a missing key", "severity": "major",
         "file": f"src/part_{file}.py", "reason": "A key that is absent gives a wrong sum and no error.",
         "quote": line.replace(".get(", ".pop(") if number % 2 and not again else line}
        for number, (line, file) in enumerate(chosen)
    ]
    reply = {"verdict": "request_changes", "claims": claims[1::2] if again else claims}
else:
    ids = request["schema"]["properties"]["responses"]["items"]["properties"]["claim"]["enum"]
    stances = ("agree", "dispute") if request["kind"] == "cross" else ("maintain", "maintain")
    reply = {"responses": [
        {"claim": each, "stance": stances[number % 2], "reason": request["turn"],
         "quote": ("return ledger + account", "return account - ledger")[number % 3 == 0]}
        for number, each in enumerate(ids)
    ]}
print(json.dumps(reply))
"""


def measured(*arguments):
    """Seconds on the clock, seconds of CPU, the peak of memory in MB, and what was printed."""
    with Path(os.environ["HOME"], "said").open("w+") as said:
        start = time.perf_counter()
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": said}
        with subprocess.Popen([DEMUR, *arguments], text=True, **pipes) as child:
            printed = child.stdout.read()
            _, status, used = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            said.seek(0)
            sys.exit(f"demur {arguments} failed:\n{said.read()}")
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / unit, printed


def row(label, *arguments, runs=RUNS, before=lambda: None):
    figures = [before() or measured(*arguments) for _ in range(runs)]
    clock, cpu, memory = (statistics.median(column) for column in list(zip(*figures, strict=True))[:3])
    print(f"  {label:<24}{clock:6.2f} s{cpu:7.2f} s of CPU{memory:6.0f} MB", flush=True)
    return figures[-1][3]


def module(number, chance):
    lines = []
    for function in range(LINES_IN_FILE // 10):
        lines.append(f"def {chance.choice(WORDS)}_{function}(ledger, account):")
        for step in range(8):
            one, two, three, four = chance.sample(WORDS, 4)
            lines.append(f"    {one} = {two}.get({three}, {number}_{function}{step}) * {four}")
        lines.append("    return ledger + account")
    return "\n".join(lines) + "\n"


def change(work, lines):
    """A repository with that many uncommitted lines, and the flags that seat the panel."""
    from support.repos import Repo

    repo, chance = Repo(work / "repo"), random.Random(lines)
    names = [f"src/part_{number}.py" for number in range(lines // LINES_IN_FILE)]
    repo.commit(dict.fromkeys(names, '"""Sums."""\n'))
    repo.write({name: '"""Sums."""\n' + module(number, chance) for number, name in enumerate(names)})
    command = json.dumps([sys.executable, "-S", "-c", SEAT])
    config = work / "panel.toml"
    config.write_text(f"panel = ['a', 'b']\nseats.a.command = {command}\nseats.b.command = {command}")
    os.chdir(repo.root)
    return "--config", str(config)


def forget():
    """With no store, a review follows up no earlier one."""
    shutil.rmtree(".demur", ignore_errors=True)


def large_diff(lines):
    with own_machine() as work:
        panel = change(work, lines)
        print(f"a diff of {lines:,} lines in {lines // LINES_IN_FILE:,} files")
        outcome = json.loads(row("review", "review", *panel, "--format", "json", before=forget))
        assert outcome["complete"]
        assert len(outcome["claims"]) >= 2 * lines // 500
        row("review, following up", "review", *panel, "--fresh", runs=1)
        row("review --dry-run", "review", *panel, "--dry-run")
        row("show", "show")
        row("show --format html", "show", "--format", "html")
        row("verify", "verify")
        print(f"  with {len(outcome['claims'])} claims and {outcome['usage']['calls']} calls")


def large_store(cases):
    with own_machine() as work:
        config = fill(work, cases)
        print(f"a store of {cases:,} reviews")
        assert f"{cases - 20} older" in row("list", "list")
        row("list --format json", "list", "--format", "json")
        row("show", "show")
        row("stats, the first time", "stats", runs=1)
        row("stats", "stats", runs=1)
        row("review", "review", "plan.md", "--config", str(config), "--fresh")
        row("prune --keep 10", "prune", "--keep", "10", "--yes", runs=1)


if __name__ == "__main__":
    for name, measure, sizes in (("diff", large_diff, LINES), ("store", large_store, CASES)):
        if name in (sys.argv[1:] or [name]):
            for size in sizes:
                measure(size)
