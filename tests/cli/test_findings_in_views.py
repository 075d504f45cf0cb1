"""`show --finding`, `list` and `mark` name a finding well enough to act on it."""

import subprocess

import pytest
from support.changes import BUG
from support.command_line import demur
from support.plans import CLOSE
from support.seats import claim, finds


@pytest.fixture
def failing(change, panel):
    panel.a.follow({"review": finds(claim(BUG, "pay.py"))})
    return demur("review", "--format", "json").json


def test_one_finding_is_shown_in_full(failing):
    (found,) = failing["claims"]
    shown = demur("show", "--finding", "c1")
    assert shown.code == 1
    assert found["title"] in shown.out
    assert found["positions"][-1]["reason"] in shown.out
    assert "FAIL" not in shown.out
    assert demur("show", "--finding", "C1", "--format", "json").json["claims"] == [found]


def test_an_unknown_finding_names_the_known_ones(failing):
    shown = demur("show", "--finding", "C9")
    assert (shown.code, "has no finding 'C9'. It has C1." in shown.err) == (2, True)


def test_the_list_gives_the_commit_and_the_findings_that_are_still_open(failing):
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert f"{head[:7]} C1" in " ".join(demur("list").out.split())
    marked = demur("mark", "latest", "C1", "dismissed")
    assert f"Marked C1 dismissed: {failing['claims'][0]['title']}" in " ".join(marked.out.split())
    (listed,) = demur("list", "--format", "json").json
    assert (listed["commit"], listed["findings"]) == (head, [])


def test_no_other_case_is_suggested_for_an_id_that_none_has(failing, panel):
    panel.a.follow({"counter_read": CLOSE})
    demur("counter-read", "-", "--seat", "a", stdin="A plan.")
    assert "demur mark" not in demur("mark", "latest", "C5", "dismissed").err
    assert f"demur mark {failing['case']} C1 dismissed" in demur("mark", "latest", "C1", "dismissed").err
