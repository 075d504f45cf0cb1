"""A command that names no case never gives an earlier case's pass as the result for later work."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.changes import AFTER, BUG
from support.command_line import demur, ended, eventually, started
from support.seats import claim, does, every, finds

import demur as api
from demur.cases.store.store import LATEST

CLEAN = AFTER.replace(BUG, "return 0")


@pytest.fixture
def passed(change, panel):
    """The id of a review that passed. The work has changed since."""
    change.write({"pay.py": CLEAN})
    case = api.review().case
    change.write({"pay.py": AFTER})
    panel.a.follow({"review": finds(claim(BUG, "pay.py"))})
    panel.b.follow({"cross": every("agree")})
    return case


@pytest.mark.parametrize("name", [(), ("latest",)])
def test_a_closed_case_is_resumed_only_by_its_id(passed, name):
    ran = demur("resume", *name)
    assert (ran.code, ran.out, "nothing to resume" in ran.err) == (2, "", True)
    assert demur("resume", passed).code == 0
    with pytest.raises(api.DemurError, match="nothing to resume"):
        api.resume(*name)


def test_after_ctrl_c_before_a_case_opens_there_is_no_latest(passed):
    with started("review", "-", stdin=subprocess.PIPE) as child:
        eventually(Path(".demur/cases", LATEST).exists)
        child.send_signal(signal.SIGINT)
        assert ended(child).code == 130
    for command in (["resume"], ["show"], ["show", "latest"], ["verify"]):
        ran = demur(*command)
        assert (ran.code, ran.out, passed in ran.err) == (2, "", True)
    assert demur("show", passed).code == 0
    assert demur("review").code == demur("show").code == 1


@pytest.mark.parametrize(
    "command",
    [
        "review --base gone",
        "review --background --base gone",
        "counter-read gone.md",
        "trim gone.md",
        "debate Why? --source gone.md",
        "batch gone.jsonl",
    ],
)
def test_a_command_that_opens_no_case_leaves_no_latest(passed, command):
    assert demur(*command.split()).code == demur("show").code == 2


def test_a_library_call_that_opens_no_case_leaves_no_latest(passed):
    with pytest.raises(api.DemurError):
        api.review(base="gone")
    with pytest.raises(api.DemurError, match="no latest"):
        api.show()


def test_a_debate_can_start_from_a_finding_of_the_latest_case(passed, panel):
    assert demur("review").code == 1
    ran = demur(
        "debate", "--from", "latest:C1", "--seat", "external", "--seat", "external", "--format", "json"
    )
    assert (ran.code, api.show().case) == (4, ran.json["case"])


def test_a_dry_run_leaves_the_latest_as_it_was(passed):
    assert demur("review", "--dry-run").code == 0
    assert api.show().case == passed


@pytest.mark.parametrize("flags", [(), ("--background",)])
def test_a_case_returned_from_the_store_becomes_the_latest(passed, change, panel, flags):
    failed = api.review().case
    change.write({"pay.py": CLEAN})
    panel.a.follow({})
    assert api.review(fresh=True).case > failed
    change.write({"pay.py": AFTER})
    demur("review", *flags)
    shown = demur("show", "--format", "json")
    assert (shown.code, shown.json["case"]) == (1, failed)


def test_a_case_that_came_with_a_checkout_is_never_the_latest(passed, change):
    planted = shutil.move(f".demur/cases/{passed}", ".demur/cases/20990101-000000-0000")
    change.git("add", "--force", planted)
    ran = demur("show")
    assert (ran.code, "tracked by git" in ran.err) == (2, True)
    assert demur("review").code == demur("show").code == 1


def test_a_background_review_replaces_an_earlier_report_at_once(passed, panel, tmp_path):
    report, go = tmp_path / "report.json", tmp_path / "go"
    assert demur("show", "--output", report).code == 0
    panel.a.follow({"review": does(finds(claim(BUG, "pay.py")), until=go)})
    try:
        case = demur("review", "--background", "--output", report).json["case"]
        meanwhile = report.read_text()
    finally:
        go.touch()
    eventually(lambda: '"verdict": "fail"' in report.read_text())
    assert f'"case": "{case}"' in meanwhile
    assert '"verdict": "incomplete"' in meanwhile
