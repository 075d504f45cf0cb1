"""An agent that gives up on a busy server is started again, and the work of a failed run is counted."""

import json
from pathlib import Path

import pytest
from support.agents import StandIn, ask, printed
from support.seats import write_config

import demur
from demur.seats.retries import OVERLOAD_ATTEMPTS
from demur.seats.seat import SeatError

MODELS = {"claude": "claude", "codex": "codex", "gemini": "gemini:pro", "opencode": "opencode:mock/m"}
WORK = {
    "claude": {"type": "assistant", "message": {"model": "claude-sonnet-5-5"}},
    "codex": {"type": "item.completed", "item": {"type": "command_execution"}},
    "opencode": {"type": "step_finish", "part": {}},
}


def refusal(name, status, *before):
    if name == "gemini":
        said = "Resource has been exhausted (e.g. check quota)." if status == 429 else "No."
        return 1, "", json.dumps({"error": {"message": said, "code": status}}, indent=2)
    event = {
        "claude": {"type": "result", "is_error": True, "api_error_status": status, "result": "No."},
        "codex": {"type": "turn.failed", "error": {"message": f"unexpected status {status}: No."}},
        "opencode": {"type": "error", "error": {"data": {"message": "No.", "statusCode": status}}},
    }[name]
    return printed(*before, event, code=1)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)


@pytest.mark.integration
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("status", "patience", "runs"), [(529, 600, OVERLOAD_ATTEMPTS), (429, 1e-9, 2), (400, 600, 1)]
)
def test_it_is_started_again_while_the_server_is_busy(name, status, patience, runs, monkeypatch):
    monkeypatch.setattr("demur.seats.agents.agent.OVERLOAD_SECONDS", patience)
    program = StandIn(name, monkeypatch, refusal(name, status))
    with pytest.raises(SeatError) as raised:
        ask(MODELS[name])
    assert (len(program.turns), raised.value.cause, raised.value.billed) == (runs, "error", False)


@pytest.mark.parametrize("name", WORK)
@pytest.mark.parametrize("status", [400, 413, 529])
def test_a_run_that_fails_after_its_model_has_worked_counts_at_its_worst(name, status, monkeypatch):
    program = StandIn(name, monkeypatch, refusal(name, status, WORK[name]))
    seat = {"model": MODELS[name], "price": {"input": 0, "output": 1000}, "max_output_tokens": 1000}
    config = write_config(Path.cwd(), {"a": seat})
    outcome = demur.review(text="A plan.\n", config=config, rounds=0, max_cost=1.5)
    assert (len(program.turns), outcome.usage.cost) == (1, None)
    assert [warning for warning in outcome.warnings if "$1.0000 counts against --max-cost" in warning]
