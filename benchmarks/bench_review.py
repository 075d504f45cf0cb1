"""Start-up, and what a review adds to the time that its seats take, beside PyPI `debate`.

Two seats take 1 s a reply. Every run is a whole command on a fresh repository and store, and the kinds of run
take turns. debate's review is `broker-open` and `watch --until-close`, with two seats that pass the commit.
It has no HTTP seats and takes no diff file. Its seats read the files themselves, so bytes cannot be compared.
"""

import json
import os
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

import slow_seat
from ratios import Ratio, at_most, summarise
from timing import DEBATE, DEMUR, medians, own_machine, timed

# isort: split
from support.model_server import ModelServer
from support.repos import Repo
from support.seats import write_config

RUNS = 5
MOST_ADDED_BY_COMMAND, MOST_ADDED_BY_API = 1, 2
"""Seconds that a review may add to the time that its seats take."""
SEAT = [sys.executable, "-S", slow_seat.__file__]
CODE = "def mean(amounts):\n    count = {}\n    return sum(amounts) / count\n"
FEES = "".join(f"FEE_{number} = {number}\n" for number in range(40))
DEPTH, MOST_CALLS = {"clean": 1, "disputed": 3}, {"clean": 2, "disputed": 6}
CLEAN = ("command", "git", "clean")
KINDS = [
    CLEAN,
    ("command", "git", "disputed"),
    ("command", "diff file", "disputed"),
    ("openai-compatible", "git", "disputed"),
    ("anthropic", "git", "disputed"),
    ("openai", "git", "disputed"),
    ("openrouter", "git", "disputed"),
]


def changed(work):
    repo = Repo(work / "repo")
    repo.commit({"pay.py": CODE.format("max(len(amounts), 1)")})
    repo.write({"pay.py": FEES + CODE.format("len(amounts)")})
    return repo


def ours(provider, subject, mode):
    """The seconds, the size of each request, and the size of the diff."""

    def reply(call):
        time.sleep(slow_seat.SECONDS)
        return slow_seat.words(mode, call.model[-1], call.kind, call.schema)

    with own_machine() as work, ModelServer(reply) as server:
        repo, log = changed(work), work / "sizes"
        size = Path("change.diff").write_text(repo.git("diff").rstrip("\n") + "\n")
        if provider == "command":
            seats = {name: {"command": [*SEAT, str(log), mode]} for name in "ab"}
        else:
            os.environ["SEAT_KEY"] = "not-needed"
            where = {"base_url": f"{server.url}/v1", "api_key_env": "SEAT_KEY"}
            seats = {name: {"model": f"{provider}:lab/{name}", **where} for name in "ab"}
        argv = [DEMUR, "review", "--config", write_config(work, seats)]
        os.chdir(repo.root if subject == "git" else work)
        seconds, said = timed(*argv, "--format", "json", *["change.diff"] * (subject != "git"), codes=(0, 1))
        outcome = json.loads(said)
        assert outcome["complete"]
        assert len(outcome["usage_by_kind"]) == DEPTH[mode]
        sizes = [call.headers["content-length"] for call in server.requests] or log.read_text().split()
        return seconds, list(map(int, sizes)), size


def theirs():
    with own_machine() as work:
        repo, log = changed(work), work / "sizes"
        commit = repo.commit({"pay.py": FEES + CODE.format("len(amounts)")})
        os.chdir(repo.root)
        timed(DEBATE, "init", "--root", "channel", "--parties", "a,b", "--brokered")
        named = "provider requested_model reasoning_effort cli_version authentication_mode permission_policy"
        adapter = dict.fromkeys(named.split(), "m") | {
            "command": [*SEAT, str(log), "{input_path}", "{result_path}"],
            "author_relationship": "author-independent",
            "cost_mode": "local",
            "settings_sources": [],
        }
        config = {
            "state_path": str(repo.root / "var/debate/case/state.json"),
            "adapters": dict.fromkeys("ab", adapter),
            "runtime_root": str(repo.root / "var/debate/case"),
            "source_ref": commit,
            "whole_case_timeout_seconds": 60,
            "scheduler_interval_seconds": 1,
        }
        (work / "watcher.json").write_text(json.dumps(config))
        where = ("--root", "channel", "--config", work / "watcher.json")
        seconds = timed(DEBATE, "broker-open", *where, "--thread", "t", "--first-seat", "a", "--body", "Go.")[
            0
        ]
        seconds += timed(DEBATE, "watch", *where, "--until-close")[0]
        return seconds, log.read_text().split()


def ratios():
    with own_machine():
        # A command seat also needs the time that its interpreter takes to start and stop.
        bare = [sys.executable, "-S", "-c", "import json, sys, time"]
        help_, their_help, interpreter = medians([DEMUR, "--help"], [DEBATE, "--help"], bare, runs=9)
    yield at_most(1, "start-up: --help", help_, their_help, "s", "debate")
    runs, their_runs = defaultdict(list), []
    for _ in range(RUNS):
        their_runs.append(theirs())
        for kind in KINDS:
            runs[kind].append(ours(*kind))
    took = {kind: statistics.median(run[0] for run in samples) for kind, samples in runs.items()}
    their_time = statistics.median(seconds for seconds, _ in their_runs)
    yield Ratio("review: command, git, clean", took[CLEAN], their_time, "s", "debate")
    for kind, seconds in took.items():
        path = DEPTH[kind[2]] * (slow_seat.SECONDS + interpreter * (kind[0] == "command"))
        what, adds = f"review: {', '.join(kind)}", seconds - path
        most = MOST_ADDED_BY_COMMAND if kind[0] == "command" else MOST_ADDED_BY_API
        what += f": adds {adds:.2f} s, at best {min(run[0] for run in runs[kind]) - path:.2f}"
        yield Ratio(what, seconds, path, "s", "ideal: the seats' path", f"adds <= {most} s", adds <= most)
    for kind in KINDS[:2]:
        calls, most = max(len(run[1]) for run in runs[kind]), MOST_CALLS[kind[2]]
        other, against = (len(their_runs[0][1]), "debate") if kind == CLEAN else (most, "the limit")
        yield Ratio(f"calls: {kind[2]}", calls, other, "calls", against, f"at most {most}", calls <= most)
    for provider, subject, mode in KINDS:
        if subject == "git":
            _, sizes, diff = runs[provider, subject, mode][0]
            what, ideal = f"bytes sent: {provider}, {mode}", diff * len(sizes)
            yield Ratio(what, sum(sizes), ideal, "B", "ideal: the bare diff in each call")


if __name__ == "__main__":
    summarise(ratios)
