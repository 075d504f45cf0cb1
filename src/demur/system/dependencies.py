"""Giving a copy of the project its own copy of the installed dependencies.

Nothing is linked, since a program can write through a link of either kind. Installers record the project's
absolute path in symbolic links, scripts and editable installs, so each of those is pointed at the copy.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from demur.errors import DemurError

FINDER_MAPPING = re.compile(r"""['"][\w.]+['"][:,] ['"]((?:/|[A-Za-z]:\\)[^'"]+)['"]""")
"""A module and its path, as the import hooks of setuptools and of `editables` list them."""
PROGRAM_FOLDERS = ("bin", "Scripts", ".bin")
SITE_PACKAGES = ("lib/*/site-packages", "Lib/site-packages")
INSTALL_RECORDS = ("*.pth", "*.egg-link", "_*editable*.py", "*.dist-info/direct_url.json")
ACTIVE_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX")
LARGEST_SCRIPT = 1_000_000


class Relocation:
    """The folders that were copied, and where each copy is."""

    def __init__(self, root: Path, copy: Path) -> None:
        self.root, self.copy = root.resolve(), copy
        # The copy maps to itself, in case the temporary folder is inside the project.
        self.moves = {root: copy, self.root: copy, copy.parent: copy.parent}
        self.dependencies: list[Path] = []

    def move_path(self, path: Path) -> Path:
        """The same place in the copy, for a path in a copied folder; any other path as it is."""
        if not path.is_absolute():
            return path
        # The shortest part that leads into a copied folder decides, so no link inside that folder is read.
        for part in (*reversed(path.parents), path):
            real = Path(os.path.realpath(part))
            if any(map(real.is_relative_to, self.moves)):
                whole = Path(os.path.normpath(real / path.relative_to(part)))
                for source in sorted(filter(whole.is_relative_to, self.moves), reverse=True):
                    return self.moves[source] / whole.relative_to(source)
        return path

    def move_text(self, text: str) -> str:
        """The text with each absolute path into a copied folder replaced."""
        sources = "|".join(re.escape(str(source)) for source in sorted(self.moves, reverse=True))
        known = rf"(?<![\w.-])(?:{sources})(?![\w.+@~-])"
        return re.sub(known, lambda found: str(self.moves[Path(found[0])]), text)

    def add_folder(self, source: Path, target: Path) -> None:
        real = source.resolve()

        def already_copied(folder: str, names: list[str]) -> list[str]:
            return [
                name
                for name in names
                if self.moves.get(Path(folder, name)) == target / Path(folder, name).relative_to(real)
            ]

        shutil.copytree(
            real, target, symlinks=True, ignore=already_copied, copy_function=_copy_file, dirs_exist_ok=True
        )
        self.moves |= {source: target, real: target}
        self.dependencies.append(target)
        for link in links_in(target):
            # A relative link that leaves the project, as `npm install ../library` makes, must still arrive.
            meant = Path(os.path.normpath(real / link.parent.relative_to(target) / link.readlink()))
            if not link.readlink().is_absolute() and not meant.is_relative_to(real):
                relink(link, meant)


def copy_dependencies(
    root: Path, copy: Path, names: Sequence[str], environments: Sequence[Path] = ()
) -> Relocation:
    """Copy those folders that the user's tree has and the copy lacks, and cut every path back to the tree.

    `copy` is a disposable copy, whose parent folder is private and is removed with it.
    """
    moved = Relocation(root, copy)
    for name in with_workspace_folders(names, copy):
        source, target = moved.root / name, copy / name
        if source.is_dir() and not os.path.lexists(target) and target.resolve().is_relative_to(copy):
            moved.add_folder(source, target)
    for number, environment in enumerate(environments):
        target = moved.move_path(environment)
        if target == environment:
            if any(moved.move_path(folder) != folder for folder in _editable_folders(environment)):
                moved.add_folder(environment, copy.parent / f"environment-{number}")
        elif not os.path.lexists(target) and target.resolve().is_relative_to(copy):
            moved.add_folder(environment, target)
    outside = [folder for folder in moved.dependencies if not folder.is_relative_to(copy)]
    for link in [link for folder in (copy, *outside) for link in links_in(folder)]:
        target = moved.move_path(link.parent / link.readlink())
        leads_out = not Path(os.path.realpath(link)).is_relative_to(copy.parent)
        if leads_out and target.is_relative_to(copy.parent):
            relink(link, target)
    for folder in moved.dependencies:
        _rewrite_records(folder, moved)
    return moved


def copy_link_targets(moved: Relocation, names: Sequence[str]) -> None:
    """Copy what the dependencies link to outside the project, as after `npm install ../library`.

    A link to a program, such as a virtual environment's Python, stays: the program needs its real place.
    """
    private = moved.copy.parent
    links = [moved.copy / name for name in with_workspace_folders(names, moved.copy)]
    links = [link for link in links if link.is_symlink() and link.parent.resolve().is_relative_to(private)]
    links += [link for folder in moved.dependencies for link in links_in(folder)]
    while links:
        link = links.pop(0)
        real = Path(os.path.realpath(link))
        is_program = link.parent.name in PROGRAM_FOLDERS and real.is_file()
        if real.is_relative_to(private) or is_program or not (real.is_dir() or real.is_file()):
            continue
        if real in (*moved.root.parents, *private.parents):
            raise DemurError(
                f"{link.parent.name}/{link.name} is a link to {real}, which holds the project or its copy, "
                "so it cannot be copied. Remove the link, or give the check a setup."
            )
        # Node looks for a package's own dependencies in every folder above it.
        above = [folder / "node_modules" for folder in real.parents if folder not in moved.root.parents]
        for source in (*reversed(above), real):
            target = private / "outside" / source.relative_to(source.anchor)
            if moved.move_path(source) != source:
                continue
            if source.is_dir():
                moved.add_folder(source, target)
                _rewrite_records(target, moved)
                links += links_in(target)
            elif source.is_file():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)
                moved.moves[source] = target
        relink(link, moved.move_path(real))


def with_workspace_folders(names: Sequence[str], copy: Path) -> list[str]:
    """The names, and with `node_modules` also the one of each package below the top of the project."""
    if "node_modules" not in names:
        return list(names)
    packages = [Path(parent) for parent, _, files in os.walk(copy) if "package.json" in files]
    nested = [(package / "node_modules").relative_to(copy).as_posix() for package in sorted(packages)]
    return list(dict.fromkeys([*names, *nested]))


def find_environments(programs: Sequence[str], env: Mapping[str, str]) -> list[Path]:
    """The Python environments that are active, or that hold these programs or the `python` on PATH."""
    found = [shutil.which(name, path=env.get("PATH")) for name in (*programs, "python", "python3")]
    prefixes = [Path(env[name]) for name in ACTIVE_ENVIRONMENTS if env.get(name)]
    prefixes += [Path(program).parent.parent for program in found if program]
    return [
        prefix
        for prefix in dict.fromkeys(prefixes)
        if prefix.is_absolute() and ((prefix / "pyvenv.cfg").is_file() or (prefix / "conda-meta").is_dir())
    ]


def build_environment(env: Mapping[str, str], moved: Relocation) -> dict[str, str]:
    """`env` for a program that runs in the copy."""
    result = {name: value if name == "HOME" else moved.move_text(value) for name, value in env.items()}
    own = [folder for folder in moved.dependencies if folder.parent.is_relative_to(moved.copy)]
    programs = [folder / name for folder in own for name in PROGRAM_FOLDERS if (folder / name).is_dir()]
    programs += [moved.move_path(Path(entry)) for entry in result.get("PATH", os.defpath).split(os.pathsep)]
    result |= {"PATH": os.pathsep.join(map(str, programs)), "PYTHONDONTWRITEBYTECODE": "1"}
    if imports := [Path(entry) for entry in result.get("PYTHONPATH", "").split(os.pathsep) if entry]:
        result["PYTHONPATH"] = os.pathsep.join(str(moved.move_path(folder)) for folder in imports)
    if moved.dependencies:
        # The environment is complete, and `uv run` would otherwise install the project again.
        result["UV_NO_SYNC"] = "1"
    return result


def redirect_imports(env: Mapping[str, str], moved: Relocation) -> dict[str, str]:
    """`env`, such that a Python that was not copied also imports the copy. See `sitecustomize.py.txt`."""
    folder = moved.copy.parent / "python"
    folder.mkdir()
    shutil.copyfile(Path(__file__).with_name("sitecustomize.py.txt"), folder / "sitecustomize.py")
    imports = os.pathsep.join(filter(None, [str(folder), env.get("PYTHONPATH")]))
    places = {"DEMUR_CHECK_ROOT": str(moved.root), "DEMUR_CHECK_COPY": str(moved.copy)}
    return {**env, **places, "PYTHONPATH": imports}


def _copy_file(source: str, target: str) -> None:
    """Sockets and pipes, which tools leave in their caches, are left out."""
    if Path(source).is_file():
        shutil.copy2(source, target)


def links_in(folder: Path | str) -> Iterator[Path]:
    for entry in list(os.scandir(folder)):
        if entry.is_symlink():
            yield Path(entry.path)
        elif entry.is_dir():
            yield from links_in(entry.path)


def relink(link: Path, target: Path) -> None:
    is_folder = link.is_dir() or target.is_dir()
    link.unlink()
    link.symlink_to(target, target_is_directory=is_folder)


def _rewrite_records(folder: Path, moved: Relocation) -> None:
    patterns = [f"{name}/*" for name in PROGRAM_FOLDERS]
    patterns += [f"{site}/{record}" for site in SITE_PACKAGES for record in INSTALL_RECORDS]
    for file in [file for wanted in patterns for file in folder.glob(wanted)]:
        is_own = Path(os.path.realpath(file)).is_relative_to(folder)
        if not is_own or not file.is_file() or file.stat().st_size > LARGEST_SCRIPT:
            continue
        before = file.read_bytes().decode(errors="surrogateescape")
        if "\0" not in before and (after := moved.move_text(before)) != before:
            file.chmod(file.stat().st_mode | 0o200)
            file.write_bytes(after.encode(errors="surrogateescape"))


def _editable_folders(environment: Path) -> Iterator[Path]:
    for site in [site for wanted in SITE_PACKAGES for site in environment.glob(wanted)]:
        for file in sorted([*site.glob("*.pth"), *site.glob("_*editable*.py")]):
            with suppress(OSError):
                text = file.read_text(encoding="utf-8", errors="replace")
                if file.suffix == ".pth":
                    yield from filter(Path.is_absolute, map(Path, text.splitlines()))
                else:
                    yield from map(Path, FINDER_MAPPING.findall(text))
