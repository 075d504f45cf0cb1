"""A seat that takes one second, for demur and for debate. It logs the size of each request.

Arguments: the log, then `clean` or `disputed`; or for debate the log, its input file and its result file.
"""

import json
import sys
import time

SECONDS = 1.0
QUOTES = {"a": "count = len(amounts)", "b": "return sum(amounts) / count"}


def words(mode, seat, kind, schema):
    if kind == "review":
        quote = QUOTES[seat]
        reason = "`mean` fails on no amounts."
        claim = {"title": quote, "severity": "major", "file": "pay.py", "quote": quote, "reason": reason}
        claims = [claim] if mode == "disputed" else []
        return {"verdict": "request_changes" if claims else "approve", "claims": claims}
    ids = schema["properties"]["responses"]["items"]["properties"]["claim"]["enum"]
    stance = "dispute" if kind == "cross" else "maintain"
    said = {"stance": stance, "quote": "def mean(amounts):", "reason": f"{kind} by {seat}"}
    return {"responses": [{"claim": claim_id, **said} for claim_id in ids]}


def main(log, given, result=None):
    """It does without pathlib, whose import would count as time of the tool that is measured."""
    start = time.time()
    with open(given if result else 0, "rb") as source, open(log, "a") as sizes:  # noqa: PTH123
        sent = source.read()
        print(len(sent), file=sizes)
    if result:
        reply = {"schema_version": 1, "entry_type": "verdict", "decision": "PASS"}
        reply |= {"body": "None found.", "runtime_model": "m"}
    else:
        request = json.loads(sent)
        reply = words(given, request["seat"], request["kind"], request["schema"])
    time.sleep(max(0, SECONDS - (time.time() - start)))
    with open(result or 1, "w") as out:  # noqa: PTH123
        json.dump(reply, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
