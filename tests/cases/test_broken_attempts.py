"""A reply that breaks off may have been billed, so each attempt counts against the budget."""

import json
from pathlib import Path

import pytest
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, claim, finds, served, write_config

import demur
from demur.cases.store.history import History
from demur.cases.store.store import Store

CUT = Reply(APPROVE, cut=True)
WHOLE = Reply(APPROVE, output_tokens=100)
BUSY = Reply(status=503)


@pytest.mark.parametrize(
    ("replies", "max_cost", "calls", "spent", "verdict"),
    [
        ([CUT] * 4, 1.5, 1, 1, "incomplete"),
        ([CUT] * 4, 2.5, 2, 2, "incomplete"),
        ([CUT] * 4, 9, 4, 4, "incomplete"),
        ([CUT, CUT, WHOLE], 9, 3, 2.1, "pass"),
        ([CUT, Reply(status=401)], 9, 2, 1, "incomplete"),
        ([Reply(status=504), WHOLE], 9, 2, 1.1, "pass"),
        ([Reply(status=408)] * 4, 9, 4, 4, "incomplete"),
        ([BUSY, BUSY, WHOLE], 1.5, 3, 0.1, "pass"),
    ],
)
def test_each_attempt_that_broke_off_is_charged_at_its_worst(
    replies, max_cost, calls, spent, verdict, monkeypatch
):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    left = iter(replies)
    with ModelServer(lambda _: next(left)) as server:
        a_dollar_at_worst = {"price": {"input": 0, "output": 1000}, "max_output_tokens": 1000}
        config = write_config(Path.cwd(), {"a": served(server, "a", **a_dollar_at_worst)})
        outcome = demur.review(text="A plan.\n", config=config, rounds=0, max_cost=max_cost)
    assert (len(server.requests), outcome.verdict) == (calls, verdict)
    assert History(Store(Path(".demur")).read(outcome.case)).spent() == pytest.approx(spent)
    assert any("--max-cost" in each.reason for each in outcome.failures) == (replies[calls:][:1] == [CUT])


def review_with(replies, monkeypatch, output_price=1000, **options):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    left = iter(replies)
    with ModelServer(lambda _: next(left)) as server:
        seat = served(server, "a", price={"input": 0, "output": output_price}, max_output_tokens=1000)
        config = write_config(Path.cwd(), {"a": seat})
        return demur.review(text="A plan.\n", config=config, rounds=0, **options)


@pytest.mark.parametrize("max_cost", [None, 9])
@pytest.mark.parametrize(("last", "known"), [(WHOLE, "$0.1000"), (Reply(status=401), "$0.0000")])
def test_an_attempt_that_broke_off_leaves_the_cost_unknown(last, known, max_cost, monkeypatch):
    outcome = review_with([CUT, last], monkeypatch, max_cost=max_cost)
    assert (outcome.usage.cost, outcome.usage_by_kind["review"].cost) == (None, None)
    (warning,) = (each for each in outcome.warnings if "did not finish" in each)
    assert f"at least {known}" in warning
    assert demur.show(outcome.case) == outcome


@pytest.mark.parametrize(("first", "output_price", "cost"), [(BUSY, 1000, 0.1), (CUT, 0, 0)])
def test_an_attempt_that_nobody_bills_leaves_the_cost_known(first, output_price, cost, monkeypatch):
    outcome = review_with([first, WHOLE], monkeypatch, output_price)
    assert outcome.usage.cost == cost
    assert not any("did not finish" in each for each in outcome.warnings)


def test_stats_take_no_cost_from_a_turn_with_a_broken_attempt(monkeypatch):
    review_with([CUT, WHOLE], monkeypatch)
    total = demur.stats().reviews.total
    assert (total.cost, total.known_cost) == (None, 0)


@pytest.mark.parametrize(
    ("thinking", "finish"), [("", "length"), ("Hmm. " * 1000, "stop")], ids=["cut", "long"]
)
def test_thinking_is_charged_when_the_server_gives_no_counts(thinking, finish, monkeypatch):
    choice = {"index": 0, "delta": {"reasoning_content": thinking, "content": "{"}, "finish_reason": finish}
    uncounted = Reply(body=f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
    outcome = review_with([uncounted], monkeypatch, max_cost=1.5)
    assert ([failure.cause for failure in outcome.failures], outcome.usage.cost) == (["budget"], 1)


def test_that_a_repair_lost_an_objection_shows_only_when_the_seal_is_lifted():
    replies, heard = iter([json.dumps(finds(claim("A plan", "plan.md")))[:-5], APPROVE]), []
    with ModelServer(lambda _: next(replies)) as server:
        config = write_config(Path.cwd(), {"a": served(server, "a"), "b": {"model": "external"}})
        sealed = demur.review(text="A plan.\n", config=config, progress=heard.append)
    assert (sealed.failures, demur.show().failures) == ((), ())
    assert "failed" not in {event.state for event in heard}
    closed = demur.answer(sealed.case, "b", APPROVE)
    assert (closed.verdict, "an objection" in closed.failures[0].reason) == ("incomplete", True)


@pytest.mark.integration
def test_a_fix_whose_review_used_up_the_budget_ends_with_a_report(repo):
    repo.commit({"pay.py": "rate = 1\n"})
    repo.write({"pay.py": "rate = 1 / 0\n"})
    with ModelServer(lambda _: Reply(finds(claim("rate = 1 / 0", "pay.py")), output_tokens=1000)) as server:
        a_dollar = {"price": {"input": 0, "output": 1000}, "max_output_tokens": 1000}
        config = write_config(Path.home(), {name: served(server, name, **a_dollar) for name in "ab"})
        outcome = demur.fix(config=config, max_cost=1.5)
    assert (outcome.verdict, outcome.open, len(server.requests)) == ("incomplete", ("C1",), 1)
    assert "Raise --max-cost" in outcome.failures[0].reason
