"""What the sandbox shows, besides the system: dependency folders, and the Python and Node that they need.

The branch under review chooses none of it. A dependency folder does not count if it is a link, or if git
or the copy has files in it. No `pyvenv.cfg` is read. An interpreter brings only the program and library
folders of its own installation, and only when it is laid out as one.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from demur.errors import DemurError
from demur.system.dependencies import with_workspace_folders
from demur.system.environment import scrubbed
from demur.system.git import git

DEPENDENCIES = (".venv", "venv", "node_modules")
PARTS = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
LANDMARKS = ("lib*/python3*/os.py", "lib/pypy3*/os.py", "include/node/node.h", "lib/node_modules/npm")
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
WHERE_PYTHON_IS = ("-I", "-c", "import sys; print(sys.executable)")
INTERPRETERS = {"python3": WHERE_PYTHON_IS, "python": WHERE_PYTHON_IS, "node": ("-p", "process.execPath")}
MOST_LINKS = 40


@dataclass
class Toolchain:
    dependencies: list[str] = field(default_factory=list)
    """Folders of the project, relative to its top."""
    readable: list[Path] = field(default_factory=list)
    links: dict[Path, str] = field(default_factory=dict)
    """The links that lead to an interpreter, and the text of each."""
    path: list[Path] = field(default_factory=list)


def find_toolchain(root: Path, copy: Path) -> Toolchain:
    names = with_workspace_folders(DEPENDENCIES, copy)
    found = Toolchain([name for name in names if _is_installed(name, root, copy)])
    for name in filter(DEPENDENCIES.__contains__, found.dependencies):
        found.path.append(root / name / (".bin" if name == "node_modules" else "bin"))
        _add_interpreter(found, root / name / "bin" / "python", root)
    for name in INTERPRETERS:
        if not (program := _on_path(name, root)):
            continue
        prefix = program.parent.resolve().parent
        if (prefix / "pyvenv.cfg").is_file() and _is_narrow(prefix, root):
            _add_parts(found, prefix)
            found.path.append(prefix / "bin")
        if installation := _add_interpreter(found, program, root):
            found.path.append(installation / "bin")
    return found


def _is_installed(name: str, root: Path, copy: Path) -> bool:
    source, place = root / name, copy / name
    if Path(os.path.realpath(source)) != root.resolve() / name or not source.is_dir():
        return False
    if place.is_symlink() or (place.exists() and (not place.is_dir() or any(place.iterdir()))):
        return False
    try:
        return not git("ls-files", "--", name, cwd=root)
    except DemurError:
        return not (root / ".git").exists()


def _on_path(name: str, root: Path) -> Path | None:
    folders = [folder for folder in map(Path, os.get_exec_path()) if folder.is_absolute()]
    outside = [str(folder) for folder in folders if not folder.is_relative_to(root)]
    if not (found := shutil.which(name, path=os.pathsep.join(outside))):
        return None
    program = Path(found)
    if program.resolve().is_relative_to(root):
        return None
    if program.parent.name != "shims" and program.resolve().name != "volta-shim":
        return program
    with suppress(OSError, subprocess.SubprocessError):
        # Asked outside the project, where no version file from the branch has a say.
        asked = [found, *INTERPRETERS[name]]
        said = subprocess.check_output(
            asked, cwd="/", env=scrubbed(), stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=20
        )
        if (real := Path(os.fsdecode(said.strip()))).is_absolute():
            return real
    return None


def _add_interpreter(found: Toolchain, program: Path, root: Path) -> Path | None:
    """Returns its installation, unless that is the system's or may not be shown."""
    real = Path(os.path.realpath(program))
    prefix = real.parent.parent
    if not os.access(real, os.X_OK) or real.parent.name != "bin":
        return None
    if str(real.parent) in SYSTEM_PATH:
        found.links.update(_links_to(program))
        return None
    if not _is_narrow(prefix, root) or not any(any(prefix.glob(pattern)) for pattern in LANDMARKS):
        return None
    found.links.update(_links_to(program))
    _add_parts(found, prefix)
    return prefix


def _is_narrow(prefix: Path, root: Path) -> bool:
    broad = (Path.home().resolve() / ".local", root)
    return not prefix.is_relative_to(root) and not any(folder.is_relative_to(prefix) for folder in broad)


def _add_parts(found: Toolchain, prefix: Path) -> None:
    for part in (prefix / name for name in PARTS):
        if part.is_symlink():
            found.links[part] = str(part.readlink())
        elif part.exists() and part not in found.readable:
            found.readable.append(part)


def _links_to(program: Path) -> Iterator[tuple[Path, str]]:
    """Every link on the way, since uv, for one, reaches an installation through a linked folder."""
    here, ahead, followed = Path("/"), list(program.parts), 0
    while ahead and followed < MOST_LINKS:
        step = Path(os.path.normpath(here / ahead.pop(0)))
        if step.is_symlink():
            followed += 1
            yield step, str(step.readlink())
            ahead[:0] = step.readlink().parts
        else:
            here = step
