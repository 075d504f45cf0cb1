import asyncio
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from demur.system.processes import TAIL_BYTES, CannotStart, run

FAMILY = "sleep 60 & echo $$ $! > draft; read a b < draft; echo $a $b > pids; "


def launch(*argv, **options):
    return run(argv, cwd=Path.cwd(), env=os.environ, **options)


def eventually(condition):
    for _ in range(1000):
        if condition():
            return True
        time.sleep(0.01)
    return False


def started():
    return Path("pids").exists() and Path("pids").read_text().endswith("\n")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def family_is_gone():
    return eventually(lambda: not any(map(is_running, Path("pids").read_text().split())))


def test_a_large_request_and_a_flood_of_stderr_do_not_deadlock_even_off_the_main_thread():
    script = "import sys; sys.stderr.write('noise\\n' * 200_000); print(len(sys.stdin.read()))"
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(
            asyncio.run, launch(sys.executable, "-c", script, stdin=b"x" * 500_000)
        ).result()
    assert finished.stdout == b"500000\n"
    assert len(finished.stderr) <= TAIL_BYTES
    assert finished.stderr.startswith(b"noise\n")


def test_a_child_may_leave_its_input_unread():
    assert asyncio.run(launch("sh", "-c", "echo hi; exit 3", stdin=b"x" * 500_000)).returncode == 3


@pytest.mark.parametrize(
    ("then", "options", "expected"),
    [
        ("echo done", {}, (False, False, b"done\n")),
        ("wait", {"timeout": 1}, (True, False, b"")),
        ("cat /dev/zero", {"max_output": 10}, (False, True, bytes(10))),
    ],
)
def test_grandchildren_are_gone_however_the_run_ends(then, options, expected):
    finished = asyncio.run(launch("sh", "-c", FAMILY + then, **options))
    assert (finished.timed_out, finished.overflowed, finished.stdout) == expected
    assert family_is_gone()


def test_cancelling_kills_a_grandchild_that_has_its_own_session():
    script = (
        "import subprocess as s; child = s.Popen(['sleep', '60'], start_new_session=True);"
        "print(child.pid, file=open('pids', 'w'), flush=True); child.wait()"
    )

    async def cancel():
        task = asyncio.create_task(launch(sys.executable, "-c", script))
        assert await asyncio.to_thread(eventually, started)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    assert family_is_gone()


@pytest.mark.parametrize("times", [1, 2])
def test_cancelling_while_the_child_is_still_starting_kills_its_grandchildren(monkeypatch, times):
    async def cancel():
        task = asyncio.create_task(launch("sh", "-c", FAMILY + "wait"))

        class Interrupted(subprocess.Popen):
            """Holds the loop until there is a grandchild, and cancels before the pipes connect."""

            def __init__(self, argv, **options):
                super().__init__(argv, **options)
                if argv[-1].startswith(FAMILY):
                    assert eventually(started)
                    task.cancel()
                    if times == 2:
                        loop.call_soon(loop.call_soon, task.cancel)

        loop = asyncio.get_running_loop()
        monkeypatch.setattr(subprocess, "Popen", Interrupted)
        await asyncio.wait([task], timeout=10)
        assert task.cancelled()

    asyncio.run(cancel())
    assert family_is_gone()


def test_children_die_when_demur_is_killed():
    script = (
        "import asyncio, os, pathlib, sys; from demur.system.processes import run;"
        "asyncio.run(run(['sh', '-c', sys.argv[1]], cwd=pathlib.Path(), env=os.environ))"
    )
    with subprocess.Popen([sys.executable, "-c", script, "cat; " + FAMILY + "wait"]) as demur:
        assert eventually(started)
        demur.kill()
    assert family_is_gone()


@pytest.mark.parametrize(
    ("content", "mode", "obstacle", "fix"),
    [
        (None, 0, "missing", "Correct the path"),
        (b"#!/bin/sh\n", 0o644, "not_executable", "chmod"),
        (b"echo hi\n", 0o755, "not_executable", "#!/bin/sh"),
        (b"#!/no/such/python\n", 0o755, "no_interpreter", "/no/such/python"),
        (b"#!/usr/bin/env no-such-node\n", 0o755, "no_interpreter", "no-such-node"),
        (b"#!/bin/sh\r\n", 0o755, "no_interpreter", "CRLF"),
    ],
)
def test_each_obstacle_to_starting_has_its_own_fix(content, mode, obstacle, fix):
    if content:
        Path("program").write_bytes(content)
        Path("program").chmod(mode)
    with pytest.raises(CannotStart, match=fix) as caught:
        asyncio.run(launch("./program"))
    assert caught.value.obstacle == obstacle
