"""Holding a whole sandbox on Linux to its limits, from outside.

The kernel's own limits are for one process, and the one on processes does not bind root. So a thread
counts what the sandbox's own /proc lists, and kills its first process, which takes the rest with it.
"""

import json
import os
import re
import select
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from demur.system.sandbox.limits import Limits

TICK_SECONDS = 0.02
DYING_SECONDS = 5
FULL_FILES = 4
"""The copy may grow by this many files of the largest size."""
MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB", re.MULTILINE)
THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)


class Watch:
    def __init__(self, info: Path, copy: Path, limits: Limits) -> None:
        """`info` is a new file, in which bubblewrap will name the first process."""
        self.info, self.copy, self.limits = info, copy, limits
        self.began = info.stat().st_ctime_ns
        self.free = shutil.disk_usage(copy).free
        self.over_limit: str | None = None
        self.failure: OSError | None = None
        self.done = threading.Event()
        self.thread: threading.Thread | None = None

    def start(self) -> None:
        """Call once the sandbox has printed: before that, its /proc may still be the machine's."""
        if self.thread is None:
            self.thread = threading.Thread(target=self._watch, daemon=True)
            self.thread.start()

    def stop(self) -> None:
        """Returns when nothing in the sandbox is left to write to the copy."""
        self.done.set()
        if self.thread:
            self.thread.join()

    def written(self) -> Iterator[int]:
        """The size of each file in the copy that changed during the run."""
        for parent, _, names in os.walk(self.copy):
            for name in names:
                with suppress(OSError):
                    if (status := os.lstat(Path(parent, name))).st_ctime_ns >= self.began:
                        yield status.st_size

    def _watch(self) -> None:
        if sys.platform != "linux":
            return
        pid = json.loads(self.info.read_bytes())["child-pid"]
        try:
            first = os.pidfd_open(pid)
        except ProcessLookupError:
            return
        except OSError as error:
            self.failure = error
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            return
        try:
            while not self.over_limit and not self.done.wait(TICK_SECONDS):
                self.over_limit = self._passed(Path(f"/proc/{pid}/root/proc"))
        except OSError as error:
            # A sandbox that is ending cannot be read either, and that is no failure.
            if not isinstance(error, FileNotFoundError | ProcessLookupError) and not _ends(first, 0.5):
                self.failure = error
        finally:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(first, signal.SIGKILL)
            _ends(first, DYING_SECONDS)
            os.close(first)

    def _passed(self, proc: Path) -> str | None:
        tasks = memory = 0
        # The first process is bubblewrap's own.
        for name in (each.name for each in proc.iterdir() if each.name.isdigit() and each.name != "1"):
            with suppress(FileNotFoundError, ProcessLookupError):
                status = (proc / name / "status").read_bytes()
                tasks += sum(map(int, THREADS.findall(status)))
                memory += 1024 * sum(map(int, MEMORY.findall(status)))
            if tasks > self.limits.processes:
                return "processes"
            if memory > self.limits.memory_bytes:
                return "memory"
        # Others write to this disk too, so a fall in free space is only the reason to look.
        free = shutil.disk_usage(self.copy).free
        # What they free must not become room for the sandbox.
        self.free = max(self.free, free)
        if self.free - free > self.limits.file_bytes:
            self.free = free
            if sum(self.written()) > FULL_FILES * self.limits.file_bytes:
                return "file size"
        return None


def _ends(pidfd: int, seconds: float) -> bool:
    if sys.platform != "linux":
        return False
    waiting = select.poll()
    waiting.register(pidfd, select.POLLIN)
    return bool(waiting.poll(seconds * 1000))
