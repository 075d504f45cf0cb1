"""What `--output` may replace, and what becomes of a saved report."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.command_line import demur, ended, started


def test_a_config_is_refused_before_any_call(change, panel):
    change.write({"demur.toml": "# Not added yet.\n"})
    Path("link.txt").symlink_to("demur.toml")
    for name in ("link.txt", "demur.toml", panel.config):
        before = Path(name).read_bytes()
        ran = demur("review", "--output", name)
        assert (ran.code, "would overwrite" in ran.err, Path(name).read_bytes()) == (2, True, before)
    assert panel.a.requests == []


def test_any_other_file_is_replaced_even_if_git_tracks_it(repo):
    repo.commit({"CASES.txt": "To be filled in.\n"})
    assert demur("list", "--output", "CASES.txt").code == 0
    assert "No cases" in Path("CASES.txt").read_text()


@pytest.mark.parametrize("name", ["review.html", "notes/[my] review.json", "ignored.md"])
def test_a_saved_report_is_no_part_of_the_next_review(change, panel, name):
    change.write({".git/info/exclude": "ignored.md\n", "notes/m review.json": "{}\n"})
    assert demur("review", "--output", name).code == 0
    again = demur("review", "--format", "json")
    assert (again.json["reused"], len(panel.a.requests)) == (True, 1)
    assert "held something else" not in demur("review", "--output", name).err


def test_a_report_is_the_users_once_they_edit_or_name_it(change, panel):
    def is_read(*subject):
        ran = demur("review", "--fresh", *subject, "--format", "json")
        assert ran.code == 0
        return "report.md" in ran.json["coverage"]["read"]

    demur("review", "--output", "report.md")
    written = Path("report.md").read_bytes()
    assert (is_read(), is_read("."), is_read("report.md")) == (False, False, True)
    Path("report.md").write_bytes(written + b"Mine.\n")
    assert (is_read(), is_read(".")) == (True, True)
    Path("report.md").write_bytes(written)
    change.git("add", "report.md")
    assert (is_read(), is_read("."), is_read("report.md")) == (False, False, True)


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="only Linux says where standard output goes")
def test_a_redirected_report_is_left_out_too(change, panel):
    demur("review")
    with Path("out.json").open("wb") as file, started("show", "--format", "json", stdout=file) as child:
        assert ended(child).code == 0
    assert demur("review", "--format", "json").json["reused"]


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="only Linux says where standard output goes")
@pytest.mark.parametrize(("mode", "is_read"), [("wb", False), ("ab", True)])
def test_a_log_of_both_streams_is_left_out_unless_it_was_appended_to(change, panel, mode, is_read):
    Path("log.txt").write_text("Mine.\n" if is_read else "")
    with Path("log.txt").open(mode) as file, started("review", stdout=file, stderr=file) as child:
        assert ended(child).code == 0
    assert ("log.txt" in demur("review", "--format", "json").json["coverage"]["read"]) == is_read


def test_a_report_that_was_piped_to_a_file_or_moved_is_left_out_too(change, panel):
    Path("piped.txt").write_text(demur("review").out)
    demur("show", "--output", "report.md")
    Path("report.md").rename("moved.md")
    assert demur("review", "--format", "json").json["reused"]
    assert demur("review", ".", "--format", "json").json["coverage"]["read"] == ["pay.py"]


def test_all_work_that_a_report_replaces_is_kept(change, panel):
    work = [Path("pay.py").read_bytes(), b"Begun again.\n"]
    said = [demur("review", "--output", "pay.py").err]
    Path("pay.py").write_bytes(work[1])
    said.append(demur("show", "--output", "pay.py").err)
    assert [Path(re.search("is saved in (.*)", each)[1]).read_bytes() for each in said] == work


def test_saving_makes_no_store_and_spoils_none(change, panel):
    change.write({"cases/one.txt": "Mine.\n", "list.txt": "Private.\n"})
    assert demur("list", "--store", ".", "--output", "list.txt").code == 0
    assert not Path("git").exists()
    demur("review")
    shutil.rmtree(".demur/git")
    demur("list", "--output", "list.txt")
    assert demur("review", "--fresh").code == 0


def test_a_saved_report_is_no_new_work_for_the_stop_gate(change, panel):
    event = json.dumps({"session_id": "s", "cwd": str(Path.cwd())})
    assert demur("hook", stdin=event).out.strip() not in ("", "{}")
    demur("show", "--output", "report.md")
    assert demur("hook", stdin=event).out.strip() in ("", "{}")
    change.git("add", "report.md")
    demur("hook", stdin=event)
    assert len(panel.a.requests) == 1


def test_a_commit_of_only_a_report_passes_the_hook(change, panel):
    demur("review", "--output", "report.md")
    change.git("add", "report.md")
    assert (demur("review", "--staged").code, len(panel.a.requests)) == (0, 1)
