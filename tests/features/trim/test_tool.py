"""`/improve-claude-md`: what is installed, and which conversation its tool reads."""

import json
import os
import re
import sqlite3
import sys
import time
from contextlib import ExitStack, closing

import pytest
from mcp import Client, StdioServerParameters
from support.command_line import demur
from support.seats import CommandSeat, write_config

from demur.errors import DemurError
from demur.features.trim.tool import Caller
from demur.features.trim.transcripts.sessions import load_conversation

pytestmark = pytest.mark.integration


@pytest.fixture
def anyio_backend():
    return "asyncio"


def saved(path, written, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    os.utime(path, (written, written))
    return path


def claude_session(home, root, name, written, text):
    row = {"type": "user", "cwd": str(root), "sessionId": name, "uuid": name}
    path = home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(root)) / f"{name}.jsonl"
    return saved(path, written, {**row, "message": {"role": "user", "content": text}})


@pytest.mark.anyio
async def test_the_tool_reads_its_caller_not_the_newest_session_nor_the_servers_first(repo, home, tmp_path):
    repo.commit({"CLAUDE.md": "- One.\n- Two.\n"})
    for written, name in enumerate(("cleared", "calling", "newest"), 1):
        claude_session(home, repo.root, name, written, f"Said in {name}")
    cut = {
        "action": "remove",
        "old": "- Two.",
        "new": "",
        "priority": "high",
        "reason": "Stale.",
        "messages": [],
    }
    a = CommandSeat(tmp_path, "a", {"proposals": {"proposals": [cut]}})
    b = CommandSeat(
        tmp_path, "b", {"critique": {"rulings": [{"proposal": "P1", "ruling": "accept", "reason": "Yes."}]}}
    )
    config = write_config(tmp_path / "config", {"a": a.settings, "b": b.settings})
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "demur", "mcp", "--config", str(config)],
        env={**os.environ, "CLAUDE_CODE_SESSION_ID": "cleared"},
    )
    async with Client(server) as client:
        text = (await client.call_tool("trim", {"session": "calling"})).content[0].text
        by_meta = await client.call_tool(
            "trim", {"session": "${CLAUDE_SESSION_ID}"}, meta={"threadId": "calling"}
        )
    assert "calling.jsonl" in text
    assert "calling.jsonl" in by_meta.content[0].text
    assert re.findall(r"Said in \w+", a.requests[0]["prompt"]) == ["Said in calling"]
    assert "Only when the user has seen it and chosen" in text
    assert not repo.git("status", "--porcelain")


def test_without_an_id_the_session_that_holds_the_call_or_the_command_is_read(repo, home):
    calling = claude_session(home, repo.root, "one", 1, "toolu_7")
    asking = claude_session(home, repo.root, "two", time.time(), "/improve-claude-md")
    claude_session(home, repo.root, "three", time.time(), "Something else")
    assert Caller("claude", "", "toolu_7").transcript(repo.root, ExitStack()) == calling
    assert Caller("claude", "", "").transcript(repo.root, ExitStack()) == asking
    for lost in (Caller("gemini", "", ""), Caller("claude", "gone", ""), Caller("opencode", "", "")):
        with pytest.raises(DemurError, match="was not found"):
            lost.transcript(repo.root, ExitStack())


def test_no_session_is_read_on_a_guess(repo, home):
    def assert_refused(host):
        with pytest.raises(DemurError, match="was not found"):
            Caller(host, "", "").transcript(repo.root, ExitStack())

    claude_session(home, repo.root, "old", 1, "/improve-claude-md")
    assert_refused("claude")
    active = claude_session(home, repo.root, "one", time.time(), "/improve-claude-md")
    assert Caller("claude", "", "").transcript(repo.root, ExitStack()) == active
    assert_refused("")
    claude_session(home, repo.root, "two", time.time(), "/improve-claude-md")
    assert_refused("claude")


def test_opencodes_calling_session_is_read_from_its_database_and_no_copy_stays(repo, home, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(home))
    (home / "opencode").mkdir()
    with closing(sqlite3.connect(home / "opencode/opencode.db")) as base, base:
        base.execute("CREATE TABLE session (id, directory, time_updated)")
        base.execute("CREATE TABLE message (id, session_id, time_created, data)")
        base.execute("CREATE TABLE part (id, message_id, session_id, data)")
        for written, (name, status) in enumerate({"calling": "running", "newer": "completed"}.items()):
            base.execute("INSERT INTO session VALUES (?, ?, ?)", [name, str(repo.root), written])
            base.execute("INSERT INTO message VALUES (?, ?, 1, ?)", [name, name, '{"role": "assistant"}'])
            parts = [
                {"type": "text", "text": name},
                {"type": "tool", "tool": "demur_trim", "state": {"status": status}},
            ]
            for number, part in enumerate(parts):
                base.execute("INSERT INTO part VALUES (?, ?, ?, ?)", [number, name, name, json.dumps(part)])
    with ExitStack() as stack:
        path = Caller("opencode", "", "").transcript(repo.root, stack)
        assert load_conversation(repo.root, path).messages[0].text == "calling"
    assert not path.exists()


@pytest.mark.parametrize(
    ("host", "file"),
    [
        ("claude", ".claude/skills/improve-claude-md/SKILL.md"),
        ("codex", ".codex/skills/improve-claude-md/SKILL.md"),
        ("gemini", ".gemini/commands/improve-claude-md.toml"),
        ("opencode", ".config/opencode/commands/improve-claude-md.md"),
    ],
)
def test_each_host_gets_the_command_under_its_own_name_and_loses_it_on_removal(home, host, file):
    assert demur("install", host, "--yes").code == 0
    assert "demur-improve" not in (home / file).read_text()
    demur("install", host, "--remove", "--yes")
    assert not (home / file).exists()


def test_the_users_own_command_of_that_name_is_not_hidden(home):
    saved(home / ".claude/commands/improve-claude-md.md", 1, "mine")
    ran = demur("install", "claude", "--yes")
    assert "which is your own" in " ".join((ran.out + ran.err).split())
    assert not (home / ".claude/skills/improve-claude-md/SKILL.md").exists()
