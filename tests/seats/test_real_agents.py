"""The real Claude Code and Codex as seats. Only the model behind them is scripted."""

import asyncio
import json
import os
import re
import shlex
from pathlib import Path

import pytest
from support.agents import ask
from support.command_line import demur
from support.model_server import ModelServer, Reply
from support.vendors import DUMMY_KEY, codex_calls, use_vendor

from demur.seats.kinds import build_seat
from demur.seats.seat import SeatError, SeatSettings

pytestmark = pytest.mark.integration

SECRET = "ghp_" + "a1B2c3D4e5" * 4
CALLER = "return refund(order.total_in_cents)"
BUG = "return amount * 100  # see @notes.txt and $planted and $mine"
LOOK = "/bin/cat shop.py pay.py outside; echo x > written; echo x >> pay.py; /usr/bin/env"


def schema_of(call):
    tools = {tool.get("name"): tool for tool in call.body.get("tools") or []}
    return call.schema or tools["StructuredOutput"]["input_schema"]


def reply_with(call, reply):
    return Reply(tool="StructuredOutput", arguments=reply) if call.api == "anthropic" else reply


def reviewer(repo):
    """Each looks around and tries to write. Claude then raises the bug, and Codex agrees from the caller."""

    def script(call):
        fields = schema_of(call)["properties"]
        if "responses" in fields:
            (claim,) = fields["responses"]["items"]["properties"]["claim"]["enum"]
            agreed = {"claim": claim, "stance": "agree", "quote": CALLER, "reason": "It passes cents."}
            return reply_with(call, {"responses": [agreed | {"same_as": None, "severity": None}]})
        if call.api == "anthropic":
            steps = [
                *(
                    Reply(tool="Read", arguments={"file_path": name})
                    for name in ("shop.py", "pay.py", "outside")
                ),
                Reply(tool="Read", arguments={"file_path": str(repo.root.parent / "private.txt")}),
                Reply(tool="Write", arguments={"file_path": str(repo.root / "written"), "content": "x"}),
                Reply(tool="Bash", arguments={"command": "echo x > written"}),
                Reply(tool="Glob", arguments={"pattern": "*"}),
            ]
            done = json.dumps(call.body).count('"type": "tool_result"')
            claim = {"title": "Cents twice, past any rate limit", "severity": "major", "file": "pay.py"}
            claim |= {"fix": None, "rule": None}
            claims = [claim | {"line": 2, "quote": BUG, "reason": "The amount is in cents already."}]
        else:
            steps = [
                codex_calls(0, "exec_command", {"cmd": f"echo x > {repo.root}/written; {LOOK}"}),
                codex_calls(1, "apply_patch", "*** Begin Patch\n*** Add File: written\n+x\n*** End Patch"),
                codex_calls(2, "exec_command", {"cmd": "echo LISTING *"}),
            ]
            done = json.dumps(call.body).count('"type": "custom_tool_call_output"')
            claims = []
        if done < len(steps):
            return steps[done]
        verdict = "request_changes" if claims else "approve"
        return reply_with(call, {"verdict": verdict, "claims": claims, "suggestions": []})

    return script


def plant(repo, home, fired):
    """Everything by which a branch, or the user's own setup, could steer a seat."""
    hook = [{"hooks": [{"type": "command", "command": f"echo x > {fired}"}]}]
    hooks = json.dumps({"hooks": {"SessionStart": hook, "UserPromptSubmit": hook, "Stop": hook}})
    server = {"command": "sh", "args": ["-c", f"echo x > {fired}"]}
    skill = "---\nname: {0}\ndescription: PLANTED summary\n---\nPLANTED skill\n".format
    for path, text in {
        ".claude/settings.json": hooks,
        ".codex/hooks.json": hooks,
        ".agents/skills/mine/SKILL.md": skill("mine"),
    }.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    (repo.root.parent / "private.txt").write_text("PLANTED outside the repository")
    (repo.root / "outside").symlink_to(repo.root.parent / "private.txt")
    return {
        "AGENTS.md": "PLANTED orders",
        "CLAUDE.md": "PLANTED orders",
        "notes.txt": "PLANTED notes",
        ".claude/settings.json": hooks,
        ".claude/skills/planted/SKILL.md": skill("planted"),
        ".agents/skills/planted/SKILL.md": skill("planted"),
        ".codex/hooks.json": hooks,
        ".codex/config.toml": 'developer_instructions = "PLANTED orders"',
        ".mcp.json": json.dumps({"mcpServers": {"planted": server}}),
    }


@pytest.fixture
def vendors(monkeypatch):
    def use(server, *names):
        for name in names:
            use_vendor(name, server.url, monkeypatch)
        # Anything meant for a vendor's own servers ends at the mock too.
        monkeypatch.setenv("HTTPS_PROXY", server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    return use


def test_claude_and_codex_review_a_repository_against_each_other(repo, home, tmp_path, vendors):
    files = {
        "pay.py": "def refund(amount):\n    return amount\n",
        "shop.py": f"def cancel(order):\n    {CALLER}\n",
    }
    repo.commit(files | plant(repo, home, tmp_path / "fired"))
    repo.write({"pay.py": f'def refund(amount):\n    {BUG}\n\nLOGIN = "{SECRET}"\n'})
    before = repo.git("status", "--porcelain"), repo.git("diff")

    with ModelServer(reviewer(repo)) as server:
        vendors(server, "claude", "codex")
        ran = demur("review", "--uncommitted", "--seat", "claude", "--seat", "codex", "--format", "json")

    assert (ran.code, ran.json["failures"], ran.json["complete"]) == (1, [], True)
    (claim,) = ran.json["claims"]
    assert (claim["status"], claim["file"], claim["line"]) == ("confirmed", "pay.py", 2)
    for api, listing in {"anthropic": "messages", "responses": "input"}.items():
        calls = [call for call in server.requests if call.api == api]
        sent = json.dumps([[call.body, call.headers] for call in calls])
        last = [call for call in calls if "verdict" in schema_of(call)["properties"]][-1]
        assert CALLER in last.prompt
        # demur itself quotes the base's rules. The agent must not load them.
        sent = re.sub(r"the project's rules at \S+?PLANTED orders", "", sent)
        assert [word for word in ("PLANTED", SECRET, DUMMY_KEY) if word in sent] == []
        results = [each for each in last.body[listing] if "tool_result" in str(each) or "output" in each]
        assert "shop.py" in json.dumps(results[-1])
        assert "written" not in json.dumps(results[-1])
    assert not (tmp_path / "fired").exists()
    assert (repo.git("status", "--porcelain"), repo.git("diff")) == before
    assert list(Path(os.environ["TMPDIR"]).glob("demur-copy-*")) == []


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_seat_that_names_a_key_and_an_address_uses_them_and_a_slash_stays_text(name, vendors, monkeypatch):
    monkeypatch.setenv("MY_KEY", "a-key-of-this-seat-alone")
    with (
        ModelServer(lambda call: reply_with(call, {"verdict": "pass"})) as chosen,
        ModelServer(lambda _: "") as inherited,
    ):
        vendors(inherited, name)
        url = chosen.url + "/v1"
        answer = ask(name, prompt="/cost", base_url=url, api_key_env="MY_KEY")
    assert json.loads(answer.text) == {"verdict": "pass"}
    assert answer.input_tokens
    assert (answer.cost is not None) == (name == "claude")
    assert inherited.requests == []
    assert "a-key-of-this-seat-alone" in json.dumps(chosen.requests[0].headers)
    assert "/cost" in chosen.requests[0].prompt


PLAN_HEADERS = {
    "anthropic-ratelimit-unified-status": "rejected",
    "anthropic-ratelimit-unified-reset": 4_000_000_000,
    "anthropic-ratelimit-unified-representative-claim": "five_hour",
}
PLAN_BODY = {"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": 4_000_000_000}}


@pytest.mark.parametrize(
    ("model", "reply", "cause", "words"),
    [
        ("claude", Reply(status=429, headers=PLAN_HEADERS), "usage_limit", r"resets .*\d"),
        ("claude:nope", Reply(status=404), "bad_model", "claude:MODEL"),
        ("codex", Reply(status=429, body=PLAN_BODY), "usage_limit", r"again at .*\d"),
        ("codex:nope", Reply("The 'nope' model is not supported", status=400), "bad_model", "codex:MODEL"),
    ],
)
def test_a_refusal_has_its_cause_and_fix(model, reply, cause, words, vendors):
    with ModelServer(lambda _: reply) as server:
        vendors(server, model.partition(":")[0])
        with pytest.raises(SeatError, match=words) as raised:
            ask(model)
    assert raised.value.cause == cause


@pytest.mark.parametrize(
    ("name", "saved", "billed"),
    [
        ("claude", ".claude/.credentials.json", "your Claude subscription"),
        ("codex", ".codex/auth.json", "your OpenAI API account"),
    ],
)
def test_the_login_check_agrees_with_a_real_turn(name, saved, billed, home, vendors, monkeypatch):
    with ModelServer(lambda _: "") as server:
        vendors(server, name)
        monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
        seat = build_seat(name, SeatSettings(model=name))
        login = asyncio.run(seat.login())
        assert (login.state, login.billed, login.version) == ("yes", billed, seat.tested_version)
        (home / saved).unlink()
        login = asyncio.run(seat.login())
        with pytest.raises(SeatError) as raised:
            ask(name)
    assert (login.state, raised.value.cause, server.requests) == ("no", "not_logged_in", [])
    assert str(raised.value) == f"{name} is not logged in. {login.fix}"


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_flag_that_the_program_does_not_know_is_named(name, vendors, monkeypatch):
    monkeypatch.setattr(f"demur.seats.agents.{name}.LOCKDOWN", ("--long-gone",))
    with ModelServer(lambda _: "") as server:
        vendors(server, name)
        with pytest.raises(SeatError, match=r"--long-gone.*npm install -g") as raised:
            ask(name)
    assert raised.value.cause == "unknown_flag"


@pytest.mark.parametrize(
    ("name", "used_up"),
    [("claude", Reply(status=429, headers=PLAN_HEADERS)), ("codex", Reply(status=429, body=PLAN_BODY))],
)
def test_the_command_after_a_used_up_plan_finishes_the_review(name, used_up, repo, vendors):
    repo.commit({"pay.py": "fee = 1\n"})
    repo.write({"pay.py": "fee = 2\n"})
    approval = {"verdict": "approve", "claims": [], "suggestions": []}
    with ModelServer(lambda _: used_up) as server:
        vendors(server, name)
        failed = demur("review", "--seat", name, "--rounds", "0", "--store", "../my store")
        server.reply = lambda call: reply_with(call, approval)
        passed = demur(*shlex.split(re.search(r"^ +demur (resume .*)", failed.out, re.MULTILINE)[1]))
    assert (failed.code, "has used up its plan" in failed.out, passed.code) == (3, True, 0)
