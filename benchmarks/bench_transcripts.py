"""Reading the end of 200 MB transcripts, and finding one session among thousands."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from ratios import Ratio, summarise

LOAD = """
import re, sys, time
from pathlib import Path
from demur.features.trim.transcripts.sessions import load_conversation
start = time.perf_counter()
found = load_conversation(Path.cwd(), Path(sys.argv[1]) if sys.argv[1:] else None)
peak = re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]
print(time.perf_counter() - start, int(peak) / 1000, len(found.messages))
"""
OUTPUT = "tests/test_module.py::test_case ok\n"


def claude(size):
    blocks = [
        ("user", {"type": "text", "text": "Run the tests."}),
        ("assistant", {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "make"}}),
        ("user", {"type": "tool_result", "tool_use_id": "1", "content": OUTPUT * (size // len(OUTPUT))}),
    ]
    return "".join(json.dumps({"type": role, "message": {"content": [b]}}) + "\n" for role, b in blocks)


def opencode(size):
    tool = {"type": "tool", "tool": "bash", "state": {"output": OUTPUT * (size // len(OUTPUT))}}
    return json.dumps({"info": {"role": "assistant"}, "parts": [{"type": "text", "text": "Next."}, tool]})


def report(what, home, *path):
    command = [sys.executable, "-c", LOAD, *path]
    runs = [subprocess.check_output(command, cwd=home, env={"HOME": str(home)}).split() for _ in range(3)]
    seconds, peak, messages = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    print(f"{what}: {seconds:.2f} s, {peak:.0f} MB at most, {messages:.0f} messages", flush=True)
    return Ratio(f"transcript: {what}", peak, 200, "MB", "a 200 MB file held whole")


def ratios():
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        chat = home / "chat"
        for size in (10_000, 20_000_000, 200_000_000):
            chat.write_text(claude(size) * (200_000_000 // size))
            yield report(f"200 MB, results of {size:,} bytes", home, chat)
        chat.write_text('{"info": {}, "messages": [' + ",".join([opencode(10_000)] * 20_000) + "]}")
        yield report("200 MB OpenCode export", home, chat)
        sessions = home / ".codex/sessions/2026/01/01"
        sessions.mkdir(parents=True)
        for n in range(5000):
            header = {"cwd": f"/projects/{n}" if n else folder, "base_instructions": "x" * 20_000}
            rows = [("session_meta", header), ("event_msg", {"type": "user_message", "message": "Go."})]
            text = "".join(json.dumps({"type": kind, "payload": payload}) + "\n" for kind, payload in rows)
            (sessions / f"rollout-t-{n:04}.jsonl").write_text(text)
        yield report("the oldest of 5,000 Codex sessions", home)


if __name__ == "__main__":
    summarise(ratios)
