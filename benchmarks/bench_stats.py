"""`demur stats` on a store of 10,000 reviews: the first time, and once it has read them."""

import json
import statistics
from pathlib import Path

from timing import DEMUR, own_machine, timed

CASES = 10_000


def fill(work, cases=CASES):
    """One real review of a 12 kB document, with four findings and a debate, stored many times over."""
    from support.seats import CommandSeat, claim, every, finds, write_config

    from demur.cases.records.chain import line_for
    from demur.cases.records.store import Store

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


def main():
    with own_machine() as work:
        fill(work)
        runs = [timed(DEMUR, "stats", "--format", "json") for _ in range(4)]
        assert all(json.loads(out)["reviews"]["total"]["findings"] == 4 * CASES for _, out in runs)
        later = statistics.median(seconds for seconds, _ in runs[1:])
        print(f"demur stats on {CASES:,} reviews: {runs[0][0]:.1f} s the first time, then {later:.1f} s")


if __name__ == "__main__":
    main()
