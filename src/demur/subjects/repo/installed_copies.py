"""Replacing the project's own code among a check's dependencies with the frozen code.

pnpm, Yarn and `pip install .` install a package of the project as a copy or as hard links. Left as they are,
those files would make the check test the user's tree, and not the change.
"""

import filecmp
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from demur.system.dependencies import SITE_PACKAGES, Relocation
from demur.system.git import git_or_none

LOCAL_PROTOCOLS = ("file:", "link:", "portal:", "workspace:")
DEPENDENCY_TABLES = ("dependencies", "devDependencies", "optionalDependencies")


def replace_installed_copies(moved: Relocation) -> None:
    flags = ("-zco", "--exclude-standard", "--with-tree=HEAD")
    listing = git_or_none("-c", "core.fsmonitor=false", "ls-files", *flags, cwd=moved.root) or ""
    names = {Path(name) for name in listing.split("\0") if name}
    names = {name for name in names if "node_modules" not in name.parts}
    _replace_hard_links(moved, names)
    _replace_node_packages(moved, names)
    for folder in moved.dependencies:
        for site in [site for pattern in SITE_PACKAGES for site in folder.glob(pattern)]:
            _replace_python_packages(site, moved, names)


def _replace_hard_links(moved: Relocation, names: Collection[Path]) -> None:
    linked = {identity: name for name in names if (identity := _identify_hard_link(moved.root / name))}
    for source, target in moved.moves.items():
        if linked and target in moved.dependencies:
            for file in _files_in(target):
                if (identity := _identify_hard_link(source / file)) and identity in linked:
                    _replace_file(target / file, moved.copy / linked[identity], moved)


def _identify_hard_link(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        if (status := path.lstat()).st_nlink > 1 and path.is_file():
            return status.st_dev, status.st_ino
    return None


def _replace_node_packages(moved: Relocation, names: Collection[Path]) -> None:
    """A package from a registry may share a name with one of the project, so the name alone is not enough."""
    manifests = [
        (name.parent, _read_object(tree / name))
        for name in sorted(name for name in names if name.name == "package.json")
        for tree in (moved.copy, moved.root)
    ]
    by_version = {_release_of(manifest): folder for folder, manifest in manifests if manifest.get("name")}
    by_name = {str(manifest["name"]): folder for folder, manifest in manifests if manifest.get("name")}
    declared = {}
    for folder, manifest in manifests:
        for name, place in _local_dependencies(manifest):
            if not place.startswith("workspace:"):
                declared[name] = Path(os.path.normpath(folder / place.partition(":")[2]))
            elif name in by_name:
                declared[name] = by_name[name]
    folders = {parent for name in names for parent in name.parents}
    namesakes: dict[str, list[Path]] = {}
    for folder in sorted(folders):
        namesakes.setdefault(folder.name, []).append(folder)
    for name, installed in [found for top in moved.dependencies for found in _node_packages(top)]:
        manifest = _read_object(installed / "package.json")
        own = by_version.get(_release_of(manifest), declared.get(name))
        if own is None and (candidates := namesakes.get(installed.name)):
            own = next((folder for folder in candidates if _is_copy(installed, moved.root / folder)), None)
        if own is not None and own in folders:
            for file in _files_in(installed, skip="node_modules"):
                (installed / file).unlink()
            for file in _files_in(moved.copy / own, skip="node_modules"):
                _replace_file(installed / file, moved.copy / own / file, moved)


def _release_of(manifest: dict[str, Any]) -> str:
    return f"{manifest.get('name')}@{manifest.get('version')}"


def _local_dependencies(manifest: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for table in map(manifest.get, DEPENDENCY_TABLES):
        for name, place in table.items() if isinstance(table, dict) else ():
            if isinstance(place, str) and place.startswith(LOCAL_PROTOCOLS):
                yield name, place


def _node_packages(top: Path) -> Iterator[tuple[str, Path]]:
    """The name and folder of each package at any depth, other than links."""
    for parent, _, _ in os.walk(top):
        folder = Path(parent)
        if folder.parent.name == "node_modules" and not folder.name.startswith((".", "@")):
            yield folder.name, folder
        elif folder.parent.name.startswith("@") and folder.parent.parent.name == "node_modules":
            yield f"{folder.parent.name}/{folder.name}", folder


def _is_copy(installed: Path, live: Path) -> bool:
    files = list(map(str, _files_in(installed, skip="node_modules")))
    return bool(files) and filecmp.cmpfiles(installed, live, files, shallow=False)[0] == files


def _replace_python_packages(site: Path, moved: Relocation, names: Collection[Path]) -> None:
    """What a build adds, such as a compiled extension, stays."""
    for origin in site.glob("*.dist-info/direct_url.json"):
        url = urlsplit(str(_read_object(origin).get("url")))
        project = moved.move_path(Path(url2pathname(url.path)))
        record = origin.with_name("RECORD")
        if url.scheme != "file" or not project.is_relative_to(moved.copy) or not record.is_file():
            continue
        lines = record.read_text(encoding="utf-8", errors="replace").splitlines()
        tops = {line.partition(",")[0].partition("/")[0] for line in lines}
        for base in (project.relative_to(moved.copy) / folder for folder in (".", "src")):
            for name in names:
                if name != base and name.is_relative_to(base) and name.relative_to(base).parts[0] in tops:
                    _replace_file(site / name.relative_to(base), moved.copy / name, moved)


def _replace_file(installed: Path, frozen: Path, moved: Relocation) -> None:
    """The file is removed if the change lacks it. Nothing is written through a link out of the copy."""
    if installed != frozen and installed.parent.resolve().is_relative_to(moved.copy.parent):
        installed.unlink(missing_ok=True)
        if frozen.is_file():
            installed.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(frozen, installed)


def _files_in(folder: Path, skip: str = "") -> list[Path]:
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != skip]
        found += [Path(parent, name).relative_to(folder) for name in files]
    return found


def _read_object(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(value := json.loads(path.read_bytes()), dict):
            return value
    return {}
