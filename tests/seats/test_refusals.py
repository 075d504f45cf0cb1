"""What real servers say when they are busy or refuse a request, and what a seat does about it."""

# ruff: noqa: E501

import asyncio
import json

import pytest
from support.api_seats import KEY, ask
from support.command_line import demur, stored_bytes
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, served

from demur.errors import DemurError

CHAT = "openai-compatible:m"


@pytest.fixture(autouse=True)
def pauses(home, monkeypatch):
    """The seconds of each pause between attempts. None is really waited."""
    monkeypatch.setenv("SEAT_KEY", KEY)
    waited, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: (seconds and waited.append(seconds)) or sleep(0))
    return waited


def exchange(script, model=CHAT, **settings):
    with ModelServer(script) as server:
        return ask(model, server.url, api_key_env="SEAT_KEY", **settings), server.requests


BUSY = {
    "overloaded": Reply("Overloaded", 529),
    "rate limit": Reply(status=429),
    "short Retry-After": Reply(status=429, headers={"retry-after": "1"}),
    "error in a 200": Reply(body={"error": {"code": 502, "message": "Provider returned error"}}),
    "balance in use": Reply("Insufficient credits: in_flight_budget", 402, headers={"retry-after": "2"}),
}


@pytest.mark.parametrize("model", [CHAT, "openrouter:a/b"])
@pytest.mark.parametrize("busy", BUSY)
def test_an_overload_of_a_minute_is_waited_out(busy, model, pauses):
    answer, _ = exchange(lambda _: BUSY[busy] if sum(pauses) < 65 else "{}", model)
    assert answer.text == "{}"


def test_two_calls_that_fail_together_pause_for_different_times(pauses):
    for _ in range(2):
        exchange(lambda _: Reply(status=503))
    assert len(pauses) == len(set(pauses)) == 18


def test_no_pause_outlasts_the_seats_timeout():
    error, calls = exchange(lambda _: Reply(status=429, headers={"retry-after": "90"}), timeout=30)
    assert (error.cause, error.billed, len(calls)) == ("usage_limit", False, 1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CHAT, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
        (CHAT, "<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 8192]"),
        (CHAT, "max_tokens is too large: 32000. This model supports at most 8192 completion tokens"),
        (
            CHAT,
            "`max_tokens` must be less than or equal to `8192`, the maximum value is less than the context_window",
        ),
        ("anthropic:m", "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens"),
        (
            "google:m",
            "maxOutputTokens value of 32000 but the range is from 1 (inclusive) to 8193 (exclusive)",
        ),
    ],
)
def test_an_output_cap_that_is_too_high_is_lowered_for_good(model, message):
    answer, calls = exchange(lambda call: Reply(message, 400) if call.cap > 8192 else "{}", model, times=2)
    assert (answer.text, [call.cap for call in calls]) == ("{}", [32_000, 8192, 8192])


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This model's maximum context length is 32768 tokens. However, you requested 36000 tokens (4000 in the messages, 32000 in the completion)."),
        (400, "'max_tokens' is too large: 32000. This model's maximum context length is 32768 tokens and your request has 4000 input tokens (32000 > 32768 - 4000)."),
        (400, "input length and `max_tokens` exceed context limit: 4000 + 32000 > 32768"),
        (429, "Request too large for m on tokens per min (TPM): Limit 32768, Requested 36000."),
        (402, "This request requires more credits. You requested up to 32000 tokens, but can only afford 28768."),
    ],
)  # fmt: skip
def test_a_cap_that_does_not_fit_beside_the_prompt_is_lowered(status, message):
    answer, calls = exchange(lambda call: Reply(message, status) if call.cap > 28_768 else "{}")
    assert (answer.text, [call.cap for call in calls]) == ("{}", [32_000, 28_768])


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        ('"max_tokens"', "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        ('"stream_options"', "body.stream_options: Extra inputs are not permitted"),
        ('"reasoning_effort"', "Unrecognized request argument supplied: reasoning_effort"),
        ('"system"', "System role not supported"),
    ],
)  # fmt: skip
def test_a_refused_parameter_is_not_sent_again_and_nothing_else_is_lost(refused, message):
    def script(call):
        return Reply(message, 400) if refused in json.dumps(call.body) else "{}"

    answer, (_, *calls) = exchange(script, effort="low", times=2)
    assert (answer.text, len(calls)) == ("{}", 2)
    for call in calls:
        assert (call.stream, call.cap, call.kind) == (True, 32_000, "review")
        assert "Be exact." in call.system + call.prompt


def test_a_server_that_names_everything_and_takes_nothing_is_given_up_on():
    error, calls = exchange(lambda _: Reply("max_tokens too large; stream; effort; schema", 400))
    assert error.cause == "error"
    assert len(calls) <= 12


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("openai:gpt-6.1-sol", '"effort": "low"'),
        ("anthropic:claude-sonnet-5-5", '"effort": "low"'),
        ("google:gemini-3.8-flash", 'level": "low"'),
        ("openrouter:a/b", '"reasoning": {"effort": "low"}'),
        ("deepseek:m", '"reasoning_effort": "low"'),
        (CHAT, '"reasoning_effort": "low"'),
    ],
)
def test_effort_reaches_the_provider_only_when_it_is_set(model, sent):
    for effort in ("low", None):
        _, [call] = exchange(lambda _: "{}", model, effort=effort)
        assert (sent in json.dumps(call.body).lower()) == bool(effort)


def test_a_model_outside_a_free_plan_says_so_at_once():
    error, calls = exchange(lambda _: Reply("Quota exceeded for metric: requests, limit: 0", 429), "google:m")
    assert ("Turn on billing" in str(error), len(calls)) == (True, 1)


def test_a_content_policy_is_not_blamed_on_the_settings():
    error, _ = exchange(lambda _: Reply(status=400, body={"error": {"code": "cyber_policy"}}), "openai:m")
    assert "content policy" in str(error)


def test_the_advice_on_a_key_with_no_workspace_works(monkeypatch):
    def script(call):
        named = call.headers.get("anthropic-workspace-id") == "wrkspc_01"
        return "{}" if named else Reply("anthropic-workspace-id is required for this key", 400)

    assert 'headers = { anthropic-workspace-id = "WORKSPACE_ID" }' in str(exchange(script, "anthropic:m")[0])
    monkeypatch.setenv("WORKSPACE_ID", "wrkspc_01")
    assert exchange(script, "anthropic:m", headers={"anthropic-workspace-id": "WORKSPACE_ID"})[0].text == "{}"


def test_a_headers_value_is_sent_and_never_recorded_or_shown(tmp_path, monkeypatch):
    value = "team" + "-4f9a7c1e0b2d8e6f"
    monkeypatch.setenv("TEAM", value)
    (plan := tmp_path / "plan.md").write_text(f"The team is {value}.\n")
    replies = iter([Reply(f"unknown team {value}", 403), APPROVE])
    with ModelServer(lambda _: next(replies)) as server:
        seat = "".join(f"{name} = {json.dumps(text)}\n" for name, text in served(server, "a").items())
        (config := tmp_path / "c.toml").write_text(f'[seats.a]\n{seat}headers = {{ x-team = "TEAM" }}\n')
        runs = [demur("review", plan, "--config", config, "--seat", "a", "--rounds", "0") for _ in range(2)]
    assert [run.code for run in runs] == [3, 0]
    assert (server.requests[1].headers["x-team"], value in server.requests[1].prompt) == (value, False)
    assert value not in repr(runs)
    assert value.encode() not in stored_bytes()


@pytest.mark.parametrize(
    ("headers", "fix"),
    [({"x-team": "UNSET"}, "export UNSET="), ({"x-team": "Bearer hunter2"}, "names of variables")],
)
def test_a_header_needs_a_variable_that_is_set(headers, fix):
    with pytest.raises(DemurError, match=fix) as caught:
        exchange(lambda _: "{}", headers=headers)
    assert "hunter2" not in str(caught.value)


def test_the_advice_for_a_server_that_wants_a_key_works():
    with ModelServer(lambda call: "{}" if "authorization" in call.headers else Reply(status=401)) as server:
        assert "api_key_env" in str(ask(CHAT, server.url))
        assert ask(CHAT, server.url, api_key_env="SEAT_KEY").text == "{}"


def test_the_advice_on_a_redirect_works():
    def script(call):
        moved = Reply(status=308, headers={"location": "/new/chat/completions"})
        return "{}" if call.path.startswith("/new") else moved

    with ModelServer(script) as server:
        assert "Set base_url to the final address" in str(ask(CHAT, server.url))
        assert ask(CHAT, server.url + "/new/chat/completions").text == "{}"
