"""Reading the files and folders that the user named.

A file named outright must be readable text. A file found in a folder is listed as skipped when it is not,
and a link found there is never followed.
"""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from demur.errors import DemurError
from demur.subjects.repo.repository import RepositoryCache
from demur.subjects.text.file_types import (
    LOCK_FILE,
    UNREAD_DOCUMENT,
    is_binary_format,
    is_document,
    why_named,
    why_unread,
)
from demur.subjects.text.masking.files import holds_secrets
from demur.subjects.text.subject import Document, Skipped
from demur.system.decoding import decode
from demur.system.files import as_text, read_bytes
from demur.system.git import git_or_none, list_worktrees, printable, repository_root

DEPENDENCY_FOLDERS = ("node_modules", "venv", "__pycache__")


def read_documents(
    paths: Sequence[Path],
    contents: Mapping[Path, bytes],
    top: Path,
    visits: RepositoryCache,
    own_files: Collection[str],
) -> tuple[list[Document], list[Skipped]]:
    """`contents` holds the paths that are not folders. Names are relative to `top` where they can be.

    `own_files` names the reports and channel files that git tracks. In a folder they are left out.
    """
    found: dict[str, Document | Skipped] = {}
    for path in paths:
        if path in contents:
            # A link to a file of secrets takes that file's name, since masking goes by the name.
            target = path.resolve()
            is_link_to_secrets = path.is_symlink() and holds_secrets(name_of(target, top))
            name = name_of(target if is_link_to_secrets else path, top)
            text = as_text(contents[path], path, "file")
            if _is_encoded_document(name, text):
                raise DemurError(f"file {path} is binary. Save it as plain text.")
            found[name] = Document(path=name, text=text)
            continue
        members = sorted(_members(path))
        reports = visits.reports_among(member for member, _ in members)
        members = [
            (member, wanted)
            for member, wanted in members
            if not _is_loose_report(member, reports) and not (own_files and name_of(member, top) in own_files)
        ] or members
        if not members:
            raise DemurError(f"folder {path} has no files that are not ignored. Name the files to review.")
        for member, wanted in members:
            name = name_of(member, top)
            hidden = Skipped(file=name, reason="hidden, or installed dependencies", harmless=True)
            found.setdefault(name, _read(member, name, paths) if wanted else hidden)
    texts = {name for name, entry in found.items() if isinstance(entry, Document) and entry.text.strip()}
    named = {name_of(path, top) for path in contents}
    locks = {name for name in texts - named if why_named(name) == LOCK_FILE}
    if texts - locks:
        found |= {name: Skipped(file=name, reason=LOCK_FILE, harmless=True) for name in locks}
    return (
        [item for item in found.values() if isinstance(item, Document)],
        [item for item in found.values() if isinstance(item, Skipped)],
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
        worktrees = list_worktrees(repository_root(folder) or folder)
        for path in filter(os.path.lexists, paths):
            if path.parent.resolve() / path.name not in worktrees:
                yield path, True
        return
    denied: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=denied.append):
        for name in list(folders):
            if name.startswith(".") or name in DEPENDENCY_FOLDERS or Path(parent, name).is_symlink():
                folders.remove(name)
                yield Path(parent, name), Path(parent, name).is_symlink()
        yield from ((Path(parent, name), not name.startswith(".")) for name in files)
    yield from ((Path(error.filename), True) for error in denied)


def _read(path: Path, name: str, chosen: Sequence[Path]) -> Document | Skipped:
    try:
        if path.is_symlink():
            return _skip_link(path, name, chosen)
        if not path.is_file():
            return Skipped(file=name, reason="not a file that can be read")
        data = read_bytes(path, "file")
    except (DemurError, OSError):
        return Skipped(file=name, reason="unreadable or too large")
    text = decode(data)
    if text is not None and not _is_encoded_document(name, text):
        return Document(path=name, text=text)
    if is_document(name):
        return Skipped(file=name, reason=UNREAD_DOCUMENT)
    if reason := why_unread(name, data):
        return Skipped(file=name, reason=reason)
    return Skipped(file=name, reason="binary", harmless=True)


def _is_encoded_document(name: str, text: str) -> bool:
    """Whether this is a PDF. One can consist of printable bytes and still show none of its words."""
    return is_document(name) and text.startswith("%PDF-")


def _skip_link(path: Path, name: str, chosen: Sequence[Path]) -> Skipped:
    """A link leaves a gap when it leads to text that lies outside everything that the user named."""
    target = Path(os.path.realpath(path))
    is_covered = any(target.is_relative_to(os.path.realpath(place)) for place in chosen)
    is_asset = is_binary_format(target.name) and not is_document(target.name)
    if is_covered or is_asset or not target.exists() or path.name in DEPENDENCY_FOLDERS:
        return Skipped(file=name, reason="a symbolic link", harmless=True)
    return Skipped(file=name, reason="a symbolic link, which is not followed; name its target too")
