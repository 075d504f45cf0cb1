"""A reply that breaks off may have been billed, so each attempt counts against the budget."""

from pathlib import Path

import pytest
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, served, write_config

import demur
from demur.cases.records.history import History
from demur.cases.records.store import Store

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
        ([BUSY, BUSY, WHOLE], 1.5, 3, 0.1, "pass"),
    ],
)
def test_each_attempt_that_broke_off_is_charged_at_its_worst(
    replies, max_cost, calls, spent, verdict, monkeypatch
):
    monkeypatch.setattr("demur.seats.apis.wire.FIRST_PAUSE", 0)
    left = iter(replies)
    with ModelServer(lambda _: next(left)) as server:
        a_dollar_at_worst = {"price": {"input": 0, "output": 1000}, "max_output_tokens": 1000}
        config = write_config(Path.cwd(), {"a": served(server, "a", **a_dollar_at_worst)})
        outcome = demur.review(text="A plan.\n", config=config, rounds=0, max_cost=max_cost)
    assert (len(server.requests), outcome.verdict) == (calls, verdict)
    assert History(Store(Path(".demur")).read(outcome.case)).spent() == pytest.approx(spent)
    assert any("--max-cost" in each.reason for each in outcome.failures) == (replies[calls:][:1] == [CUT])
