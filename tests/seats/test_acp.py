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
