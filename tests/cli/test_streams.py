"""Terminals, pipes and files: wherever the result goes, the exit code is the verdict's."""

import json
import os
import re
from pathlib import Path

import pytest
from support.changes import BUG
from support.command_line import demur, ended, on_terminal, records, started
from support.seats import claim, does, finds

pytestmark = pytest.mark.integration

TITLE = "Division by zero: 零 ☃ 🐍"
COLOR = re.compile(r"\x1b\[(?:\d+;)*(?:3|9)\d(?:;\d+)*m")


@pytest.fixture
def failing(change, panel):
    panel.a.follow({"review": finds(claim(BUG, "pay.py", title=TITLE))})
    return panel


def test_in_a_pipe_progress_is_plain_lines_that_hold_no_reply(failing):
    ran = demur("review", "--format", "JSON")
    assert ran.err.startswith(f"case {ran.json['case']}: uncommitted work")
    assert len(re.findall(r"^  [ab]: finished in", ran.err, re.MULTILINE)) == ran.json["usage"]["calls"] == 3
    assert "Division" not in ran.err
    assert "\x1b" not in ran.err + demur("show").out


def test_a_terminal_gets_live_rows_and_colour_and_its_cursor_back(failing):
    failing.b.follow({"cross": does(stderr="[/red] \x1b]0;title\x07", exit=1)})
    ran = on_terminal("review")
    assert ran.code == 1
    assert "reviewing" in ran.out
    assert COLOR.search(ran.out)
    assert "\x1b]" not in ran.out
    assert ran.out.rindex("\x1b[?25h") > ran.out.rindex("\x1b[?25l")


@pytest.mark.integration
def test_a_narrow_terminal_without_colour_gets_lines_that_fit(failing):
    ran = on_terminal("review", columns=40, NO_COLOR="1")
    assert ran.code == 1
    assert not COLOR.search(ran.out)
    report = ran.out.rpartition("\x1b")[2].splitlines()[1:]
    assert "pay.py:3" in "".join(report)
    assert [line for line in report if len(line) > 40 and "demur " not in line] == []


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_stdout_that_is_not_utf8_loses_nothing_of_the_json(failing, encoding):
    assert demur("review", encoding=encoding).code == 1
    assert demur("show", "--format", "json", encoding=encoding).json["claims"][0]["title"] == TITLE


@pytest.mark.parametrize(("arguments", "code"), [(["review"], 0), (["review", "--help"], 0), (["reveiw"], 2)])
def test_closed_pipes_do_not_change_the_exit_code(change, panel, arguments, code):
    reader, writer = os.pipe()
    os.close(reader)
    with started(*arguments, stdout=writer, stderr=writer) as child:
        os.close(writer)
        assert ended(child).code == code


def test_output_goes_to_the_file_in_the_format_that_its_suffix_implies(failing, tmp_path):
    ran = demur("review", "--output", tmp_path / "report.JSON")
    assert (ran.code, ran.out) == (1, "")
    assert json.loads((tmp_path / "report.JSON").read_bytes())["verdict"] == "fail"
    demur("show", "--output", tmp_path / "report.JSON", "--format", "markdown")
    assert (tmp_path / "report.JSON").read_text() == demur("show", "--format", "markdown", "-o", "-").out


def test_a_named_pipe_as_output_is_written_to_and_not_replaced(change, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert demur("list", "--format", "json", "--output", pipe).code == 0
        assert reader.read() == "[]\n"
    assert pipe.is_fifo()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_report_that_cannot_be_written_is_incomplete_and_says_where_the_case_is(change, panel):
    with Path("/dev/full").open("wb") as full, started("review", stdout=full) as child:
        ran = ended(child)
    assert ran.code == 3
    assert ran.err.endswith(f"demur show {records()[0].parent.name}\n")
