import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.records import answered, asked, case_of

from demur.cases.store.entries import Closed, Failed
from demur.cases.store.store import Store
from demur.errors import DemurError


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def untracked(repo):
    return subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=repo.root).split()


def test_the_store_is_at_the_top_of_the_repository_private_and_unseen_by_git(repo):
    (inner := repo.root / "inner").mkdir()
    store = Store.locate(inner, None)
    assert (store.root, store.summaries(), store.root.exists()) == (repo.root / ".demur", [], False)
    case_of(store)
    assert (store.root.stat().st_mode & 0o777, untracked(repo)) == (0o700, [])


def test_outside_a_repository_the_store_is_in_the_working_folder(tmp_path):
    assert Store.locate(tmp_path, None).root == tmp_path / ".demur"


def test_a_store_among_the_users_files_hides_none_of_them(repo):
    (repo.root / "mine.txt").touch()
    store = Store.locate(repo.root, repo.root)
    case_of(store)
    (store.snapshot_dir / "HEAD").touch()
    assert untracked(repo) == [b"mine.txt"]


def test_the_users_own_folder_of_cases_is_not_taken_over(repo):
    (repo.root / "cases").mkdir()
    (repo.root / "cases" / "mine.txt").touch()
    with pytest.raises(DemurError, match="--store"):
        Store(repo.root).create()
    assert untracked(repo) == [b"cases/mine.txt"]


def test_a_store_that_is_a_file_is_refused(store):
    store.root.touch()
    for act in (store.create, store.summaries):
        with pytest.raises(DemurError, match="--store"):
            act()


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
def test_a_read_only_store_can_be_read_and_refuses_writes(store):
    case = case_of(store, asked("a"))
    paths = [store.root, *store.root.rglob("*")]
    for path in paths:
        path.chmod(0o500)
    try:
        assert (len(store.read(store.find(None))), store.summaries()[0].state) == (2, "interrupted")
        with pytest.raises(DemurError, match="read-only"):
            store.create()
        with pytest.raises(DemurError, match="permissions"), store.open(case):
            pass
    finally:
        for path in paths:
            path.chmod(0o700)


def test_twenty_writers_at_once_get_their_own_cases_in_order(store):
    with ThreadPoolExecutor(20) as pool:
        batches = list(pool.map(lambda _: [case_of(store) for _ in range(3)], range(20)))
    assert all(batch == sorted(batch) for batch in batches)
    assert len(store.summaries()) == 60


def test_ids_stay_in_order_when_the_clock_stands_still(store, monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 59_999_999_999)
    assert [store.new_case(), store.new_case()] == ["19700101-000059-ffff", "19700101-000100-0000"]


def test_a_case_is_found_by_either_end_of_its_id_or_as_the_latest(store):
    with pytest.raises(DemurError, match="demur review"):
        store.find(None)
    first, second = case_of(store), case_of(store)
    with store.open(store.new_case()):
        assert store.find(None) == store.find("latest") == second
    assert store.find(first) == store.find(first[-6:]) == first
    with pytest.raises(DemurError, match="fits 2 cases"):
        store.find(first[:2])


@pytest.mark.parametrize("name", ["", ".", "..", "../git", "a\0", "x" * 999, "nothing"])
def test_a_name_that_is_no_case_says_how_to_list_them(store, name):
    case_of(store)
    for act in (store.find, store.read, store.open):
        with pytest.raises(DemurError, match="demur list"):
            act(name)


@pytest.mark.parametrize("side_file", ["kept", "missing", "stale"])
def test_summaries_give_each_state_newest_first(store, side_file):
    waits = [asked("a", later=True), asked("b", later=True), answered("a", "Fine.")]
    endings = [waits, [*waits, Failed(turn="b", seat="b", cause="timeout", reason="")]]
    for entries in (*endings, [Closed(outcome={"verdict": "pass"})], []):
        case = case_of(store)
        head = store.folder(case) / "head.json"
        old = head.read_bytes()
        with store.open(case) as record:
            record.append(*entries)
        if side_file != "kept":
            head.unlink() if side_file == "missing" else head.write_bytes(old)
    (store.folder(case) / "record.jsonl").write_text("garbage\n")
    store.new_case()
    states = [(each.state, each.verdict) for each in store.summaries()]
    assert states == [("damaged", None), ("closed", "pass"), ("interrupted", None), ("waiting", None)]
