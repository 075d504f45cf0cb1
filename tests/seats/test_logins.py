"""A gateway's token and a proxy's login reach no record, no report and no other seat."""

import json
from pathlib import Path

from support.command_line import stored_bytes
from support.model_server import ModelServer, Reply
from support.seats import CommandSeat, served, write_config

import demur

TOKEN = "Zx9/Qw8" + "+Lm7Rt6Yu5Io4Pa3"
PASSWORD = "Kq7vB2" + "xW9mT4"


def test_a_headers_token_and_the_login_of_a_proxy_with_no_scheme_stay_secret(monkeypatch):
    monkeypatch.setenv("GATEWAY", f"Bearer {TOKEN}")
    monkeypatch.setenv("HTTPS_PROXY", f"bob:{PASSWORD}@127.0.0.1:9")
    echo = json.dumps({"error": {"message": f"{TOKEN} has expired"}}).replace("/", "\\/")
    other = CommandSeat(Path.home(), "b")
    with ModelServer(lambda _: Reply(status=401, body=echo.encode())) as server:
        seats = {"a": served(server, "a", headers={"x-gateway": "GATEWAY"}), "b": other.settings}
        outcome = demur.review(text=f"Try {TOKEN} or {PASSWORD}.\n", config=write_config(Path.home(), seats))
    assert "[key] has expired" in outcome.failures[0].reason
    seen = json.dumps(other.requests[0]) + stored_bytes().decode(errors="replace")
    assert (TOKEN in seen, PASSWORD in seen) == (False, False)


def test_a_proxy_that_wants_a_login_is_named():
    with ModelServer(lambda _: Reply(status=407)) as server:
        config = write_config(Path.home(), {"a": served(server, "a")})
        [failure] = demur.review(text="A plan.\n", config=config, rounds=0).failures
    assert (failure.cause, "login in HTTP_PROXY" in failure.reason) == ("unreachable", True)
