"""The sandbox on Linux, and the monitor that enforces its limits. It shows only what is named here.

The copy is mounted at the project's own path. So an editable install, or a workspace link in
`node_modules`, leads to the copy, and the user's tree is not visible.

The kernel's own limits are for one process, and the one on processes does not apply to root. So a thread
counts what the sandbox's own /proc lists, and kills its first process, which takes the rest with it.
"""

import json
import os
import re
import select
import shutil
import signal
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from demur.system.sandbox.limits import MIB, Limits
from demur.system.sandbox.toolchain import Toolchain

HOME = "/run/home"
SCRATCH = ("/tmp", HOME, "/dev/shm")
SCRATCH_BYTES = 128 * MIB
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
SETTINGS = ("alternatives", "ld.so.cache", "localtime", "passwd", "group", "mime.types", "ssl/openssl.cnf")
NOT_TOOLS = ("/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/local/var")
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
HOSTS = "127.0.0.1 localhost sandbox\n::1 localhost\n"
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--die-with-parent", "--hostname", "sandbox"),
)


def system() -> list[str]:
    """Enough for a shell to start."""
    words = [*ISOLATION, "--proc", "/proc", "--dev", "/dev"]
    for path in SYSTEM:
        linked = Path(path).is_symlink()
        words += ["--symlink", str(Path(path).readlink()), path] if linked else ["--ro-bind-try", path, path]
    for name in SETTINGS:
        words += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    for path in SCRATCH:
        words += ["--size", str(SCRATCH_BYTES), "--tmpfs", path]
    return words


def mounts(toolchain: Toolchain, *, copy: Path, root: Path, scratch: Path) -> list[str]:
    """In order: a later mount covers an earlier one."""
    (scratch / "hosts").write_text(HOSTS)
    words = [*system(), *_own_devices(scratch), "--ro-bind", str(scratch / "hosts"), "/etc/hosts"]
    private = [Path(folder).resolve() for folder in (*NOT_TOOLS, str(Path.home())) if Path(folder).is_dir()]
    covered = [folder for folder in private if folder.is_relative_to("/usr") and len(folder.parts) > 2]
    for folder in covered:
        words += ["--tmpfs", str(folder)]
    for link, text in toolchain.links.items():
        shown = any(link.is_relative_to(folder) for folder in (*SYSTEM, "/etc", "/proc", "/dev", str(root)))
        if not shown or any(map(link.is_relative_to, covered)):
            words += ["--symlink", text, str(link)]
    for part in toolchain.readable:
        words += ["--ro-bind", str(part), str(part)]
    words += ["--bind", str(copy), str(root)]
    for name in toolchain.dependencies:
        words += ["--ro-bind", str(root / name), str(root / name)]
    if not copy.is_relative_to(root):
        words += ["--symlink", str(root), str(copy)]
    for sealed in ("/proc", "/dev", *(folder for folder in covered if not folder.is_relative_to(root)), "/"):
        words += ["--remount-ro", str(sealed)]
    return [*words, "--chdir", str(root)]


def _own_devices(scratch: Path) -> list[str]:
    """Root owns the machine's device files, and needs no capability to change their modes. It gets twins."""
    if sys.platform != "linux":
        return []
    words = []
    for name in DEVICES if os.geteuid() == 0 else ():
        with suppress(OSError):
            if not os.statvfs(scratch).f_flag & os.ST_NODEV:
                os.mknod(scratch / name, stat.S_IFCHR | 0o600, Path("/dev", name).stat().st_rdev)
                words += ["--dev-bind", str(scratch / name), f"/dev/{name}"]
    return words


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
        for name in (entry.name for entry in proc.iterdir() if entry.name.isdigit() and entry.name != "1"):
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
