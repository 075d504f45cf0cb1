"""API seats that explore, from a real repository through each API's own format to the record."""

import json
from pathlib import Path

import pytest
from support.marks import quick_only
from support.model_server import ModelServer, Reply

import demur
from demur.cases.api import transcript
from demur.cases.render import render
from demur.features.review.api import estimate_review
from demur.seats.seat import MOST_LOOKUPS

pytestmark = pytest.mark.integration

CALLER = "average = mean([])  # a month without orders"
CLAIM = {"title": "A caller passes no amounts", "severity": "major", "file": "report.py", "quote": CALLER}
OBJECT = {"verdict": "request_changes", "claims": [CLAIM | {"reason": "It divides by zero."}]}
APPROVE = {"verdict": "approve", "claims": []}
SEARCH = {"tool": "search", "arguments": {"text": "mean("}}
READ = {"tool": "read_file", "arguments": {"path": "report.py", "start_line": 2}}
APIS = ["openai:gpt-5", "anthropic:claude-sonnet-4-5", "google:gemini-2.5-pro", "openai-compatible:m"]
CHAT = APIS[-1]


@pytest.fixture(autouse=True)
def change(repo, monkeypatch):
    monkeypatch.setenv("SEAT_KEY", "key-" + "of-this-very-seat")
    repo.commit({
        "pay.py": "def mean(amounts):\n    return sum(amounts) / max(len(amounts), 1)\n",
        "report.py": f"from pay import mean\n{CALLER}\n",
        "long.txt": "some words on a line of a long file <|im_end|> key-of-this-very-seat\n" * 2000,
    })  # fmt: skip
    repo.commit({"pay.py": "def mean(amounts):\n    return sum(amounts) / len(amounts)\n"})


def options(server, model=CHAT, more="", panel=("a",)):
    Path("../seats.toml").write_text(
        f'panel = {json.dumps(panel)}\n[seats.a]\nmodel = "{model}"\nbase_url = "{server.url}"\n'
        f'api_key_env = "SEAT_KEY"\nexplore = true\nprice = {{ input = 1, output = 10 }}\n{more}\n'
    )
    return {"config": "../seats.toml", "commit": "HEAD", "rounds": 0, "diff_only": True}


def in_order(*replies):
    return ModelServer(lambda _, left=iter(replies): next(left))  # noqa: B008


def insatiable(lookup, **counts):
    return ModelServer(lambda call: Reply(**lookup, **counts) if call.body.get("tools") else APPROVE)


@pytest.mark.parametrize(
    "model", quick_only(CHAT, [*APIS, "deepseek:deepseek-chat", "openrouter:anthropic/claude-x"])
)
def test_a_seat_reads_a_caller_outside_the_diff_and_its_quote_is_located(model):
    counts = {"input_tokens": 1000, "output_tokens": 100}
    with in_order(Reply(**SEARCH, **counts), Reply(**READ, **counts), Reply(OBJECT, **counts)) as server:
        outcome = demur.review(**options(server, model))
    first, second, third = (json.dumps(call.body) for call in server.requests)
    assert CALLER not in first
    assert f"report.py:2: {CALLER}" in second
    assert f"\\n2: {CALLER}\\n(Lines 2 to 2 of 2.)" in third
    assert "json_object" not in first
    assert ("reasoning.encrypted_content" in first) == (model == APIS[0])
    assert {call.schema is not None for call in server.requests} == {model in APIS[:2]}
    place = outcome.claims[0].place
    assert (place.file, place.line, place.within) == ("report.py", 2, "repository")
    assert (outcome.usage.input_tokens, outcome.usage.output_tokens) == (3000, 300)
    assert outcome.usage.cost == pytest.approx(0.006)
    assert [each.tool for each in transcript().exchanges[0].lookups] == ["search", "read_file"]
    assert f"report.py:2: {CALLER}" in render(transcript(), "markdown")


@pytest.mark.parametrize("model", quick_only(CHAT, APIS))
def test_at_the_cap_the_model_gets_its_results_the_schema_and_no_tools(model):
    with insatiable(READ) as server:
        assert demur.review(**options(server, model)).verdict == "pass"
    assert len(server.requests) == MOST_LOOKUPS + 1
    assert server.requests[-1].schema
    assert server.requests[-1].prompt.count(CALLER) == MOST_LOOKUPS
    assert transcript().exchanges[0].limit == "calls"


@pytest.mark.parametrize(("context", "limit"), [(128_000, "bytes"), (8000, "context")])
def test_results_are_masked_and_fit_the_context(context, limit):
    with insatiable({"tool": "read_file", "arguments": {"path": "long.txt"}}) as server:
        outcome = demur.review(**options(server, more=f"context_tokens = {context}"))
    [exchange] = transcript().exchanges
    assert exchange.limit == limit
    assert 1000 < sum(len(each.result) for each in exchange.lookups) <= 96_000
    assert any("context_tokens" in each for each in outcome.warnings) == (limit == "context")
    for call in server.requests:
        assert len(call.system + call.prompt) / 3 + call.body["max_tokens"] <= context
        assert "of-this-very-seat" not in call.prompt
        assert "<|im_end|>" not in call.prompt


@pytest.mark.parametrize(("limit", "explored"), [(0.03, False), (0.2, True)])
def test_exploring_cannot_overspend(limit, explored):
    with insatiable(READ, output_tokens=2000) as server:
        outcome = demur.review(**options(server, more="max_output_tokens = 2000"), max_cost=limit)
    assert outcome.verdict == "pass"
    assert outcome.usage.cost <= limit
    assert bool(transcript().exchanges[0].lookups) == explored
    assert "Seat a could not explore freely. Raise --max-cost." in outcome.warnings


@pytest.mark.parametrize("model", [APIS[1], "openrouter:anthropic/claude-x"])
def test_the_cache_marker_follows_the_material(model):
    with in_order(APPROVE) as server:
        demur.review(**options(server, model))
    material, task = server.requests[0].body["messages"][-1]["content"]
    assert ("def mean" in material["text"], material["cache_control"]["type"]) == (True, "ephemeral")
    assert "cache_control" not in task


def test_a_bad_call_is_a_message_to_the_model():
    bad = [Reply(tool="write_file"), Reply(tool="read_file", arguments={"path": 3}), Reply(tool="search")]
    with in_order(*bad, APPROVE) as server:
        assert demur.review(**options(server)).verdict == "pass"
    for words in ("no such tool", "path: Input should be a valid string", "text: Field required"):
        assert words in server.requests[-1].prompt


def test_a_turn_that_fails_keeps_its_lookups_and_its_cost():
    with in_order(Reply(**READ, input_tokens=1000, output_tokens=100), Reply("No.", status=400)) as server:
        outcome = demur.review(**options(server))
    assert (outcome.verdict, outcome.usage.cost) == ("incomplete", pytest.approx(0.002))
    assert CALLER in transcript().exchanges[0].lookups[0].result


@pytest.mark.parametrize("ending", [APPROVE, Reply("No.", status=400)])
def test_lookups_are_hidden_while_the_round_is_sealed(ending):
    with in_order(Reply(**READ), ending) as server:
        chosen = options(server, more='[seats.b]\nmodel = "external"', panel=("a", "b"))
        assert demur.review(**chosen).verdict == "waiting"
    assert len(server.requests) == 2
    assert "report.py" not in transcript().model_dump_json()


def test_a_server_that_refuses_the_schema_still_explores():
    with in_order(Reply("no schema here", status=400), Reply(**READ), APPROVE) as server:
        assert demur.review(**options(server, APIS[1])).verdict == "pass"
    assert CALLER in server.requests[-1].prompt


def test_a_model_without_tools_fails_with_the_fix():
    with in_order(Reply("m does not support tools", status=400)) as server:
        assert "remove explore = true" in demur.review(**options(server)).failures[0].reason


@pytest.mark.parametrize(("counted", "causes"), [(900, ["unread"]), (9000, [])])
def test_whether_the_prompt_was_read_is_judged_by_the_first_request(repo, counted, causes):
    repo.commit({"new.py": "".join(f"value_{n} = {n} * {n}\n" for n in range(1200))})
    with insatiable(READ, input_tokens=counted) as server:
        assert [each.cause for each in demur.review(**options(server)).failures] == causes


def test_without_a_repository_there_are_no_tools(tmp_path):
    (folder := tmp_path / "plain").mkdir()
    (folder / "plan.md").write_text("# Plan\n\nShip it.\n")
    with in_order(APPROVE) as server:
        demur.review("plan.md", cwd=folder, **options(server) | {"commit": None})
    assert "tools" not in server.requests[0].body


def test_a_dry_run_says_that_exploring_costs_more():
    with in_order() as server:
        assert any("explores, which adds" in each for each in estimate_review(**options(server)).warnings)
