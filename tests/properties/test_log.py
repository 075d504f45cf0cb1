"""With its files damaged, a channel answers or refuses, and `verify` sees every changed entry."""

import json
import shutil
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.damage import damaged, dice, share
from support.mailboxes import with_history

from demur.errors import DemurError
from demur.features.channel.disk import Layout
from demur.features.channel.log import Link, Log, as_text, digest, render, split
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Entry
from demur.features.channel.snapshot import Intent

HEADER = b"## MSG-7 | 2026-01-01T00:00:00+00:00 | from: a | type: close | thread: new | refs: -"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """With an archive, an open thread, and the intent of a post that was killed."""
    box = with_history(tmp_path_factory.mktemp("channel"))
    box.compact(0)
    entry, layout = (
        Entry(5, "2026-01-01T00:00:00+00:00", "b", "info", "new", "", "fifth"),
        Layout(box.root, None),
    )
    Intent(box.log_path.stat().st_size, render(entry), Link(5, digest(entry), resolved=[{"a": 1}])).write(
        layout
    )
    return box.root


def use(root):
    with suppress(DemurError):
        box = Mailbox.find(root)
        for act in (
            box.signal,
            box.thread,
            lambda: box.corrections(box.since(0)),
            lambda: box.post("owner", "close", "new", "Done.", force=True),
            lambda: box.correct(1, "a", "Not so."),
            lambda: box.compact(0),
            box.verify,
        ):
            with suppress(DemurError):
                act()


def words(root):
    return [digest(entry) for entry in Mailbox.find(root).since(0)]


@share(0.25)
@given(dice)
def test_with_any_file_damaged_every_command_answers_or_refuses(sound, rng):
    with tempfile.TemporaryDirectory() as folder:
        root = shutil.copytree(sound, Path(folder, "copy"))
        path = rng.choice(
            sorted(each for each in root.rglob("*") if each.suffix in (".md", ".json", ".jsonl"))
        )
        path.write_bytes(damaged(path.read_bytes(), rng, [HEADER]))
        with suppress(DemurError):
            if path.suffix == ".md" and not Mailbox.find(root).verify().problems:
                assert words(root)[:4] == words(shutil.copytree(sound, Path(folder, "clean")))
        use(root)


@share(1)
@given(
    st.lists(
        st.sampled_from([HEADER, b"\n", b"\r", b"\xef\xbb\xbf", b"\xe2\x80\xa8", b"\xe2", 1, 1950, 2040])
    )
)
def test_a_log_reads_the_same_from_its_end_as_from_its_start(tmp_path, pieces):
    data = b"".join(b"x" * each if isinstance(each, int) else each for each in pieces)
    (tmp_path / "log").write_bytes(data)
    with closing(Log(tmp_path / "log")) as log:
        assert list(log.backwards())[::-1] == [entry for entry, _ in split(as_text(data))]


@pytest.mark.parametrize(
    "change",
    [{"text": ""}, {"offset": -1}, {"offset": float("inf")}, {"link": {"number": "5", "digest": ""}}],
    ids=str,
)
def test_a_damaged_intent_counts_as_none(sound, tmp_path, change):
    root = shutil.copytree(sound, tmp_path / "copy")
    path = Layout(root, None).intent
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    box = Mailbox.find(root)
    assert box.post("b", "info", "new", "Again.").number == 5
    assert box.verify().problems == []


@pytest.mark.parametrize(
    "line", ["[" * 5000, json.dumps({"number": 10**30, "digest": ""})], ids=["deep", "huge"]
)
def test_a_line_of_the_chain_that_is_no_link_loses_no_post(tmp_path, line):
    box = with_history(tmp_path)
    with Layout(box.root, None).chain.open("a") as chain:
        chain.write(f"{line}\n")
    box.post("b", "info", "new", "fifth")
    assert [entry.body for entry in box.since(4)] == ["fifth"]
