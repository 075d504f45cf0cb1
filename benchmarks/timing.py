"""What the benchmarks share: a machine of their own, and medians of whole commands."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

BIN = Path(sys.executable).parent
DEMUR, DEBATE = str(BIN / "demur"), str(BIN / "debate")
TOP = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TOP / "tests"))

# A child inherits its parent's peak of memory, so a small process starts the command and reports on it.
METER = """
import os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(file=sys.stderr)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@contextmanager
def own_machine():
    """Work in an empty folder, with no key and no agent CLI within reach."""
    before, cwd = dict(os.environ), Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        home, work, tools = (Path(folder, name) for name in ("home", "work", "bin"))
        for path in (home, work, tools):
            path.mkdir()
        for name in ("git", "sh"):
            (tools / name).symlink_to(shutil.which(name))
        os.environ.clear()
        os.environ.update(HOME=str(home), PATH=f"{tools}{os.pathsep}{BIN}", LANG="C.UTF-8")
        os.chdir(work)
        try:
            yield work
        finally:
            os.chdir(cwd)
            os.environ.clear()
            os.environ.update(before)


def _run(argv, codes, meter=()):
    done = subprocess.run([*meter, *argv], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode not in codes:
        sys.exit(f"{argv} exited with {done.returncode}:\n{done.stderr}")
    return done


def timed(*argv, codes=(0,)):
    """The seconds that a command took, and what it printed."""
    start = time.perf_counter()
    done = _run(argv, codes)
    return time.perf_counter() - start, done.stdout


def measured(*argv, codes=(0, 1)):
    """Seconds on the clock, seconds of CPU, the peak of memory in MB, and what was printed."""
    done = _run(argv, codes, [sys.executable, "-S", "-c", METER])
    clock, cpu, peak = map(float, done.stderr.split()[-3:])
    return clock, cpu, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, done.stdout


def medians(*commands, runs=15):
    """The commands take turns, so that a busy moment falls on all of them."""
    rounds = [[timed(*command)[0] for command in commands] for _ in range(runs + 1)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]
