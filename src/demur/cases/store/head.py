"""The side file `head.json`: how far a record had come, and what a list of cases shows of it.

It is replaced after the entries that it counts are on the disk, so it may lag the record and never leads it.
It holds nothing that the record lacks, so failing to write it fails nothing.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from demur.cases.store.entries import Answered, Asked, Closed, Entry, Failed, Marked, Opened
from demur.model import Frozen
from demur.system.atomic import replace_contents

HEAD = "head.json"
MOST_IDS = 500
"""The file must stay small enough for one read."""


class Head(Frozen):
    count: int
    hash: str
    size: int
    """Of the record in bytes, which tells without reading it whether this file is stale."""
    protocol: str = ""
    title: str = ""
    time: str = ""
    waiting: bool = False
    closed: bool = False
    verdict: str | None = None
    marked: bool = False
    thread: str = ""
    """Shared by the cases that follow one another up."""
    commit: str = ""
    findings: tuple[str, ...] = ()
    """The ids of those that are open."""

    @property
    def has_findings(self) -> bool:
        """Whether the case may have left open or dismissed findings. Format 1 did not list their ids."""
        return bool(self.findings) or self.marked or self.verdict in ("fail", "contested")


def head_of(entries: Sequence[Entry], last_hash: str, size: int) -> Head:
    opened = next((entry for entry in entries if isinstance(entry, Opened)), None)
    closed = next((entry for entry in reversed(entries) if isinstance(entry, Closed)), None)
    done = {entry.turn for entry in entries if isinstance(entry, Answered | Failed)}
    marked = next((entry for entry in reversed(entries) if isinstance(entry, Marked)), None)
    verdict = (marked and marked.verdict) or (closed.outcome.get("verdict") if closed else None)
    earlier = opened.brief.get("earlier") if opened else None
    subject = opened.brief.get("subject") if opened else None
    snapshot = subject.get("snapshot") if isinstance(subject, dict) else None
    last = marked or closed
    return Head(
        commit=str(snapshot.get("commit") or "")[:64] if isinstance(snapshot, dict) else "",
        findings=last.open_ids[:MOST_IDS] if last else (),
        count=len(entries),
        hash=last_hash,
        size=size,
        protocol=opened.protocol if opened else "",
        title=opened.title[:500].encode(errors="replace").decode() if opened else "",
        time=opened.time if opened else "",
        waiting=any(isinstance(entry, Asked) and entry.later and entry.turn not in done for entry in entries),
        closed=closed is not None,
        marked=marked is not None,
        thread=str(earlier.get("thread", ""))[:64] if isinstance(earlier, dict) else "",
        verdict=verdict if isinstance(verdict, str) else None,
    )


def read_head(folder: str | Path) -> Head | None:
    """None when it is missing or torn. Listing calls this for every case, hence the bare system calls."""
    try:
        descriptor = os.open(f"{folder}/{HEAD}", os.O_RDONLY)
        try:
            head = Head.model_validate_json(os.read(descriptor, 16_384))
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return None
    return head if head.count >= 0 else None


def write_head(folder: Path, head: Head) -> None:
    """Only for the holder of the case's lock."""
    with suppress(OSError):
        replace_contents(folder / HEAD, json.dumps(head.model_dump()).encode() + b"\n", durable=False)
