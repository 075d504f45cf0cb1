"""A scripted agent that speaks ACP. Its argument is a JSON object that says what it does with a prompt."""

import json
import os
import subprocess
import sys
from pathlib import Path

plan = json.loads(sys.argv[1])


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(**fields):
    send(method="session/update", params={"sessionId": "s", "update": fields})


def say(text):
    update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": text})


def answer_prompt():
    say("Let me look.")
    update(sessionUpdate="tool_call", toolCallId="t", title="look")
    seen = {"answers": [], "environment": dict(os.environ), "effort": effort}
    for method, params in plan.get("requests", []):
        send(id="r", method=method, params={"sessionId": "s", **params})
        seen["answers"].append(json.loads(input()).get("result"))
    seen["shell"] = subprocess.run(plan.get("shell", ""), shell=True, capture_output=True, text=True).stdout
    text = json.dumps(plan.get("reply", seen))
    say(text[:5])
    say(text[5:])
    for fields in plan.get("updates", []):
        update(**fields)
    return {"stopReason": plan.get("stop", "end_turn"), **plan.get("result", {})}


def next_error():
    """Each start of the agent fails with the next of `errors`. The file `starts` counts them."""
    if "starts" not in plan:
        return None
    with Path(plan["starts"]).open("a") as starts:
        earlier = starts.tell()
        starts.write(".")
    return next(iter(plan["errors"][earlier:]), None)


effort = None
print("A banner that is not JSON.")
for line in sys.stdin:
    message = json.loads(line)
    method = message.get("method")
    if method == "initialize":
        send(id=message["id"], result={"protocolVersion": 1})
    elif method == "session/new" and plan.get("key") and plan["key"] not in os.environ:
        send(id=message["id"], error={"code": -32000, "message": "Authentication required"})
    elif method == "session/new":
        level = {"id": "e", "name": "Effort", "category": "thought_level", "type": "select"}
        level |= {"currentValue": "high", "options": [{"value": "low", "name": "Low"}]}
        send(id=message["id"], result={"sessionId": "s", "configOptions": [level]})
    elif method == "session/set_config_option":
        effort = message["params"]["value"]
        send(id=message["id"], result={"configOptions": []})
    elif method == "session/prompt" and (error := next_error()):
        if plan.get("works_first"):
            update(sessionUpdate="tool_call", toolCallId="t", title="look")
        send(id=message["id"], error=error)
    elif method == "session/prompt":
        send(id=message["id"], result=answer_prompt())
