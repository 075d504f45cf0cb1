"""Keeping the project's own symbolic links inside a disposable copy of it.

A link to a place in the project is pointed at the copy. A link to anywhere else is pointed at a copy of its
target, since it may lead back to the project from there, and since a program can write through it. These
copies lie under one folder, each at its absolute path. A folder above the project holds only the project.
"""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from demur.system.dependencies import Relocation, links_in, relink
from demur.system.disk_space import stop_if_disk_is_full
from demur.system.git import list_worktrees, printable

MOST_FILES = 10_000
MOST_BYTES = 200_000_000
"""For all the targets together."""
_OWN_STREAMS = ("/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self")
"""Each process finds its own files there, so following a link to one would give demur's."""
_PROGRAM_STARTS = (b"#!", b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
"""How a script begins, and a program for Linux, Windows or macOS."""


def confine_links(root: Path, copy: Path, dependencies: Collection[str]) -> list[str]:
    """Redirect the links of a fresh copy, and return those whose targets are too large or unreadable.

    The links named in `dependencies` are only made absolute, for `copy_link_targets` to deal with.
    """
    moved = Relocation(root, copy)
    targets, left_out = _Targets(moved), []
    # Every link is read before any is changed.
    leaving = [
        (link, Path(os.path.realpath(link))) for link in links_in(copy) if not _stays_inside(link, copy)
    ]
    for link, real in leaving:
        name = link.relative_to(copy)
        meant = moved.root / name.parent / link.readlink()
        if real.is_relative_to(copy):
            relink(link, real)
        elif name in map(Path, dependencies):
            relink(link, meant)
        elif not targets.redirect(link, meant):
            left_out.append(name.as_posix())
    return sorted(left_out)


def _stays_inside(link: Path, copy: Path) -> bool:
    """Whether the target is relative and in the copy, with no `..` that could follow another link."""
    target = link.readlink()
    is_direct = not target.anchor and Path(os.path.normpath(target)) == target
    return is_direct and target.parts.count("..") <= len(link.parent.relative_to(copy).parts)


class _Targets:
    """The copies of what links lead to outside the project."""

    def __init__(self, moved: Relocation) -> None:
        self._moved, self._private = moved, moved.copy.parent
        self._files_left, self._bytes_left = MOST_FILES, MOST_BYTES

    def redirect(self, link: Path, meant: Path) -> bool:
        """Point the link at the copy of `meant`. Returns false if that could not be made."""
        pending, is_complete = [(link, meant)], True
        while pending:
            link, meant = pending.pop()
            if any(map(meant.is_relative_to, _OWN_STREAMS)):
                relink(link, meant)
                continue
            target = self._moved.move_path(meant)
            if not target.is_relative_to(self._private) or ".." in target.parts:
                target = self._moved.move_path(Path(os.path.realpath(meant)))
            if not target.is_relative_to(self._private) and not self._must_stay(target):
                try:
                    pending += self._copy(target)
                except OSError as error:
                    stop_if_disk_is_full(error, f"copy what {printable(link.name)} links to")
                    is_complete = False
                target = self._place_of(target)
            relink(link, target)
        return is_complete

    def _place_of(self, real: Path) -> Path:
        return self._private / "linked" / real.relative_to(real.anchor)

    def _must_stay(self, real: Path) -> bool:
        """A device cannot be copied, and an installed program needs its real place."""
        if not os.path.isfile(real):  # noqa: PTH113 (it is false for a path that may not be read)
            return os.path.lexists(real) and not real.is_dir() and not real.is_symlink()
        return _is_program(real) and not any(map(real.is_relative_to, list_worktrees(self._moved.root)))

    def _copy(self, real: Path) -> list[tuple[Path, Path]]:
        """Copy a file or a folder. Returns each link in it, with the place that the original names."""
        root = self._moved.root
        if real in (*root.parents, *self._private.parents):
            self._place_of(real).mkdir(parents=True, exist_ok=True)
            self._place_of(root).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self._place_of(root).symlink_to(self._moved.copy, target_is_directory=True)
            return []
        if real.parent.is_dir():
            # A check may create the target, as it does a log.
            self._place_of(real.parent).mkdir(parents=True, exist_ok=True)
        links = []
        for source in self._list_within_limits(real):
            target = self._place_of(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink():
                # It leads nowhere until it is redirected.
                target.symlink_to(self._private / "absent")
                links.append((target, source.parent / source.readlink()))
            elif source.is_dir():
                target.mkdir(exist_ok=True)
            elif source.is_file():
                shutil.copy2(source, target)
        return links

    def _list_within_limits(self, real: Path) -> list[Path]:
        """What is still to copy. Raises `OSError` if that is too much."""
        sources, size = [], 0
        for source in _walk(real):
            if not os.path.lexists(self._place_of(source)):
                sources.append(source)
                size += source.lstat().st_size if source.is_file() else 0
            if len(sources) > self._files_left or size > self._bytes_left:
                raise OSError(f"{real} is too large to copy")
        self._files_left -= len(sources)
        self._bytes_left -= size
        return sources


def _is_program(path: Path) -> bool:
    """The mode is not enough, since on Windows and on many shared drives every file is executable."""
    if not os.access(path, os.X_OK):
        return False
    with suppress(OSError), path.open("rb") as file:
        return file.read(4).startswith(_PROGRAM_STARTS)
    return True


def _walk(path: Path) -> Iterator[Path]:
    """The path, if it exists, and all that is below it. No link is followed."""
    if os.path.lexists(path):
        yield path
    if path.is_dir() and not path.is_symlink():
        for child in path.iterdir():
            yield from _walk(child)
