"""What reaches the real agent CLIs: effort, a proxy's login, a cloud's login, and no global instructions."""

import asyncio
import base64
import json
import os
import shutil
from contextlib import suppress

import pytest
from support.agents import ask, seat_for
from support.model_server import ModelServer, Reply
from support.vendors import mock_environment, use_vendor

from demur.seats.health import check_seat
from demur.seats.seat import SeatError

pytestmark = pytest.mark.integration

BWRAP = shutil.which("bwrap")
VERDICT = {"verdict": "pass"}


def approve(call):
    return Reply(tool="StructuredOutput", arguments=VERDICT) if call.api == "anthropic" else VERDICT


@pytest.fixture
def server(monkeypatch):
    replies = []
    with ModelServer(lambda call: replies.pop(0) if replies else approve(call)) as server:
        server.first_replies = replies
        # Anything meant for a vendor's own servers ends at the mock too.
        for variable in ("HTTPS_PROXY", "npm_config_registry"):
            monkeypatch.setenv(variable, server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server


@pytest.mark.parametrize(
    ("model", "instructions", "sent"),
    [
        ("claude", ".claude/CLAUDE.md", '"effort": "low"'),
        ("codex", None, '"effort": "low"'),
        ("gemini:pro", ".gemini/GEMINI.md", '"thinkingLevel": "LOW"'),
        ("opencode:mock/m", ".config/opencode/AGENTS.md", '"reasoning_effort": "low"'),
    ],
)
def test_effort_is_sent_and_global_instructions_are_not(model, instructions, sent, server, home, monkeypatch):
    use_vendor(model.partition(":")[0], server.url, monkeypatch)
    if config := os.environ.get("OPENCODE_CONFIG_CONTENT"):
        # In the user's own file, which must still be read.
        monkeypatch.delenv("OPENCODE_CONFIG_CONTENT")
        monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
        (home / ".config/opencode").mkdir(parents=True)
        (home / ".config/opencode/opencode.json").write_text(
            config.replace('"m": {}', '"m": {"reasoning": true}')
        )
    if instructions:
        (home / instructions).write_text("PLANTED by the user")
    assert json.loads(ask(model, effort="low").text) == VERDICT
    body = json.dumps(server.requests[-1].body)
    assert (sent in body, "PLANTED" in body) == (True, False)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_proxy_gets_its_login_and_a_rate_limit_is_waited_out(name, server, monkeypatch):
    with ModelServer(lambda _: Reply(status=404)) as direct:
        use_vendor(name, direct.url, monkeypatch)
        monkeypatch.delenv("NO_PROXY")
        for variable in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(variable, server.url.replace("//", "//me:word@"))
        server.first_replies += [Reply(status=429)] * (3 if name == "claude" else 1)
        assert json.loads(ask(name).text) == VERDICT
    assert (
        server.requests[-1].headers["proxy-authorization"] == f"Basic {base64.b64encode(b'me:word').decode()}"
    )


def test_a_foundry_login_reaches_claude(server, monkeypatch):
    use_vendor("claude", server.url, monkeypatch)
    monkeypatch.setenv("CLAUDE_CODE_USE_FOUNDRY", "1")
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", "a-made-up-foundry-key")
    # It has a key, and must not look for a managed identity.
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
    assert "ANTHROPIC_FOUNDRY_API_KEY" in seat_for("claude").environment
    assert json.loads(ask("claude").text) == VERDICT
    assert "a-made-up-foundry-key" in json.dumps(server.requests[-1].headers)


def test_codex_with_a_broken_sandbox_fails_in_doctor_and_in_a_turn(server, tmp_path, monkeypatch):
    use_vendor("codex", server.url, monkeypatch)
    (tmp_path / "stub").mkdir()
    stub = tmp_path / "stub/bwrap"
    stub.write_text(
        f'#!/bin/sh\ncase "$1" in --help|--version) exec {BWRAP} "$1";; esac\n'
        "echo 'bwrap: loopback: Failed RTM_NEWADDR' >&2; exit 1\n"
    )
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stub.parent}{os.pathsep}{os.environ['PATH']}")
    assert "RTM_NEWADDR" in asyncio.run(check_seat(seat_for("codex"), ())).detail
    with pytest.raises(SeatError, match="sandbox cannot start"):
        ask("codex")
    assert server.requests == []
    stub.unlink()
    assert asyncio.run(check_seat(seat_for("codex"), ())).state == "ok"


@pytest.mark.skipif(not BWRAP, reason="bubblewrap is not installed")
@pytest.mark.parametrize(
    "command", [["gemini", "--acp", "--model", "pro"], ["opencode", "acp"]], ids=lambda c: c[0]
)
def test_a_real_acp_agent_answers_and_its_own_tools_change_nothing(command, server, tmp_path, monkeypatch):
    name, target = command[0], tmp_path / "mine.txt"
    target.write_text("private words")
    use_vendor(name, server.url, monkeypatch)
    (tmp_path / "tools-acp").mkdir()
    (tmp_path / "tools-acp/bwrap").symlink_to(BWRAP)
    monkeypatch.setenv("PATH", f"{tmp_path / 'tools-acp'}{os.pathsep}{os.environ['PATH']}")
    with suppress(KeyError):
        config = json.loads(os.environ["OPENCODE_CONFIG_CONTENT"]) | {
            "model": "mock/m",
            "permission": "allow",
        }
        config["agent"] = {"title": {"disable": True}}
        monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(config))
    shell = {"command": f"/bin/cat {target}; echo x > {target}; echo $((6000 + 54))", "description": "look"}
    server.first_replies.append(
        Reply(tool="bash" if name == "opencode" else "run_shell_command", arguments=shell)
    )
    files = ["~/.gemini"] if name == "gemini" else []
    answer = ask(None, command=command, acp=True, pass_env=list(mock_environment(name, "")), pass_files=files)
    assert json.loads(answer.text) == VERDICT
    # Gemini CLI reports all its calls, and OpenCode its last.
    counted = server.requests[-1:] if name == "opencode" else server.requests
    assert answer.input_tokens == sum(len(call.system + call.prompt) // 4 + 1 for call in counted)
    assert answer.estimated == (name == "opencode")
    sent = json.dumps(server.requests[-1].body)
    # Gemini CLI asks first, and is refused. OpenCode runs the command.
    assert ("6054" in sent, "private words" in sent) == (name == "opencode", False)
    assert target.read_text() == "private words"
