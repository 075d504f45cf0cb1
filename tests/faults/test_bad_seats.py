"""A seat that hangs, floods or breaks off is a failed turn: recorded, bounded, and never a pass."""

import json
import sys
import threading
import tracemalloc

import pytest
from support.command_line import eventually, is_running
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, does, served
from support.trials import Debate, Review

import demur
from demur.cases.render import render

HUGE = 100_000_000
FLOOD = f"import os\nfor _ in range({HUGE // 100_000}): os.write(1, b'x' * 100_000)"


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)


def victim(trial):
    return list(trial.seats)[-1]


def assert_failed(trial, ran, cause):
    outcome = trial.outcomes()[0]
    assert ran.code != 0
    assert outcome["verdict"] in ("incomplete", "fail")
    assert not outcome["complete"]
    assert {each["cause"] for each in outcome["failures"]} == {cause}
    assert not outcome.get("posted")
    trial.assert_sound()
    assert sum(path.stat().st_size for path in trial.store.root.rglob("*")) < 1_000_000


def with_bounded_memory(act):
    tracemalloc.start()
    try:
        result = act()
        assert tracemalloc.get_traced_memory()[1] < HUGE / 2
    finally:
        tracemalloc.stop()
    return result


@pytest.mark.integration
def test_a_command_that_hangs_is_ended_with_its_children(trial):
    seat = trial.seats[victim(trial)]
    kinds = ("review", "cross", "counter_read", "critique", "speech", "synthesis", "post", "judge")
    seat.follow(dict.fromkeys(kinds, does(until=trial.folder / "never", grandchild=True)))
    seat.settings["timeout"] = 0.5
    trial.seat()
    assert_failed(trial, trial.start(), "timeout")
    eventually(lambda: not any(is_running(pid) for each in seat.requests for pid in each["pids"]))


@pytest.mark.integration
def test_a_server_that_hangs_is_given_up_on(trial):
    over = threading.Event()
    with ModelServer(lambda call: over.wait(60) and APPROVE) as server:
        trial.seat(**{victim(trial): served(server, "m", timeout=0.2)})
        ran = trial.start()
        over.set()
    assert_failed(trial, ran, "timeout")


@pytest.mark.integration
def test_a_command_that_prints_100_mb_is_not_read_to_its_end(trial):
    trial.seat(**{victim(trial): {"command": [sys.executable, "-IS", "-c", FLOOD]}})
    assert_failed(trial, with_bounded_memory(trial.start), "too_large")


@pytest.mark.integration
def test_a_server_that_sends_100_mb_is_not_read_to_its_end(trial):
    body = json.dumps(APPROVE).encode().ljust(HUGE)
    with ModelServer(lambda call: Reply("warm", status=400)) as server:
        trial.seat(**{victim(trial): served(server, "m")})
        # The client's imports are no part of the measure.
        trial.start()
        trial.reset()
        server.reply = lambda call: Reply(body=body)
        assert_failed(trial, with_bounded_memory(trial.start), "too_large")


@pytest.mark.integration
def test_a_stream_of_100_mb_in_one_event_is_not_read_to_its_end(enter):
    trial, body = enter(Debate), b'data: {"choices": "'.ljust(HUGE, b"x")
    with ModelServer(lambda call: Reply("warm", status=400)) as server:
        trial.seat(b=served(server, "m"))

        def watched():
            return demur.debate("Why?", auto=True, turns=0, config=trial.config, progress=lambda _: None)

        watched()
        flood = Reply(body=body, headers={"content-type": "text/event-stream"})
        server.reply = lambda call: flood
        outcome = with_bounded_memory(watched)
    assert any(call.stream for call in server.requests)
    assert (outcome.verdict, {each.cause for each in outcome.failures}) == ("incomplete", {"too_large"})


@pytest.mark.integration
def test_a_connection_that_is_always_cut_leaves_none_of_its_reply(trial):
    with ModelServer(lambda call: Reply(json.dumps(APPROVE).ljust(2000), cut=True)) as server:
        trial.seat(**{victim(trial): served(server, "m", price={"input": 1, "output": 1})})
        assert_failed(trial, trial.start(), "unreachable")
    assert not [each for _, each in trial.entries() if each.type == "answered" and each.seat == victim(trial)]
    assert trial.outcomes()[0]["usage"]["cost"] is None


@pytest.mark.parametrize(
    ("settings", "cost"), [({}, "unknown"), ({"price": {"input": 1, "output": 1}}, "$0.00")]
)
def test_a_call_that_failed_was_free_only_if_its_seat_has_a_price(enter, settings, cost):
    trial = enter(Review)
    trial.seat(**{name: {"command": ["false"], **settings} for name in "ab"})
    assert f"cost {cost}" in " ".join(render(demur.review(config=trial.config), "text").split())
