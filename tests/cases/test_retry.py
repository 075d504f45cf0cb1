"""`demur resume` tries failed turns again, and repeats no call that was answered."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from support.command_line import demur, records
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, served, write_config

USED_UP = Reply(status=429, headers={"retry-after": "3600"})
CLAIM = {"title": "Fee is wrong", "severity": "major", "file": "pay.py", "line": 1, "quote": "fee = 2"}
FOUND = {"verdict": "request_changes", "claims": [CLAIM | {"reason": "It doubles."}]}


@pytest.fixture
def panel(repo):
    """Seat a answers `first`. Seat b fails with `failure` for as long as there is one."""
    repo.commit({"pay.py": "fee = 1\n"})
    repo.write({"pay.py": "fee = 2\n"})
    state = SimpleNamespace(first=APPROVE, failure=USED_UP)

    def script(call):
        if call.model == "a":
            return Reply(state.first, output_tokens=1000)
        if call.kind == "cross" and not state.failure:
            return {
                "responses": [{"claim": "C1", "stance": "agree", "quote": "fee = 1", "reason": "So it is."}]
            }
        return state.failure or Reply(APPROVE, output_tokens=1000)

    with ModelServer(script) as server:
        price = {"price": {"input": 0, "output": 1000}, "max_output_tokens": 1000}
        config = write_config(
            Path.home(), {name: served(server, name, concurrency=1, **price) for name in "ab"}
        )
        state.review = lambda *more: demur(
            "review", "--uncommitted", "--config", config, "--format", "json", *more
        )
        state.calls_to = lambda seat: sum(call.model == seat for call in server.requests)
        yield state


def resume(*arguments):
    return demur("resume", *arguments, "--format", "json")


@pytest.mark.parametrize("failure", [USED_UP, Reply(status=429), Reply(status=529), Reply("{}", cut=True)])
def test_the_advice_to_resume_works(failure, panel, monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    panel.failure = failure
    failed = panel.review()
    assert (failed.code, f"demur resume {failed.json['case']}\n" in demur("show").out) == (3, True)
    before = records()[0].read_bytes()
    panel.failure = None
    passed = resume()
    assert (passed.code, passed.json["usage"]["calls"], panel.calls_to("a")) == (0, 1, 1)
    assert (records()[0].read_bytes(), demur("verify").code) == (before, 0)
    assert resume(failed.json["case"]).json["case"] == passed.json["case"]
    assert (panel.review().json["reused"], len(records())) == (True, 2)


def test_each_resume_tries_once_and_keeps_all_earlier_answers(panel):
    panel.review()
    assert [resume().code, resume().code, panel.calls_to("b")] == [3, 3, 3]
    panel.failure = None
    assert (resume().code, panel.calls_to("a")) == (0, 1)


def test_a_finding_keeps_its_id_and_is_examined_by_the_seat_that_failed(panel):
    panel.first = FOUND
    panel.review()
    panel.failure = None
    ran = resume()
    assert (ran.code, ran.json["complete"], panel.calls_to("a")) == (1, True, 1)
    assert [(claim["id"], claim["status"]) for claim in ran.json["claims"]] == [("C1", "confirmed")]


def test_a_dismissal_made_meanwhile_holds(panel):
    panel.first = FOUND
    panel.review()
    assert demur("mark", "latest", "C1", "dismissed", "--reason", "It is meant to.").code in (0, 3)
    panel.failure = None
    assert resume().code == 0


def test_a_review_of_work_that_was_since_reviewed_anew_is_not_retried(panel, repo):
    old = panel.review().json["case"]
    panel.failure = None
    repo.write({"pay.py": "fee = 3\n"})
    panel.review()
    ran = resume(old)
    assert (ran.code, "run: demur review --uncommitted" in ran.err, len(records())) == (2, True, 2)


def test_a_retry_has_only_what_is_left_of_the_budget(panel):
    panel.failure = Reply(finish="content_filter", output_tokens=1000)
    assert panel.review("--max-cost", "2.5").json["usage"]["cost"] == 2
    panel.failure = None
    assert ([failure["cause"] for failure in resume().json["failures"]], panel.calls_to("b")) == (
        ["budget"],
        1,
    )


def test_another_machines_case_is_not_retried(panel, home):
    case = panel.review().json["case"]
    next(home.rglob("machine.key")).unlink()
    ran = resume(case)
    assert (ran.code, panel.calls_to("b"), len(records())) == (3, 1, 1)
    assert "Run the command that started it again" in ran.err
