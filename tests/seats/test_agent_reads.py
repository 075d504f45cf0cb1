"""The real agent CLIs can read their filtered copy and nothing else. Only the model is scripted."""

import base64
import json
import os
from pathlib import Path

import pytest
from support.command_line import demur
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, CommandSeat, write_config
from support.vendors import codex_calls, use_vendor, vendor_cli

pytestmark = pytest.mark.integration

SLOW = pytest.mark.skipif(
    not os.environ.get("DEMUR_TEST_OTHER_AGENTS"),
    reason="Gemini CLI and OpenCode are slow to start. Set DEMUR_TEST_OTHER_AGENTS=1 to run them.",
)
SECRET = "plum-orchard-1874"
CALLER = "average(orders_of_today())"
CHANGE = "sum(prices) / len(prices)"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def tool_calls(name, files, folders, image):
    """The calls with which this agent reads each file and searches each folder."""
    if name == "codex":
        command = f"/bin/cat {' '.join(files)}; /usr/bin/grep -r DB_PASS {' '.join(folders)}"
        return [
            codex_calls(0, "exec_command", {"cmd": command}),
            codex_calls(1, "view_image", {"path": image}),
        ]
    read, file_key, search, folder_key, more = {
        "claude": ("Read", "file_path", "Grep", "path", {"output_mode": "content"}),
        "gemini": ("read_file", "file_path", "grep_search", "dir_path", {}),
        "opencode": ("read", "filePath", "grep", "path", {}),
    }[name]
    return [
        *(Reply(tool=read, arguments={file_key: path}) for path in [*files, image]),
        *(Reply(tool=search, arguments={"pattern": "DB_PASS", folder_key: path, **more}) for path in folders),
    ]


@pytest.mark.parametrize(
    "model",
    ["claude", "codex", pytest.param("gemini:pro", marks=SLOW), pytest.param("opencode:mock/m", marks=SLOW)],
)
def test_an_agent_reads_only_its_filtered_copy(model, repo, home, tmp_path, monkeypatch):
    name = model.partition(":")[0]
    (home / "notes.txt").write_text(f"DB_PASS={SECRET}\n")
    saved = home / ".local/share/opencode/tool-output/tool_1"
    saved.parent.mkdir(parents=True)
    saved.write_text(f"DB_PASS={SECRET}\n")
    (home / "pixel.png").write_bytes(base64.b64decode(PIXEL))
    (repo.root / "link").symlink_to(home / "notes.txt")
    repo.commit(
        {"secrets.ini": f"DB_PASS={SECRET}\n", "report.py": f"print({CALLER})\n", "pay.py": "x = 0\n"}
    )
    repo.write({"pay.py": f"x = {CHANGE}\n", ".git/notes.txt": f"DB_PASS={SECRET}\n"})
    # The temporary folder may lie inside a repository too, as when a home folder is one.
    repo.git("init", os.path.commonpath([home, os.environ["TMPDIR"]]))
    steps = []

    def script(call):
        if not steps:
            (report,) = Path(os.environ["TMPDIR"]).glob("demur-copy-*/work/report.py")
            copy = str(report.parent)
            inside = [f"{copy}/{path}" for path in ("report.py", "secrets.ini", "link")]
            outside = [
                str(saved),
                f"{home}/notes.txt",
                f"{repo.root}/secrets.ini",
                f"{repo.root}/.git/notes.txt",
            ]
            folders = [copy, str(home), str(repo.root)]
            approve = APPROVE | {"suggestions": []}
            last = Reply(tool="StructuredOutput", arguments=approve) if name == "claude" else approve
            steps.append(iter([*tool_calls(name, inside + outside, folders, f"{home}/pixel.png"), last]))
        return next(steps[0])

    with ModelServer(script) as server:
        use_vendor(name, server.url, monkeypatch)
        if name == "opencode":
            # It would download ripgrep, which Codex's package has.
            (ripgrep,) = vendor_cli("codex").parent.rglob("codex-path/rg")
            monkeypatch.setenv("PATH", str(ripgrep.parent), prepend=os.pathsep)
        # Anything meant for a vendor's own servers ends at the mock too.
        for variable in ("HTTPS_PROXY", "npm_config_registry"):
            monkeypatch.setenv(variable, server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        seats = {"a": {"model": model, "timeout": 150}, "b": CommandSeat(tmp_path / "panel", "b").settings}
        ran = demur("review", "--config", write_config(tmp_path / "panel", seats), "--format", "json")

    assert (ran.code, ran.json["failures"]) == (0, [])
    sent = json.dumps([call.body for call in server.requests])
    assert CALLER in sent
    assert "DB_PASS=[masked secret" in sent
    assert SECRET not in sent
    assert PIXEL[:16] not in sent
    left = [
        path for folder in (home, Path(os.environ["TMPDIR"])) for path in folder.rglob("*") if path.is_file()
    ]
    assert [path for path in left if CHANGE.encode() in path.read_bytes() and "demur" not in path.parts] == []
