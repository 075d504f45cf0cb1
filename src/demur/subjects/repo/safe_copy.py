"""A disposable copy that an agent may be let into.

Every file passes the same filter for secrets as a prompt, and one that the filter cannot read is replaced by
a note. Excluded files are absent, and no link leads out. The files from which the agent would take
settings or orders are renamed, so they can be read but are never loaded.
"""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

from demur.subjects.repo.lookup import LARGEST_FILE, NOT_FETCHED, UNREADABLE
from demur.subjects.repo.snapshots import disposable_copy
from demur.subjects.text.masking.api import mask, mask_file
from demur.subjects.text.notebooks import is_notebook, strip_outputs
from demur.subjects.text.subject import Snapshot
from demur.system.decoding import decode_exactly
from demur.system.files import MAX_FILE_BYTES

INERT = ".inert"


@dataclass
class _Filter:
    """The filter's results for one tree. Seats share them, so that each file is masked only once."""

    snapshot: Snapshot
    secrets: Sequence[str]
    replacements: dict[str, bytes | None] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def apply(self, file: Path, path: str) -> None:
        with self.lock:
            if path not in self.replacements:
                self.replacements[path] = _replacement(
                    file, path, self.secrets, self.snapshot.secret_name(path)
                )
        if (data := self.replacements[path]) is not None:
            file.write_bytes(data)


_filters: WeakValueDictionary[tuple[object, ...], _Filter] = WeakValueDictionary()


@asynccontextmanager
async def safe_copy(
    snapshot_dir: Path, snapshot: Snapshot, *, renamed: Collection[str], secrets: Sequence[str]
) -> AsyncIterator[Path]:
    """`renamed` holds names of files and folders, which match at any depth and in any case."""
    shared = _filters.setdefault(
        (snapshot.tree, snapshot.moved_secrets, *secrets), _Filter(snapshot, secrets)
    )
    cancelled = threading.Event()

    def make_safe(folder: Path) -> None:
        files = (file for file in _entries(folder) if file.is_symlink() or file.is_file())
        for path in snapshot.excluded_among(file.relative_to(folder).as_posix() for file in files):
            (folder / path).unlink()
        for file in _entries(folder):
            if cancelled.is_set():
                return
            if not file.is_symlink() and file.is_file():
                shared.apply(file, file.relative_to(folder).as_posix())
        _rename(folder, {name.casefold() for name in renamed})
        # Last, since a new name can change where a link leads.
        _cut_links(folder, secrets)

    async with disposable_copy(snapshot_dir, snapshot, stand_in=f"{NOT_FETCHED}\n".encode()) as folder:
        work = asyncio.ensure_future(asyncio.to_thread(make_safe, folder))
        try:
            await asyncio.shield(work)
        finally:
            cancelled.set()
            await asyncio.wait([work])
        yield folder


def _entries(folder: Path) -> list[Path]:
    """Children come before their parents, and no link is followed."""
    walk = os.walk(folder, topdown=False)
    return [Path(parent, name) for parent, folders, files in walk for name in files + folders]


def _replacement(file: Path, path: str, secrets: Sequence[str], secret_name: str | None) -> bytes | None:
    """What an agent gets in place of this file, or None if it may have the file as it is."""
    size = file.stat().st_size
    if is_notebook(path) and size <= MAX_FILE_BYTES:
        notebook = file.read_text("utf-8-sig", "replace")
        if cells := strip_outputs(
            path, notebook, lambda source: mask_file(path, source, secrets, secret_name)[0]
        ):
            return cells.encode()
    if size > LARGEST_FILE or (decoded := decode_exactly(file.read_bytes())) is None:
        return f"{UNREADABLE}\n".encode()
    text = decoded.with_lf()
    masked = mask_file(path, text, secrets, secret_name)[0]
    # The agents' tools read UTF-8, so UTF-16 is converted even when it holds no secret.
    return masked.encode() if masked != text or decoded.wide else None


def _rename(folder: Path, names: Collection[str]) -> None:
    for path in _entries(folder):
        if path.name.casefold() in names:
            free = path
            while os.path.lexists(free):
                free = free.with_name(free.name + INERT)
            path.rename(free)


def _cut_links(folder: Path, secrets: Sequence[str]) -> None:
    """A link that leads out becomes a file that names its target, as git makes where there are no links."""
    links = [path for path in _entries(folder) if path.is_symlink()]
    for link in [link for link in links if not Path(os.path.realpath(link)).is_relative_to(folder)]:
        target = link.readlink()
        link.unlink()
        link.write_bytes(os.fsencode(mask(str(target), secrets)[0]))
