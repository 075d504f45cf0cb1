"""What doctor finds before a first review, and that following its advice removes the fault."""

import asyncio
import socket
import threading

import pytest
from support.agents import StandIn, ask, seat_for

from demur.features.setup import doctor
from demur.seats.health import check_seat
from demur.seats.seat import SeatError
from demur.system.sandbox import run

LOGGED_IN = (0, '{"loggedIn": true}', "")


def check(model, **settings):
    return asyncio.run(check_seat(seat_for(model, **settings), ()))


def test_a_cloud_login_reaches_only_the_seat_that_uses_that_cloud(monkeypatch):
    for name in ("claude", "codex"):
        StandIn(name, monkeypatch)
    logins = {"AWS_BEARER_TOKEN_BEDROCK", "AZURE_CLIENT_SECRET", "OPENAI_API_KEY"}
    for name in logins:
        monkeypatch.setenv(name, "made-up")
    assert logins & seat_for("claude").environment.keys() == set()
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    assert logins & seat_for("claude").environment.keys() == {"AWS_BEARER_TOKEN_BEDROCK"}
    assert logins & seat_for("codex").environment.keys() == set()


def test_a_bad_certificate_file_and_a_dead_proxy_are_named(tmp_path, monkeypatch):
    StandIn("claude", monkeypatch, status=LOGGED_IN)
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "gone.pem"))
    assert "gone.pem" in check("claude").detail
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert check("claude", base_url=f"http://{address}").detail == "cannot reach 127.0.0.1"
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:word@{address}")
        assert "HTTPS_PROXY" in check("claude").fix
    monkeypatch.delenv("HTTPS_PROXY")
    assert check("claude").state == "ok"


def test_a_retired_model_is_wrong(monkeypatch):
    StandIn("claude", monkeypatch, status=LOGGED_IN)
    assert "retired on 2024-11-06" in check("claude:claude-1.0").detail


def test_a_withheld_key_is_named_with_the_setting_that_passes_it(monkeypatch):
    StandIn("codex", monkeypatch, status=(1, "", "Not logged in"))
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    assert 'api_key_env = "OPENAI_API_KEY"' in check("codex").fix
    assert check("codex", api_key_env="OPENAI_API_KEY").state == "ok"


def test_codex_does_not_start_while_the_global_instructions_hold_a_secret(home, monkeypatch):
    codex = StandIn("codex", monkeypatch)
    (home / ".codex").mkdir()
    (home / ".codex/AGENTS.md").write_text("Use ghp_" + "a1B2c3D4e5" * 4)
    with pytest.raises(SeatError, match="Move the secret"):
        ask("codex")
    assert codex.turns == []
    (home / ".codex/AGENTS.md").write_text("Be brief.")
    assert check("codex").state == "note"


def test_doctor_leaves_a_stuck_probe_behind(tmp_path, monkeypatch):
    stuck = threading.Event()
    monkeypatch.setattr(doctor, "MACHINE", {"git": lambda _: stuck.wait()})
    monkeypatch.setattr(doctor, "PROBE_SECONDS", 0.1)
    line = asyncio.run(doctor.diagnose(tmp_path))[0]
    stuck.set()
    assert (line.state, line.detail) == ("wrong", "no answer within 0.1 s")


def test_apparmor_advice_is_given_only_where_it_restricts(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "APPARMOR_SWITCH", tmp_path / "switch")
    assert "apparmor_parser" not in run.advise_on_bubblewrap()
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr(run, "APPARMOR_PROFILE", tmp_path / "profile")
    assert "sudo cp " in run.advise_on_bubblewrap()
    (tmp_path / "profile").touch()
    advice = run.advise_on_bubblewrap()
    assert ("sudo cp " in advice, advice.endswith(f"-r {tmp_path}/profile")) == (False, True)
