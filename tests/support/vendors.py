"""Fresh, pinned copies of the vendors' agent CLIs, and the settings that point each at a `ModelServer`.

A copy is installed from npm once, into the project's ignored cache. No CLI or login that the machine already
has is ever used. Tests that call `vendor_cli` are marked `integration`.

    with ModelServer(script) as server:
        use_vendor("claude", server.url, monkeypatch)
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

from demur.system.locks import locked
from support.model_server import Reply

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "opencode": "opencode-ai@1.19.5",
}
CACHE = Path(__file__).resolve().parents[2] / ".cache" / "vendors"
REGISTRY_SETTINGS = (
    "npm_config_",
    "node_extra_ca_certs",
    "ssl_cert_",
    "http_proxy",
    "https_proxy",
    "no_proxy",
)
DUMMY_KEY = "dummy-key-for-the-loopback-mock"

# Read on import, before the `home` fixture empties the environment.
_REAL_ENVIRONMENT = dict(os.environ)


def vendor_cli(name, real_environment=None):
    """A folder for PATH that holds this CLI and `node`, and nothing else."""
    real = real_environment or _REAL_ENVIRONMENT
    top = CACHE / f"{name}-{PACKAGES[name].rpartition('@')[2]}"
    top.mkdir(parents=True, exist_ok=True)
    folder = top / "bin"
    with locked(top / "lock", patience=900):
        if not ((folder / name).exists() and (folder / "node").exists()):
            _install(name, top, real)
    return folder


def _install(name, top, real):
    programs = {program: shutil.which(program, path=real["PATH"]) for program in ("node", "npm", "sh")}
    assert all(programs.values()), "the vendors' CLIs need Node.js and npm. Install them."
    for part in ("bin", "tools", "home", "node_modules"):
        shutil.rmtree(top / part, ignore_errors=True)
        (top / part).mkdir()
    for program, path in programs.items():
        (top / "tools" / program).symlink_to(path)
    environment = {
        "NPM_CONFIG_USERCONFIG": str(Path(real.get("HOME", top / "home"), ".npmrc")),
        **{key: value for key, value in real.items() if key.lower().startswith(REGISTRY_SETTINGS)},
        "HOME": str(top / "home"),
        "PATH": str(top / "tools"),
    }
    done = subprocess.run(
        [programs["npm"], "install", "--prefix", top, "--no-audit", "--no-fund", PACKAGES[name]],
        cwd=top, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False,
    )  # fmt: skip
    assert done.returncode == 0, f"npm could not install {PACKAGES[name]}:\n{done.stderr}"
    shutil.rmtree(top / "home")
    (top / "bin" / "node").symlink_to(programs["node"])
    (top / "bin" / name).symlink_to(Path("..", "node_modules", ".bin", name))


def mock_environment(name, url):
    """The variables that send a CLI to the server at `url`, with a dummy API key.

    Codex itself needs `codex_flags` too. OpenCode's model is `mock/m`.
    """
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": DUMMY_KEY},
        "models": {"m": {}},
    }
    return {
        "claude": {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        "codex": {"OPENAI_BASE_URL": f"{url}/v1", "CODEX_API_KEY": DUMMY_KEY},
        "gemini": {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": DUMMY_KEY},
        "opencode": {
            "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"mock": provider}}),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        },
    }[name]


def codex_flags(url):
    return ["-c", f'openai_base_url="{url}/v1"', "-c", "analytics.enabled=false"]


def event_stream(item):
    """Codex's own models call tools through JavaScript, in an item that `Reply` has no field for."""
    usage = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}
    events = [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]
    body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return Reply(body=body.encode(), headers={"content-type": "text/event-stream"})


def codex_calls(number, tool, argument):
    script = f"text(JSON.stringify(await tools.{tool}({json.dumps(argument)})))"
    return event_stream(
        {"type": "custom_tool_call", "call_id": f"c{number}", "name": "exec", "input": script}
    )


def log_in(name, home):
    """Save a dummy login under `home` in the CLI's own format. A seat gets no API key, so it needs one."""
    if name == "claude":
        login = {
            "accessToken": "sk-ant-oat01-dummy-login",
            "refreshToken": "sk-ant-ort01-dummy-login",
            "expiresAt": 4_000_000_000_000,
            "scopes": ["user:inference"],
            "subscriptionType": "max",
        }
        files = {".claude/.credentials.json": {"claudeAiOauth": login}}
    elif name == "codex":
        files = {".codex/auth.json": {"OPENAI_API_KEY": "sk-dummy-saved-login"}}
    elif name == "gemini":
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        files = {".gemini/settings.json": settings}
    else:
        files = {}
    for path, content in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(json.dumps(content))


def use_vendor(name, url, monkeypatch):
    """Put the CLI on this test's PATH, logged in and pointed at the server at `url`."""
    monkeypatch.setenv("PATH", f"{vendor_cli(name)}{os.pathsep}{os.environ['PATH']}")
    for variable, value in mock_environment(name, url).items():
        monkeypatch.setenv(variable, value)
    log_in(name, Path(os.environ["HOME"]))
