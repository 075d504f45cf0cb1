import asyncio

import pytest
from support.agents import StandIn, ask, captured, printed, seat_for

from demur.seats.seat import SeatError

NOT_LOGGED_IN = (1, "", "Not logged in\n")
COMPLETED = {"type": "turn.completed", "usage": {"input_tokens": 100, "output_tokens": 20}}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("demur.seats.agents.agent.OVERLOAD_SECONDS", 0)


def item(kind, **fields):
    return {"type": "item.completed", "item": {"id": "item_0", "type": kind, **fields}}


def says(text):
    return printed(item("agent_message", text=text), COMPLETED)


def test_the_last_message_is_the_reply_whatever_was_retried_on_the_way(monkeypatch):
    turn = printed(
        {"type": "error", "message": "Reconnecting... 1/5 (unexpected status 401)"},
        item("agent_message", text="I will look."),
        item("agent_message", text="{}"),
        item("error", message="Model metadata not found."),
        COMPLETED,
        stderr="ERROR failed to connect",
    )
    StandIn("codex", monkeypatch, turn)
    answer = ask("codex")
    assert (answer.text, answer.input_tokens, answer.output_tokens, answer.cost) == ("{}", 100, 20, None)


def test_a_message_of_a_turn_that_never_completed_is_no_reply(monkeypatch):
    StandIn("codex", monkeypatch, printed(item("agent_message", text="{}")))
    with pytest.raises(SeatError, match="no reply"):
        ask("codex")


def test_a_skills_name_is_broken_on_the_way_in_and_whole_on_the_way_out(monkeypatch):
    codex = StandIn("codex", monkeypatch, says('["$\u200ddeploy", "$\\u200ddeploy", "a\u200db"]'))
    assert ask("codex", prompt="run $deploy for ${x}").text == '["$deploy", "$deploy", "a\u200db"]'
    assert codex.turns[0]["stdin"].endswith("run $\u200ddeploy for ${x}")


def test_without_a_login_nothing_is_sent_unless_there_is_a_gateway_or_a_key(monkeypatch):
    codex = StandIn("codex", monkeypatch, says("{}"), NOT_LOGGED_IN)
    with pytest.raises(SeatError, match="Run: codex login") as raised:
        ask("codex")
    assert (raised.value.cause, codex.turns) == ("not_logged_in", [])
    monkeypatch.setenv("MY_KEY", "key")
    assert ask("codex", api_key_env="MY_KEY").text == "{}"
    assert ask("codex", base_url="http://127.0.0.1:1/v1").text == "{}"
    assert 'openai_base_url="http://127.0.0.1:1/v1"' in codex.turns[1]["argv"]


@pytest.mark.parametrize(
    ("message", "cause", "words"),
    [
        ("unexpected status 401 Unauthorized: no", "not_logged_in", "codex login"),
        ("You have hit your usage limit. Or try again at 3:05 PM.", "usage_limit", "3:05 PM"),
        ('{"detail": "The \'x\' model is not supported"}', "bad_model", "codex:MODEL"),
        ("exceeded retry limit, last status: 429 Too Many Requests", "error", "Try again"),
        ("Connection failed: error sending request", "unreachable", "network"),
        ("stream disconnected before completion: reason: max_output_tokens", "error", "max_output_tokens"),
    ],
)
def test_a_failure_has_its_cause_and_fix(message, cause, words, monkeypatch):
    StandIn("codex", monkeypatch, printed({"type": "turn.failed", "error": {"message": message}}, code=1))
    with pytest.raises(SeatError, match=words) as raised:
        ask("codex")
    assert raised.value.cause == cause


@pytest.mark.parametrize(
    ("status", "state", "billed"),
    [
        ((0, "", "Logged in using ChatGPT\n"), "yes", "your ChatGPT plan"),
        ((0, "", "Logged in using an API key - sk-***\n"), "yes", "your OpenAI API account"),
        (NOT_LOGGED_IN, "no", None),
        ((1, "", "Error loading configuration\n"), "unknown", None),
    ],
)
def test_the_login_check_says_who_is_billed(status, state, billed, monkeypatch):
    codex = StandIn("codex", monkeypatch, status=status)
    login = asyncio.run(seat_for("codex").login())
    assert (login.state, login.billed, login.version, codex.turns) == (state, billed, "1.2.3", [])


def test_codex_is_told_where_the_users_config_keeps_the_login_and_nothing_more(home, monkeypatch):
    codex = StandIn("codex", monkeypatch, says("{}"))
    monkeypatch.setenv("CODEX_HOME", str(home))
    (home / "config.toml").write_text('cli_auth_credentials_store = "keyring"\nsandbox_mode = "other"\n')
    ask("codex")
    (home / "config.toml").write_text("not = = toml")
    ask("codex")
    first, second = (
        {word for word in turn["argv"] if "=" in word and turn["cwd"] not in word} for turn in codex.turns
    )
    assert first - second == {'cli_auth_credentials_store="keyring"'}


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "recommended": '{"verdict":"pass"}',
        "schema-ignored": "not json",
        "not-logged-in": "not_logged_in",
        "http-429": "error",
        "http-500": "error",
        "usage-limit": "usage_limit",
        "bad-model": "bad_model",
        "bad-model-404": "bad_model",
    }.items(),
)
def test_real_output_is_read_rightly(name, expected, corpus, monkeypatch):
    StandIn("codex", monkeypatch, captured(corpus / "agent-output" / "codex" / f"{name}.txt"))
    try:
        found = ask("codex").text
    except SeatError as error:
        found = error.cause
    assert found == expected
