import shutil
from itertools import count

import pytest
from support.mailboxes import assert_sound, debate, debate_post, edit, killed_at, problems, with_history

from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Refused


@pytest.fixture
def box(tmp_path):
    return with_history(tmp_path / "channel")


def test_only_old_closed_threads_move_and_both_tools_still_read_them(box):
    entries, log = box.since(0), box.log_path.read_bytes()
    assert box.compact() == []
    (move,) = box.compact(0, dry_run=True)
    assert box.log_path.read_bytes() == log
    assert box.compact(0) == [move]
    assert (move.thread, move.first, move.last, move.count) == ("old", 1, 3, 3)
    assert b"second" not in box.log_path.read_bytes()
    assert box.since(0) == entries
    assert "second" in debate(box, "read", "--thread", "old")[1]
    assert_sound(box)
    edit(box.root / "archive" / move.file, b"second", b"2nd")
    assert problems(box) == [("edited", 2)]


def test_entries_that_the_old_tool_posted_and_archived_unseen_are_adopted(box):
    debate_post(box, "b", "close", "new", "theirs")
    debate(box, "compact", "--keep-days", "0")
    box.signal_path.unlink()
    assert box.post("b", "info", "t", "x").number == 6
    edit(next((box.root / "archive").glob("CHANNEL-*")), b"theirs", b"mine")
    assert problems(box) == [("edited", 5)]


def test_compaction_will_not_hide_a_reordering(box):
    before, _, last = box.log_path.read_bytes().rpartition(b"\n## ")
    box.log_path.write_bytes(b"\n## " + last + before)
    with pytest.raises(Refused, match="MSG-4 is out of order"):
        box.compact(0)


@pytest.mark.parametrize("act", [lambda box: box.compact(0), lambda box: box.migrate("demo")])
def test_a_kill_at_any_step_of_compact_or_migrate_loses_nothing(box, tmp_path, act):
    entries = box.since(0)
    for step in count():
        copy = Mailbox.find(shutil.copytree(box.root, tmp_path / str(step)))
        killed = killed_at(step, lambda copy=copy: act(copy))
        copy = Mailbox.find(copy.root)
        assert copy.since(0) == entries
        assert_sound(copy)
        copy.compact(0)
        assert copy.verify().notes == []
        assert next((copy.root / "archive").glob("*INDEX.md")).read_text().count("- old:") == 1
        if not killed:
            break
    assert step > 8


@pytest.mark.parametrize("tool", ["demur", "debate"])
def test_the_chain_follows_either_tools_migration(box, tool):
    box.compact(0)
    edit(box.log_path, b"fourth", b"forth")
    box.migrate("demo") if tool == "demur" else debate(box, "migrate", "--label", "demo")
    named = Mailbox.find(box.root)
    assert named.name.startswith("demo-")
    debate_post(named, "b", "info", "new", "x")
    assert problems(named) == [("edited", 4)]
    with pytest.raises(Refused, match="moved or renamed"):
        box.post("a", "info", "new", "x")


def test_a_thread_closed_by_force_under_another_name_starts_anew_after_that_close_is_archived(tmp_path):
    box = Mailbox.create(tmp_path, ["a", "b"])
    box.post("a", "question", "u", "first")
    box.post("owner", "close", "t", "enough", force=True)
    box.compact(0)
    box.post("a", "question", "u", "again")
    assert [entry.number for entry in box.thread()] == [3]
