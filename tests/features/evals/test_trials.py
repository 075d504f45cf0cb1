"""Calls, cost and absent quotes, read from the records of a real eval."""

import json
from pathlib import Path

import pytest
from support.command_line import demur, records
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, claim, every, finds, scripted, served, write_config

from demur.cases.store.store import Store
from demur.features.evals.cases import EvalCase
from demur.features.evals.trials import load_trial

DIFF = "--- /dev/null\n+++ b/pay.py\n@@ -0,0 +1,2 @@\n+def mean(xs):\n+    return sum(xs) / len(xs)\n"
ROW = {"id": "mean", "kind": "bug", "diff": "mean.diff", "file": "pay.py", "lines": [2]}
PRICED = {"price": {"input": 1000, "output": 0}}


def test_a_view_costs_what_it_would_alone_and_the_eval_pays_for_a_borrowed_turn_once():
    Path("mean.diff").write_text(DIFF)
    Path("cases.jsonl").write_text(json.dumps(ROW))
    first = finds(claim("total / count", "pay.py"), claim("import os", "pay.py", title="Unused import"))
    repaired = finds(claim("sum(xs) / len(xs)", "pay.py"))
    scripts = {
        "a": {"review": [Reply(each, input_tokens=1000) for each in (first, repaired)]},
        "b": {"review": Reply(APPROVE, input_tokens=3000), "cross": every("dispute", "not in the diff")},
    }
    with ModelServer(scripted(scripts)) as server:
        seats = {
            "a": served(server, "a", **PRICED),
            "b": served(server, "b", **PRICED),
            "c": served(server, "c"),
        }
        config = write_config(Path.cwd(), seats, name="seats.toml")
        panels = ("--panel", "a,b", "--panel", "a,c")
        result = demur("eval", "cases.jsonl", *panels, "--config", config, "--format", "json").json
        made = len(server.requests)
    views = {("".join(each["seats"]), each["stage"]): each["overall"] for each in result["views"]}
    spent = {name: (each["usage"]["calls"], each["usage"]["cost"]) for name, each in views.items()}
    assert spent["a", "alone"] == (2, pytest.approx(2))
    assert spent["ab", "pooled"] == (3, pytest.approx(5))
    assert (spent["ac", "pooled"], spent["ac", "debated"]) == ((3, None), (4, None))
    assert (result["paid"]["calls"], result["paid"]["cost"], made) == (7, None, 7)
    absent = {
        name: (x["absent_quotes"]["count"], x["absent_quotes"]["of"], x["dropped"])
        for name, x in views.items()
    }
    assert (absent["a", "alone"], absent["b", "alone"], absent["ab", "debated"]) == (
        (2, 2, 1),
        (0, 0, 0),
        (3, 3, 1),
    )

    record = records(".demur/eval")[0]
    record.write_bytes(record.read_bytes().replace(b"approve", b"APPROVE"))
    held = load_trial(Store(Path(".demur/eval")), EvalCase(**ROW), {"panel/x": record.parent.name})
    assert (held.state, held.reason.endswith(f"demur verify {record.parent.name}")) == ("failed", True)
