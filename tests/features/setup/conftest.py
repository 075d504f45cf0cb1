import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

CLIS = {
    "claude": {
        True: """echo '{"loggedIn": true, "authMethod": "claude.ai"}'""",
        False: """echo '{"loggedIn": false, "authMethod": "none"}'; exit 1""",
    },
    "codex": {True: "echo 'Logged in using ChatGPT' >&2", False: "echo 'Not logged in' >&2; exit 1"},
}


@pytest.fixture(autouse=True)
def server(home, tools, monkeypatch):
    """Answers each GET from `pages`, and stands where Ollama is looked for. Anything else is refused."""
    state = SimpleNamespace(pages={}, seen=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.seen.append((self.path, dict(self.headers)))
            page = state.pages.get(self.path.partition("?")[0], (404, {}))
            status, body = page if isinstance(page, tuple) else (200, page)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{listening.server_port}"
        monkeypatch.setenv("OLLAMA_HOST", state.url.removeprefix("http://"))
        # Python's own folder may hold a real agent CLI.
        monkeypatch.setenv("PATH", str(tools))
        yield state
        listening.shutdown()


@pytest.fixture
def own(home, monkeypatch):
    """The path of the user's config."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    (home / ".config" / "demur").mkdir(parents=True)
    return home / ".config" / "demur" / "demur.toml"


@pytest.fixture
def program(server, tmp_path, monkeypatch):
    """Puts a script on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def write(name, text):
        (folder / name).write_bytes(text.encode())
        (folder / name).chmod(0o755)
        return folder / name

    return write


@pytest.fixture
def install(program):
    """A stand-in for an agent CLI, which knows its version and login, and fails any request."""

    def write(name, logged_in=True):
        cases = "*--version*) echo 1.2.3;; sandbox*) ;; "
        cases += f"*status*) {CLIS[name][logged_in]};; *) echo asked >&2; exit 9;;"
        return program(name, f'#!/bin/sh\ncase "$*" in {cases} esac\n')

    return write
