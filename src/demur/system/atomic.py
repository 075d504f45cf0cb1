"""Putting a draft in a file's place. It imports almost nothing, since a post to a channel uses it."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

PAUSES = (0.005, 0.02, 0.05, 0.1, 0.3, 0.5, 1.0) if sys.platform == "win32" else ()
"""Windows refuses while anyone has the file open, as a reader or a virus scanner does for a moment."""


def replace_file(draft: Path, target: Path) -> None:
    for pause in PAUSES:
        try:
            draft.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    draft.replace(target)


def sync_folder(folder: Path) -> None:
    """Make a rename durable, on the file systems that can."""
    if sys.platform != "win32":
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
