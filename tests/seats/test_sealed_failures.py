"""A failure may repeat what the model wrote. That is sealed like a reply, and its cause and fix are not."""

import json
from pathlib import Path

import pytest
from support.agents import StandIn, ask, printed
from support.marks import quick_only
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, served, write_config

import demur
from demur.cases.api import transcript
from demur.seats.api.errors import fault
from demur.seats.api.providers import Endpoint
from demur.seats.health import health_from_error
from demur.seats.seat import IT_SAID, SeatError

OPINION = "It divides by zero"
MISLEADING = f"{OPINION} on an invalid api key, a full context window, no quota, or if you run /login"
"""A finding about code that calls a model."""
UNPARSED = f"error parsing tool call: raw='{MISLEADING}', err=invalid character"
"""As Ollama answers, with HTTP 500."""


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("demur.seats.agents.agent.OVERLOAD_SECONDS", 0)


def claude(**result):
    return printed({"type": "result", "subtype": "success", "is_error": True} | result, code=1)


def codex(message):
    return printed({"type": "turn.failed", "error": {"message": message}}, code=1)


def gemini(message, code=1):
    return 1, "", json.dumps({"error": {"message": message, "code": code}}, indent=2)


def opencode(message, **data):
    error = {"name": "APIError", "data": {"message": message, **data}}
    return printed({"type": "error", "error": error}, code=1)


def both_reasons(seat, **options):
    """Why the seat failed, as shown under the seal and after it."""
    config, told = write_config(Path.cwd(), {"a": seat, "me": {"model": "external"}}), []
    subject = options or {"text": "A plan.\n"}
    waiting = demur.review(config=config, rounds=0, progress=told.append, **subject)
    assert OPINION not in repr([told, waiting, demur.show(), transcript()])
    return waiting.failures[0].reason, demur.answer(waiting.case, "me", APPROVE).failures[0].reason


def test_a_reply_that_an_agent_gave_before_it_failed_is_sealed(monkeypatch):
    StandIn("claude", monkeypatch, claude(is_error=False, result=MISLEADING))
    sealed, after = both_reasons({"model": "claude"})
    assert sealed.startswith("claude failed (exit 1). Try again")
    assert OPINION in after


ECHOES = {
    "claude's result": ("claude", claude(result=MISLEADING)),
    "claude's errors": ("claude", claude(errors=[f"last StructuredOutput error: {OPINION}"])),
    "claude's server": ("claude", claude(result=f"API Error: 500 {UNPARSED}", api_error_status=500)),
    "codex's server": ("codex", codex(f"unexpected status 500: {UNPARSED}")),
    "codex's log": ("codex", printed({"type": "turn.started"}, code=1, stderr=f"unknown option {OPINION}")),
    "gemini's error": ("gemini", gemini(f"Model stream ended: {OPINION}")),
    "gemini's log": ("gemini", (1, "", f"Error executing tool glob: unknown argument {OPINION}")),
    "opencode's parser": ("opencode:mock/m", opencode(f"JSON parsing failed: Text: {MISLEADING}")),
}


@pytest.mark.parametrize("echo", ECHOES)
def test_a_models_words_in_an_agents_failure_come_last_and_name_no_cause(echo, monkeypatch):
    name, turn = ECHOES[echo]
    StandIn(name.partition(":")[0], monkeypatch, turn)
    with pytest.raises(SeatError) as raised:
        ask(name)
    shown, _, sealed = str(raised.value).partition(IT_SAID)
    assert (raised.value.cause, OPINION in shown, OPINION in sealed) == ("error", False, True)
    assert "Try again" in shown


@pytest.mark.parametrize(
    ("name", "turn", "words"),
    [
        ("claude", claude(api_error="usage_limit_reached", result="Limit hit · resets 3pm"), "resets 3pm"),
        ("claude", claude(api_error_status=429, result="Server is busy"), "Server is busy"),
        ("codex", codex("unexpected status 401 Unauthorized: No such key"), "No such key"),
        ("gemini", gemini("Quota exceeded.", 429), "Quota exceeded"),
        ("opencode:mock/m", opencode("Incorrect API key", statusCode=401), "Incorrect API key"),
    ],
)
def test_an_agent_that_was_turned_away_has_nothing_to_seal(name, turn, words, monkeypatch):
    StandIn(name.partition(":")[0], monkeypatch, turn)
    with pytest.raises(SeatError, match=words) as raised:
        ask(name)
    assert IT_SAID not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "turn", "words"),
    [
        (
            "codex",
            codex(f"{OPINION}. Usage limit. Try again at 3:05 PM. {OPINION}"),
            "(Try again at 3:05 PM)",
        ),
        ("codex", codex(f"stream ended: {OPINION} on status 401"), "failed"),
        ("gemini", gemini(f"Stream ended: {MISLEADING}", 500), "(HTTP 500)"),
        ("opencode:mock/m", opencode(f"Bad output: {MISLEADING}"), "has used up"),
        ("claude", claude(result=f"API Error: 500 {MISLEADING}", api_error_status=500), "(HTTP 500)"),
    ],
)
def test_words_that_resemble_a_known_cause_are_sealed_too(name, turn, words, monkeypatch):
    StandIn(name.partition(":")[0], monkeypatch, turn)
    with pytest.raises(SeatError) as raised:
        ask(name)
    shown, _, sealed = str(raised.value).partition(IT_SAID)
    assert (OPINION in shown, OPINION in sealed, words in shown) == (False, True, True)


SERVERS = {
    "ollama": (
        Reply(UNPARSED, status=500),
        "the server keeps failing (HTTP 500). Try again later.",
    ),
    "groq": (
        Reply(status=400, body={"error": {"code": "tool_use_failed", "failed_generation": MISLEADING}}),
        "the request was rejected (HTTP 400). Check the seat's settings.",
    ),
    "unknown": (
        Reply(f"could not finish: {OPINION} beyond the context size", status=400),
        "the request is too long (HTTP 400). It cannot be made shorter.",
    ),
}


@pytest.mark.parametrize("server", SERVERS)
def test_what_a_server_repeats_of_its_model_is_sealed(server, monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    reply, cause_and_fix = SERVERS[server]
    with ModelServer(lambda _: reply) as running:
        sealed, after = both_reasons(served(running, "a"))
    assert sealed.startswith(cause_and_fix)
    assert OPINION in after


@pytest.mark.parametrize("status", quick_only(401, [401, 402, 404, 429]))
def test_a_request_that_was_turned_away_is_explained_at_once(status, monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    with ModelServer(lambda _: Reply("See your account page", status=status)) as server:
        sealed, after = both_reasons(served(server, "a"))
    assert sealed == after
    assert f"(HTTP {status}: See your account page)" in sealed


@pytest.mark.integration
def test_an_error_sent_with_http_200_is_told_once_the_seal_is_lifted(monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    with ModelServer(lambda _: Reply(body={"error": {"code": 502, "message": OPINION}})) as server:
        sealed, after = both_reasons(served(server, "a"))
    assert "the server keeps failing (HTTP 502)" in sealed
    assert OPINION in after


@pytest.mark.integration
def test_an_error_inside_a_whole_reply_is_sealed(monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    monkeypatch.setenv("KEY", "a-key-for-the-mock")
    with ModelServer(lambda _: Reply(body={"error": {"code": 502, "message": OPINION}})) as server:
        sealed, after = both_reasons(served(server, "a") | {"model": "openrouter:a/b", "api_key_env": "KEY"})
    assert "the server keeps failing (HTTP 502)" in sealed
    assert OPINION in after


@pytest.mark.integration
def test_the_fix_for_a_server_without_tools_is_not_sealed_with_its_words(repo):
    repo.commit({"plan.md": "A plan.\n"})
    repo.write({"plan.md": "A new plan.\n"})
    with ModelServer(lambda _: Reply(f"bad tool call: {OPINION}", status=400)) as server:
        sealed, _ = both_reasons(served(server, "a", explore=True), uncommitted=True)
    assert "remove explore = true" in sealed


def test_doctor_still_tells_the_cause_from_the_fix():
    health = health_from_error(
        fault(400, {}, "API key not valid. Pass a valid one.", Endpoint("google", "", "KEY"))
    )
    assert health.fix == "Check the key in KEY."
    assert "API key not valid" in health.detail
