"""A disposable copy that an agent may be let into.

The secrets of the subject's files are masked, no link leads out, and the files from which the agent would
take settings or orders are renamed, so they can be read but are never loaded.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from demur.evidence.decoding import decode
from demur.evidence.masking import mask
from demur.evidence.subject import Snapshot
from demur.workspace.running.copies import disposable_copy
from demur.workspace.trees.vault import Vault

INERT = ".inert"


@asynccontextmanager
async def safe_copy(
    vault: Path, snapshot: Snapshot, *, renamed: Collection[str], secrets: Sequence[str]
) -> AsyncIterator[Path]:
    """`renamed` holds names of files and folders, which match at any depth and in any case."""

    def make_safe(folder: Path) -> None:
        _mask(folder, _may_be_subject(Vault.holding(vault, snapshot), snapshot), secrets)
        _rename(folder, {name.casefold() for name in renamed})
        # Last, since a new name can change where a link leads.
        _cut_links(folder)

    async with disposable_copy(vault, snapshot) as folder:
        work = asyncio.ensure_future(asyncio.to_thread(make_safe, folder))
        try:
            await asyncio.shield(work)
        finally:
            await asyncio.wait([work])
        yield folder


def _may_be_subject(vault: Vault, snapshot: Snapshot) -> Callable[[str], bool]:
    """Masking a whole repository is slow, so it is done only when there is no change to go by."""
    if snapshot.base is None:
        return lambda _: True
    before = vault.files(snapshot.base)
    changed = {path for path, blob in vault.files(snapshot.tree).items() if before.get(path) != blob}
    # A patch under review may itself lie in the repository.
    return lambda path: path in changed or path.lower().endswith((".diff", ".patch"))


def _entries(folder: Path) -> list[Path]:
    """Children come before their parents, and no link is followed."""
    walk = os.walk(folder, topdown=False)
    return [Path(parent, name) for parent, folders, files in walk for name in files + folders]


def _mask(folder: Path, wanted: Callable[[str], bool], secrets: Sequence[str]) -> None:
    for path in _entries(folder):
        if wanted(path.relative_to(folder).as_posix()) and not path.is_symlink() and path.is_file():
            text, count = mask(decode(path.read_bytes()) or "", secrets)
            if count:
                path.write_bytes(text.encode())


def _rename(folder: Path, names: Collection[str]) -> None:
    for path in _entries(folder):
        if path.name.casefold() in names:
            free = path
            while os.path.lexists(free):
                free = free.with_name(free.name + INERT)
            path.rename(free)


def _cut_links(folder: Path) -> None:
    """A link that leads out becomes a file that names its target, as git makes where there are no links."""
    links = [path for path in _entries(folder) if path.is_symlink()]
    for link in [link for link in links if not Path(os.path.realpath(link)).is_relative_to(folder)]:
        target = link.readlink()
        link.unlink()
        link.write_bytes(os.fsencode(target))
