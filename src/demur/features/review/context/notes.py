"""Notes on files that the seats do not see: those that are not shown, and those that did not change."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from demur.subjects.text.diff import FileChange
from demur.subjects.text.subject import Skipped

_MOST_NAMED = 20


class _Manifest(NamedTuple):
    lock_files: str
    dependency: str
    """A pattern for a line that declares a dependency."""


_TOML_DEPENDENCY = (
    r"^\s*(?!version\b|edition\b|rust-version\b)[\w.-]+\s*=\s*"
    r"""(["'][\^~<>=*\d]|\{.*\b(version|git|path|workspace)\b)"""
)
_JSON_DEPENDENCY = (
    r'^\s*"(?!version"|node"|npm")[^"]+":\s*"([\^~<>=*\d]|latest|dev-|workspace:|npm:|git|file:|catalog:)'
)
_REQUIREMENT = (
    r"""["'][A-Za-z][\w.-]*(\[[\w, -]+\])?\s*[<>=~!@;]|^\s*["'][\w.\[\],-]+["'],?\s*$|dependencies\s*=\s*\["""
)
_MANIFESTS = {
    "package.json": _Manifest(
        "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb", _JSON_DEPENDENCY
    ),
    "pyproject.toml": _Manifest(
        "uv.lock poetry.lock pdm.lock pylock.toml", f"{_REQUIREMENT}|{_TOML_DEPENDENCY}"
    ),
    "Pipfile": _Manifest("Pipfile.lock", _TOML_DEPENDENCY),
    "Cargo.toml": _Manifest("Cargo.lock", rf"{_TOML_DEPENDENCY}|^[\w-]+\.workspace\b"),
    "go.mod": _Manifest("go.sum", r"\S v\d+\.\d+"),
    "Gemfile": _Manifest("Gemfile.lock", r"^\s*gem\b"),
    "composer.json": _Manifest("composer.lock", _JSON_DEPENDENCY),
    "mix.exs": _Manifest("mix.lock", r'\{:\w+,\s*("|git)'),
    "pubspec.yaml": _Manifest("pubspec.lock", r"^\s+\w+:\s*[\"']?[\^<>\d]"),
}
_TOML_TABLE = re.compile(r"\s*\[+([\w.'\"() =-]+)\]+\s*$")
_TOML_LIST = re.compile(r"([\w-]+)\s*=\s*\[")
_DEPENDENCY_TABLE = re.compile(r"dependenc|packages$|sources$|^project$|^tool\.uv$")


def note_unshown(skipped: Sequence[Skipped]) -> list[str]:
    """A note that names the files which changed and are not in the diff."""
    names = [f"{skip.file} ({skip.reason.partition(';')[0]})" for skip in skipped[:_MOST_NAMED]]
    more = f", and {len(skipped) - _MOST_NAMED} more" if skipped[_MOST_NAMED:] else ""
    return [f"These files also changed, and are not shown: {', '.join(names)}{more}."] if names else []


def note_unchanged_lock_files(
    changes: Sequence[FileChange], changed: Collection[str], files: Collection[str]
) -> Iterator[str]:
    """A note for each manifest whose dependencies changed while its lock file, one of `files`, did not."""
    for change in changes:
        manifest = _MANIFESTS.get(posixpath.basename(change.path))
        if manifest and change.status != "deleted" and _changes_dependencies(change, manifest):
            locks = _nearest_files(change.path, manifest.lock_files.split(), files)
            if locks and not any(lock in changed for lock in locks):
                yield f"Dependencies changed in {change.path}, but its lock file {locks[0]} did not change."


def _changes_dependencies(change: FileChange, manifest: _Manifest) -> bool:
    """Whether the dependency lines differ by more than their order, their spacing and a closing comma."""
    sides: dict[str, set[str]] = {"+": set(), "-": set()}
    for hunk in change.hunks:
        in_table = in_list = True
        for line in hunk.lines:
            if change.path.endswith(".toml") and (table := _TOML_TABLE.match(line.text)):
                in_table, in_list = bool(_DEPENDENCY_TABLE.search(table[1])), True
            elif opened := _TOML_LIST.match(line.text):
                in_list = opened[1] not in ("classifiers", "keywords", "authors", "license-files")
            if line.marker in sides and in_table and in_list and re.search(manifest.dependency, line.text):
                sides[line.marker].add("".join(line.text.split()).rstrip(","))
    return sides["+"] != sides["-"]


def _nearest_files(path: str, names: Sequence[str], files: Collection[str]) -> list[str]:
    """The files of these names in the nearest folder, from the path's own upwards, that has any."""
    while path:
        path = posixpath.dirname(path).strip("/")
        if found := [file for name in names if (file := posixpath.join(path, name)) in files]:
            return found
    return []
