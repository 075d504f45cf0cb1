"""Putting a project's installed dependencies within reach of a copy.

The copy must run its own code. An editable install points Python at the user's live tree, so the copy's
counterpart of each such folder goes first on PYTHONPATH.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from demur.patterns import pattern

FINDER_MAPPING = pattern(r"""['"][\w.]+['"][:,] ['"]((?:/|[A-Za-z]:\\)[^'"]+)['"]""")
"""A module and its path, as the import hooks of setuptools and of `editables` list them."""


def link_dependencies(root: Path, copy: Path, names: Sequence[str]) -> list[Path]:
    """Link those folders that the user's tree has and the copy lacks, and return the originals."""
    linked = []
    for name in names:
        source, link = root / name, copy / name
        if source.is_dir() and not os.path.lexists(link) and link.resolve().is_relative_to(copy):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source, target_is_directory=True)
            linked.append(source)
    return linked


def reaching(env: Mapping[str, str], root: Path, copy: Path, linked: Sequence[Path]) -> dict[str, str]:
    """`env` for a program that runs in the copy."""
    programs = [folder / name for folder in linked for name in ("bin", "Scripts", ".bin")]
    path = [str(folder) for folder in programs if folder.is_dir()] + [env.get("PATH", os.defpath)]
    active = [Path(env[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if env.get(name)]
    editable = [each for folder in [*linked, *active] for each in _editable_folders(folder)]
    given = [Path(each) for each in env.get("PYTHONPATH", "").split(os.pathsep) if each]
    imports = [counterpart(each, root, copy) for each in given]
    imports += [moved for each in editable if (moved := counterpart(each, root, copy)) != each]
    settings = {"PATH": os.pathsep.join(path), "PYTHONDONTWRITEBYTECODE": "1"}
    if imports:
        settings["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(map(str, imports)))
    if linked:
        # Otherwise `uv run` would reinstall the project in the user's environment, pointing at the copy.
        settings["UV_NO_SYNC"] = "1"
    return {**env, **settings}


def counterpart(path: Path, root: Path, copy: Path) -> Path:
    """The same place in the copy, for a path in the user's tree; any other path as it is."""
    for form in (path, path.resolve()) if path.is_absolute() else ():
        if form.is_relative_to(root):
            return copy / form.relative_to(root)
    return path


def _editable_folders(environment: Path) -> Iterator[Path]:
    for site in [*environment.glob("lib/*/site-packages"), *environment.glob("Lib/site-packages")]:
        for file in sorted([*site.glob("*.pth"), *site.glob("_*editable*.py")]):
            with suppress(OSError):
                text = file.read_text(encoding="utf-8", errors="replace")
                if file.suffix == ".pth":
                    yield from filter(Path.is_absolute, map(Path, text.splitlines()))
                    continue
                for module in map(Path, FINDER_MAPPING.findall(text)):
                    yield module.parent.parent if module.name == "__init__.py" else module.parent
