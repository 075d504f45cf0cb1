"""Each command's main example runs as printed, in a real shell, in a project that has what it names.

The seats are scripted, under the names that the pages use. Only placeholders and addresses are replaced.
"""

import json
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest
from support.command_line import PATIENCE, demur
from support.github_server import TOKEN, GitHubServer
from support.manual import REFERENCE, TOP, commands, example
from support.plans import CLOSE, PLAN
from support.repos import Repo
from support.sandboxes import bubblewrap  # noqa: F401
from support.seats import CommandSeat, claim, does, every, finds, if_shown, write_config
from support.temporal import find_temporal, temporal_server, worker

GOOD = "def mean(total, count):\n    return total / max(count, 1)\n"
BAD = "def mean(total, count):\n    return total / count\n"
FINDINGS = finds(
    claim("total / count", "src/pay.py"),
    claim("def mean(total, count):", "src/pay.py", title="A bad name", reason="Callers expect a median."),
)
PROOF = "import sys\nsys.path.insert(0, 'src')\nfrom pay import mean\nassert mean(0, 0) == 0\n"
REMOVAL = {"action": "remove", "old": "- Be good.\n", "new": "", "priority": "high", "reason": "It is vague."}
SCRIPT = {
    "counter_read": CLOSE,
    "proposals": {"proposals": [REMOVAL | {"messages": []}]},
    "critique": {"rulings": [{"proposal": "P1", "ruling": "accept", "reason": "It is."}]},
    "speech": {"text": "A table is enough for now."},
    "referee": {"speaker": "claude", "move": "end", "target": 1},
    "synthesis": {"answer": "Use a table.", "what_would_change_it": "More load."},
    "proof": {
        "proofs": [{"claim": "C1", "file": "zero.py", "content": PROOF, "command": ["python", "zero.py"]}]
    },
    "judge": {"labels": [{"claim": "C1", "reason": "The same.", "label": "same_fault"}]},
    "post": {"type": "close", "body": "Nothing more to add."},
}
SHELL = """
demur() { command demur "$@"; status=$?; echo $status >> "$HOME/codes"; return $status; }
agent() {
  while [ "$1" != -- ]; do shift; done; shift
  { cat "$HOME/hello"; read -r reply < "$HOME/pipe"; echo "$reply" >&2; } | "$@" > "$HOME/pipe"
}
claude() { agent "$@"; }
codex() { agent "$@"; }
"""
"""It notes each exit code. In place of an agent, it starts the server after `--` and greets it."""


@contextmanager
def listing(models):
    """The address of a server that gives this answer to every GET."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(models).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


class Project:
    """A branch whose staged change has a bug, which the seat `claude` finds. Each method sets one scene."""

    def __init__(self, request, stack, script):
        self.get, self.enter, self.script = request.getfixturevalue, stack.enter_context, script
        self.repo, self.folder, self.home = self.get("repo"), self.get("tmp_path"), self.get("home")
        self.setenv = self.get("monkeypatch").setenv
        names = ("plan.md", "done.md", "design.md", "docs/adr/0007-queues.md")
        rules = "# Rules\n\n- Be good.\n- Count in cents.\n"
        self.base = self.repo.commit({"src/pay.py": GOOD, "AGENTS.md": rules} | dict.fromkeys(names, PLAN))
        self.repo.git("checkout", "-qb", "retry")
        self.repo.write({"src/pay.py": BAD})
        self.repo.git("add", "-A")
        self.seats = {name: CommandSeat(self.folder, name, SCRIPT) for name in ("claude", "codex", "gemini")}
        self.seats["claude"].follow(SCRIPT | {"review": if_shown("total / count", FINDINGS)})
        free = {
            name: seat.settings | {"price": {"input": 0, "output": 0}} for name, seat in self.seats.items()
        }
        self.config = write_config(self.home / ".config/demur", free, {"tests": ["true"]})
        self.config.write_text(self.config.read_text().replace(', "gemini"]', "]", 1))

    def fill(self, placeholder, value):
        assert placeholder in self.script
        self.script = self.script.replace(placeholder, str(value))

    def with_examples(self):
        shutil.copytree(TOP / "examples", "examples")

    def reviewed(self):
        assert demur("review").code == 1

    def with_a_failed_call(self):
        self.seats["codex"].follow(SCRIPT | {"cross": does(exit=1)})
        assert demur("review", "--format", "json").json["failures"]
        self.seats["codex"].follow(SCRIPT)

    def evaluated(self):
        self.with_history()
        assert demur("eval", "bugs.jsonl").code == 0

    def contested(self):
        self.seats["codex"].follow(SCRIPT | {"cross": every("dispute")})
        self.fill("CASE", demur("review", "--format", "json").json["case"])

    def fixable(self):
        edit = {"claim": "C1", "file": "src/pay.py", "old": "/ count", "new": "/ (count or 1)"}
        finding = finds(claim("total / count", "src/pay.py"))
        self.seats["claude"].follow({"review": finding, "fix": {"edits": [edit]}})
        self.seats["codex"].follow({"recheck": every("fixed", "total / (count or 1)")})

    def trimmed(self):
        assert demur("trim").code == 0

    def sandboxed(self):
        self.get("bubblewrap")

    def agreeing(self):
        self.script = "\n".join(
            f"{line.partition('#')[0]} --yes"
            if line.startswith(("demur install", "demur prune", "demur init"))
            else line
            for line in self.script.splitlines()
        )

    def with_history(self):
        self.repo.git("tag", "v1.0")
        bug = self.repo.commit({"src/pay.py": BAD})
        self.repo.commit({"src/pay.py": GOOD}, f"Guard the count\n\nFixes: {bug}")
        row = {"id": "zero", "kind": "bug", "commit": bug, "file": "src/pay.py", "lines": [2]}
        self.repo.write({"bugs.jsonl": json.dumps(row), "rows.jsonl": json.dumps({"commit": bug})})
        self.repo.write({"patches/one.diff": self.repo.git("diff", self.base, bug) + "\n"})
        (self.home / "clones").mkdir()

    def with_a_long_file(self):
        self.repo.write({"src/pay.py": BAD + "".join(f"RATE_{n} = {n}\n" for n in range(50))})

    def with_neighbours(self):
        for name in ("shop", "api"):
            Repo(self.folder / name).commit({"pay.py": GOOD})

    def with_a_health_check(self):
        self.repo.write(
            {
                "demur.toml": example("audit-and-streak.md#streak", "toml"),
                "scripts/imported-last-night": "#!/bin/sh\n",
            }
        )
        Path("scripts/imported-last-night").chmod(0o755)

    def with_a_request(self):
        self.repo.write({"watcher.json": example("channel.md#start-agents-automatically", "json")})
        assert demur("channel", "init", "--root", "collab", "--parties", "builder,reviewer").code == 0
        post = "channel post --root collab --from builder --type review-request --thread retry --body Ready."
        assert demur(*post.split()).code == 0

    def with_two_labs(self):
        models = [{"name": name, "id": name, "size": 1} for name in ("qwen3:8b", "gemma3:12b")]
        self.config.unlink()
        self.setenv("OLLAMA_HOST", self.enter(listing({"models": models, "data": models})))

    def greeted(self):
        client = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "a", "version": "1"},
        }
        hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}
        (self.home / "hello").write_text(json.dumps(hello) + "\n")
        os.mkfifo(self.home / "pipe")

    def on_github(self):
        server = self.enter(GitHubServer(self.repo, self.base, self.repo.commit()))
        self.setenv("GITHUB_API_URL", server.url)
        self.setenv("GITHUB_REPOSITORY", "acme/shop")
        self.setenv("GITHUB_TOKEN", TOKEN)
        self.fill("https://github.com/OWNER/NAME", f"{server.url}/acme/shop")

    def with_a_worker(self):
        """The first line runs until it is stopped, so it runs beside the shell."""
        address = self.enter(temporal_server(find_temporal(self.get("real_environment")), self.folder))
        self.fill("localhost:7233", address)
        self.fill("/mnt/demur.toml", self.config)
        self.fill("/mnt/demur", self.folder / "store")
        first, self.script = self.script.split("\n", 1)
        self.enter(worker(address, self.folder / "worker.log", *first.split()[4:]))


class Example(NamedTuple):
    codes: str
    """The exit code of each `demur` in it."""
    says: str
    scenes: str = ""


EXAMPLES = {
    "review.md": Example("1 0 1 0", "src/pay.py:2", "with_examples"),
    "ci.md#reports": Example("1 1 0", "The report is in demur.sarif"),
    "review.md#prove-a-finding-with-a-test": Example("1 0 1", "reproduced", "sandboxed"),
    "ci.md": Example("1 1 1", "src/pay.py:2", "on_github"),
    "fix.md#dismiss-a-finding": Example("0 0", "C2", "reviewed"),
    "fix.md": Example("1 0 0", "1 fixed", "fixable"),
    "ci.md#triage": Example("1", "1 comment: 1 "),
    "counter-read.md": Example("0 0", "CLOSED"),
    "trim.md": Example("0 0 0", "-- Be good."),
    "trim.md#applying": Example("0 0", "AGENTS.md", "trimmed"),
    "debate.md": Example("4 0 4", "Use a table.", "contested"),
    "models.md#answer-as-a-seat": Example("4 4 0", "PASS"),
    "cases.md": Example("0 1 0 1", "It fails on an empty list.", "with_a_failed_call"),
    "cases.md#remove-old-cases": Example("0 0 0", "Removed 1 ", "evaluated agreeing"),
    "cases.md#verify-a-record": Example("0", "entries", "reviewed"),
    "evaluate.md#statistics-from-your-own-reviews": Example("0 0 0", "useful", "reviewed"),
    "batch.md": Example("1 1 1", "patches/one.diff", "with_history"),
    "batch.md#use-several-machines": Example("1", "rows.jsonl:1", "with_history with_a_worker"),
    "evaluate.md": Example("0 0 0", "claude,gemini debated", "with_history"),
    "evaluate.md#collect-bugs-from-your-history": Example(
        "0 0 0", "pooled", "with_history with_a_long_file reviewed"
    ),
    "channel.md": Example("0 0 0 0 0 0", "Ready for review."),
    "channel.md#start-agents-automatically": Example("0 0", "IDLE", "with_a_request"),
    "audit-and-streak.md#audit": Example("0 0", '"complete": true', "with_neighbours"),
    "audit-and-streak.md#streak": Example("0 0 0 0", "restarted the importer", "with_a_health_check"),
    "models.md#choose-seats": Example("0 0", "qwen3:8b", "with_two_labs agreeing"),
    "security.md#trust-a-projects-config": Example("0 0", "imported-last-night", "with_a_health_check"),
    "coding-agents.md#the-mcp-server": Example("0 0", "serverInfo", "greeted"),
    "coding-agents.md": Example("0 0 0", "post-commit", "agreeing"),
    "coding-agents.md#the-stop-gate": Example("0 0", '"block"', "agreeing"),
}
QUICK = {"cases.md#verify-a-record"}


def test_the_guide_of_every_command_has_an_example_of_it_that_is_run():
    for name, place in REFERENCE["GUIDES"].items():
        assert place in EXAMPLES
        assert any(f"{' '.join(each)} ".startswith(f"{name} ") for each in commands(example(place))), name


@pytest.mark.parametrize(
    "place", [pytest.param(each, marks=() if each in QUICK else pytest.mark.integration) for each in EXAMPLES]
)
def test_the_main_example_runs(place, request, home):
    expected = EXAMPLES[place]
    with ExitStack() as stack:
        project = Project(request, stack, example(place))
        for scene in expected.scenes.split():
            getattr(project, scene)()
        ran = subprocess.run(
            ["sh", "-c", SHELL + project.script],
            input="Looks right.\n",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=3 * PATIENCE,
        )
    assert (home / "codes").read_text().split() == expected.codes.split(), ran.stdout
    assert expected.says in ran.stdout, ran.stdout
