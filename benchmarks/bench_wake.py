"""From a post to the wake: `wait` returning, and the first instruction of a command that `watch` starts.

The clock starts just before the entry is written. debate only polls: here every second, which is its
quickest, where its default is 180 s. It starts the command with no worktree, and has no `wait`.
"""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from ratios import Ratio, summarise, under
from timing import DEBATE, DEMUR, own_machine

from demur.features.channel.mailbox import Mailbox
from demur.features.channel.watcher.turns import seen_waiting

RUNS, TARGET = 9, 0.25


def posted(mailbox, number, refs):
    start = time.perf_counter()
    mailbox.post("builder", "review-request", f"t{number}", "Please look.", refs=refs)
    return start


def close(mailbox, number):
    mailbox.post("reviewer", "close", f"t{number}", "Done.")


def waits(work, refs):
    for number in range(RUNS):
        mailbox = Mailbox.create(work / f"wait-{number}", ["builder", "reviewer"])
        argv = [DEMUR, "channel", "wait", "--root", mailbox.root, "--for", "reviewer"]
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as waiter:
            while not seen_waiting(mailbox, 0):
                time.sleep(0.02)
            time.sleep(0.2)
            start = posted(mailbox, number, refs)
            assert waiter.stdout.readline()
            yield time.perf_counter() - start


def starts(work, refs, tool=(DEMUR, "channel", "watch")):
    name = Path(tool[0]).name
    mailbox, bell = Mailbox.create(work / name, ["builder", "reviewer"]), Path.home() / f"{name}.bell"
    os.mkfifo(bell)
    config = Path.home() / "watcher.json"
    commands = {"reviewer": ["sh", "-c", 'echo > "$0"', str(bell)], "builder": ["sh", "-c", ":"]}
    config.write_text(json.dumps({"commands": commands, "state_path": str(Path.home() / f"{name}.state")}))
    argv = [*tool, "--root", mailbox.root, "--config", config]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as watcher:
        try:
            assert watcher.stdout.readline()
            for number in range(RUNS):
                # Spread over a second, so that posts fall on every moment between two polls.
                time.sleep(0.3 + number / RUNS)
                start = posted(mailbox, number, refs)
                bell.read_text()
                yield time.perf_counter() - start
                close(mailbox, number)
        finally:
            watcher.terminate()


def ratios():
    with own_machine() as work:
        from support.repos import Repo

        repo = Repo(work)
        repo.commit({f"file-{number}.py": f"x = {number}\n" for number in range(100)})
        repo.git("switch", "-qc", "feature")
        refs = f"feature@{repo.commit({'new.py': 'y = 1'})}"
        waited, started = (statistics.median(way(work, refs)) for way in (waits, starts))
        polled = statistics.median(starts(work, refs, (DEBATE, "watch", "--interval", "1")))
    yield under(TARGET, "wake: `wait` returns", waited)
    what, target = "wake: a command runs", f"under {TARGET} s"
    yield Ratio(what, started, polled, "s", "debate, polling each second", target, started < TARGET)


if __name__ == "__main__":
    summarise(ratios)
