import asyncio
import json

import pytest
from support.agents import SCHEMA, StandIn, ask, captured, printed, seat_for

from demur.seats.seat import SeatError

USAGE = {
    "input_tokens": 10,
    "cache_creation_input_tokens": 20,
    "cache_read_input_tokens": 70,
    "output_tokens": 5,
}
RESULT = {"type": "result", "subtype": "success", "is_error": False, "usage": USAGE, "total_cost_usd": 0.5}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("demur.seats.agents.agent.OVERLOAD_SECONDS", 0)


def stream(key_source="none", **result):
    return printed(
        {"type": "system", "subtype": "init", "apiKeySource": key_source, "model": "asked"},
        {"type": "assistant", "message": {"model": "served", "content": []}},
        RESULT | {"modelUsage": {"asked": {}}} | result,
    )


@pytest.mark.parametrize(("key_source", "cost"), [("none", None), ("ANTHROPIC_API_KEY", 0.5)])
def test_the_answer_has_the_served_model_all_input_and_a_cost_only_on_a_key(key_source, cost, monkeypatch):
    StandIn("claude", monkeypatch, stream(key_source, result="Done.", structured_output={"verdict": "é"}))
    answer = ask("claude")
    assert (json.loads(answer.text), answer.model) == ({"verdict": "é"}, "served")
    assert (answer.input_tokens, answer.output_tokens, answer.cost) == (100, 5, cost)


def test_a_reply_that_the_token_limit_ended_is_cut_off(monkeypatch):
    StandIn("claude", monkeypatch, stream(result='{"verdict', stop_reason="max_tokens"))
    assert ask("claude").cut_off


def test_the_model_and_schema_are_passed_and_the_prompt_cannot_be_a_command(monkeypatch):
    claude = StandIn("claude", monkeypatch, stream(result="{}"))
    ask("claude:sonnet", prompt="/cost @decorator")
    (turn,) = claude.turns
    flags = dict(zip(turn["argv"], turn["argv"][1:], strict=False))
    assert (flags["--model"], json.loads(flags["--json-schema"])) == ("sonnet", SCHEMA)
    assert turn["stdin"].endswith("\n/cost @decorator")
    assert turn["env"]["CLAUDE_CODE_DISABLE_ATTACHMENTS"] == "1"


def test_the_token_of_the_users_gateway_goes_to_that_gateway_alone(monkeypatch):
    claude = StandIn("claude", monkeypatch, stream(result="{}"))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token")
    ask("claude")
    ask("claude", base_url="http://127.0.0.1:2/v1/")
    assert [
        (turn["env"]["ANTHROPIC_BASE_URL"], turn["env"].get("ANTHROPIC_AUTH_TOKEN")) for turn in claude.turns
    ] == [
        ("http://127.0.0.1:1", "token"),
        ("http://127.0.0.1:2", None),
    ]


@pytest.mark.parametrize(
    ("result", "cause", "words"),
    [
        ({"api_error": "no_credential", "result": "Not logged in"}, "not_logged_in", "claude auth login"),
        (
            {"api_error": "usage_limit_reached", "result": "Limit hit · resets 3pm"},
            "usage_limit",
            "resets 3pm",
        ),
        ({"api_error_status": 404, "result": "No such model"}, "bad_model", "claude:MODEL"),
        ({"api_error_status": 429, "result": "Busy (not your usage limit)"}, "error", "Try again"),
        ({"api_error_status": 400, "result": "Prompt is too long"}, "too_large", "request too large"),
        ({"errors": ["No valid output"]}, "error", "No valid output"),
    ],
)
def test_a_failure_has_its_cause_and_fix(result, cause, words, monkeypatch):
    StandIn("claude", monkeypatch, printed(RESULT | {"is_error": True} | result, code=1))
    with pytest.raises(SeatError, match=words) as raised:
        ask("claude")
    assert raised.value.cause == cause


@pytest.mark.parametrize(
    ("status", "state", "billed"),
    [
        ({"loggedIn": True, "authMethod": "claude.ai"}, "yes", "your Claude subscription"),
        ({"loggedIn": True, "authMethod": "oauth_token"}, "yes", "your Claude subscription"),
        ({"loggedIn": True, "authMethod": "api_key"}, "yes", "your Anthropic API account"),
        ({"loggedIn": False, "authMethod": "none"}, "no", None),
        ("something else", "unknown", None),
    ],
)
def test_the_login_check_says_who_is_billed(status, state, billed, monkeypatch):
    claude = StandIn("claude", monkeypatch, status=printed(status))
    login = asyncio.run(seat_for("claude").login())
    assert (login.state, login.billed, login.version, claude.turns) == (state, billed, "1.2.3", [])
    assert (login.fix is None) == (state == "yes")


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "recommended": '{"verdict": "pass"}',
        "stream-json": "MOCK_OK",
        "schema-ignored": "no tool",
        "schema-invalid": "error",
        "not-logged-in": "not_logged_in",
        "http-401": "not_logged_in",
        "http-429": "error",
        "http-500": "error",
        "usage-limit": "usage_limit",
        "bad-model": "bad_model",
    }.items(),
)
def test_real_output_is_read_rightly(name, expected, corpus, monkeypatch):
    StandIn("claude", monkeypatch, captured(corpus / "agent-output" / "claude" / f"{name}.txt"))
    try:
        found = ask("claude").text
    except SeatError as error:
        found = error.cause
    assert found == expected
