"""The real Claude Code, with a scripted model on loopback, as the host of `demur mcp`."""

import json
import subprocess
import sys

import pytest
from support.changes import AFTER, BEFORE, BUG, GUARD
from support.command_line import demur
from support.model_server import ModelServer, Reply
from support.seats import CommandSeat, claim, every, finds, write_config
from support.vendors import use_vendor

pytestmark = pytest.mark.integration
TOOL = "mcp__demur__review"


def model(call):
    """Looks the tool up, calls it, and then repeats its result."""
    if "Page 1 of" in call.prompt:
        return call.prompt
    offered = [tool["name"] for tool in call.body.get("tools", [])]
    if TOOL in offered:
        return Reply(tool=TOOL, arguments={"uncommitted": True})
    if len(call.body["messages"]) > 20:
        return f"The tool is not among {offered}. {call.prompt[-1000:]}"
    # Claude Code offers a server's tool only after the model has looked it up.
    return Reply(tool="ToolSearch", arguments={"query": f"select:{TOOL}", "max_results": 1})


def test_claude_code_calls_the_review_tool_and_its_model_gets_the_finding(repo, home, tmp_path, monkeypatch):
    repo.commit({"pay.py": BEFORE})
    repo.write({"pay.py": AFTER})
    a = CommandSeat(tmp_path, "a", {"review": finds(claim(BUG, "pay.py", title="Divides by zero"))})
    b = CommandSeat(tmp_path, "b", {"cross": every("agree", GUARD)})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    write_config(home / ".config" / "demur", {"a": a.settings, "b": b.settings})

    def claude(*arguments):
        done = subprocess.run(
            ["claude", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    with ModelServer(model) as server:
        use_vendor("claude", server.url, monkeypatch)
        claude("mcp", "add", "--scope", "user", "demur", "--", sys.executable, "-m", "demur", "mcp")
        said = json.loads(claude("-p", "Review my work.", "--output-format", "json", "--allowedTools", TOOL))
    assert "Page 1 of" in said["result"]
    outcome = demur("show", "--format", "json").json
    assert f"Case {outcome['case']}: fail, complete" in said["result"]
    assert "Divides by zero" in said["result"]
    assert (a.kinds, b.kinds) == (["review"], ["review", "cross"])
