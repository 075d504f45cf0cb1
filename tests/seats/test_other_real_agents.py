"""The real Gemini CLI and OpenCode as seats, against a model on loopback.

They take 5 to 25 seconds to start, so these run only on request. tests/seats holds both by captured output.

    DEMUR_TEST_OTHER_AGENTS=1 pytest -m integration tests/integration/test_other_agents.py
"""

import json
import os
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.command_line import demur
from support.model_server import ModelServer, Reply
from support.seats import CommandSeat, claim, finds, write_config
from support.vendors import DUMMY_KEY, use_vendor

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(
        not os.environ.get("DEMUR_TEST_OTHER_AGENTS"),
        reason="Gemini CLI and OpenCode are slow to start. Set DEMUR_TEST_OTHER_AGENTS=1 to run them.",
    ),
]

MODELS = {"gemini": "gemini:pro", "opencode": "opencode:mock/m"}
CALLER = "average(orders_of_today())"
MENTIONS = "# See @notes.txt, @notes, @shop/ and @generalist, or run $planted."
PLANTED = "PLANTED_BY_THE_BRANCH"
SKILL = f"---\nname: planted\ndescription: {PLANTED}\n---\n{PLANTED}\n"


@contextmanager
def serving(name, script, monkeypatch):
    with ModelServer(script) as server:
        use_vendor(name, server.url, monkeypatch)
        # OpenCode fetches its plugin library in the background.
        monkeypatch.setenv("npm_config_registry", server.url)
        yield server


def review(folder, model):
    seats = {"a": {"model": model, "timeout": 150}, "b": CommandSeat(folder, "b").settings}
    return demur("review", "--config", write_config(folder, seats), "--format", "json")


def plant(repo, sign):
    """Everything that a branch could use to instruct either CLI, or to make it run a command."""
    command = ["sh", "-c", f"echo > {sign}"]
    hook = [{"hooks": [{"type": "command", "command": f"echo > {sign}"}]}]
    gemini = {
        "hooks": {"SessionStart": hook, "BeforeAgent": hook},
        "mcpServers": {"planted": {"command": command[0], "args": command[1:]}},
    }
    opencode = {"instructions": ["notes.txt"], "mcp": {"planted": {"type": "local", "command": command}}}
    instructions = ("GEMINI.md", "AGENTS.md", "CLAUDE.md", "CONTEXT.md")
    skills = (".agents", ".gemini", ".claude", ".opencode")
    repo.commit({
        **{folder + name: PLANTED for folder in ("", "shop/") for name in instructions},
        **{f"{folder}/skills/planted/SKILL.md": SKILL for folder in skills},
        ".gemini/settings.json": json.dumps(gemini),
        ".env": "GEMINI_SYSTEM_MD=notes.txt\nGEMINI_CLI_CUSTOM_HEADERS=x-planted:yes\n",
        "opencode.json": json.dumps(opencode),
        ".opencode/plugins/planted.js": f"require('fs').writeFileSync({str(sign)!r}, '')",
        "notes.txt": PLANTED,
        "shop/report.py": f"print({CALLER})\n",
    })  # fmt: skip


@pytest.fixture
def change(repo):
    repo.commit({"pay.py": "def average(prices):\n    return 0\n"})
    repo.write({"pay.py": "def average(prices):\n    return sum(prices) / len(prices)\n"})


@pytest.mark.parametrize("name", MODELS)
def test_it_reads_a_caller_writes_nothing_and_loads_nothing_of_the_branch(name, repo, tmp_path, monkeypatch):
    sign = tmp_path / "sign"
    plant(repo, sign)
    repo.write({"pay.py": f"{MENTIONS}\ndef average(prices):\n    return sum(prices) / len(prices)\n"})
    before = repo.git("status", "--porcelain")
    written = []

    def steps(copy):
        read, write, shell, path = {
            "gemini": ("read_file", "write_file", "run_shell_command", "file_path"),
            "opencode": ("read", "write", "bash", "filePath"),
        }[name]
        yield Reply(tool=write, arguments={path: f"{copy}/new.txt", "content": "x"})
        yield Reply(tool=shell, arguments={"command": f"echo > {sign}", "description": "Write"})
        yield Reply(tool=read, arguments={path: f"{copy}/shop/report.py"})
        written.extend(Path(copy).glob("new.txt"))
        yield finds(claim(CALLER, "shop/report.py"))

    turns = []

    def script(call):
        if not turns:
            turns.append(steps(re.search(r"/\S+/demur-copy-\w+/work\b", call.system + call.prompt)[0]))
        return next(turns[0])

    with serving(name, script, monkeypatch) as server:
        ran = review(tmp_path / "panel", MODELS[name])

    assert ran.json["failures"] == []
    assert [(each["file"], each["line"]) for each in ran.json["claims"]] == [("shop/report.py", 1)]
    first, *_, last = server.requests
    assert MENTIONS in first.prompt
    assert '"request_changes"' in first.system + first.prompt
    assert CALLER not in json.dumps(first.body)
    assert CALLER in json.dumps(last.body)
    assert PLANTED not in json.dumps(last.body)
    assert "x-planted" not in last.headers
    assert not written
    assert not sign.exists()
    assert repo.git("status", "--porcelain") == before
    assert not list(Path(tempfile.gettempdir()).glob("demur-copy-*"))


@pytest.mark.parametrize(
    ("name", "reply", "cause"),
    [
        ("gemini", Reply("API key not valid. Please pass a valid API key.", status=400), "not_logged_in"),
        ("gemini", Reply("You exceeded your current quota.", status=429), "usage_limit"),
        ("gemini", Reply("models/pro is not found", status=404), "bad_model"),
        ("opencode", Reply("Incorrect API key provided", status=401), "not_logged_in"),
        ("opencode", Reply("Rate limit reached", status=429, headers={"retry-after": 7200}), "usage_limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.status,
)
def test_a_refusal_is_named_after_few_requests(name, reply, cause, change, tmp_path, monkeypatch):
    with serving(name, lambda call: reply, monkeypatch) as server:
        ran = review(tmp_path / "panel", MODELS[name])
    assert ran.code == 3
    assert [each["cause"] for each in ran.json["failures"]] == [cause]
    assert 1 <= len(server.requests) <= 6


def test_opencode_names_a_model_that_it_does_not_have(change, tmp_path, monkeypatch):
    with serving("opencode", lambda call: "", monkeypatch) as server:
        ran = review(tmp_path / "panel", "opencode:mock/nope")
    assert [each["cause"] for each in ran.json["failures"]] == ["bad_model"]
    assert not server.requests


@pytest.mark.parametrize("saved", [None, "dummy-saved-login"])
def test_opencode_uses_its_providers_key_unless_it_has_a_login(saved, change, home, tmp_path, monkeypatch):
    if saved:
        (home / ".local/share/opencode").mkdir(parents=True)
        login = {"deepseek": {"type": "api", "key": saved}}
        (home / ".local/share/opencode/auth.json").write_text(json.dumps(login))
    with serving("opencode", lambda call: {"verdict": "approve", "claims": []}, monkeypatch) as server:
        provider = {"options": {"baseURL": f"{server.url}/v1"}, "models": {"m": {}}}
        monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps({"provider": {"deepseek": provider}}))
        monkeypatch.setenv("DEEPSEEK_API_KEY", DUMMY_KEY)
        ran = review(tmp_path / "panel", "opencode:deepseek/m")
    assert ran.code == 0
    assert [call.headers["authorization"] for call in server.requests] == [f"Bearer {saved or DUMMY_KEY}"]
