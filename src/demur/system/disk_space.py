"""Telling a full disk from other errors."""

from demur.errors import Stopped

_NO_ROOM = ("No space left on device", "Disk quota exceeded", "Out of diskspace")


def stop_if_disk_is_full(error: Exception, purpose: str) -> None:
    """For whoever is about to record an error as a fact. This one can pass, so the case stops instead."""
    # Git's errors come as text.
    if any(words in str(error) for words in _NO_ROOM):
        raise Stopped(f"there is no space left to {purpose}. Free some, in the store and in TMPDIR.")
