import os
import pty
from pathlib import Path

import pytest
from support.command_line import demur, ended, started
from support.offers import closed_trim
from support.seats import claim, finds

from demur import DemurError, apply
from demur.subjects.repo.apply import Write, plan, written
from demur.subjects.text.edits import ChangeSet, Edit, NewFile, OfferedChange, read_text_file

TEXT = "# Café\n\n- one\n- two\n- three\n\npassword = 'hunter2hunter2'\n"
ONE = {"action": "remove", "old": "- one"}
TWO = {"action": "rewrite", "old": "two", "new": "zwölf"}
SHIP = {"action": "command", "old": "- three", "new": "Ship it.", "name": "ship"}
FILE, COMMAND = Path("CLAUDE.md"), Path(".claude/commands/ship.md")


@pytest.fixture(autouse=True)
def project(repo):
    repo.write({"CLAUDE.md": TEXT})


def refused(*arguments):
    before = FILE.read_bytes()
    ran = demur("apply", "latest", *arguments)
    assert (ran.code, FILE.read_bytes()) == (2, before)
    return ran.err


def test_accepted_proposals_are_applied_once_and_contested_ones_only_by_id():
    FILE.rename("AGENTS.md")
    FILE.symlink_to("AGENTS.md")
    FILE.chmod(0o640)
    case = closed_trim(ONE, TWO | {"status": "contested"}, SHIP)
    assert "-- one" in demur("apply", case, "--dry-run").out
    assert FILE.read_text() == TEXT
    assert f"demur apply {case} P2" in demur("apply", case).out
    assert demur("apply", case, "--format", "json").json["already"] == ["P1", "P3"]
    assert demur("apply", case, "p2").code == 0
    assert FILE.read_text() == TEXT.replace("- one\n- two\n- three", "- zwölf")
    assert (COMMAND.read_text(), FILE.is_symlink(), FILE.stat().st_mode & 0o777) == (
        "Ship it.\n",
        True,
        0o640,
    )
    assert demur("verify", case).code == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_every_other_byte_stays_as_it_was(encoding, end):
    FILE.write_bytes(TEXT.replace("\n", end).encode(encoding))
    case = closed_trim(ONE, TWO)
    assert [apply(case, name).applied for name in ("P2", "P1")] == [("P2",), ("P1",)]
    assert FILE.read_bytes() == TEXT.replace("one\n- two", "zwölf").replace("\n", end).encode(encoding)


def test_a_changed_file_stops_everything_until_it_is_put_back():
    apply(closed_trim(ONE, SHIP), "P1")
    FILE.write_text(TEXT + "Mine.\n")
    assert "has changed since" in refused()
    assert not COMMAND.exists()
    FILE.write_text(TEXT)
    assert apply("latest").applied == ("P1", "P2")


def test_a_change_made_while_the_question_waits_is_kept():
    with pytest.raises(DemurError, match="has changed since"):
        apply(closed_trim(ONE), confirm=lambda *_: FILE.write_text("Mine.\n"))
    assert FILE.read_text() == "Mine.\n"


def test_overlapping_rejected_and_unknown_proposals_are_refused():
    closed_trim(ONE, {"action": "remove", "old": "- one\n- two"}, TWO | {"status": "rejected"})
    assert "P1 and P2 change the same text" in refused()
    assert "P3 is rejected" in refused("P1", "P3")
    assert "has no 'P9'" in refused("P9")
    apply("latest", "P1")
    assert "applied already" in refused("P2")


def test_a_new_file_never_replaces_one_or_leaves_the_project(repo, home):
    closed_trim(SHIP)
    Path(".claude").symlink_to(home)
    assert "out of the project" in refused()
    Path(".claude").unlink()
    repo.write({COMMAND: "Mine."})
    assert "which exists" in refused()
    for path in ("../x.md", ".git/x.md"):
        closed_trim({"action": "command", "edit": Edit(creates=NewFile(path=path, text="x"))})
        assert "out of the project" in refused()


def test_a_failed_write_takes_back_the_others(repo):
    repo.write({"taken": ""})
    closed_trim(SHIP, {"action": "command", "edit": Edit(creates=NewFile(path="taken/x.md", text="x"))})
    assert "cannot write" in refused()
    assert not Path(".claude").exists()


def test_a_case_from_elsewhere_writes_nothing(repo, home):
    with pytest.raises(DemurError, match="Run this there"):
        apply(closed_trim(ONE), cwd=home, store=repo.root / ".demur")
    closed_trim(ONE, sign=False)
    assert "not opened on this machine" in refused()


@pytest.mark.parametrize(("typed", "code", "left"), [(b"what\nn\ny\n", 0, "zwölf"), (b"y\n\x04", 130, "two")])
def test_a_terminal_shows_each_diff_and_asks(typed, code, left):
    closed_trim(ONE, TWO)
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    with started("apply", "latest", stdin=theirs, stderr=theirs) as child:
        assert ended(child).code == code
    drawn = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert "-- one" in drawn
    assert "Apply P2?" in drawn
    assert FILE.read_text() == TEXT.replace("two", left)


def test_when_the_latest_case_will_not_do_the_error_names_one_that_does(panel):
    panel.a.follow({"review": finds(claim("- one", "CLAUDE.md"))})
    trim = closed_trim(ONE)
    review = demur("review", "CLAUDE.md", "--rounds", 0, "--format", "json").json["case"]
    said = refused("--dry-run", "--store", ".demur")
    assert f"run: demur apply {trim} --dry-run --store .demur" in said
    assert "The latest case" not in demur("apply", review).err + demur("mark", "latest", "C9", "fixed").err
    closed_trim(TWO)
    said = demur("mark", "latest", "C1", "dismissed", "--reason", "Not so.").err
    assert f"run: demur mark {review} C1 dismissed --reason 'Not so.'" in said
    said = demur("mark", "latest", "--missed", "CLAUDE.md:3", "Wrong.").err
    assert f"run: demur mark {review} --missed CLAUDE.md:3 Wrong." in said


@pytest.mark.parametrize("linked", [False, True])
def test_a_file_keeps_its_hard_links_mode_and_owner(tmp_path, linked):
    names = [FILE]
    if linked:
        names.append(tmp_path / "other name")
        os.link(*names)
    if os.geteuid() == 0:
        os.chown(FILE, 1234, 5678)
    FILE.chmod(0o750)
    before = FILE.stat()
    apply(closed_trim(ONE))
    assert {name.read_text() for name in names} == {TEXT.replace("- one\n", "")}
    kept = ("st_mode", "st_uid", "st_gid", "st_nlink")
    assert [getattr(FILE.stat(), name) for name in kept] == [getattr(before, name) for name in kept]
    assert list(Path().glob(".*.tmp")) == []


def test_two_names_of_one_file_cannot_get_different_edits(repo):
    os.link(FILE, "twin.md")
    files = tuple(read_text_file(name, FILE.read_bytes()) for name in (FILE.name, "twin.md"))
    edits = tuple(Edit(path=file.path, lines=(file.path,)) for file in files)
    changes = ChangeSet(changes=(OfferedChange(id="C1", status="accepted", edits=edits),), files=files)
    with pytest.raises(DemurError, match="hard links to one file"):
        plan(repo.root, changes, ["C1"], {})


def test_a_file_keeps_its_extended_attributes():
    try:
        os.setxattr(FILE, "user.label", b"mine")
    except (AttributeError, OSError):
        pytest.skip("this file system has no extended attributes")
    apply(closed_trim(ONE))
    assert os.getxattr(FILE, "user.label") == b"mine"


def test_a_hard_linked_file_is_put_back_when_its_write_fails(tmp_path, monkeypatch):
    os.link(FILE, tmp_path / "other name")
    case, fsync = closed_trim(ONE), os.fsync

    def fail_for_the_file(descriptor):
        if os.path.samestat(os.fstat(descriptor), FILE.stat()):
            raise OSError(5, "Input/output error")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fail_for_the_file)
    with pytest.raises(DemurError, match="cannot write"):
        apply(case)
    assert (FILE.read_text(), FILE.stat().st_nlink) == (TEXT, 2)


def test_files_that_cannot_be_put_back_are_named_and_no_text_is_lost(repo, monkeypatch):
    def fill_the_disk():
        def fail(descriptor):
            raise OSError(28, "No space left on device")

        monkeypatch.setattr(os, "fsync", fail)
        fail(0)

    writes = [Write("new.md", None, b"moved", (), ()), Write("CLAUDE.md", TEXT.encode(), b"rest", (), ())]
    with pytest.raises(DemurError, match=r"partly applied.*new\.md, CLAUDE\.md"), written(repo.root, writes):
        fill_the_disk()
    assert (Path("new.md").read_text(), FILE.read_text()) == ("moved", "rest")
