"""Seats whose words are scripted: as a command, or behind `model_server.ModelServer`.

A script maps a turn's kind (or its key, which wins) to one step, or to a list of steps used in order with the
last one repeating. A step is the reply as a dict, raw text, or `does(...)`. A kind that the script leaves out
gets the mildest valid reply. `every(...)` answers for each id that the request's schema allows.

    a = CommandSeat(folder, "a", {"review": finds(claim("total / count", "pay.py"))})
    config = write_config(folder, {"a": a.settings, "b": {"model": "external"}})
    with ModelServer(scripted({"some-model": {"cross": every("agree")}})) as server: ...

This file is also the command seat's program, so it imports only the standard library, and little of that.
"""

import json
import os
import sys
import time
from pathlib import Path

APPROVE = {"verdict": "approve", "claims": []}


def claim(quote, file, **fields):
    usual = {
        "title": "Wrong result",
        "severity": "major",
        "line": None,
        "reason": "It fails on an empty list.",
    }
    return {**usual, "file": file, "quote": quote, **fields}


def finds(*claims):
    return {"verdict": "request_changes", "claims": list(claims)}


def every(stance, quote="", **fields):
    return {"$every": {"stance": stance, "quote": quote, "reason": f"I {stance}.", **fields}}


def does(reply=None, **acts):
    """A step that acts first. For a command seat only; in the order in which they happen:

    grandchild=True starts a process that outlives the seat unless killed; until=PATH waits for that file;
    stderr=TEXT is written; exit=CODE ends the seat after its reply. A reply of None is the mildest.
    """
    return {"$does": acts, "reply": reply}


def if_shown(text, reply, otherwise=None):
    """The reply when the prompt holds the text, and `otherwise` when not. None is the mildest."""
    return {"$if": text, "reply": reply, "otherwise": otherwise}


MILDEST = {
    "review": APPROVE,
    "cross": every("unsure"),
    "defence": every("maintain"),
    "recheck": every("open"),
}


def allowed(schema, field="claim"):
    """The ids that a reply may name."""
    if isinstance(schema, dict):
        found = schema.get("properties", {}).get(field, {})
        if "enum" in found or "const" in found:
            return found.get("enum") or [found["const"]]
        schema = list(schema.values())
    if isinstance(schema, list):
        return next(filter(None, (allowed(each, field) for each in schema)), [])
    return []


def step_for(script, request, earlier):
    """`earlier` holds the same seat's earlier requests."""
    if request.get("turn") in script:
        return script[request["turn"]]
    steps = script.get(request["kind"])
    if not isinstance(steps, list):
        return steps
    return steps[min(sum(each["kind"] == request["kind"] for each in earlier), len(steps) - 1)]


def reply_to(step, request):
    if step is None:
        return reply_to(MILDEST[request["kind"]], request)
    if isinstance(step, dict) and "$does" in step:
        return reply_to(step["reply"], request)
    if isinstance(step, dict) and "$if" in step:
        return reply_to(step["reply"] if step["$if"] in request["prompt"] else step["otherwise"], request)
    if isinstance(step, dict) and "$every" in step:
        return {"responses": [{"claim": each, **step["$every"]} for each in allowed(request["schema"])]}
    return step


def scripted(scripts):
    """A `ModelServer` script from one script for each model's name. A step may also be a `Reply`."""
    heard = {}

    def reply(call):
        request = {"kind": call.kind, "schema": call.schema, "prompt": call.prompt}
        earlier = heard.setdefault(call.model, [])
        step = step_for(scripts.get(call.model, {}), request, earlier)
        earlier.append(request)
        return reply_to(step, request)

    return reply


def served(server, model, **settings):
    """The settings of a seat at a `ModelServer`."""
    return {"model": f"openai-compatible:{model}", "base_url": f"{server.url}/v1", "lab": model, **settings}


class CommandSeat:
    def __init__(self, folder, name, script=None, **settings):
        self.folder = folder / f"seat-{name}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.settings = {
            "command": [sys.executable, "-IS", __file__, str(self.folder)],
            "lab": name,
            **settings,
        }
        self.follow(script or {})

    def follow(self, script):
        (self.folder / "script.json").write_text(json.dumps(script, default=str))

    @property
    def requests(self):
        """Each as the seat got it, with its `environment`, `cwd` and `pids` (its own, a grandchild's)."""
        return _logged(self.folder)

    @property
    def kinds(self):
        return [each["kind"] for each in self.requests]


def write_config(folder, seats, checks=None, name="demur.toml"):
    """The seats, all on the panel."""
    lines = [f"panel = {_toml(list(seats))}"]
    tables = {f"seats.{seat}": settings for seat, settings in seats.items()} | (
        {"checks": checks} if checks else {}
    )
    for title, table in tables.items():
        lines += ["", f"[{title}]", *(f"{key} = {_toml(value)}" for key, value in table.items())]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("\n".join(lines) + "\n")
    return folder / name


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    return json.dumps(value)


def _logged(folder):
    return [json.loads(path.read_bytes()) for path in sorted(folder.glob("request-*.json"))]


def _sit(folder):
    script = json.loads((folder / "script.json").read_bytes())
    sys.stderr.write("." * script.get("stderr_before_reading", 0))
    request = json.load(sys.stdin)
    step = step_for(script, request, _logged(folder))
    acts = step.get("$does", {}) if isinstance(step, dict) else {}
    pids = [os.getpid()]
    if acts.get("grandchild"):
        pids.append(os.posix_spawnp("sleep", ["sleep", "60"], os.environ))
    draft = folder / f"draft-{os.getpid()}"
    draft.write_text(
        json.dumps({**request, "environment": dict(os.environ), "cwd": str(Path.cwd()), "pids": pids})
    )
    draft.rename(folder / f"request-{time.time_ns()}-{os.getpid()}.json")
    give_up = time.monotonic() + 60
    while "until" in acts and not Path(acts["until"]).exists() and time.monotonic() < give_up:
        time.sleep(0.02)
    sys.stderr.write(acts.get("stderr", ""))
    reply = reply_to(step, request)
    print(reply if isinstance(reply, str) else json.dumps(reply))
    sys.exit(acts.get("exit", 0))


if __name__ == "__main__":
    _sit(Path(sys.argv[1]))
