import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.command_line import demur

from demur.seats.local import MODELS, cached_path

pytestmark = pytest.mark.integration

KEY = "a-made-up-key-0123456789"


def seat(own, **settings):
    own.write_text("[seats.a]\n" + "".join(f"{key} = {json.dumps(each)}\n" for key, each in settings.items()))


def lines(*arguments):
    ran = demur("doctor", "--format", "json", *arguments)
    found = {line["name"]: line for line in ran.json["lines"]}
    assert ran.code == any(line["state"] == "wrong" for line in found.values()) == (not ran.json["ok"])
    assert KEY not in ran.out + ran.err
    return found


def test_a_new_machine_is_sent_to_init():
    ran = demur("doctor")
    assert ran.code == 1
    assert "demur init" in ran.out


def test_missing_git_and_a_broken_config_are_both_reported(own, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    own.write_text("pannel = []")
    assert {name: line["state"] for name, line in lines().items()} == {
        "git": "wrong",
        "sandbox": "note",
        "config": "wrong",
    }


def test_each_cli_is_checked_whatever_is_wrong_with_the_others(own, install):
    install("claude")
    install("codex", logged_in=False)
    own.write_text('panel = ["claude", "codex", "gemini", "nobody"]')
    found = lines()
    states = [found[f"seat {name}"]["state"] for name in ("claude", "codex", "gemini", "nobody")]
    assert states == ["ok", "wrong", "wrong", "wrong"]
    assert "codex login" in found["seat codex"]["fix"]
    assert list(lines("--seat", "claude")) == ["git", "sandbox", "config", "seat claude"]


def test_a_panel_from_one_lab_gets_a_note(own, install):
    install("claude")
    own.write_text('panel = ["claude:opus", "claude:sonnet"]')
    assert "all from anthropic" in lines()["panel"]["detail"]


@pytest.mark.parametrize(
    "text",
    ["#!/no/such/python\n", "#!/usr/bin/env no-such-node\n", "#!/bin/sh\r\ntrue\r\n", "no first line\n"],
)
def test_doctor_and_a_real_run_agree_on_a_program_that_cannot_start(own, program, text):
    seat(own, command=[str(program("reviewer", text))])
    line = lines()["seat a"]
    Path("plan.md").write_text("A plan.\n")
    ran = demur("review", "plan.md", "--seat", "a", "--rounds", "0", "--format", "json")
    assert line["state"] == "wrong"
    assert line["detail"] in ran.out + ran.err


@pytest.mark.parametrize("command", [["sh", "-c", "no-such-program"], [sys.executable, "gone.py"]])
def test_a_wrapper_around_something_missing_is_wrong(own, command):
    seat(own, command=command)
    assert lines()["seat a"]["state"] == "wrong"


def test_a_command_gets_no_request_and_no_key(own, tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    got = tmp_path / "got"
    seat(own, command=["sh", "-c", f'{{ cat; echo "key=$MINE"; }} > {got}; exit 1'], api_key_env="MINE")
    assert (lines()["seat a"]["state"], got.read_text()) == ("ok", "key=\n")


def test_a_command_from_an_untrusted_project_is_not_started(repo, tmp_path):
    mark = tmp_path / "ran"
    repo.write({"demur.toml": f'panel = ["a"]\n[seats.a]\ncommand = ["sh", "-c", "echo > {mark}"]\n'})
    assert "demur trust" in lines()["panel"]["fix"]
    assert not mark.exists()


@pytest.mark.parametrize(
    ("model", "path", "page", "state", "words"),
    [
        ("openai:m-1", "/v1/models", {"data": [{"id": "m-1"}]}, "ok", "MINE"),
        ("openai:m-2", "/v1/models", {"data": [{"id": "m-1"}]}, "wrong", "Did you mean m-1"),
        ("openai:m", "/v1/models", (401, {"error": f"bad key {KEY}"}), "wrong", "Check the key in MINE"),
        ("openai:m", "/v1/models", (403, {"error": "Missing scopes: api.model.read"}), "note", "untested"),
        ("anthropic:m", "/v1/models", {"data": [{"id": "m-20260101"}]}, "ok", "MINE"),
        ("openrouter:v/m", "/v1/key", (401, {}), "wrong", "Check the key"),
        ("ollama:m", "/v1/models", {"data": None}, "wrong", "ollama pull m"),
        ("ollama:m", "/v1/models", {"data": [{"id": "m:latest"}]}, "ok", ""),
        ("openai-compatible:m", "/other", {}, "note", "untested"),
    ],
)
def test_an_api_seat_is_checked_by_its_free_listing(
    own, server, monkeypatch, model, path, page, state, words
):
    monkeypatch.setenv("MINE", KEY)
    server.pages[path] = page
    seat(own, model=model, base_url=server.url + "/v1", api_key_env="MINE")
    line = lines()["seat a"]
    assert line["state"] == state
    assert words in line["detail"] + line["fix"]
    [(_, headers)] = server.seen
    assert KEY in str(headers)


def test_a_missing_key_is_named_and_nothing_is_sent(own, server):
    seat(own, model="openai:m", base_url=server.url)
    assert (lines()["seat a"]["fix"], server.seen) == ("Run: export OPENAI_API_KEY=YOUR_KEY", [])


def test_embedded_weights_are_looked_for_and_never_fetched():
    pytest.importorskip("xllamacpp")
    path = cached_path(MODELS["qwen"])
    assert "downloads 4.7 GB" in lines("--seat", "local")["seat local:qwen"]["detail"]
    assert not path.parent.exists()
    path.parent.mkdir(parents=True)
    path.write_bytes(b"GGUF")
    assert lines("--seat", "local")["seat local:qwen"]["state"] == "ok"


def test_a_long_command_stays_on_one_line_for_the_shell(program, tmp_path, monkeypatch):
    program("bwrap", "#!/bin/sh\nexit 1\n")
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr("demur.system.sandbox.run.APPARMOR_SWITCH", tmp_path / "switch")
    [line] = [line.strip() for line in demur("doctor").out.splitlines() if "sudo" in line]
    assert (line.startswith("sudo apt-get update && "), line.endswith("userns-restrict")) == (True, True)
    assert subprocess.run(["sh", "-n", "-c", line], check=False).returncode == 0
