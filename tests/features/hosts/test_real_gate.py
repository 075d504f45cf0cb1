"""The real Claude Code, on a loopback model, meets the stop gate."""

import json
import shlex
import subprocess
import sys

import pytest
from support.changes import AFTER, BEFORE, BUG
from support.command_line import records
from support.model_server import ModelServer
from support.seats import CommandSeat, claim, does, every, finds, write_config
from support.vendors import use_vendor

pytestmark = pytest.mark.integration

GUARDED = "return sum(amounts) / (len(amounts) or 1)"
FIXED = {"recheck": every("fixed", GUARDED)}
RAISES = {"review": finds(claim(BUG, "pay.py", title="Divides by zero"))}


@pytest.fixture
def claude(repo, home, tmp_path, monkeypatch):
    """Runs one prompt behind the gate, with seat a's script. Gives the model's calls and the CLI's events."""
    repo.commit({"pay.py": BEFORE})
    repo.write({"pay.py": AFTER})

    def run(script, *flags, fix=None):
        a, b = CommandSeat(tmp_path, "a", script), CommandSeat(tmp_path, "b", FIXED if fix else {})
        config = write_config(tmp_path, {"a": a.settings, "b": b.settings})
        command = shlex.join([sys.executable, "-m", "demur", "hook", "--config", str(config)])

        def model(_):
            # New work at every turn, so that an unchanged diff is not what ends the loop.
            repo.write({"notes.py": f"turn = {len(server.requests)}\n"})
            if fix and len(server.requests) > 1:
                repo.write(fix)
                a.follow(FIXED)
            return "Done."

        with ModelServer(model) as server:
            use_vendor("claude", server.url, monkeypatch)
            hooks = {"Stop": [{"hooks": [{"type": "command", "command": command, "timeout": 120}]}]}
            (home / ".claude" / "settings.json").write_text(json.dumps({"hooks": hooks}))
            done = subprocess.run(
                ["claude", "-p", "--output-format", "stream-json", "--verbose", *flags],
                input="Finish the work.",
                capture_output=True,
                text=True,
                timeout=180,
            )
        assert done.returncode == 0, done.stdout + done.stderr
        return server.requests, done.stdout

    return run


def test_claude_code_is_blocked_up_to_the_cap_and_its_user_is_told(claude):
    calls, events = claude(RAISES)
    assert ["Divides by zero" in call.system + call.prompt for call in calls] == [False, True, True, True]
    assert len(records()) == 4
    assert "1 finding still open: C1" in events
    assert "git config demur.gate off" in events
    assert [each["result"] for each in map(json.loads, events.splitlines()) if "result" in each] == ["Done."]


def test_claude_code_stops_when_a_seat_fails_and_its_user_is_told(claude):
    calls, events = claude({"review": does(stderr="out of credit", exit=1)})
    assert len(calls) == 1
    assert "not reviewed: seat a failed" in events


def test_claude_codes_fix_is_rechecked_in_the_same_run(claude):
    calls, events = claude(RAISES, fix={"pay.py": AFTER.replace(BUG, GUARDED)})
    assert len(calls) == 2
    assert "Fixed: C1" in events


def test_claude_code_is_not_blocked_in_plan_mode(claude):
    calls, events = claude(RAISES, "--permission-mode", "plan")
    assert (len(calls), records()) == (1, [])
    assert "no review in plan mode" in events
