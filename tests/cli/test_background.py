"""A background review returns with its subject frozen, and `list` says what became of it."""

import json
import os

import pytest
from support.changes import AFTER, BEFORE, BUG
from support.command_line import demur, ended, eventually, records, started
from support.seats import APPROVE, claim, does, finds

pytestmark = pytest.mark.integration


def listed(*flags):
    return demur("list", "--format", "json", *flags).json


def test_it_returns_with_the_subject_frozen_and_holds_no_pipe_of_the_callers(change, panel, tmp_path):
    panel.a.follow({"review": does(finds(claim(BUG, "pay.py")), until=tmp_path / "go")})
    environment = {**os.environ, "GIT_AUTHOR_NAME": "Hook"}
    try:
        with started("review", "--background", "--format", "json", env=environment) as child:
            ran = ended(child)
        change.write({"pay.py": BEFORE})
        assert (ran.code, ran.json["state"]) == (0, "running")
        assert [(each["case"], each["state"]) for each in listed()] == [(ran.json["case"], "running")]
        assert "> running" in demur("list").out
        (request,) = eventually(lambda: panel.a.requests)
        assert "GIT_AUTHOR_NAME" not in request["environment"]
    finally:
        (tmp_path / "go").touch()
    eventually(lambda: listed()[0]["state"] == "closed")
    assert "! fail" in demur("list").out
    assert demur("show", "--format", "json").json["claims"][0]["quote"] == BUG
    assert demur("verify").code == 0


def test_the_report_reaches_the_output_file_and_no_project_file_is_imported(change, panel, tmp_path):
    change.write({"demur.py": "raise SystemExit(9)\n"})
    report, store = tmp_path / "report.json", tmp_path / "my store"
    config = panel.config.rename(tmp_path / "own.toml")
    flags = ("--background", "--store", store, "--config", config)
    case = demur("review", *flags, "-o", report).json["case"]
    eventually(report.exists)
    assert (json.loads(report.read_text())["case"], panel.a.kinds) == (case, ["review"])
    again = demur("review", *flags)
    assert (again.code, again.out, len(records(store))) == (0, f"{case}\n", 1)


def test_bad_input_is_reported_in_the_foreground(change, panel):
    for flags in (("--commit", "nope"), ("--seat", "nobody"), ("--rounds", "99"), ("missing.md",)):
        ran = demur("review", "--background", *flags)
        assert (ran.code, ran.out) == (2, "")
    assert records() == []


def test_a_case_needs_attention_until_a_later_one_on_its_subject_reaches_a_verdict(change, panel):
    panel.a.follow({"review": [finds(claim(BUG, "pay.py")), APPROVE]})
    demur("review", "--rounds", "0")
    demur("review", "pay.py", "--rounds", "0")
    assert [each["attention"] for each in listed()] == [False, True]
    limited = demur("list", "--limit", "1").out
    assert "1 older not shown, of which 1 needs attention" in limited
    assert listed()[1]["case"] not in limited
    assert (len(listed("-n", "1")), len(listed("-n", "1", "--all"))) == (1, 2)

    change.write({"pay.py": AFTER + "\n"})
    demur("review", "--rounds", "0")
    # The finding is still open, so the later review takes over the need for attention.
    assert [each["attention"] for each in listed()] == [True, False, False]
    demur("review", "--seat", "external", "--rounds", "0")
    assert "! waiting" in demur("list").out
