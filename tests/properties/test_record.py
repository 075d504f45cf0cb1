"""A damaged record is reported, and what passes `verify` holds the entries that were written."""

import json
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from hypothesis import given
from support.damage import damaged, dice, retyped, share
from support.manual import TOP

from demur.cases.store.record import line_for, scan
from demur.cases.store.store import Store
from demur.cases.store.verify import verify
from demur.errors import DemurError

CASES = sorted((TOP / "tests" / "fixtures" / "record-format-1" / "cases").iterdir())


@contextmanager
def copy_of(case):
    with tempfile.TemporaryDirectory() as root:
        yield Store(Path(root)), shutil.copytree(case, Path(root, "cases", case.name))


@share(0.7)
@given(dice)
def test_a_damaged_record_passes_only_with_every_entry_as_it_was(rng):
    case = rng.choice(CASES)
    with copy_of(case) as (store, folder):
        path = folder / rng.choice(["record.jsonl", "record.jsonl", "head.json"])
        path.write_bytes(damaged(path.read_bytes(), rng))
        if verify(store, case.name).ok:
            assert scan(folder).entries == scan(case).entries
        with suppress(DemurError), store.open(case.name) as record:
            assert record.entries == list(scan(case).entries.values())


@share(0.5)
@given(dice)
def test_a_true_chain_of_odd_entries_is_judged_and_never_crashes(rng):
    case = rng.choice(CASES)
    with copy_of(case) as (store, folder):
        rows = (folder / "record.jsonl").read_bytes().splitlines()
        lines, last = [], ""
        for number, entry in enumerate((json.loads(row)["entry"] for row in rows), 1):
            line, last = line_for(number, retyped(entry, rng) if rng.random() < 0.1 else entry, last)
            lines.append(line)
        (folder / "record.jsonl").write_bytes(b"".join(lines))
        (folder / "head.json").unlink()
        result = verify(store, case.name)
        assert result.entries == len(rows)
        try:
            with store.open(case.name):
                pass
        except DemurError:
            assert not result.ok
