import pytest

from demur.features.channel.models import Signal
from demur.features.channel.watcher.config import WatcherConfig
from demur.features.channel.watcher.decision import Attempts, Observation, decide

POSTED = 10_000


def decision(seconds, attempts=None, *, turn="b", thread="t", seen=None, running=(), **settings):
    scene = Observation(Signal(1, turn, thread), ("a", "b"), POSTED, seen or {}, running)
    config = WatcherConfig(commands={"b": ["agent"]}, retry_seconds=100, **settings)
    return decide(scene, attempts or Attempts(), config, POSTED + seconds)


def test_a_turn_without_an_open_thread_starts_nobody():
    assert decision(0, thread="").action == "idle"


def test_a_party_with_no_command_or_seat_is_waited_for():
    assert decision(10**6, turn="a").action == "wait"


def test_a_thread_that_the_supervisor_opened_starts_a_party_that_can_be_started():
    assert decision(0, turn="").party == "b"


def test_debounce_holds_back_only_its_own_party():
    assert decision(0, debounce_seconds={"a": 30}).action == "start"
    assert [decision(at, debounce_seconds={"b": 30}).action for at in (29, 30)] == ["wait", "start"]


@pytest.mark.parametrize("how", [{"live": ["b"]}, {"seen": {"b": POSTED - 5}}])
def test_a_live_agent_gets_ten_minutes_before_the_fallback(how):
    assert decision(599, **how).action == "wait"
    assert (decision(600, **how).action, decision(600, **how).fallback) == ("start", True)


def test_a_party_that_waited_long_ago_is_not_live():
    assert decision(0, seen={"b": POSTED - 601}).action == "start"


@pytest.mark.parametrize(
    ("seconds", "attempts", "action"),
    [
        (99, Attempts(1, POSTED, "exit 1"), "wait"),
        (100, Attempts(1, POSTED), "retry"),
        (99, Attempts(2, POSTED), "wait"),
        (100, Attempts(2, POSTED), "escalate"),
        (1, Attempts(2, POSTED, "exit 1"), "escalate"),
        (10**6, Attempts(2, POSTED, escalated=True), "stuck"),
    ],
)
def test_an_entry_gets_one_start_one_retry_and_one_escalation(seconds, attempts, action):
    assert decision(seconds, attempts).action == action


def test_a_party_never_runs_twice_at_once():
    assert decision(500, Attempts(1, POSTED), running=["b"]).action == "wait"
