"""Whether time and memory grow in line with the work: a diff, and a store, each at two sizes.

Figures are for whole commands, with git and the seats, which answer at once. `diff` or `store` as an argument
measures only that. Channels are in bench_channel.py.
"""

import json
import os
import random
import shutil
import statistics
import sys
from pathlib import Path

from ratios import Ratio, summarise, under
from timing import DEMUR, measured, medians, own_machine, timed

LINES, CASES, RUNS = (5_000, 50_000), (1_000, 10_000), 5
LINES_IN_FILE = 50
DEPTH = 4
"""Replies, one after another: the review, its repair, the cross-examination and the defence."""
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
        {"claim": claim_id, "stance": stances[number % 2], "reason": request["turn"],
         "quote": ("return ledger + account", "return account - ledger")[number % 3 == 0]}
        for number, claim_id in enumerate(ids)
    ]}
print(json.dumps(reply))
"""


def row(found, label, *arguments, runs=RUNS, before=lambda: None):
    figures = [before() or measured(DEMUR, *arguments) for _ in range(runs)]
    clock, cpu, memory = (statistics.median(column) for column in list(zip(*figures, strict=True))[:3])
    print(f"  {label:<24}{clock:6.2f} s{cpu:7.2f} s of CPU{memory:6.0f} MB", flush=True)
    found[label] = clock, cpu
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


def large_diff(lines, found):
    with own_machine() as work:
        panel = change(work, lines)
        print(f"a diff of {lines:,} lines in {lines // LINES_IN_FILE:,} files")
        outcome = json.loads(row(found, "review", "review", *panel, "--format", "json", before=forget))
        assert outcome["complete"]
        assert len(outcome["claims"]) >= 2 * lines // 500
        row(found, "review --fresh", "review", *panel, "--fresh", runs=1)
        row(found, "review --dry-run", "review", *panel, "--dry-run")
        row(found, "show", "show")
        row(found, "show --format html", "show", "--format", "html")
        row(found, "verify", "verify")
        print(f"  with {len(outcome['claims'])} claims and {outcome['usage']['calls']} calls")


def fill(work, cases):
    """One real review of a 12 kB document, with four findings and a debate, stored many times over."""
    from support.seats import CommandSeat, claim, every, finds, write_config

    from demur.cases.store.record import line_for
    from demur.cases.store.store import Store

    lines = [f"Step {number}: copy table {number} to the new server, then drop it." for number in range(200)]
    Path("plan.md").write_text("\n".join(lines))
    seats = {}
    for name, start, stance in (("a", 0, "agree"), ("b", 100, "dispute")):
        found = finds(*(claim(line, "plan.md") for line in lines[start : start + 2]))
        seats[name] = CommandSeat(work, name, {"review": found, "cross": every(stance, lines[50])}).settings
    config = write_config(work, seats)
    timed(DEMUR, "review", "plan.md", "--config", str(config), codes=(1,))
    store = Store.locate(work, None)
    real = store.folder(store.find(None))
    entries = [json.loads(line)["entry"] for line in (real / "record.jsonl").read_bytes().splitlines()]
    head, blobs = json.loads((real / "head.json").read_bytes()), list((real / "blobs").iterdir())
    # Written directly, since the store's own careful writes would take minutes.
    for copy in range(cases - 1):
        folder = real.with_name(f"20200101-000000-{copy:04x}")
        (folder / "blobs").mkdir(parents=True)
        for blob in blobs:
            (folder / "blobs" / blob.name).hardlink_to(blob)
        entries[0]["case"], record, last = folder.name, b"", ""
        for number, entry in enumerate(entries, 1):
            line, last = line_for(number, entry, last)
            record += line
        (folder / "record.jsonl").write_bytes(record)
        (folder / "head.json").write_text(json.dumps(head | {"hash": last, "size": len(record)}))
    return config


def large_store(cases, found):
    with own_machine() as work:
        config = fill(work, cases)
        print(f"a store of {cases:,} reviews")
        assert f"{cases - 20} older" in row(found, "list", "list")
        row(found, "list --format json", "list", "--format", "json")
        row(found, "show", "show")
        row(found, "stats, the first time", "stats", runs=1)
        counted = json.loads(row(found, "stats", "stats", "--format", "json", runs=1))
        assert counted["reviews"]["total"]["findings"] == 4 * cases
        row(found, "review", "review", "plan.md", "--config", str(config), "--fresh")
        row(found, "prune --keep 10", "prune", "--keep", "10", "--yes", runs=1)


def growth(small, large, what, against):
    """Ten times the work, by processor time, so a ratio of 10 is in line with it."""
    for label, (_, cpu) in large.items():
        yield Ratio(f"{label}: {what}", cpu, small[label][1], "s", against)


def diffs():
    small, large = {}, {}
    for lines, found in zip(LINES, (small, large), strict=True):
        large_diff(lines, found)
    with own_machine():
        [seat] = medians([sys.executable, "-S", "-c", "import json, re, sys"])
    own = small["review"][0] - DEPTH * seat
    yield under(1, f"review of {LINES[0]:,} lines, less the start of its seats", own)
    yield from growth(small, large, f"{LINES[1]:,} lines", f"demur at {LINES[0]:,}")


def stores():
    small, large = {}, {}
    for cases, found in zip(CASES, (small, large), strict=True):
        large_store(cases, found)
    yield under(1, f"list of {CASES[1]:,} cases", large["list"][0])
    yield from growth(small, large, f"{CASES[1]:,} cases", f"demur at {CASES[0]:,}")


def ratios():
    yield from diffs()
    yield from stores()


if __name__ == "__main__":
    summarise(*[{"diff": diffs, "store": stores}[name] for name in sys.argv[1:]] or [ratios])
