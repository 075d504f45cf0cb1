import os
import shutil
import time
from itertools import count

import pytest
from support.mailboxes import assert_sound, debate_post, die, fork, killed_at, was_killed, with_history

from demur.features.channel import disk
from demur.features.channel import disk as lock
from demur.features.channel.disk import Layout
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Refused

pytestmark = pytest.mark.integration

BODY = "Approved\n\nonly if the tests pass."


@pytest.fixture
def box(tmp_path):
    return with_history(tmp_path / "channel")


def copy_of(box, name):
    return Mailbox.find(shutil.copytree(box.root, box.root.with_name(str(name))))


def answer(box):
    box.post("b", "verdict", "new", BODY, resolved=[{"at": 1}])


def die_while_appending(path, length, act):
    """The child writes only `length` bytes of what it meant to add to `path`."""

    def child():
        append = disk.append
        disk.append = lambda to, data: (append(to, data[:length]), die()) if to == path else append(to, data)
        act()

    assert was_killed(fork(child))


def let_the_lease_run_out(box):
    if (box.root / ".lock").exists():
        os.utime(box.root / ".lock", (time.time() - 31,) * 2)


def set_aside(box):
    return [path.read_bytes() for path in box.side_file("x").parent.glob("set-aside-*.txt")]


@pytest.mark.parametrize("next_writer", ["demur", "debate"])
def test_a_kill_at_any_step_of_a_post_leaves_it_whole_or_absent(box, next_writer):
    outcomes = set()
    for step in count():
        copy = copy_of(box, step)
        killed = killed_at(step, lambda copy=copy: answer(copy))
        if next_writer == "demur":
            copy.post("owner", "info", "new", "next")
        else:
            let_the_lease_run_out(copy)
            debate_post(copy, "owner", "info", "new", "next")
        *posted, last = copy.since(4)
        assert last.body == "next"
        assert [(entry.body, entry.resolved) for entry in posted] in ([], [(BODY, [{"at": 1}])])
        assert copy.signal().turn == ("a" if posted else "b")
        assert_sound(copy)
        outcomes.add(len(posted))
        if not killed:
            break
    assert posted
    assert outcomes == {0, 1}


@pytest.mark.parametrize("length", [1, 6, 50, -34, -25, -24, -1])
@pytest.mark.parametrize("old_tool_comes_first", [False, True])
def test_a_torn_entry_is_set_aside_even_when_it_ends_at_a_line(box, length, old_tool_comes_first):
    whole = box.log_path.read_bytes()
    die_while_appending(box.log_path, length, lambda: answer(box))
    torn = box.log_path.read_bytes()[len(whole) :]
    if old_tool_comes_first:
        let_the_lease_run_out(box)
        debate_post(box, "b", "info", "new", "theirs")
    assert [entry.body for entry in box.thread()] == ["fourth", "theirs"][: 1 + old_tool_comes_first]
    assert set_aside(box) == [torn]
    assert_sound(box)


def test_recovery_can_itself_be_killed_at_any_step(box):
    die_while_appending(box.log_path, -25, lambda: answer(box))
    (box.root / ".lock").unlink()
    for step in count():
        copy = copy_of(box, step)
        killed = killed_at(step, copy.signal)
        assert copy.post("b", "info", "new", "x").number == 5
        assert len(set_aside(copy)) == 1
        assert_sound(copy)
        if not killed:
            break
    assert step > 5


def test_half_a_line_in_the_chain_does_no_harm(box):
    die_while_appending(box.side_file("chain.jsonl"), 30, lambda: answer(box))
    box.post("a", "info", "new", "x")
    assert box.since(4)[0].resolved == [{"at": 1}]
    assert_sound(box)


@pytest.mark.parametrize("length", [5, 40, -3, None])
def test_what_the_old_tool_left_beyond_its_signal_is_kept_only_if_whole(box, length):
    log, signal = box.log_path.read_bytes(), box.signal_path.read_bytes()
    debate_post(box, "b", "info", "new", "theirs")
    box.log_path.write_bytes(log + box.log_path.read_bytes()[len(log) :][:length])
    box.signal_path.write_bytes(signal)
    assert (box.signal().seq, len(set_aside(box))) == ((5, 0) if length is None else (4, 1))
    assert_sound(box)


@pytest.mark.parametrize("damage", [None, b"", b"[1]", b'{"seq": "x"}', b"\xff\xff", b'{"seq": 1}'])
def test_a_bad_signal_is_rebuilt_from_the_log(box, damage):
    written = box.signal_path.read_bytes()
    box.signal_path.unlink() if damage is None else box.signal_path.write_bytes(damage)
    box.signal()
    assert box.signal_path.read_bytes() == written


def test_a_reader_that_cannot_write_still_sees_the_truth(box):
    die_while_appending(box.log_path, -25, lambda: answer(box))
    box.signal_path.unlink()
    box.side_file("gate").unlink()
    box.side_file("gate").mkdir()  # Unlike a file mode, this stops root too.
    assert (box.signal().seq, box.signal().turn, box.since(4)) == (4, "b", [])
    assert box.verify().problems == []
    assert not box.signal_path.exists()
    with pytest.raises(Refused, match="cannot use"):
        answer(box)


def test_another_tools_lock_is_honoured_for_its_lease(box, monkeypatch):
    monkeypatch.setattr(lock, "LOCK_WAIT_SECONDS", 0.05)
    (box.root / ".lock").touch()
    with pytest.raises(Refused, match="another writer holds"):
        answer(box)
    assert box.signal().seq == 4
    let_the_lease_run_out(box)
    answer(box)
    assert not (box.root / ".lock").exists()


def test_a_live_holder_of_our_own_is_not_robbed_however_old_its_lock(box):
    layout = Layout(box.root, None)
    with lock.locked_for_writing(layout):
        let_the_lease_run_out(box)
        with pytest.raises(lock.LockBusy), lock.locked_for_writing(layout, patience=0.02):
            pass
        assert layout.lock.exists()


def test_thirty_posters_lose_nothing_when_one_is_killed(tmp_path):
    box = Mailbox.create(tmp_path / "crowd", ["a", "b"])

    def post(index):
        box.post("a", "close", "t", f"post {index}")

    children = [fork(lambda index=index: post(index)) for index in range(15)]
    die_while_appending(box.log_path, -2, lambda: post(99))
    children += [fork(lambda index=index: post(index)) for index in range(15, 29)]
    assert not any([was_killed(child) for child in children])  # noqa: C419 - every child must be reaped
    assert sorted(entry.body for entry in box.since(0)) == sorted(f"post {n}" for n in range(29))
    assert len(set_aside(box)) == 1
    assert_sound(box)


def test_both_tools_can_race_on_one_channel(box):
    box.post("b", "close", "new", "x")
    ours = fork(lambda: [box.post("a", "close", "t", f"a{n}") for n in range(25)])
    theirs = fork(lambda: [debate_post(box, "b", "close", "t", f"b{n}") for n in range(25)])
    assert [was_killed(ours), was_killed(theirs)] == [False, False]
    assert len({entry.body for entry in box.since(5)}) == 50
    assert_sound(box)
