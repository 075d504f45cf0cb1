"""Reading the files and folders that the user named.

A file named outright must be readable text. A file found in a folder is listed as skipped when it is not,
and a link found there is never followed.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from demur.errors import DemurError
from demur.evidence.decoding import decode
from demur.evidence.subject import Document, Skipped
from demur.workspace.system.files import as_text, read_bytes
from demur.workspace.trees.git import git_or_none, printable

DEPENDENCY_FOLDERS = ("node_modules", "venv", "__pycache__")


def read_documents(
    paths: Sequence[Path], contents: Mapping[Path, bytes], top: Path, reports: Sequence[Path]
) -> tuple[list[Document], list[Skipped]]:
    """`contents` holds the paths that are not folders. Names are relative to `top` where they can be."""
    found: dict[str, Document | Skipped] = {}
    for path in paths:
        if path in contents:
            name = name_of(path, top)
            found[name] = Document(path=name, text=as_text(contents[path], path, "file"))
            continue
        members = sorted(_members(path))
        members = [each for each in members if not _is_loose_report(each[0], reports)] or members
        if not members:
            raise DemurError(f"folder {path} has no files that are not ignored. Name the files to review.")
        for member, wanted in members:
            name = name_of(member, top)
            hidden = Skipped(file=name, reason="hidden, or installed dependencies", harmless=True)
            found.setdefault(name, _read(member, name) if wanted else hidden)
    return (
        [each for each in found.values() if isinstance(each, Document)],
        [each for each in found.values() if isinstance(each, Skipped)],
    )


def name_of(path: Path, top: Path) -> str:
    real, top = path.parent.resolve() / path.name, top.resolve()
    real = Path(os.path.normpath(real))
    return printable((real.relative_to(top) if real.is_relative_to(top) else real).as_posix())


def _is_loose_report(path: Path, reports: Sequence[Path]) -> bool:
    """One that has not been added to git."""
    if not reports or path.parent.resolve() / path.name not in reports:
        return False
    return not git_or_none("--literal-pathspecs", "ls-files", "--", path.name, cwd=path.parent)


def _members(folder: Path) -> Iterator[tuple[Path, bool]]:
    """What is in the folder, and whether to read it. Where git cannot say, hidden files stay unread."""
    listing = git_or_none("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=folder)
    if listing is not None:
        paths = (folder / name for name in listing.split("\0")[:-1])
        yield from ((path, True) for path in paths if os.path.lexists(path))
        return
    denied: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=denied.append):
        for name in list(folders):
            if name.startswith(".") or name in DEPENDENCY_FOLDERS or Path(parent, name).is_symlink():
                folders.remove(name)
                yield Path(parent, name), Path(parent, name).is_symlink()
        yield from ((Path(parent, name), not name.startswith(".")) for name in files)
    yield from ((Path(error.filename), True) for error in denied)


def _read(path: Path, name: str) -> Document | Skipped:
    try:
        if path.is_symlink():
            return Skipped(file=name, reason="a symbolic link", harmless=True)
        if not path.is_file():
            return Skipped(file=name, reason="not a file that can be read")
        text = decode(read_bytes(path, "file"))
    except (DemurError, OSError):
        return Skipped(file=name, reason="unreadable or too large")
    if text is None:
        return Skipped(file=name, reason="binary", harmless=True)
    return Document(path=name, text=text)
