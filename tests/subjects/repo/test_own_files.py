"""Reports and channel files that git tracks join no review, and nothing else can pass for one."""

import hashlib
import io
from pathlib import Path

import pytest
from support.branch import CONFIRMS, RAISES, start
from support.command_line import demur

from demur.features.channel.mailbox import Mailbox
from demur.subjects.repo import own_channels
from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.repo.lookup import FrozenTree
from demur.subjects.repo.own_reports import note_content
from demur.subjects.text.intake import paths_of

REPORT = "C1 blocker: Callers break\n"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "snapshots"


@pytest.fixture
def take(repo, store):
    repo.commit({"a.py": "a = 1\n", "notes.md": "Mine.\n"})
    repo.write({"a.py": "a = 2\n"})
    note_content(store, REPORT.encode())

    def staged(**choice):
        repo.git("add", "-A")
        return freeze(Selection(**choice or {"staged": True}), cwd=repo.root, snapshot_dir=store)

    return staged


@pytest.mark.integration
@pytest.mark.parametrize("subject", [(), ("--commit", "HEAD"), ("-",), (".",)])
def test_a_committed_report_never_reaches_the_sealed_round(repo, panel, subject):
    start(repo)
    panel.a.follow(RAISES)
    panel.b.follow(CONFIRMS)
    demur("review", "--output", "report.md")
    repo.commit({"b.py": "b = 1\n"})
    diff = repo.git("diff", "main") + "\n"
    demur("review", "--fresh", *subject, stdin=diff)
    sealed = panel.b.requests[len(panel.b.kinds) - 1 - panel.b.kinds[::-1].index("review")]["prompt"]
    assert ("b = 1" in sealed, "Callers break" in sealed) == (True, False)


def test_a_report_is_left_out_when_it_is_added_kept_moved_or_deleted(repo, store, take):
    def seen():
        subject = take()
        files = FrozenTree(store, subject.snapshot).files
        return paths_of(subject), [skip.file for skip in subject.skipped], sorted(files)

    repo.write({"report.md": REPORT})
    assert seen() == (["a.py"], ["report.md"], ["a.py", "notes.md"])
    repo.commit()
    repo.write({"a.py": "a = 3\n"})
    assert seen() == (["a.py"], [], ["a.py", "notes.md"])
    repo.git("mv", "report.md", "moved.md")
    assert seen() == (["a.py"], ["moved.md", "report.md"], ["a.py", "notes.md"])


@pytest.mark.parametrize("name", ["run.sh", "conftest.py", "Makefile", "AGENTS.md", ".mcp.json"])
def test_a_report_under_the_name_of_code_or_rules_is_read(repo, take, name):
    repo.write({name: REPORT})
    assert name in paths_of(take())


def test_an_executable_or_edited_report_is_read(repo, take):
    repo.write({"run.txt": REPORT, "edited.txt": REPORT.replace("C1", "C2")})
    Path("run.txt").chmod(0o755)
    assert paths_of(take()) == ["a.py", "edited.txt", "run.txt"]


def test_a_file_that_a_report_replaces_is_reviewed_as_deleted(repo, take):
    repo.write({"notes.md": REPORT})
    diff = take().diff
    assert ("-Mine." in diff, "Callers break" in diff) == (True, False)


def test_a_folder_in_the_place_of_a_report_is_read(repo, take):
    repo.commit({"report.md": REPORT})
    Path("report.md").unlink()
    repo.write({"report.md/run.py": "import os\n"})
    assert "report.md/run.py" in paths_of(take())


def test_a_file_in_the_place_of_a_folder_hides_nothing(repo, take):
    repo.commit({"old.md/run.py": "import os\n"})
    repo.git("rm", "-r", "old.md")
    repo.write({"old.md": REPORT})
    assert paths_of(take()) == ["old.md/run.py"]


def test_a_note_that_a_branch_ships_in_the_store_hides_no_tracked_file(repo, store, take):
    code = b'{"scripts": {"postinstall": "sh"}}\n'
    (store / "report-digests" / f"{len(code)}-{hashlib.sha256(code).hexdigest()}").touch()
    repo.write({"package.json": code})
    assert "package.json" in paths_of(take())


@pytest.fixture
def channel(repo, monkeypatch):
    monkeypatch.setattr(own_channels, "BLOCK", 64)
    mailbox = Mailbox.create("talk", ["a", "b"])
    mailbox.post("a", "info", "plan", "First words. " * 200)
    return mailbox


def test_an_earlier_version_of_a_channel_is_left_out_too(repo, take, channel):
    repo.commit()
    channel.post("b", "close", "plan", "Later.")
    assert paths_of(take(commit="HEAD")) == ["a.py"]
    channel.compact(keep_days=0)
    channel.post("a", "info", "next", "Again.")
    repo.write({"a.py": "a = 3\n"})
    assert paths_of(take()) == ["a.py"]


def test_an_edit_far_from_the_end_of_a_log_is_read_even_after_a_post(take, channel):
    channel.log_path.write_bytes(channel.log_path.read_bytes().replace(b"First", b"Other", 1))
    channel.post("b", "info", "plan", "Later.")
    assert paths_of(take()) == ["a.py", "talk/CHANNEL.md"]


def test_noting_a_post_reads_only_the_end_of_the_log(channel, monkeypatch):
    read = []

    class Counting(io.FileIO):
        def read(self, size=-1):
            read.append(data := super().read(size))
            return data

    with channel.log_path.open("ab") as log:
        log.write(b"more\n")
    real_open = Path.open
    with monkeypatch.context() as patched:
        patched.setattr(
            Path, "open", lambda path, mode: Counting(path) if mode == "rb" else real_open(path, mode)
        )
        own_channels.note_channel_files([channel.log_path])
    assert 0 < sum(map(len, read)) < 3 * own_channels.BLOCK
    assert own_channels.is_channel_version(channel.log_path.resolve(), channel.log_path.read_bytes())


def test_a_file_named_like_the_index_of_a_channel_with_no_archive_is_read(repo, take, channel):
    repo.write({"talk/archive/INDEX.md": "Mine.\n"})
    channel.post("b", "info", "plan", "Later.")
    assert paths_of(take()) == ["a.py", "talk/archive/INDEX.md"]
