"""Asking an agent seat once, and stand-ins for a CLI that replay what the real one printed."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

from demur.seats.kinds import PROVIDER_KEY_NAMES, build_seat
from demur.seats.seat import Request, SeatSettings

SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"type": "string"}},
    "required": ["verdict"],
    "additionalProperties": False,
}
STAND_IN = """\
import json, os, sys
from pathlib import Path
script = json.loads(Path(__file__ + ".json").read_text())
word = next((word for word in ("--version", "status", "sandbox") if word in sys.argv), "turn")
files = {str(p): p.read_text(errors="replace") for p in Path().rglob("*") if p.is_file()}
seen = dict(argv=sys.argv[1:], env=dict(os.environ), cwd=os.getcwd(), stdin=sys.stdin.read(), files=files)
if word == "turn":
    with open(__file__ + ".log", "a") as log:
        log.write(json.dumps(seen) + "\\n")
code, out, err = script[word]
sys.stdout.write(out)
sys.stderr.write(err)
sys.exit(code)
"""


def request(prompt="Review this.", view=None):
    return Request("case", "turn", "a", "review", "The rules.", prompt, "", SCHEMA, 1000, view)


def seat_for(model, **settings):
    return build_seat("a", SeatSettings(model=model, **settings), PROVIDER_KEY_NAMES)


def ask(model, prompt="Review this.", view=None, **settings):
    async def once(seat):
        try:
            return await seat.ask(request(prompt, view))
        finally:
            await seat.close()

    return asyncio.run(once(seat_for(model, **settings)))


def printed(*events, code=0, stderr=""):
    """An exit code, stdout and stderr."""
    return code, "".join(json.dumps(event) + "\n" for event in events), stderr


def captured(path):
    """The same, from a file of the corpus."""
    text = path.read_text()
    out, _, err = text.partition("--- stdout\n")[2].partition("--- stderr")
    return int(re.search(r"^# exit=(\d+)", text, re.MULTILINE)[1]), out, err


class StandIn:
    """A program on this test's PATH, which notes how each turn started it."""

    def __init__(self, name, monkeypatch, turn=(0, "", ""), status=(0, "", "Logged in using ChatGPT")):
        folder = Path(os.environ["HOME"], "bin")
        folder.mkdir(exist_ok=True)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        self.path = folder / name
        self.path.write_text(f"#!{sys.executable} -IS\n{STAND_IN}")
        self.path.chmod(0o755)
        script = {
            "turn": turn,
            "status": status,
            "sandbox": (0, "", ""),
            "--version": (0, f"{name} 1.2.3\n", ""),
        }
        Path(f"{self.path}.json").write_text(json.dumps(script))

    @property
    def turns(self):
        log = Path(f"{self.path}.log")
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
