"""A scripted ACP agent as a seat, in the real sandbox."""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from support.agents import ask, request, seat_for
from support.command_line import demur
from support.seats import write_config

from demur.seats.health import check_seat
from demur.seats.seat import SeatError

AGENT = str(Path(__file__).parents[1] / "support" / "acp_agent.py")
BWRAP = shutil.which("bwrap")
SECRET = "ghp_" + "a1B2c3D4e5" * 4


def agent(**plan):
    return {"command": [sys.executable, AGENT, json.dumps(plan)], "acp": True}


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    if not BWRAP:
        pytest.skip("bubblewrap is not installed")
    (tmp_path / "bwrap-bin").mkdir()
    (tmp_path / "bwrap-bin/bwrap").symlink_to(BWRAP)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bwrap-bin'}{os.pathsep}{os.environ['PATH']}")


def test_the_client_serves_only_the_copy_and_refuses_the_rest(tmp_path):
    private = tmp_path / "private.txt"
    private.write_text("private")
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
    requests = [
        ("fs/read_text_file", {"path": str(private)}),
        ("fs/read_text_file", {"path": "../lock"}),
        ("fs/write_text_file", {"path": str(private), "content": "x"}),
        ("terminal/create", {"command": "true"}),
        ("session/request_permission", {"toolCall": {"toolCallId": "t"}, "options": options}),
    ]
    seen = json.loads(ask(None, **agent(requests=requests), sandbox=False, effort="low").text)
    assert seen["answers"] == [None] * 4 + [{"outcome": {"outcome": "selected", "optionId": "reject_once"}}]
    assert (private.read_text(), seen["effort"]) == ("private", "low")


def test_its_own_tools_reach_only_the_masked_copy(sandbox, repo, home, tmp_path, monkeypatch):
    repo.commit({"a.py": "x = 1\n", "keys.py": f'# first\nLOGIN = "{SECRET}"\n'})
    repo.write({"a.py": "x = 2\n"})
    (home / "private.txt").write_text("private words")
    (home / "login").mkdir()
    monkeypatch.setenv("OPENAI_API_KEY", "the-key-of-another-seat")
    shell = (
        f"echo x > {repo.root}/a.py; echo x > a.py; "
        f"/bin/cat a.py keys.py {repo.root}/keys.py {home}/private.txt > {home}/login/seen; "
        f"/usr/bin/env >> {home}/login/seen"
    )
    settings = agent(shell=shell, reply={"verdict": "approve", "claims": []}) | {"pass_files": ["~/login"]}
    config = write_config(tmp_path / "panel", {"a": settings})
    ran = demur("review", "--uncommitted", "--config", config, "--rounds", "0", "--format", "json")
    assert (ran.code, ran.json["failures"]) == (0, [])
    seen = (home / "login/seen").read_text()
    assert seen.startswith("x = 2\n# first\nLOGIN")
    assert [text for text in (SECRET, "private words", "another-seat") if text in seen] == []
    assert (repo.root / "a.py").read_text() == "x = 2\n"


def test_a_file_of_the_copy_is_served_by_line():
    requests = [("fs/read_text_file", {"path": "a.txt", "line": 2, "limit": 1})]

    async def read(seat):
        ((await seat._copies.get(None)) / "a.txt").write_text("1\n2\n3\n")
        try:
            return await seat.ask(request())
        finally:
            await seat.close()

    answer = asyncio.run(read(seat_for(None, **agent(requests=requests), sandbox=False)))
    assert json.loads(answer.text)["answers"] == [{"content": "2\n"}]


def test_without_a_sandbox_it_does_not_start_until_the_advice_is_followed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SeatError, match="sandbox = false"):
        ask(None, **agent(reply="done"))
    assert ask(None, **agent(reply="done"), sandbox=False).text == '"done"'


def test_doctor_finds_a_missing_login_and_its_advice_works(sandbox, monkeypatch):
    monkeypatch.setenv("MY_KEY", "a-made-up-key")
    health = asyncio.run(check_seat(seat_for(None, **agent(key="MY_KEY")), ()))
    assert (health.state, "api_key_env" in health.fix) == ("wrong", True)
    assert (
        asyncio.run(check_seat(seat_for(None, **agent(key="MY_KEY"), api_key_env="MY_KEY"), ())).state == "ok"
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (agent(stop="refusal"), "stopped early"),
        (agent(stop=7), "does not follow ACP"),
        (agent(shell="kill $PPID"), "ended with no reply"),
        ({"command": [sys.executable, "-c", "print(1)"], "acp": True}, "ACP mode"),
    ],
)
def test_an_unfinished_turn_is_a_failure(settings, words):
    with pytest.raises(SeatError, match=words):
        ask(None, **settings, sandbox=False)


def tokens(sent, written, **more):
    return {"inputTokens": sent, "outputTokens": written, "totalTokens": sent + written, **more}


CALL = {"sessionUpdate": "token_usage", "usage": tokens(100, 10, cachedReadTokens=40), "model": "m"}
TOTAL = {"sessionUpdate": "usage_update", "used": 5, "size": 9, "cumulativeUsage": tokens(700, 70)}
APART = {"cachedReadTokens": 200, "thoughtTokens": 30}


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ({}, (None, None, False)),
        ({"updates": [CALL, CALL], "result": {"usage": tokens(1, 1)}}, (200, 20, False)),
        ({"updates": [CALL, TOTAL, TOTAL]}, (700, 70, False)),
        ({"result": {"usage": tokens(1000, 70, **APART), "_meta": {"quota": {}}}}, (1000, 100, False)),
        ({"result": {"usage": tokens(800, 70, **APART, totalTokens=1100)}}, (1000, 100, True)),
        ({"result": {"usage": {"totalTokens": "many"}}}, (None, None, False)),
    ],
    ids=["none", "each call", "running total", "Gemini CLI", "OpenCode", "malformed"],
)
def test_reported_tokens_are_counted_once(plan, expected):
    answer = ask(None, **agent(**plan), sandbox=False)
    assert (answer.input_tokens, answer.output_tokens, answer.estimated) == expected


@pytest.mark.parametrize(
    ("amount", "currency", "settings", "cost"),
    [
        (0.25, "USD", {}, 0.25),
        (0.25, "credits", {}, None),
        (0, "USD", {}, None),
        (-1, "USD", {}, None),
        (0.25, "USD", {"price": {"input": 1, "output": 1}}, None),
    ],
)
def test_a_cost_in_dollars_is_taken_unless_the_seat_has_a_price(amount, currency, settings, cost):
    updates = [TOTAL | {"cost": {"amount": amount, "currency": currency}}]
    assert ask(None, **agent(updates=updates), sandbox=False, **settings).cost == cost


@pytest.mark.parametrize(
    ("code", "message", "starts", "cause"),
    [
        (429, "Try again later.", 3, None),
        (-32603, "Internal error: Overloaded", 3, None),
        (429, "You exceeded your daily quota.", 1, "usage_limit"),
        (400, "prompt is too long", 1, "too_large"),
        (401, "No.", 1, "not_logged_in"),
        (-32603, "Internal error", 1, "error"),
    ],
)
def test_only_an_error_that_may_pass_is_tried_again(code, message, starts, cause, tmp_path, monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    errors, found = [{"code": code, "message": message}] * 2, None
    try:
        ask(None, **agent(errors=errors, starts=str(tmp_path / "starts")), sandbox=False)
    except SeatError as error:
        found = error.cause
    assert (len((tmp_path / "starts").read_text()), found) == (starts, cause)


@pytest.mark.parametrize(("works_first", "starts", "code"), [(False, 3, 0), (True, 1, 3)])
def test_only_an_attempt_in_which_a_model_ran_uses_the_budget(
    works_first, starts, code, tmp_path, monkeypatch
):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    plan = {"errors": [{"code": 529, "message": "Busy"}] * 2, "starts": str(tmp_path / "starts")}
    seat = agent(**plan, works_first=works_first, reply={"verdict": "approve", "claims": []})
    seat |= {"sandbox": False, "price": {"input": 0, "output": 1000}, "max_output_tokens": 1000}
    config = write_config(tmp_path, {"a": seat})
    ran = demur("review", "-", "--config", config, "--rounds", "0", "--max-cost", "1.5", stdin="A plan.\n")
    assert (len((tmp_path / "starts").read_text()), ran.code) == (starts, code)
    assert ("--max-cost" in ran.out) == works_first


def test_cancelling_a_turn_ends_the_agent(tmp_path):
    started = tmp_path / "pid"

    async def cancel(seat):
        turn = asyncio.ensure_future(seat.ask(request()))
        while not (turn.done() or (started.exists() and started.read_text())):
            await asyncio.sleep(0.02)
        turn.cancel()
        await asyncio.wait([turn])
        await seat.close()
        assert turn.cancelled()

    asyncio.run(
        cancel(seat_for(None, **agent(shell=f"echo $PPID > {started}; /bin/sleep 600"), sandbox=False))
    )
    with pytest.raises(ProcessLookupError):
        os.kill(int(started.read_text()), 0)
