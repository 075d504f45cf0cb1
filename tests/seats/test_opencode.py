"""Held by what OpenCode 1.19.5 printed. tests/integration/test_other_agents.py runs the real one."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from support.agents import SCHEMA, StandIn, ask, captured, printed, seat_for
from support.command_line import is_running

from demur.errors import DemurError
from demur.seats.seat import SeatError

CAPTURED = Path(__file__).parent / "captured" / "opencode"
KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENCODE_API_KEY", "WORK_KEY")
READ_ONLY = {"*": "deny", "read": "allow", "grep": "allow", "glob": "allow"}
RETRIES = """\
#!/bin/sh
echo $$ > "$HOME/pid"
while [ "$1" != --agent ]; do shift; done
AGENT=$2
log() { echo "level=$1 providerID=mock modelID=m agent=$AGENT mode=primary $2" >> "LOG"; }
sent() { log "INFO message=stream"; }
failed() { sent; log 'ERROR message="stream error"' "error.error=\\"AI_APICallError: $1\\""; }
"""


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("demur.seats.agents.agent.OVERLOAD_SECONDS", 0)


def replay(name, monkeypatch):
    return StandIn("opencode", monkeypatch, captured(CAPTURED / f"{name}.txt"))


def step(message, text, reason="stop", cost=0):
    tokens = {"input": 10, "output": 2, "reasoning": 1, "cache": {"read": 100, "write": 0}}
    end = {"messageID": message, "reason": reason, "tokens": tokens, "cost": cost}
    return {"type": "text", "part": {"messageID": message, "text": text}}, {
        "type": "step_finish",
        "part": end,
    }


def test_the_answer_has_the_reply_the_model_and_the_tokens(monkeypatch):
    replay("review", monkeypatch)
    answer = ask("opencode:mock/m")
    assert json.loads(answer.text)["claims"][0]["file"] == "shop/report.py"
    assert answer.model == "mock/m"
    assert (answer.input_tokens, answer.output_tokens, answer.cost) == (3430, 56, None)


def test_only_the_last_step_is_the_reply_but_every_step_is_paid_for(monkeypatch):
    stream = [*step("1", "Let me look.", "tool-calls", 0.25), *step("2", '{"verdict":', "length", 0.5)]
    StandIn("opencode", monkeypatch, printed(*stream))
    answer = ask("opencode:mock/m")
    assert (answer.text, answer.cut_off) == ('{"verdict":', True)
    assert (answer.input_tokens, answer.output_tokens, answer.cost) == (220, 6, 0.75)


def test_it_runs_as_a_reading_agent_and_keeps_the_users_providers(monkeypatch):
    own = {"provider": {"mock": {"models": {"m": {}}}}, "share": "auto"}
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(own))
    opencode = replay("review", monkeypatch)
    ask("opencode:mock/m")
    (turn,) = opencode.turns
    argv, config = turn["argv"], json.loads(turn["env"]["OPENCODE_CONFIG_CONTENT"])
    assert argv[argv.index("--model") + 1] == "mock/m"
    permission = config["agent"][argv[argv.index("--agent") + 1]]["permission"]
    assert list(permission.pop("external_directory").values()) == ["deny"]
    assert permission == READ_ONLY
    assert json.loads(turn["env"]["OPENCODE_PERMISSION"]) == READ_ONLY
    assert (config["provider"], config["share"]) == (own["provider"], "disabled")
    assert "--pure" in argv
    assert turn["env"]["OPENCODE_DISABLE_PROJECT_CONFIG"] == "1"
    assert turn["stdin"].endswith(json.dumps(SCHEMA))


@pytest.mark.parametrize(
    ("model", "settings", "given"),
    [
        ("opencode:openai/gpt-5", {}, {"OPENAI_API_KEY"}),
        ("opencode:google/gemini-3-pro", {}, {"GEMINI_API_KEY"}),
        ("opencode:openrouter/openai/gpt-5", {}, set()),
        ("opencode:openai/gpt-5", {"api_key_env": "WORK_KEY"}, {"WORK_KEY"}),
        ("opencode:openai/gpt-5", {"base_url": "http://127.0.0.1:9/v1"}, set()),
    ],
)
def test_it_gets_only_the_key_of_its_provider(model, settings, given, monkeypatch):
    for name in KEYS:
        monkeypatch.setenv(name, f"dummy-value-of-{name}")
    opencode = replay("review", monkeypatch)
    ask(model, **settings)
    assert set(re.findall(r"dummy-value-of-(\w+)", json.dumps(opencode.turns))) == given


@pytest.mark.parametrize(
    ("model", "lab"),
    [
        ("opencode:github-copilot/claude-sonnet-5", "anthropic"),
        ("opencode:openrouter/qwen/qwen3:free", "alibaba"),
        ("opencode:openai/codex-mini", "openai"),
        ("opencode:mine/unheard-of", None),
    ],
)
def test_the_lab_comes_from_the_model(model, lab, monkeypatch):
    StandIn("opencode", monkeypatch)
    assert seat_for(model).lab == lab


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("opencode", {}),
        ("opencode:mock/", {}),
        ("opencode:gpt-5", {}),
        ("opencode", {"base_url": "http://127.0.0.1:9"}),
    ],
)
def test_a_missing_provider_or_model_fails_before_any_call(model, settings, monkeypatch):
    StandIn("opencode", monkeypatch)
    with pytest.raises(DemurError, match="opencode:PROVIDER/MODEL"):
        seat_for(model, **settings)


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("bad-key", "not_logged_in", "opencode auth login"),
        ("bad-model", "bad_model", "opencode models"),
        ("unknown-flag", "unknown_flag", "npm install -g opencode-ai@"),
    ],
)
def test_each_failure_is_named_with_its_fix(name, cause, words, monkeypatch):
    replay(name, monkeypatch)
    with pytest.raises(SeatError, match=words) as raised:
        ask("opencode:mock/m")
    assert raised.value.cause == cause


def test_an_answer_from_its_default_agent_is_refused(monkeypatch):
    warning = '! agent "demur-1" not found. Falling back to default agent\n'
    StandIn("opencode", monkeypatch, printed(*step("1", "{}"), stderr=warning))
    with pytest.raises(SeatError) as raised:
        ask("opencode:mock/m")
    assert raised.value.cause == "unknown_flag"


def test_a_banner_and_exit_0_is_no_answer(monkeypatch):
    StandIn("opencode", monkeypatch, (0, "Welcome!\n", ""))
    with pytest.raises(SeatError, match="no reply"):
        ask("opencode:mock/m")


def retrying(home, monkeypatch, script):
    log = home / ".local/share/opencode/log/opencode.log"
    log.parent.mkdir(parents=True)
    monkeypatch.setattr("demur.seats.agents.opencode.POLL_SECONDS", 0.02)
    StandIn("opencode", monkeypatch).path.write_text(RETRIES.replace("LOG", str(log)) + script)


@pytest.mark.parametrize(
    ("script", "pause", "cause", "words"),
    [
        ("for n in 1 2 3 4 5; do failed Busy; done; failed Overloaded", 20, "error", "Overloaded"),
        ("for n in 1 2 3 4 5 6; do failed 'Cannot connect to API'; done", 20, "unreachable", "network"),
        ("failed 'Back at 15:00'", 0.1, "usage_limit", "Back at 15:00"),
    ],
)
def test_it_is_stopped_when_it_keeps_failing_or_waits_long(script, pause, cause, words, home, monkeypatch):
    monkeypatch.setattr("demur.seats.agents.opencode.LONGEST_PAUSE", pause)
    retrying(home, monkeypatch, f"{script}; exec sleep 60")
    with pytest.raises(SeatError, match=words) as raised:
        ask("opencode:mock/m")
    assert raised.value.cause == cause
    assert not is_running(int((home / "pid").read_text()))


def test_errors_that_pass_and_those_of_other_runs_do_not_stop_it(home, monkeypatch):
    script = (
        "for n in 1 2 3 4 5 6; do failed Busy; sent; done; "
        "AGENT=build; for n in 1 2 3 4 5 6; do failed A; done; sleep 0.3"
    )
    retrying(home, monkeypatch, f"{script}\necho '{printed(*step('1', 'Done'))[1]}'")
    assert ask("opencode:mock/m").text == "Done"


@pytest.mark.parametrize(
    ("model", "state", "billed"),
    [
        ("opencode:deepseek/m", "yes", "the DeepSeek account"),
        ("opencode:openai/m", "yes", "the API key in OPENAI_API_KEY"),
        ("opencode:mine/m", "unknown", "mine"),
    ],
)
def test_the_login_says_who_is_billed(model, state, billed, monkeypatch):
    for name in ("DEEPSEEK_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "a-dummy-key-0123456789")
    replay("auth-list", monkeypatch)
    login = asyncio.run(seat_for(model).login())
    assert login.state == state
    assert billed in login.billed
