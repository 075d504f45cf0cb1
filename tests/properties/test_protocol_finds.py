"""Ways to break an invariant that no other test showed, with real seats and through the public API."""

import threading
from pathlib import Path

from support.changes import BUG
from support.model_server import ModelServer
from support.seats import APPROVE, CommandSeat, claim, does, finds, served, write_config

import demur
from demur.cases.api import transcript

WORK = f"def average(amounts):\n    {BUG}\n"
EXTERNAL = {"model": "external"}


def test_what_a_command_printed_before_it_failed_is_sealed_like_a_reply(tmp_path):
    words = "An empty list divides by zero."
    seat = CommandSeat(tmp_path, "a", {"review": does(finds(claim(BUG, "pay.py", reason=words)), exit=1)})
    config, told = write_config(tmp_path, {"a": seat.settings, "me": EXTERNAL}), []
    waiting = demur.review(text=WORK, config=config, progress=told.append)
    assert "the command failed (exit 1)" in waiting.failures[0].reason
    assert words not in repr([told, waiting, demur.show(), transcript()])

    done = demur.answer(waiting.case, "me", APPROVE)
    assert words in done.failures[0].reason
    assert any("may not be independent" in warning for warning in done.warnings)


def test_a_call_that_timed_out_still_counts_against_the_budget_after_a_wait(tmp_path):
    over = threading.Event()

    def hang(call):
        over.wait(30)
        return APPROVE

    with ModelServer(hang) as server:
        # One call's worst case is $1.60.
        seat = served(server, "a", price={"input": 0, "output": 100}, timeout=0.05)
        config = write_config(tmp_path, {"a": seat, "me": EXTERNAL})
        try:
            case = demur.review(text=WORK, config=config, max_cost=1.7).case
            done = demur.answer(case, "me", finds(claim(BUG, "pay.py")))
        finally:
            over.set()
    causes = {each.turn: each.cause for each in done.failures}
    assert causes == {"part-1/review/a": "timeout", "part-1/cross/a": "budget"}


def test_a_command_seat_does_not_work_in_the_users_tree(repo, tmp_path):
    repo.commit({"pay.py": WORK})
    seat = CommandSeat(tmp_path, "a")
    demur.review("pay.py", config=write_config(tmp_path, {"a": seat.settings}), rounds=0)
    (request,) = seat.requests
    assert not Path(request["cwd"]).is_relative_to(repo.root.resolve())
