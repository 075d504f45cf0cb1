"""The one launcher for seats and checks.

A child gets its own session and never demur's stdin. Its output is bounded. However the call ends, the
child's process group is killed, and on POSIX that holds even when demur itself is killed.
"""

import asyncio
import errno
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, cast

from demur.errors import DemurError
from demur.system import windows

WINDOWS = sys.platform == "win32"
TAIL_BYTES = 16_000
DRAIN_SECONDS = 1.0
"""How long to wait for pipes that a process outside the group still holds."""

# The first line names the group. No second line is ever sent, so that read ends only when demur dies.
WATCHDOG = 'read group && { read never; kill -s KILL -- "-$group"; }'

OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
"""Windows has no sessions. Without this, Ctrl-C would end a seat first, and be recorded as its failure."""

Obstacle = Literal["missing", "not_executable", "no_interpreter", "other"]


class CannotStart(DemurError):
    def __init__(self, obstacle: Obstacle, message: str) -> None:
        super().__init__(message)
        self.obstacle: Obstacle = obstacle


class Finished(NamedTuple):
    returncode: int
    stdout: bytes
    stderr: bytes
    """Only the end."""
    timed_out: bool = False
    overflowed: bool = False

    @property
    def ending(self) -> str:
        return f"exit {self.returncode}" if self.returncode >= 0 else f"killed by signal {-self.returncode}"


def find_program(name: str, *, cwd: Path, env: Mapping[str, str]) -> str:
    """The file that `run` would start. On Windows this finds `.cmd` shims too."""
    if Path(name).name != name:
        path = cwd / name
        if found := windows.runnable(path) if WINDOWS else shutil.which(str(path)):
            return found
        if path.is_file():
            chmod = f"Run: chmod +x {shlex.quote(str(path))}"
            fix = "Put its interpreter first in the command." if WINDOWS else chmod
            raise CannotStart("not_executable", f"{name} is not executable. {fix}")
        raise CannotStart("missing", f"there is no program at {name}. Correct the path in the config.")
    if (
        found := windows.on_path(name, env)
        if WINDOWS
        else shutil.which(name, path=env.get("PATH", os.defpath))
    ):
        return str(Path(found).absolute())
    raise CannotStart("missing", f"{name} is not on PATH. Install it, or give its full path in the config.")


async def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes | Callable[[asyncio.WriteTransport], None] = b"",
    timeout: float | None = None,
    max_output: int = 16_000_000,
    merged: bool = False,
    printed: Callable[[bytearray], None] | None = None,
) -> Finished:
    """Run a program to its end, or until it passes `timeout` seconds or `max_output` bytes of stdout.

    With `merged`, stdout joins stderr, of which only the end is kept, so it cannot overflow.
    If `stdin` is a function, it is given the open pipe to write to.
    `printed` is shown all of stdout so far, whenever it grows.
    """
    program = find_program(argv[0], cwd=cwd, env=env)
    words = _command_line(program, argv[1:], env)
    output = _Output(max_output, merged, printed)
    with _watchdog() as watchdog:
        starting = asyncio.create_task(
            asyncio.get_running_loop().subprocess_exec(
                lambda: output,
                *words,
                cwd=cwd,
                env={**env, "PWD": str(cwd.absolute())},
                stderr=subprocess.STDOUT if merged else subprocess.PIPE,
                start_new_session=True,
                creationflags=OWN_GROUP,
            )
        )
        try:
            # Cancelled here, asyncio would kill the child alone, then wait for whoever else holds its pipes.
            child, _ = await asyncio.shield(starting)
        except asyncio.CancelledError:
            while not starting.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([starting])
            if not starting.cancelled() and starting.exception() is None:
                await _end(starting.result()[0], output)
            raise
        except (OSError, ValueError) as error:
            raise _explain(program, error) from error
        try:
            if watchdog is not None:
                os.write(watchdog, b"%d\n" % child.get_pid())
            pipe = cast(asyncio.WriteTransport, child.get_pipe_transport(0))
            if callable(stdin):
                stdin(pipe)
            else:
                pipe.write(stdin)
                pipe.close()
            ended, _ = await asyncio.wait([output.ended], timeout=timeout)
        finally:
            await _end(child, output)
    returncode = child.get_returncode()
    if returncode == 127 and _interpreter_is_missing(program, env):
        raise _no_interpreter(program)
    return Finished(
        returncode=-9 if returncode is None else returncode,
        stdout=bytes(output.stdout[:max_output]),
        stderr=output.tail(),
        timed_out=not ended,
        overflowed=len(output.stdout) > max_output,
    )


def _command_line(program: str, arguments: Sequence[str], env: Mapping[str, str]) -> list[str]:
    try:
        return windows.command_line(program, arguments, env) if WINDOWS else [program, *arguments]
    except (OSError, ValueError) as error:
        raise _explain(program, error) from error


class _Output(asyncio.SubprocessProtocol):
    def __init__(self, limit: int, merged: bool, printed: Callable[[bytearray], None] | None) -> None:
        self.printed = printed
        self.limit = limit
        self.merged = merged
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.ended: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2 or self.merged:
            self.stderr += data
            del self.stderr[:-TAIL_BYTES]
        elif len(self.stdout) <= self.limit:
            self.stdout += data
            if self.printed:
                self.printed(self.stdout)
            if len(self.stdout) > self.limit:
                self.process_exited()

    def process_exited(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    def tail(self) -> bytes:
        """Starts at a whole line, since half a secret cannot be recognised and masked."""
        if len(self.stderr) < TAIL_BYTES:
            return bytes(self.stderr)
        return bytes(self.stderr.partition(b"\n")[2] or self.stderr)


async def _end(child: asyncio.SubprocessTransport, output: _Output) -> None:
    _kill_tree(child.get_pid())
    try:
        await asyncio.wait([output.drained], timeout=DRAIN_SECONDS)
    finally:
        child.close()


@contextmanager
def _watchdog() -> Iterator[int | None]:
    if sys.platform == "win32":
        yield None
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", WATCHDOG],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        start_new_session=True,
    ) as shell:
        assert shell.stdin
        try:
            yield shell.stdin.fileno()
        finally:
            shell.kill()


def _kill_tree(pid: int) -> None:
    if sys.platform == "win32":
        taskkill = Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "taskkill.exe")
        subprocess.run([taskkill, "/T", "/F", "/PID", str(pid)], capture_output=True, check=False)
        return
    for leader in [pid, *(_descendants if sys.platform == "linux" else _descendants_by_ps)(pid)]:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _descendants(pid: int) -> Iterator[int]:
    """These may lead groups of their own, as the shells of agent CLIs do."""
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (task / "children").read_text().split()):
                yield child
                yield from _descendants(child)


def _descendants_by_ps(pid: int) -> Iterator[int]:
    """Where there is no /proc."""
    children: dict[int, list[int]] = {}
    with suppress(OSError, ValueError):
        listed = subprocess.run(
            ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid="], input=b"", capture_output=True
        )
        for child, parent in map(bytes.split, listed.stdout.splitlines()):
            children.setdefault(int(parent), []).append(int(child))
    family = [pid]
    while family:
        found = children.pop(family.pop(), [])
        family += found
        yield from found


def read_shebang(program: str) -> str:
    """Return what follows `#!` on a script's first line, or nothing if it is not such a script."""
    with suppress(OSError), Path(program).open("rb") as file:
        if (line := file.readline(256)).startswith(b"#!"):
            return line[2:].decode(errors="replace").strip(" \t\n")
    return ""


def _interpreter_is_missing(program: str, env: Mapping[str, str]) -> bool:
    """`#!/usr/bin/env node` starts well enough, and then `env` exits with 127."""
    words = [word for word in read_shebang(program).split(" ") if word and word[0] != "-" and "=" not in word]
    if len(words) < 2 or Path(words[0]).name != "env":
        return False
    return shutil.which(words[1], path=env.get("PATH", os.defpath)) is None


def _no_interpreter(program: str) -> CannotStart:
    line = read_shebang(program)
    if line.endswith("\r"):
        return CannotStart("no_interpreter", f"{program} has CRLF line ends. Save it with LF line ends.")
    return CannotStart(
        "no_interpreter",
        f"{program} needs an interpreter that is missing ({line or 'its loader'}). "
        "Install that, or correct the program's first line.",
    )


def _explain(program: str, error: OSError | ValueError) -> CannotStart:
    if isinstance(error, FileNotFoundError) and error.filename == program:
        return _no_interpreter(program)
    if isinstance(error, OSError) and error.errno == errno.ENOEXEC:
        return CannotStart(
            "not_executable", f"{program} is not a program. Start it with a line such as #!/bin/sh"
        )
    return CannotStart("other", f"{program} could not start: {error}. Check the command in the config.")
