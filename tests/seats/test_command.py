import asyncio
import json
import sys
from pathlib import Path

import pytest

from demur.errors import DemurError
from demur.seats.command import CommandSeat
from demur.seats.seat import Request, SeatError, SeatSettings

REQUEST = Request("case", "turn", "b", "review", "system", "matériel ", "task", {}, 100)
KEY = "q7Zr" + "81xKw0pLm"


def ask(script, **settings):
    command = (sys.executable, "-c", "import os, sys\n" + script)
    seat = CommandSeat("b", SeatSettings(command=command, **settings), ["MINE", "THEIRS"])
    return asyncio.run(seat.ask(REQUEST)).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_request_goes_in_and_the_reply_comes_out(encoding):
    reply = ask(f"sys.stdout.buffer.write(sys.stdin.read().encode({encoding!r}))")
    assert json.loads(reply) == REQUEST.as_json()


def test_it_runs_in_an_empty_folder_with_only_its_own_keys(monkeypatch):
    for name in ("MINE", "THEIRS", "PASSED_TOKEN", "OTHER_TOKEN"):
        monkeypatch.setenv(name, KEY)
    # The caller's folder must not be empty too.
    Path("the-callers.txt").touch()
    script = f"print(os.listdir(), sorted(n for n, v in os.environ.items() if v == {KEY!r}))"
    assert ask(script, api_key_env="MINE", pass_env=("PASSED_TOKEN",)) == "[] ['MINE', 'PASSED_TOKEN']\n"


def test_a_failure_carries_the_last_words_without_the_key(monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    with pytest.raises(SeatError, match=r"exit 1.*refused \[masked secret\]"):
        ask("print('{}'); sys.exit('refused ' + os.environ['MINE'])", api_key_env="MINE")


def test_an_endless_reply_is_stopped():
    with pytest.raises(SeatError) as caught:
        ask("while True: print('x' * 100_000)")
    assert caught.value.cause == "too_large"


def test_a_missing_program_is_refused_before_any_call():
    with pytest.raises(DemurError, match="seat b: no-such-reviewer is not on PATH"):
        CommandSeat("b", SeatSettings(command=("no-such-reviewer",)), [])


def test_a_mistyped_script_is_named_as_it_was_written():
    seat = CommandSeat("b", SeatSettings(command=(sys.executable, "revewer.py")))
    with pytest.raises(SeatError, match=r"There is no revewer\.py beside the config"):
        asyncio.run(seat.ask(REQUEST))
