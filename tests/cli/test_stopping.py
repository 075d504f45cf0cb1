"""However demur is stopped, its children end and the case can be resumed."""

import os
import signal

import pytest
from support.changes import BUG, GUARD
from support.command_line import demur, ended, eventually, is_running, records, started
from support.seats import claim, does, every, finds

pytestmark = pytest.mark.integration


def gone(request):
    assert len(request["pids"]) == 2
    return eventually(lambda: not any(map(is_running, request["pids"])))


@pytest.fixture
def gate(change, panel, tmp_path):
    """Seat b stays in its cross-examination, with a grandchild, until this file exists."""
    panel.a.follow({"review": finds(claim(BUG, "pay.py"))})
    panel.b.follow({"cross": does(every("agree", GUARD), grandchild=True, until=tmp_path / "gate")})
    return tmp_path / "gate"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_every_child_and_resume_repeats_no_recorded_call(gate, panel, tmp_path, stop):
    store = tmp_path / "my store"
    with started(
        "review", "--store", store, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ) as child:
        eventually(lambda: "cross" in panel.b.kinds)
        child.send_signal(stop)
        ran = ended(child)
    assert gone(panel.b.requests[-1])
    (record,) = records(store)
    if stop != signal.SIGKILL:
        assert (ran.code, ran.out) == (130, "")
        assert ran.err.endswith(f"demur resume {record.parent.name} --store '{store}'\n")
        assert "Traceback" not in ran.err
    assert demur("show", "--store", store).code == 3

    gate.touch()
    resumed = demur("resume", "--store", store, "--format", "json")
    assert (resumed.code, [each["status"] for each in resumed.json["claims"]]) == (1, ["confirmed"])
    assert (panel.a.kinds, panel.b.kinds) == (["review"], ["review", "cross", "cross"])
    assert demur("verify", "--store", store).code == 0


def test_under_nohup_a_hangup_changes_nothing_and_a_second_process_is_turned_away(gate, panel):
    with started("review", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as child:
        eventually(lambda: "cross" in panel.b.kinds)
        child.send_signal(signal.SIGHUP)
        second = demur("resume")
        assert (second.code, second.out) == (2, "")
        assert "process" in second.err
        assert demur("list").code == demur("verify").code == 0
        gate.touch()
        assert ended(child).code == 1
    assert panel.b.kinds == ["review", "cross"]


def test_repeated_signals_end_a_read_that_cannot_be_cancelled(change, panel, tmp_path):
    os.mkfifo(pipe := tmp_path / "slow.diff")
    with started("review", pipe) as child, pipe.open("wb"):
        child.terminate()
        assert child.stderr.readline() == b"demur: interrupted. No seat was called.\n"
        child.terminate()
        assert ended(child).code == 130
    assert records() == []
