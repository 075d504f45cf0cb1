"""Running one program in the sandbox.

There is no fallback: where the sandbox cannot start, nothing runs. The environment is built from nothing.
"""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from demur.errors import DemurError
from demur.system.dependencies import build_environment, copy_dependencies
from demur.system.processes import CannotStart, Finished, run
from demur.system.sandbox import bubblewrap, seatbelt
from demur.system.sandbox.bubblewrap import Watch
from demur.system.sandbox.limits import MIB, Confined, Limits
from demur.system.sandbox.toolchain import SYSTEM_PATH, Toolchain, find_toolchain
from demur.system.temp_folders import empty_folder, run_to_end

INSTALL = "On Debian or Ubuntu, run: sudo apt-get install bubblewrap"
APPARMOR_PROFILE = Path("/etc/apparmor.d/bwrap-userns-restrict")
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
READY = "ready:"
SHELL_NAME = "demur-sandbox"
KEPT_HEAD, KEPT_TAIL = 4000, 12_000
SETTINGS = {
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "CI": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    # Numerical libraries would start a thread for each core, and threads count as processes.
    "OMP_NUM_THREADS": "2",
    "npm_config_update_notifier": "false",
}


def require_sandbox(needed_by: str = "--prove") -> str:
    """Start an empty sandbox to see that it works, and return its name."""
    if sys.platform == "darwin":
        name, trial = "sandbox-exec (untested)", seatbelt.command()
        fix = "Run demur outside any other sandbox, or on Linux"
    else:
        name, trial = "bubblewrap", [find_bwrap(needed_by), *bubblewrap.system()]
        fix = advise_on_bubblewrap()
    try:
        done = subprocess.run(
            [*trial, "/bin/sh", "-c", ":"], env={}, cwd="/", input=b"", capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        said = getattr(error, "strerror", "it did not answer")
    else:
        if not done.returncode:
            return name
        said = " ".join(done.stderr.decode(errors="replace").split())[:300] or f"exit {done.returncode}"
    raise DemurError(f"{needed_by} needs a sandbox, and {name} cannot start here ({said}). {fix}")


async def run_sandboxed(
    argv: Sequence[str],
    *,
    copy: Path,
    root: Path,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
) -> Confined:
    """Run `argv` at the top of `copy`, a disposable copy of the project at `root`.

    Raises `DemurError` if there is no sandbox. Paths into the copy are relative in the output.
    """
    copy, root = copy.resolve(), root.resolve()
    if root.is_relative_to(copy) or root == root.parent:
        raise DemurError(f"{copy} cannot stand in for {root} in the sandbox. Use a disposable copy.")
    if not argv or not argv[0] or argv[0].startswith("-") or any("\0" in word for word in argv):
        return Confined(started=False, returncode=127, output="the command does not name a program")
    toolchain = await asyncio.to_thread(find_toolchain, root, copy)
    confine = _in_seatbelt if sys.platform == "darwin" else _in_bubblewrap
    try:
        async with empty_folder() as scratch:
            return await confine(argv, toolchain, copy, root, scratch, limits)
    except (CannotStart, UnicodeEncodeError) as error:
        return Confined(started=False, returncode=126, output=str(error))
    finally:
        for place in (copy / name for name in toolchain.dependencies):
            # The program may have put a link where a folder above this one was.
            if Path(os.path.realpath(place)) == place:
                shutil.rmtree(place, ignore_errors=True)


def advise_on_bubblewrap() -> str:
    """Return the fix for a bubblewrap that is installed and cannot start."""
    with suppress(OSError):
        if APPARMOR_SWITCH.read_bytes().strip() == b"1":
            steps = ["sudo apt-get update", "sudo apt-get install bubblewrap"]
            # Ubuntu has the profile in place from 25.04 on.
            if not APPARMOR_PROFILE.exists():
                steps[-1] += " apparmor-profiles"
                steps.append(
                    f"sudo cp /usr/share/apparmor/extra-profiles/{APPARMOR_PROFILE.name} {APPARMOR_PROFILE}"
                )
            steps.append(f"sudo apparmor_parser -r {APPARMOR_PROFILE}")
            return f"To have AppArmor allow bubblewrap's user namespaces, run: {' && '.join(steps)}"
    return "Install bubblewrap 0.8 or later, and allow it user namespaces, which a container may forbid."


def find_bwrap(needed_by: str = "--prove") -> str:
    if sys.platform != "linux":
        raise DemurError(
            f"{needed_by} needs a sandbox, and this system has none. Run demur on Linux or in WSL 2."
        )
    if found := shutil.which("bwrap", path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))):
        return found
    raise DemurError(f"{needed_by} needs a sandbox, and bubblewrap is not installed. {INSTALL}")


async def _in_bubblewrap(
    argv: Sequence[str], toolchain: Toolchain, copy: Path, root: Path, scratch: Path, limits: Limits
) -> Confined:
    (scratch / "info").touch()
    watch = Watch(scratch / "info", copy, limits)
    walls = bubblewrap.mounts(toolchain, copy=copy, root=root, scratch=scratch)
    opening = ["/bin/sh", "-c", 'exec "$@" 3>info', "sh", find_bwrap(), "--info-fd", "3"]
    try:
        finished = await run(
            [*opening, *walls, *_capped(limits), *argv],
            cwd=scratch,
            env=_environment(toolchain, root, home=bubblewrap.HOME, tmp="/tmp"),
            timeout=limits.seconds,
            max_output=limits.output_bytes + len(READY),
            printed=lambda _: watch.start(),
        )
    finally:
        watch.stop()
    if watch.failure:
        raise DemurError(f"the sandbox could not be held to its limits ({watch.failure}). Run: demur doctor")
    if not finished.stdout and not finished.timed_out:
        await asyncio.to_thread(require_sandbox)
    ended = _confined(finished, copy, root)
    over_limit = watch.over_limit or ended.over_limit
    # Python and Node ignore the signal for a file that is too large, and fail in their own way.
    if ended.returncode and not over_limit and any(size >= limits.file_bytes for size in watch.written()):
        over_limit = "file size"
    return replace(ended, over_limit=over_limit)


async def _in_seatbelt(
    argv: Sequence[str], toolchain: Toolchain, copy: Path, root: Path, scratch: Path, limits: Limits
) -> Confined:
    await asyncio.to_thread(require_sandbox)
    moved = await run_to_end(lambda: copy_dependencies(root, copy, toolchain.dependencies))
    walls = seatbelt.command(readable=toolchain.readable, writable=[copy, scratch])
    env = build_environment(_environment(toolchain, root, home=str(scratch), tmp=str(scratch)), moved)
    most = limits.output_bytes + len(READY)
    command = [*walls, *_capped(limits), *argv]
    return _confined(
        await run(command, cwd=copy, env=env, timeout=limits.seconds, max_output=most), copy, root
    )


def _environment(toolchain: Toolchain, root: Path, *, home: str, tmp: str) -> dict[str, str]:
    path = dict.fromkeys([*map(str, toolchain.path), *SYSTEM_PATH])
    env = {**SETTINGS, "PATH": os.pathsep.join(path), "HOME": home, "TMPDIR": tmp}
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    if imports := [entry for entry in given if (root / entry).is_relative_to(root)]:
        env["PYTHONPATH"] = os.pathsep.join(imports)
    return env


def _capped(limits: Limits) -> list[str]:
    """A shell that sets the kernel's limits, says that it is inside, and becomes the program.

    Those on memory and processes are backstops, above what the watch allows, so that the cause is known.
    The one on memory is on data, since Node reserves far more address space than it uses.
    """
    steps = ["ulimit -c 0", f"ulimit -f {-(-limits.file_bytes // 512)}"]
    if sys.platform == "linux":
        steps.append(f"ulimit -d {(2 * limits.memory_bytes + 1024 * MIB) // 1024}")
        # Older kernels count the user's processes outside the sandbox too. In dash, -u is spelt -p.
        if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14):
            steps.append(f"ulimit -u {2 * limits.processes} || ulimit -p {2 * limits.processes}")
    script = f'{{ {"; ".join(steps)}; }} 2>/dev/null; printf {READY}; exec "$@" 2>&1 3>&-'
    return ["/bin/sh", "-c", script, SHELL_NAME]


def _confined(finished: Finished, copy: Path, root: Path) -> Confined:
    text = (finished.stdout + finished.stderr).decode(errors="replace")
    inside, text = text.startswith(READY), text.removeprefix(READY)
    refused = finished.returncode in (126, 127) and text.startswith(f"{SHELL_NAME}: ")
    if refused:
        text = re.sub(rf"^{SHELL_NAME}: ((line )?\d+: )?(exec: )?", "", text)
    for top in (copy, root):
        text = re.sub(rf"(?<![\w./-]){re.escape(str(top))}/", "", text)
    too_large = sys.platform != "win32" and finished.returncode in (128 + signal.SIGXFSZ, -signal.SIGXFSZ)
    over_limit = None
    if finished.overflowed:
        over_limit = "output"
    elif too_large:
        over_limit = "file size"
    return Confined(
        started=inside and not refused,
        returncode=finished.returncode,
        timed_out=finished.timed_out,
        over_limit=over_limit,
        output=_shortened(text),
    )


def _shortened(text: str) -> str:
    """Cut between lines where there are any, since half a secret cannot be recognised and masked."""
    if len(text) <= KEPT_HEAD + KEPT_TAIL:
        return text
    head, tail = text[:KEPT_HEAD], text[-KEPT_TAIL:]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[{len(text) - len(head) - len(tail):,} characters left out]\n{tail}"
