"""Time and memory of the search for symbols, when a changed function's name is in each of 50,000 files.

Figures are for a new process, with its start-up and git. It also checks that the one real caller is found.
"""

import statistics
import subprocess
import sys

from ratios import summarise, under
from timing import measured, own_machine

FILES, RUNS = 50_000, 3
OPENING = """
from pathlib import Path
from demur.subjects.text.subject import Subject
subject, snapshots = Subject.model_validate_json(Path("../subject.json").read_text()), Path("../snapshots")
"""
FREEZE = """
from pathlib import Path
from demur.subjects.repo.freeze import Selection, freeze
subject = freeze(Selection(commit="main"), cwd=Path.cwd(), snapshot_dir=Path("../snapshots"))
Path("../subject.json").write_text(subject.model_dump_json())
"""
CONTEXT = """
from demur.features.review.context.code import find_code_context
assert [item.file for item in find_code_context(snapshots, (), subject)] == ["zone/shop.py"]
"""
LOOKUP = """
from demur.features.review.protocol.queries import ClaimNames, LookUpNames, NameSearch
from demur.features.review.symbol_search import look_up_names
names = ("get_value", "checkout_cart")
wanted = ClaimNames(claim="C1", file="pay.py", part=0, argued=names, in_subject=names)
query = LookUpNames(snapshot=subject.snapshot, search=NameSearch(wanted=(wanted,), shown=((),)))
kinds = {(match.name, match.kind) for match in look_up_names(query, snapshots, ()).by_claim["C1"]}
assert {("get_value", "many_uses"), ("checkout_cart", "definition")} <= kinds
"""


def commit(files):
    """One commit, in the format of `git fast-import`."""
    entries = (f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
    return "commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n" + "".join(entries)


def make_repository():
    body = "    total += row.get_value(key)\n" * 20
    files = {f"app/{number % 500}/m{number}.py": f"def sum_{number}(row):\n{body}" for number in range(FILES)}
    files["pay.py"] = "def get_value(key):\n    return key\n"
    files["zone/shop.py"] = "from pay import get_value\n\n\ndef checkout_cart():\n    return get_value(1)\n"
    history = commit(files) + commit({"pay.py": "def get_value(key, default):\n    return key\n"})
    subprocess.run(["git", "init", "-q", "-b", "main"], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], input=history, text=True, check=True)
    subprocess.run([sys.executable, "-c", FREEZE], check=True)


def ratios():
    with own_machine():
        make_repository()
        for label, script in (("code for the first round", CONTEXT), ("lookup for later rounds", LOOKUP)):
            runs = [measured(sys.executable, "-c", OPENING + script, codes=(0,))[:3] for _ in range(RUNS)]
            clock, cpu, memory = map(statistics.median, zip(*runs, strict=True))
            print(f"  {label:<26}{clock:6.2f} s{cpu:7.2f} s of CPU{memory:6.0f} MB", flush=True)
            yield under(3, f"{label}, {FILES:,} files", clock)
            yield under(150, f"{label}, {FILES:,} files", memory, "MB")


if __name__ == "__main__":
    summarise(ratios)
