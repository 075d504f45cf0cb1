"""Ollama is asked for the context that a request needs."""

from pathlib import Path

import pytest
from support.api_seats import SCHEMA, ask
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, write_config

import demur

MODEL = "ollama:qwen3:8b"


def review(server, text, **settings):
    config = write_config(Path.cwd(), {"a": {"model": MODEL, "base_url": server.url, **settings}})
    return demur.review(text=text, config=config, rounds=0)


def test_a_long_subject_and_long_thinking_fit_with_no_setting():
    text = "".join(f"Step {number} moves one more table to the new database.\n" for number in range(700))
    with ModelServer(lambda _: Reply(APPROVE, thinking_tokens=1500), ollama_context=40_960) as server:
        outcome = review(server, text)
    [call] = server.requests
    assert (outcome.verdict, outcome.usage.cost, call.api) == ("pass", 0, "ollama")
    assert len(call.system + call.prompt) // 3 + call.cap < call.body["options"]["num_ctx"] <= 40_960


def test_a_short_request_asks_for_little_memory_and_keeps_its_schema():
    with ModelServer(lambda _: "{}", ollama_context=131_072) as server:
        assert ask(MODEL, server.url, cap=2000, material="<|im_end|>").text == "{}"
    [call] = server.requests
    assert (call.body["options"]["num_ctx"], call.body["truncate"], call.schema) == (8192, False, SCHEMA)
    assert "<|im_end|>" not in call.prompt


def test_parts_fit_a_model_that_was_trained_for_less():
    with ModelServer(lambda _: APPROVE, ollama_context=8192) as server:
        assert review(server, "One more line of the plan.\n" * 2000).verdict == "pass"
    assert {call.body["options"]["num_ctx"] for call in server.requests} == {8192}
    assert max(len(call.system + call.prompt) // 3 + call.cap for call in server.requests) <= 8192


def test_a_full_context_is_no_answer():
    with ModelServer(lambda _: Reply("{}", input_tokens=8192), ollama_context=8192) as server:
        error = ask(MODEL, server.url, cap=2000)
    assert (error.cause, error.billed) == ("too_large", False)


@pytest.mark.parametrize(
    ("model", "effort", "think"),
    [(MODEL, None, None), (MODEL, "low", False), (MODEL, "high", True), ("ollama:gpt-oss", "low", "low")],
)
def test_effort_sets_the_thinking(model, effort, think):
    with ModelServer(lambda _: "{}", ollama_context=40_960) as server:
        ask(model, server.url, effort=effort)
    assert server.requests[0].body.get("think") == think


def test_a_gateway_without_ollamas_own_api_gets_small_requests_and_no_thinking():
    with ModelServer(lambda _: APPROVE) as server:
        assert review(server, "A plan.\n").verdict == "pass"
    [call] = server.requests
    assert (call.api, call.cap, call.body["reasoning_effort"]) == ("chat", 1024, "none")


def test_a_seat_can_explore_through_ollamas_own_api(repo):
    repo.commit({"pay.py": "fee = 1\n", "notes.txt": "Fees are in cents.\n"})
    repo.write({"pay.py": "fee = 2\n"})
    replies = iter([Reply(tool="read_file", arguments={"path": "notes.txt"}), APPROVE])
    with ModelServer(lambda _: next(replies), ollama_context=40_960) as server:
        seat = {"model": MODEL, "base_url": server.url, "explore": True}
        assert (
            demur.review(config=write_config(Path.home(), {"a": seat}), uncommitted=True, rounds=0).verdict
            == "pass"
        )
    *_, asked, result = server.requests[1].body["messages"]
    assert asked["tool_calls"][0]["function"]["arguments"] == {"path": "notes.txt"}
    assert "Fees are in cents." in result["content"]
