import json
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.records import MATERIAL, answered, asked, case_of, opened

from demur.cases.store.entries import Closed, Found, Sealed
from demur.cases.store.store import Store
from demur.cases.store.verify import verify
from demur.errors import DemurError

AWKWARD = ["$blob", "$$blob", "\0", "a\u2028b\x85", "\ud800", "\ud83d\ude00", "é" * 1100, ', "hash": "', "\\"]
TEXT = st.text() | st.sampled_from(AWKWARD)
KEYS = st.text() | st.sampled_from(["$blob", "$$blob", "hash", "\u2028"])
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(DATA)
def test_any_data_comes_back_as_it_went_in(store, data):
    case = case_of(store, Found(key="k", fact={"data": data}))
    assert store.read(case)[1].fact == {"data": data}


def test_awkward_text_comes_back_and_each_entry_stays_one_line_of_json(store):
    lookalike = Found(key="k", fact={"$blob": "0" * 64})
    case = case_of(store, lookalike, *(answered("a", text) for text in AWKWARD))
    _, found, *answers = store.read(case)
    assert found.fact == lookalike.fact
    assert [each.answer.text for each in answers] == AWKWARD
    lines = [json.loads(line) for line in (store.folder(case) / "record.jsonl").read_text().splitlines()]
    assert (len(lines), lines[0]["format"]) == (len(AWKWARD) + 2, 1)


def test_long_text_is_stored_once_and_synced_before_the_one_write_that_names_it(store, monkeypatch):
    case, synced = case_of(store), []
    with store.open(case) as record:
        monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
        record.append(asked("a"), asked("b"))
    [blob] = (store.folder(case) / "blobs").iterdir()
    assert blob.read_text() == MATERIAL
    assert synced == [path.stat().st_ino for path in (blob, blob.parent, blob.parents[1] / "record.jsonl")]
    assert record.entries == store.read(case)
    assert all(entry.time.endswith("+00:00") for entry in record.entries)


def test_a_request_is_synced_with_the_next_reply_and_a_reply_at_once(store, monkeypatch):
    case, synced = case_of(store), []
    with store.open(case) as record:
        path = store.folder(case) / "record.jsonl"
        monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
        record.append(Sealed(), asked("a"))
        assert (synced.count(path.stat().st_ino), len(store.read(case))) == (0, 3)
        record.append(answered("a", "{}"))
        assert synced.count(path.stat().st_ino) == 1


def test_a_write_that_stops_at_any_byte_leaves_a_record_that_goes_on(store):
    case = case_of(store)
    path, head = store.folder(case) / "record.jsonl", store.folder(case) / "head.json"
    before, old_head = path.read_bytes(), head.read_bytes()
    with store.open(case) as record:
        record.append(Sealed())
    whole = path.read_bytes()
    for size in range(len(before), len(whole) + 1):
        path.write_bytes(whole[:size])
        head.write_bytes(old_head)
        kept = 2 if size >= len(whole) - 1 else 1
        assert verify(store, case).ok
        assert len(store.read(case)) == kept
        with store.open(case) as record:
            record.append(Sealed())
        assert len(store.read(case)) == kept + 1


def test_a_write_that_finds_no_room_is_taken_back(store):
    resource = pytest.importorskip("resource")
    case = case_of(store)
    path = store.folder(case) / "record.jsonl"
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with store.open(case) as record:
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 300, limits[1]))
        try:
            with pytest.raises(DemurError, match="free space"):
                record.append(Sealed(), Found(key="k", fact={"text": "x" * 1000}))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert path.read_bytes() == before
        record.append(Sealed())
    assert [entry.type for entry in store.read(case)] == ["opened", "sealed"]


def test_data_that_nests_too_deep_is_refused(store):
    case, data = case_of(store), {}
    for _ in range(120):
        data = {"in": data}
    with store.open(case) as record, pytest.raises(DemurError, match="100 levels"):
        record.append(Found(key="k", fact=data))


def test_a_case_has_one_writer_until_that_one_is_killed(store):
    case = case_of(store)
    script = (
        "import sys, pathlib; from demur.cases.store.store import Store\n"
        "with Store(pathlib.Path(sys.argv[1])).open(sys.argv[2]): print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, str(store.root), case]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        with pytest.raises(DemurError, match="another process"), store.open(case):
            pass
        assert (len(store.read(case)), store.summaries()[0].state) == (1, "running")
        child.kill()
    with store.open(case) as record:
        assert len(record.entries) == 1


@pytest.mark.parametrize("head", [None, b"", b'{"count": 3', b"\0" * 99, b"[]"])
def test_an_open_case_goes_on_without_its_side_file(store, head):
    case = case_of(store, Sealed())
    path = store.folder(case) / "head.json"
    path.unlink() if head is None else path.write_bytes(head)
    assert store.summaries()[0].state == "interrupted"
    with store.open(case) as record:
        assert len(record.entries) == 2
    assert verify(store, case).ok


def test_entries_may_follow_the_close(store):
    case = case_of(store, Closed(outcome={"verdict": "fail"}))
    with store.open(case) as record:
        record.append(Found(key="k", fact={}))
    result, [summary] = verify(store, case), store.summaries()
    assert (result.ok, result.closed, summary.state, summary.verdict) == (True, True, "closed", "fail")


def test_a_newer_format_is_refused_and_left_alone(store):
    case = store.new_case()
    path = store.folder(case) / "record.jsonl"
    path.write_text(text := json.dumps({"format": 2, "first": opened(case).model_dump()}) + "\nmore")
    with pytest.raises(DemurError, match=r"format 2.*Upgrade"), store.open(case):
        pass
    assert "Upgrade" in verify(store, case).problems[0]
    assert path.read_text() == text
