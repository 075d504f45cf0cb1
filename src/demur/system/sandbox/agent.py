"""The sandbox for an agent whose own tools cannot be switched off. Linux only.

It has the network, the system's folders, the agent's installation, a read-only copy of the project and an
empty home folder. It has no other file of the user's unless that is named, and sees no other process.
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from demur.errors import DemurError
from demur.system.processes import read_shebang
from demur.system.sandbox.bubblewrap import SYSTEM
from demur.system.sandbox.run import find_bwrap

SHOWN = (*SYSTEM, "/etc", "/opt", "/home/linuxbrew/.linuxbrew")
ISOLATION = ("--unshare-all", "--share-net", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent")


def confine(
    argv: Sequence[str],
    environment: Mapping[str, str],
    *,
    copy: Path,
    projects: Sequence[Path],
    readable: Sequence[Path],
    writable: Sequence[Path],
) -> list[str]:
    """Return the command that runs `argv` in the sandbox. `projects` are the folders that it must not see."""
    home, projects = Path.home(), [project.resolve() for project in projects]
    for path in writable:
        real = path.resolve()
        if any(project.is_relative_to(real) or real.is_relative_to(project) for project in projects):
            raise DemurError(f"{path} overlaps the project or its records. Remove it from pass_files.")
    empty = {home, Path("/tmp"), Path(environment.get("TMPDIR") or "/tmp").absolute()}
    # Containers often keep the project in /usr/src or /opt.
    empty |= {project for project in projects if any(map(project.is_relative_to, SHOWN))}
    mounts = {Path(path): ["--ro-bind-try", path] for path in SHOWN}
    mounts |= {path: ["--tmpfs"] for path in empty if path != path.parent}
    installed = [_find_installation(file, projects) for file in _find_programs(argv, environment)]
    # /etc/resolv.conf is often a link into /run.
    for path in [*installed, *readable, Path("/etc/resolv.conf").resolve(), copy]:
        above = [folder for folder in path.parents if folder in mounts]
        if path.is_symlink() and above and mounts[above[0]] != ["--tmpfs"]:
            path = path.resolve()
        mounts[path] = ["--ro-bind-try", str(path)]
        if path.is_symlink() and path in installed and path.is_file():
            # Node.js and Python find a program's other files from where its link leads.
            mounts[path] = ["--symlink", str(path.resolve())]
    mounts |= {path: ["--bind", str(path)] for path in writable}
    # A folder sorts before what is in it, and a later mount covers an earlier one.
    words = [word for path in sorted(mounts) for word in (*mounts[path], str(path))]
    devices = ("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev")
    return [find_bwrap("an ACP seat"), *ISOLATION, *devices, *words, "--chdir", str(copy), "--", *argv]


def _find_programs(argv: Sequence[str], environment: Mapping[str, str]) -> Iterator[Path]:
    """Yield the files that a command names and its interpreter, with every link on the way to each."""
    search = environment.get("PATH", os.defpath)
    interpreters = [shutil.which(word, path=search) for word in read_shebang(argv[0]).split()]
    for name in filter(None, [*argv, *interpreters]):
        if os.path.isabs(name) and os.path.isfile(name):  # noqa: PTH113, PTH117 (any length)
            path = Path(name)
            yield path
            while path.is_symlink():
                target = path.parent / path.readlink()
                path = target.parent.resolve() / target.name
                yield path


def _find_installation(file: Path, projects: Sequence[Path]) -> Path:
    """Return the folder that a program was installed in, or only its file if that folder is private."""
    if modules := [folder for folder in file.parents if folder.name == "node_modules"]:
        return modules[-1]
    prefix = file.parent.parent
    private = [*projects, Path.home().resolve() / ".local"]
    if file.parent.name != "bin" or any(folder.is_relative_to(prefix.resolve()) for folder in private):
        return file
    if (prefix / "pyvenv.cfg").exists():
        return prefix
    in_project = any(map(prefix.resolve().is_relative_to, projects))
    # Without `lib`, it is a folder such as ~/.cargo, which also holds logins.
    return prefix if (prefix / "lib").is_dir() and not in_project else file
