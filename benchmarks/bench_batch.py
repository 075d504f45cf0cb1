"""How near `demur batch` comes to the rate that its seats allow, and in how much memory.

Two API seats on loopback take 1 s for each call. Each raises a claim and examines the other's, so a review is
four calls in two rounds. With --approve both approve, so a review is one round and demur's share is largest.
The time is the whole command's, start-up included.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import threading

from ratios import Ratio, summarise, under
from timing import DEMUR, measured, own_machine

# isort: split
from support.model_server import Reply, encode, read_call
from support.repos import Repo
from support.seats import APPROVE, claim, every, finds, reply_to, write_config

SECONDS = 1.0
LEAST_SHARE, MOST_MB = 0.8, 500


class Seats:
    """Not a thread for each connection, which would take the processor from what is measured."""

    def __init__(self, approve):
        self.approve, self.calls = approve, 0
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=1000))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def serve(self, reader, writer):
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                size = int(head.lower().partition(b"content-length:")[2].split()[0])
                call = read_call("chat", "", {}, json.loads(await reader.readexactly(size)))
                self.calls += 1
                kind, body = encode(call, Reply(self.words(call)), self.calls)
                await asyncio.sleep(SECONDS)
                head = f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n"
                writer.write(head.encode() + body)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def words(self, call):
        if call.kind != "review":
            return reply_to(every("agree", "def mean(values):"), {"schema": call.schema})
        quote = "return total / len(values)" if call.model == "a" else "total = sum(values)"
        return APPROVE if self.approve else finds(claim(quote, "pay.py", title=f"Fault {call.model}"))


def source(number):
    fees = "".join(f"FEE_{fee} = {number * 40 + fee}\n" for fee in range(40))
    return f"{fees}def mean(values):\n    total = sum(values)\n    return total / len(values)  # {number}\n"


def subjects(work, count, commits):
    if not commits:
        for number in range(count):
            lines = source(number).splitlines()
            head = f"--- /dev/null\n+++ b/pay.py\n@@ -0,0 +1,{len(lines)} @@\n"
            (work / f"{number}.diff").write_text(head + "".join(f"+{line}\n" for line in lines))
        return [f"{number}.diff" for number in range(count)]
    Repo(work / "project")
    os.chdir(work / "project")
    commit = "commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\nM 644 inline pay.py\n"
    stream = "".join(f"{commit}data {len(text)}\n{text}\n" for text in map(source, range(count + 1)))
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), check=True)
    return ["--commits", f"main~{count}..main"]


def ratios(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=50)
    parser.add_argument("--approve", action="store_true")
    parser.add_argument("--commits", action="store_true", help="review commits instead of diff files")
    parser.add_argument("--profile", metavar="FILE", help="write cProfile's figures here")
    given = parser.parse_args(arguments)
    count, rounds, seats = given.reviews, 1 if given.approve else 2, Seats(given.approve)
    with own_machine() as work:
        tables = {n: {"model": f"openai-compatible:{n}", "base_url": seats.url, "lab": n} for n in "ab"}
        argv = [DEMUR, "batch", *subjects(work, count, given.commits), "--format", "json"]
        argv += ["--config", str(write_config(work, tables)), "--jobs", str(given.jobs)]
        argv += ["--limit", f"openai-compatible={2 * given.jobs}"]
        profiler = [sys.executable, "-m", "cProfile", "-o", given.profile] if given.profile else []
        seconds, cpu, megabytes, printed = measured(*profiler, *argv)
        again = measured(*argv)[0]
    report = json.loads(printed)
    if report["counts"] != {"pass" if given.approve else "fail": count} or seats.calls != 2 * rounds * count:
        sys.exit(f"the batch went wrong: {report['counts']} after {seats.calls} calls; {report['rows'][0]}")
    ideal = -(-count // given.jobs) * rounds * SECONDS
    what, target = f"batch of {count:,}, {given.jobs} at a time", f"{LEAST_SHARE:.0%} of the ideal rate"
    yield Ratio(what, seconds, ideal, "s", "ideal: the seats' path", target, ideal / seconds >= LEAST_SHARE)
    yield Ratio("batch: processor time", cpu, seconds, "s", "its time on the clock")
    yield under(MOST_MB, "batch: peak memory", megabytes, "MB")
    yield Ratio("batch: again, with no call", again, seconds, "s", "the first run")


if __name__ == "__main__":
    summarise(lambda: ratios(sys.argv[1:]))
