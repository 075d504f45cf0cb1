"""What every agent seat does, shown with stand-ins for Claude Code and Codex."""

import asyncio
import json
import os
import signal
from pathlib import Path

import pytest
from support.agents import StandIn, ask, printed, request, seat_for
from support.command_line import demur, ended, eventually, started

from demur.errors import DemurError
from demur.seats.seat import SeatError

SECRET = "ghp_" + "a1B2c3D4e5" * 4
APPROVE = '{"verdict": "approve", "claims": []}'
VARIABLES = {
    "ANTHROPIC_API_KEY": "anthropic-key",
    "ANTHROPIC_AUTH_TOKEN": "gateway-token",
    "OPENAI_API_KEY": "openai-key",
    "CODEX_API_KEY": "codex-key",
    "GITHUB_TOKEN": "github-token",
    "CLAUDE_CODE_OAUTH_TOKEN": "claude-login",
    "CLAUDE_CONFIG_DIR": "/claude",
    "CODEX_HOME": "/codex",
}


def claude_says(text):
    return printed({"type": "result", "is_error": False, "result": text})


def codex_says(text):
    message = {"type": "item.completed", "item": {"type": "agent_message", "text": text}}
    return printed(message, {"type": "turn.completed"})


@pytest.fixture
def claude(monkeypatch):
    return StandIn("claude", monkeypatch, claude_says(APPROVE))


@pytest.fixture
def codex(monkeypatch):
    return StandIn("codex", monkeypatch, codex_says(APPROVE))


def copies():
    return list(Path(os.environ["TMPDIR"]).glob("demur-copy-*"))


def review(*arguments):
    return demur("review", *arguments, "--seat", "claude", "--seat", "codex", "--format", "json")


def test_each_seat_reads_its_own_copy_without_secrets_orders_or_a_way_out(repo, tmp_path, claude, codex):
    (tmp_path / "private.txt").write_text("private")
    links = {
        "out": tmp_path / "private.txt",
        "up": "../lock",
        "chain": "out",
        "in": "shop.py",
        "loop": "loop",
    }
    for name, target in links.items():
        (repo.root / name).symlink_to(target)
    orders = {"sub/Agents.md": "orders", "sub/Agents.md.inert": "other", ".claude/settings.json": "{}"}
    repo.commit({"shop.py": "refund(1)\n", ".gitignore": ".env\n", **orders})
    repo.write({"pay.py": f'KEY = "{SECRET}"\n', "wide.txt": f"{SECRET}\n".encode("utf-16"), ".env": "A=1"})

    assert review("--uncommitted").code == 0

    (first,), (second,) = claude.turns, codex.turns
    assert len({first["cwd"], second["cwd"], str(repo.root)}) == 3
    for files in first["files"], second["files"]:
        assert files["shop.py"] == files["in"] == "refund(1)\n"
        assert (files["pay.py"], files["wide.txt"]) == ('KEY = "[masked secret]"\n', "[masked secret]\n")
        assert (files["out"], files["up"]) == (str(links["out"]), "../lock")
        assert "private" not in files.values()
        assert (files["sub/Agents.md.inert.inert"], files["sub/Agents.md.inert"]) == ("orders", "other")
        assert not {".env", "sub/Agents.md"} & files.keys()
    assert ".claude.inert/settings.json" in first["files"]
    assert SECRET in (repo.root / "pay.py").read_text()
    assert copies() == []


def test_files_that_the_change_does_not_touch_are_filtered_too(repo, claude, codex):
    (repo.root / "alias").symlink_to(".env")
    (repo.root / "remote").symlink_to(f"/mnt/{SECRET}")
    word = "plumorchard"
    repo.commit({
        ".env": f"MAIL={word}\n",
        "deploy/.env.production": f"MAIL={word}\n".encode("utf-16"),
        "id_rsa": f"{word}\n",
        "keys.jks": b"\xfe\xed\xfe\xed\0\0\0\2" + word.encode(),
        "dump.sql": f"-- {word}\n" * 200_000,
        "old.py": f"login({SECRET!r})\n",
        "a.py": "a = 1\n",
    })  # fmt: skip
    repo.write({"a.py": "a = 2\n"})
    assert review("--uncommitted").code == 0
    for turn in claude.turns[0], codex.turns[0]:
        files = turn["files"]
        assert files[".env"] == files["alias"] == files["deploy/.env.production"] == "MAIL=[masked secret]\n"
        assert (
            files["keys.jks"]
            == files["dump.sql"]
            == "This file is binary or over 2 MB, so it cannot be read.\n"
        )
        assert [secret for secret in (word, SECRET) if secret in json.dumps(files)] == []
        assert files["a.py"] == "a = 2\n"


def test_a_document_under_review_is_masked_in_the_copy_though_it_is_committed(repo, claude, codex):
    repo.commit({"plan.md": f"Log in with {SECRET}\n"})
    assert review("plan.md").code == 0
    assert codex.turns[0]["files"] == {"plan.md": "Log in with [masked secret]\n"}


def test_a_patch_under_review_is_masked_where_it_lies(repo, claude, codex):
    repo.commit({"a.py": "a = 1\n"})
    repo.write({"fix.patch": f"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a = 1\n+a = '{SECRET}'\n"})
    assert review("fix.patch").code == 0
    assert codex.turns[0]["files"]["a.py"] == "a = '[masked secret]'\n"
    assert SECRET not in json.dumps(codex.turns)


def test_an_interrupt_leaves_no_copy(repo, tmp_path, claude, codex):
    claude.path.write_text(f"#!/bin/sh\necho > {tmp_path}/working\nsleep 600\n")
    repo.commit({"a.py": "a = 1\n"})
    with started("review", "a.py", "--seat", "claude", "--seat", "codex") as child:
        eventually((tmp_path / "working").exists)
        assert copies()
        child.send_signal(signal.SIGINT)
        assert (ended(child).code, copies()) == (130, [])


def test_turns_share_one_empty_folder_when_there_is_no_repository(claude):
    async def thrice(seat):
        await asyncio.gather(*(seat.ask(request()) for _ in range(3)))
        assert len(copies()) == 1
        await seat.close()

    asyncio.run(thrice(seat_for("claude")))
    assert len({turn["cwd"] for turn in claude.turns}) == 1
    assert (claude.turns[0]["files"], copies()) == ({}, [])


def test_a_seat_that_hangs_times_out_and_leaves_no_copy(repo, claude, codex):
    claude.path.write_text("#!/bin/sh\nsleep 600\n")
    repo.commit({"a.py": "a = 1\n"})
    repo.write({"a.py": "a = 2\n"})
    config = repo.root.parent / "slow.toml"
    config.write_text('[seats.slow]\nmodel = "claude"\ntimeout = 0.3\n')
    ran = demur("review", "--uncommitted", "--config", config, "--seat", "slow", "--seat", "codex")
    assert (ran.code, copies()) == (3, [])
    assert "no answer within 0.3 s" in ran.out


def test_a_seat_gets_its_own_login_and_no_key(claude, codex, monkeypatch):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    ask("claude")
    ask("codex")
    assert VARIABLES.keys() & claude.turns[0]["env"] == {"CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR"}
    assert VARIABLES.keys() & codex.turns[0]["env"] == {"CODEX_HOME"}
    assert codex.turns[0]["env"]["DEMUR_SEAT"] == "1"


def test_a_key_that_the_seat_names_arrives_where_the_program_looks(codex, monkeypatch):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    ask("codex", api_key_env="OPENAI_API_KEY", pass_env=["GITHUB_TOKEN"])
    given = codex.turns[0]["env"]
    assert (given["CODEX_API_KEY"], given["GITHUB_TOKEN"]) == ("openai-key", "github-token")


def test_a_missing_program_is_bad_usage_and_names_the_install_command(repo, claude):
    repo.commit({"a.py": "a = 1\n"})
    ran = review("a.py")
    assert (ran.code, claude.turns) == (2, [])
    assert "npm install -g @openai/codex" in ran.err


@pytest.mark.parametrize(
    ("model", "settings", "words"),
    [
        ("claude:--tools=Bash", {}, "not a model's name"),
        ("claude", {"base_url": "localhost"}, "not an http"),
        ("claude", {"api_key_env": "UNSET_KEY"}, "UNSET_KEY is not set"),
    ],
)
def test_bad_settings_are_refused_before_any_turn(model, settings, words, claude):
    with pytest.raises(DemurError, match=words):
        seat_for(model, **settings)


def test_the_lab_is_the_makers_unless_the_model_or_the_user_names_another(claude, codex):
    seats = [
        seat_for("claude:opus[1m]"),
        seat_for("Codex"),
        seat_for("claude:glm-5"),
        seat_for("codex", lab="x"),
    ]
    assert [seat.lab for seat in seats] == ["anthropic", "openai", "zai", "x"]


def test_the_sandbox_of_codex_is_told_before_anything_starts(claude, monkeypatch):
    monkeypatch.setenv("CODEX_SANDBOX_NETWORK_DISABLED", "1")
    with pytest.raises(SeatError, match="demur install codex") as raised:
        ask("claude")
    assert (raised.value.cause, claude.turns) == ("unreachable", [])


def test_a_missing_interpreter_fails_the_login_check_as_it_fails_a_turn(claude):
    claude.path.write_text("#!/usr/bin/env node\n")
    with pytest.raises(SeatError, match="interpreter") as checked:
        asyncio.run(seat_for("claude").login())
    with pytest.raises(SeatError) as asked:
        ask("claude")
    assert str(checked.value) == str(asked.value)


@pytest.mark.parametrize("name", ["claude", "codex"])
@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        ((0, "Welcome!\n{not json\n", ""), "error"),
        ((1, "", f"panic with {SECRET}"), "error"),
        ((1, "", "error: unknown option '--safe-mode'\n"), "unknown_flag"),
        ((2, "", "error: unexpected argument '--ephemeral' found\n"), "unknown_flag"),
        ((1, "", "Error: Unknown feature flag: hooks\n"), "unknown_flag"),
    ],
)
def test_output_without_a_result_is_never_an_answer(name, turn, cause, monkeypatch):
    StandIn(name, monkeypatch, turn)
    with pytest.raises(SeatError) as raised:
        ask(name)
    assert raised.value.cause == cause
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(("name", "says"), [("claude", claude_says), ("codex", codex_says)])
def test_a_finding_about_limits_and_logins_is_an_ordinary_reply(name, says, monkeypatch):
    finding = json.dumps({"reason": "Not logged in: 429 rate limit, usage limit, unknown option"})
    StandIn(name, monkeypatch, says(finding))
    assert ask(name).text == finding
