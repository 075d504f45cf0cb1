"""The sessions that the real agents write, on a loopback model, are found and read."""

import subprocess

import pytest
from support.model_server import ModelServer, Reply
from support.vendors import codex_flags, use_vendor

from demur.features.trim.transcripts.sessions import load_conversation

pytestmark = pytest.mark.integration

FAILING = {
    "claude": Reply(tool="Read", arguments={"file_path": "absent.py"}),
    "codex": None,
    "gemini": Reply(tool="read_file", arguments={"file_path": "absent.py"}),
}


@pytest.mark.parametrize("agent", FAILING)
def test_a_session_started_in_a_subfolder_is_found_and_holds_no_injected_text(agent, repo, monkeypatch):
    repo.commit({"web/a.py": "", "AGENTS.md": "Rule.", "CLAUDE.md": "Rule.", "GEMINI.md": "Rule."})
    calls = [FAILING[agent]] if FAILING[agent] else []
    with ModelServer(lambda _: calls.pop() if calls else "Done.") as server:
        use_vendor(agent, server.url, monkeypatch)
        flags = {
            "claude": ["-p"],
            "codex": ["exec", *codex_flags(server.url), "-"],
            "gemini": ["--skip-trust", "-m", "pro"],
        }[agent]
        done = subprocess.run(
            [agent, *flags],
            cwd=repo.root / "web",
            input="Fix it.",
            capture_output=True,
            text=True,
            timeout=180,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    found = load_conversation(repo.root)
    asked, *tools, answered = (message.text for message in found.messages)
    assert (found.agent, asked, answered) == (agent, "Fix it.", "Done.")
    assert ["absent.py" in text and "\nfailed: " in text for text in tools] == [True] * bool(FAILING[agent])
