"""A call that is interrupted may have been billed, so it counts against the budget when the case goes on."""

import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.command_line import PATIENCE, demur, ended, eventually, records, started
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, CommandSeat, claim, does, every, finds, served, write_config

from demur.cases.store.history import History
from demur.cases.store.store import Store

pytestmark = pytest.mark.integration

A_DOLLAR_AT_WORST = {"price": {"input": 0, "output": 1000}, "max_output_tokens": 1000}
A_DIME = Reply(APPROVE, output_tokens=100)
HANG = object()
REVIEW = ("review", "plan.md", "--rounds", "0")


@contextmanager
def serving(*replies):
    """A server that gives these replies in order. At `HANG` it sets `hanging`, and never answers."""
    left, over = iter(replies), threading.Event()

    def reply(_):
        if (step := next(left)) is HANG:
            server.hanging.set()
            over.wait(PATIENCE)
            return ""
        return step

    with ModelServer(reply) as server:
        server.hanging = threading.Event()
        try:
            yield server
        finally:
            over.set()


def interrupt(server, *arguments, how=signal.SIGKILL):
    with started(*arguments) as child:
        eventually(lambda: server.hanging.is_set() or child.poll() is not None)
        assert server.hanging.is_set(), ended(child)
        child.send_signal(how)
        ended(child)
    server.hanging.clear()


def configure(seats):
    Path("plan.md").write_text("A plan.\n")
    return ("--config", write_config(Path.cwd(), seats))


def spent(case):
    return pytest.approx(History(Store(Path(".demur")).read(case)).spent())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill"])
def test_a_resumed_case_does_not_spend_the_same_dollar_again(how):
    with serving(HANG) as server:
        config = configure({"a": served(server, "a", **A_DOLLAR_AT_WORST)})
        interrupt(server, *REVIEW, *config, "--max-cost", 1.5, how=how)
        assert demur("show", "--format", "json").json["usage"]["cost"] is None
        outcome = demur("resume", "--format", "json").json
        assert [failure["cause"] for failure in outcome["failures"]] == ["budget"]
        # This opens a new case for the failed turn.
        assert demur("resume").code == 3
    assert (len(server.requests), outcome["usage"]["calls"], outcome["usage"]["cost"]) == (1, 1, None)
    assert demur("verify").code == 0


@pytest.mark.parametrize("limit", [("--max-cost", 9), ()], ids=["limit", "no limit"])
def test_the_report_counts_every_interruption(limit):
    with serving(HANG, HANG, A_DIME) as server:
        command = (*REVIEW, *configure({"a": served(server, "a", **A_DOLLAR_AT_WORST)}), *limit)
        interrupt(server, *command)
        interrupt(server, "resume")
        outcome = demur(*command, "--format", "json").json
    assert (outcome["verdict"], outcome["usage"]["cost"], len(records())) == ("pass", None, 1)
    ending = "at least $0.1000, and $2.1000 counts against --max-cost." if limit else "at least $0.1000."
    assert [warning for warning in outcome["warnings"] if warning.endswith(ending)]


def test_a_call_that_was_still_queued_costs_nothing():
    with serving(HANG, A_DIME, A_DIME) as server:
        seats = {name: served(server, name, concurrency=1, **A_DOLLAR_AT_WORST) for name in "ab"}
        interrupt(server, *REVIEW, *configure(seats), "--max-cost", 9)
        assert spent(demur("resume", "--format", "json").json["case"]) == 1.2


@pytest.mark.parametrize(
    ("first", "settings", "counted"),
    [
        (Reply(APPROVE, cut=True), {}, 2),
        (Reply(tool="search", arguments={"text": "x"}, output_tokens=100), {"explore": True}, 2.1),
        (Reply("{", finish="length", output_tokens=1000), {}, 2),
    ],
    ids=["retry", "tool call", "repair"],
)
def test_the_earlier_requests_of_a_turn_count_too(first, settings, counted, repo):
    repo.commit({"a.py": "x = 1\n"})
    repo.write({"a.py": "x = 2\n"})
    with serving(first, HANG) as server:
        config = write_config(
            repo.root.parent / "panel", {"a": served(server, "a", **A_DOLLAR_AT_WORST, **settings)}
        )
        interrupt(server, "review", "--rounds", 0, "--config", config, "--max-cost", 9)
    assert spent(records()[0].parent.name) == counted


def test_a_reply_that_the_seal_kept_off_the_disk_counts(tmp_path):
    slow = CommandSeat(tmp_path, "b", {"review": does(until=tmp_path / "go")})
    with serving(Reply("not JSON", output_tokens=100), HANG) as server:
        config = configure({"a": served(server, "a", **A_DOLLAR_AT_WORST), "b": slow.settings})
        interrupt(server, *REVIEW, *config, "--max-cost", 9)
    (tmp_path / "go").touch()
    assert b'"answered"' not in records()[0].read_bytes()
    assert spent(records()[0].parent.name) == 2


def test_a_batch_counts_the_cases_that_it_continues(repo):
    repo.commit({"a.py": "x = 1\n"})
    repo.commit({"a.py": "x = 2\n"})
    with serving(HANG) as server:
        config = write_config(repo.root.parent / "panel", {"a": served(server, "a", **A_DOLLAR_AT_WORST)})
        command = ("batch", "--commits", "HEAD~1..HEAD", "--rounds", 0, "--config", config, "--max-cost", 1.5)
        interrupt(server, *command)
        assert demur(*command).code == 3
    assert len(server.requests) == 1


@pytest.mark.parametrize("again", ["resume", "fix"])
def test_a_fix_that_goes_on_counts_its_review(again, repo, tmp_path):
    repo.commit({"a.py": "x = 1\n"})
    repo.write({"a.py": "x = 1 / 0\n"})
    checker = CommandSeat(tmp_path, "b", {"cross": every("agree", "x = 1 / 0")})
    with serving(Reply(finds(claim("x = 1 / 0", "a.py")), output_tokens=900), HANG) as server:
        seats = {"a": served(server, "a", **A_DOLLAR_AT_WORST), "b": checker.settings}
        command = ("fix", "--config", write_config(tmp_path / "panel", seats), "--max-cost", 2.5)
        interrupt(server, *command)
        outcome = demur(*(command if again == "fix" else [again]), "--format", "json").json
    assert [call.kind for call in server.requests] == ["review", "fix"]
    assert ({failure["cause"] for failure in outcome["failures"]}, spent(outcome["case"])) == (
        {"budget"},
        1.9,
    )
