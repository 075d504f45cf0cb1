"""Putting a draft in a file's place. It imports almost nothing, since a post to a channel uses it."""

import sys
import time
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
