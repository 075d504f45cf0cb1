"""Batches on a real Temporal server, with real workers. The model server logs every call."""

import json
import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import pytest
from support.command_line import PATIENCE, demur, ended, eventually, is_running, started
from support.model_server import ModelServer, Reply
from support.seats import CommandSeat, claim, does, every, finds, reply_to, served, write_config
from support.temporal import find_temporal, temporal_server, worker

from demur.cases.store.history import History
from demur.cases.store.store import Store

pytestmark = pytest.mark.integration

PRICE = {"input": 0, "output": 1000}
"""With replies of 100 tokens, a call costs $0.10."""


class Models:
    """Seat a finds a fault in each change, and seat b agrees. Calls that `holds` picks wait for `go`."""

    def __init__(self):
        self.calls, self.held, self.now, self.peak = [], [], 0, 0
        self.holds, self.seconds = lambda change, kind: False, 0
        self.go, self.lock = threading.Event(), threading.Lock()

    def __call__(self, call):
        change = int(re.search(r"share_(\d+)", call.prompt)[1])
        with self.lock:
            self.calls.append((change, call.model, call.kind))
            self.now += 1
            self.peak = max(self.peak, self.now)
        if self.holds(change, call.kind):
            self.held.append(change)
            self.go.wait(PATIENCE)
        time.sleep(self.seconds)
        with self.lock:
            self.now -= 1
        script = {("a", "review"): finds(claim("total / count", "pay.py")), ("b", "cross"): every("agree")}
        reply = reply_to(script.get((call.model, call.kind)), {"kind": call.kind, "schema": call.schema})
        return Reply(reply, output_tokens=100)


class Cluster:
    def __init__(self, address, server, stack):
        self.address, self.models, self._stack = address, server.reply, stack
        self.seats = {name: served(server, name, price=PRICE, max_output_tokens=100) for name in "ab"}
        self.store = Store(Path("store").absolute())
        self.flags = ["--store", self.store.root, "--config", write_config(Path.cwd(), self.seats)]

    def worker(self, name, *flags):
        """In a folder of its own, as on another machine."""
        Path(name).mkdir()
        return self._stack.enter_context(
            worker(self.address, Path(name, "log"), *self.flags, *flags, cwd=name)
        )

    def batch(self, count, *flags):
        rows = [{"id": f"change-{number}", "paths": self.diff(number)} for number in range(count)]
        Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return ["batch", "rows.jsonl", "--temporal", self.address, "--format", "json", *self.flags, *flags]

    def diff(self, number):
        head = "diff --git a/pay.py b/pay.py\n--- a/pay.py\n+++ b/pay.py\n@@ -1 +1 @@\n"
        Path(f"{number}.diff").write_text(f"{head}-share_{number} = 0\n+share_{number} = total / count\n")
        return f"{number}.diff"

    def states(self):
        return Counter(each.state for each in self.store.summaries())

    def recorded(self):
        """The calls whose answers are on the disk."""
        for summary in self.store.summaries():
            history = History(self.store.read(summary.case))
            change = int(re.search(r"share_(\d+)", history.opened.brief["subject"]["diff"])[1])
            yield from (
                (change, each.seat, history.asked[turn].kind) for turn, each in history.answered.items()
            )


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    from conftest import REAL_ENVIRONMENT

    with temporal_server(find_temporal(REAL_ENVIRONMENT), tmp_path_factory.mktemp("temporal")) as address:
        yield address


@pytest.fixture
def cluster(address):
    with ModelServer(Models()) as server, ExitStack() as stack:
        yield Cluster(address, server, stack)
        server.reply.go.set()


def test_when_one_of_two_workers_is_killed_all_cases_finish_and_no_recorded_call_is_repeated(cluster):
    models = cluster.models
    models.holds = lambda change, kind: change >= 4 and kind == "cross"
    doomed, _ = (cluster.worker(name, "--jobs", 2) for name in ("one", "two"))
    with started(*cluster.batch(12, "--jobs", 4)) as client:
        eventually(lambda: len(models.held) == 4)
        doomed.kill()
        doomed.wait()
        recorded = set(cluster.recorded())
        assert cluster.states() == {"closed": 4, "running": 2, "interrupted": 2}
        models.go.set()
        ran = ended(client)
    assert (ran.code, cluster.states()) == (1, {"closed": 12}), ran.err
    assert "[12/12," in ran.err
    calls = Counter(models.calls)
    assert len(recorded) == 4 * 3 + 4 * 2
    assert {calls[each] for each in recorded} == {1}
    assert [kind for (_, _, kind), count in calls.items() if count > 1] == ["cross", "cross"]
    assert set(cluster.recorded()) == set(calls)


def test_the_budget_and_the_limits_hold_across_workers_and_a_rerun_pays_only_for_the_rest(cluster):
    models = cluster.models
    models.seconds = 0.1
    for name in ("one", "two"):
        cluster.worker(name, "--jobs", 2)
    demur(*cluster.batch(8, "--max-cost", 1.05))
    assert len(models.calls) == 10
    models.peak = 0
    ran = demur(*cluster.batch(8, "--limit", "openai-compatible=2"))
    assert (ran.code, models.peak) == (1, 2), ran.err
    assert len(models.calls) == len(set(models.calls)) == 8 * 3
    assert all("closed" in Path(name, "log").read_text() for name in ("one", "two"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_client_stops_its_workers_and_a_rerun_resumes(cluster, how):
    models = cluster.models
    models.holds = lambda change, kind: kind == "cross"
    cluster.worker("one", "--jobs", 2)
    with started(*cluster.batch(4)) as client:
        eventually(lambda: len(models.held) == 2)
        client.send_signal(how)
        assert ended(client).code == (130 if how == signal.SIGINT else -how)
    eventually(lambda: cluster.states() == {"interrupted": 2})
    assert len(models.calls) == 2 * 3
    models.go.set()
    assert demur(*cluster.batch(4)).code == 1
    assert cluster.states() == {"closed": 4}
    assert Counter(kind for _, _, kind in models.calls) == {"review": 8, "cross": 6}


def test_a_stopped_worker_leaves_an_evals_jobs_to_the_next_whose_own_limit_holds(cluster):
    models = cluster.models
    models.holds = lambda change, kind: kind == "cross"
    bug = {"kind": "bug", "file": "pay.py", "lines": [1], "description": "Divides by zero."}
    rows = [{"id": f"bug-{number}", "diff": cluster.diff(number), **bug} for number in range(3)]
    Path("bugs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first = cluster.worker("one", "--jobs", 1)
    with started("eval", "bugs.jsonl", "--temporal", cluster.address, *cluster.flags) as client:
        eventually(lambda: models.held or client.poll() is not None)
        assert models.held, ended(client).err
        first.terminate()
        assert first.wait(PATIENCE) == 130
        assert "Traceback" not in Path("one/log").read_text()
        models.go.set()
        eventually(lambda: not models.now)
        models.peak, models.seconds = 0, 0.1
        cluster.worker("two", "--limit", "openai-compatible=1")
        ran = ended(client)
    cluster.store = Store(cluster.store.root / "eval")
    assert (ran.code, cluster.states(), models.peak) == (0, {"closed": 3}, 1), ran.err
    assert Counter(kind for _, _, kind in models.calls) == {"review": 6, "cross": 4}


def test_a_worker_that_differs_gets_no_job_and_the_client_says_how_it_differs(cluster, monkeypatch):
    monkeypatch.setattr("demur.features.batch.temporal.client.FIRST_WAIT", 0)
    alone = demur(*cluster.batch(1))
    assert alone.code == 2
    assert f"demur worker --temporal {cluster.address} --store {cluster.store.root}" in alone.err
    other = write_config(Path.cwd(), cluster.seats | {"b": {"model": "external"}}, name="other.toml")
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_STATE_HOME", str(Path("state").absolute()))
        cluster.worker("one", "--config", other)
    ran = demur(*cluster.batch(1))
    assert ran.code == 2
    assert "machine.key" in ran.err
    assert "differs in the config of seat b." in ran.err
    assert not cluster.models.calls


def test_an_unknown_namespace_names_the_command_that_makes_it(address):
    ran = demur("worker", "--temporal", f"{address}/reviews")
    assert ran.code == 2
    assert "temporal operator namespace create" in ran.err


def test_a_server_that_dies_ends_the_client_with_advice(real_environment, tmp_path, monkeypatch):
    monkeypatch.setattr("demur.features.batch.temporal.client.LATER_WAIT", 0.1)
    monkeypatch.setattr("demur.features.batch.temporal.connection.PATIENCE", timedelta(seconds=3))
    seat = CommandSeat(tmp_path, "a", {"review": does(until=tmp_path / "never")})
    flags = ["--config", write_config(Path.cwd(), {"a": seat.settings})]
    Path("plan.md").write_text("# Plan\n\nShip it.\n")
    with ExitStack() as server, ThreadPoolExecutor(1) as aside:
        address = server.enter_context(temporal_server(find_temporal(real_environment), tmp_path))
        with worker(address, tmp_path / "log", *flags) as left:
            aside.submit(lambda: eventually(lambda: seat.requests) and server.close())
            ran = demur("batch", "plan.md", "--rounds", 0, "--temporal", address, *flags)
            assert ran.code == 3, ran.err
            assert f"at {address}" in ran.err
            assert "run the same command again" in ran.err
            eventually(lambda: not is_running(seat.requests[0]["pids"][0]))
            left.terminate()
            assert left.wait(PATIENCE) == 130
