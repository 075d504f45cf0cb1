"""A run's folder in the store, through which its client gives the workers its jobs and terms.

A worker believes only what is signed with its own key, and works only while the client holds the run's lock.
So a client that is stopped, however rudely, stops the spending too.
"""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.batch.temporal.roster import shared_folder
from demur.system.files import write_atomically
from demur.system.locks import is_locked, locked
from demur.system.signing import is_ours, sign

KEPT_SECONDS = 3600
"""Workers may still be tidying up in the folder of a run that was interrupted."""

_RUN = re.compile(r"[0-9a-f]{16}")


class Posting:
    def __init__(self, store: Store, run: str) -> None:
        if not _RUN.fullmatch(run):
            raise DemurError("the ticket names no run. Start jobs with demur batch or demur eval.")
        self.run = run
        self.folder = shared_folder(store) / "runs" / run

    @property
    def is_open(self) -> bool:
        return is_locked(self.folder / "client.lock")

    def write(self, name: str, content: dict[str, Any]) -> None:
        body = json.dumps(content).encode()
        write_atomically(self.folder / name, sign(self._as_signed(name, body)).encode() + b"\n" + body)

    def read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            signature, _, body = path.read_bytes().partition(b"\n")
        except OSError as error:
            raise DemurError(
                f"cannot read {path}: {error.strerror}. Check that the store is shared."
            ) from None
        if not is_ours(self._as_signed(name, body), signature.decode(errors="replace")):
            raise DemurError(f"{path} is not signed with this machine's key. Run the same command again.")
        content: dict[str, Any] = json.loads(body)
        return content

    def _as_signed(self, name: str, body: bytes) -> bytes:
        return f"demur run {self.run} {name}\n".encode() + body


@contextmanager
def posted(store: Store) -> Iterator[Posting]:
    posting = Posting(store, os.urandom(8).hex())
    posting.folder.mkdir(parents=True)
    for folder in posting.folder.parent.iterdir():
        with suppress(OSError, DemurError):
            if (
                time.time() - folder.stat().st_mtime > KEPT_SECONDS
                and not Posting(store, folder.name).is_open
            ):
                shutil.rmtree(folder)
    with locked(posting.folder / "client.lock"):
        yield posting
    shutil.rmtree(posting.folder, ignore_errors=True)
