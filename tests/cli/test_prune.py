import os
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from support.command_line import demur
from support.records import asked, case_of, opened
from support.seats import APPROVE

import demur as library
from demur.cases.prune import choose, prune
from demur.cases.store.entries import Closed, Marked
from demur.cases.store.store import Store
from demur.subjects.repo.snapshots import SnapshotStore

DAY = 24 * 3600
CLOSED = Closed(outcome={"verdict": "pass"})


@pytest.fixture
def store():
    return Store(Path(".demur").absolute())


def aged(store, days, *entries):
    with patch("time.time_ns", return_value=time.time_ns() - days * DAY * 10**9):
        return case_of(store, *entries)


def left(store):
    return [each.case for each in store.summaries()]


@pytest.mark.parametrize(
    ("flags", "kept"),
    [("", 2), ("--older-than 1w", 1), ("--keep 3", 3), ("--keep 0", 0), ("--keep 1 --older-than 50d", 3)],
)
def test_a_case_goes_only_if_it_meets_every_condition(store, flags, kept):
    cases = [aged(store, days, CLOSED) for days in (0, 29, 32, 90)]
    assert demur("prune", *flags.split(), "--yes", "--format", "json").json["cases"] == cases[kept:]
    assert sorted(os.listdir(store.cases), reverse=True) == [*cases[:kept], ".gitignore"]  # noqa: PTH208


def test_nothing_goes_without_a_yes(store):
    case = aged(store, 90, CLOSED, *(Marked(id=each, mark="dismissed") for each in ("C1", "C2", "C1")))
    told = " ".join(demur("prune", "--dry-run", "--yes").out.split())
    assert all(each in told for each in (case, "Would remove 1 of 1 case", "2 dismissals", "demur stats"))
    refused = demur("prune")
    assert (refused.code, "Add --yes" in refused.err) == (2, True)
    assert "--older-than 'soon' names no day" in demur("prune", "--older-than", "soon", "--yes").err
    with patch("demur.cli.commands.closed_cases.can_ask", return_value=True):
        assert "Nothing was removed" in demur("prune", stdin="\n").err
        assert left(store) == [case]
        assert "Removed 1 of 1 case" in demur("prune", stdin="y\n").out
    assert left(store) == []


def test_unfinished_cases_go_only_when_asked_and_a_running_one_never(store):
    running, waiting = aged(store, 90), aged(store, 91, asked("a", later=True))
    interrupted, damaged = aged(store, 92), aged(store, 93, CLOSED)
    (store.cases / damaged / "record.jsonl").write_text('{"format": 2}\n')
    with store.open(running):
        spared = demur("prune", "--yes", "--format", "json").json["spared"]
        assert spared == {
            running: "running",
            waiting: "waiting",
            interrupted: "interrupted",
            damaged: "damaged",
        }
        assert "Old, but kept: 1 running." in demur("prune", "--yes", "--unfinished").out
    assert left(store) == [running]


def test_a_case_that_lends_to_an_open_one_stays(store):
    lender, borrower = aged(store, 90, CLOSED), store.new_case()
    with store.open(borrower) as record:
        record.append(opened(borrower).model_copy(update={"lenders": (lender,)}))
    assert demur("prune", "--yes", "--format", "json").json["spared"] == {lender: "lending"}
    assert left(store) == [borrower, lender]


def test_a_case_that_is_marked_or_opened_after_the_question_stays(store):
    marked, held, idle = (aged(store, days, CLOSED) for days in (90, 91, 92))
    choice = choose(store, None, None, unfinished=False)
    with store.open(marked) as record:
        record.append(Marked(id="C1", mark="dismissed"))
    with store.open(held):
        assert [each.summary.case for each in prune(store, choice)[0]] == [idle]
    assert left(store) == [marked, held]


def test_an_interruption_leaves_whole_cases_and_the_next_run_finishes(store):
    newer, _ = (aged(store, days, asked("a"), CLOSED) for days in (90, 91))
    with patch("shutil.rmtree", side_effect=KeyboardInterrupt):
        assert demur("prune", "--yes").code == 130
    assert left(store) == [newer]
    assert len(store.read(newer)) == 3
    demur("prune", "--yes")
    assert [each.name for each in store.cases.iterdir()] == [".gitignore"]


def test_only_the_named_store_is_pruned_and_none_is_made(store):
    assert "No case to remove" in demur("prune").out
    assert not store.root.exists()
    case, evals = aged(store, 90, CLOSED), Store(store.root / "eval")
    aged(evals, 90, CLOSED)
    demur("prune", "--store", evals.root, "--yes")
    assert (left(store), left(evals)) == ([case], [])


def test_frozen_files_and_index_entries_go_with_the_last_case_that_needs_them(repo):
    def review(text):
        repo.write({"src/pay.py": text})
        # A follow-up would name the earlier tree, and so keep it.
        case = library.review(uncommitted=True, seats=["external"], rounds=0, fresh=True).case
        return library.answer(case, "external", APPROVE).case

    def frozen():
        snapshots = SnapshotStore(store.snapshot_dir)
        files = store.snapshot_dir.glob("objects/??/*")
        return b" ".join(snapshots.output("cat-file", "-p", file.parent.name + file.name) for file in files)

    store = Store(repo.root / ".demur")
    repo.commit({"src/pay.py": "rate = 0\n"})
    repo.write({"docs/notes.md": "Shared by both.\n"})
    review("rate = 1\n")
    kept = review("rate = 2\n")
    demur("prune", "--keep", 1, "--yes")
    assert [each.read_text() for each in store.index.iterdir()] == [kept]
    assert b"rate = 1" in frozen(), "it may belong to a case that is about to open"

    for file in store.snapshot_dir.glob("objects/??/*"):
        os.utime(file, (time.time() - 2 * DAY,) * 2)
    with store.open(unfinished := case_of(store)):
        demur("prune", "--yes")
    assert b"rate = 1" in frozen(), unfinished
    assert "Freed" in demur("prune", "--yes").out
    now = frozen()
    assert (b"rate = 1" in now, b"rate = 2" in now, b"Shared by both" in now) == (False, True, True)
    assert library.review(uncommitted=True, seats=["external"], rounds=0).case == kept
    repo.git("fsck")


def test_a_repository_that_only_has_the_stores_name_loses_nothing(repo):
    repo.commit({"notes.md": "The only copy.\n"})
    repo.git("clone", "-q", "--bare", "--no-hardlinks", ".", "../archive/git")
    archive = repo.root.parent / "archive"
    (archive / "cases").mkdir()
    objects = sorted(archive.glob("git/objects/??/*"))
    for file in objects:
        os.utime(file, (time.time() - 2 * DAY,) * 2)
    assert demur("prune", "--store", archive).code == 0
    assert sorted(archive.glob("git/objects/??/*")) == objects != []
