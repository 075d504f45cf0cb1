"""The vendors' own CLIs read what `demur install` wrote."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.command_line import demur
from support.manual import TOP
from support.model_server import ModelServer
from support.vendors import use_vendor

pytestmark = pytest.mark.integration


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Installs from a path with spaces, and gives the file that gets the server's environment."""
    seen, program = tmp_path / "environment", tmp_path / "my tools" / "python"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nenv > "{seen}"\nexec {shlex.quote(sys.executable)} "$@"\n')
    program.chmod(0o755)

    def install(host, *flags):
        use_vendor(host, server.url, monkeypatch)
        with monkeypatch.context() as moved:
            moved.setattr(sys, "executable", str(program))
            assert demur("install", host, "--yes", *flags).code == 0
        return seen

    with ModelServer(lambda request: "unused") as server:
        yield install


def run(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("moved", [False, True])
def test_claude_code_connects_to_the_server_until_it_is_removed(installed, tmp_path, monkeypatch, moved):
    if moved:
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    # Claude Code checks servers only in a folder that its user has trusted.
    trusted = {"projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}}}
    ((tmp_path if moved else Path.home()) / ".claude.json").write_text(json.dumps(trusted))
    installed("claude", "--gate")
    assert "Connected" in run("claude", "mcp", "list")
    demur("install", "claude", "--remove", "--yes")
    assert "demur" not in run("claude", "mcp", "list")


def test_claude_code_accepts_the_plugin_and_finds_its_parts(monkeypatch):
    with ModelServer(lambda request: "unused") as server:
        use_vendor("claude", server.url, monkeypatch)
        for manifest in ("plugin.json", "marketplace.json"):
            assert "passed" in run("claude", "plugin", "validate", TOP / ".claude-plugin" / manifest)
        assert (
            "review"
            in run("claude", "--plugin-dir", TOP, "plugin", "details", "demur").partition("Skills")[2]
        )
        assert "plugin:demur:demur" in run("claude", "--plugin-dir", TOP, "mcp", "list")


def test_codex_lists_the_server_with_the_names_to_forward(installed):
    installed("codex", "--gate")
    (server,), _ = json.JSONDecoder().raw_decode(run("codex", "mcp", "list", "--json"))
    assert (server["name"], server["enabled"]) == ("demur", True)
    assert "OPENAI_API_KEY" in server["transport"]["env_vars"]


def test_gemini_connects_and_hands_over_only_the_keys_that_are_set(installed, monkeypatch):
    seen = installed("gemini", "--gate")
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    assert "Connected" in run("gemini", "mcp", "list")
    variables = dict(line.partition("=")[::2] for line in seen.read_text().splitlines())
    assert variables["GEMINI_API_KEY"] == os.environ["GEMINI_API_KEY"]
    assert not variables.get("OPENAI_API_KEY")
    assert "demur-review" in run("gemini", "skills", "list")


def test_opencode_connects_and_finds_the_skill(installed):
    installed("opencode")
    assert "connected" in run("opencode", "mcp", "list")
    assert "demur-review" in run("opencode", "debug", "skill")
