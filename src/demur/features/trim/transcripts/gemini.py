"""Gemini CLI: `tmp/PROJECT/chats/session-TIME-ID.jsonl`, or one JSON document in older versions.

A row is written again under its id as it changes, so the first one met from the end is the one that counts.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from demur.features.trim.transcripts.places import Project, agent_folder, entries
from demur.features.trim.transcripts.source import (
    Event,
    Row,
    Source,
    TextEvent,
    ToolCall,
    arguments,
    string,
    table,
    tables,
    without,
    words,
)

SESSION_VARIABLE = "GEMINI_SESSION_ID"
DOCUMENT = re.compile(rb'\{\s*"(?:sessionId|projectHash|kind|lastUpdated)"\s*:.*?"messages"\s*:\s*\[', re.S)
_MESSAGE = re.compile(rb'\{\s*"id"\s*:\s*"[^"]{0,100}",\s*"timestamp"')
_EXIT = re.compile(r"^Exit Code: -?[1-9]", re.M)


def recognises(row: Row) -> bool:
    return ("projectHash" in row and "messages" not in row) or row.get("type") == "gemini"


def events(source: Source) -> Iterator[Event]:
    is_rows = any(map(recognises, source.first_rows()))
    seen: set[str] = set()
    # A `$rewindTo` row takes back the message that it names and all the messages after that one.
    rewound_to: set[str] = set()
    for row in source.rows() if is_rows else source.listed(_MESSAGE, "type"):
        if target := string(row.get("$rewindTo")):
            rewound_to.add(target)
        removed = table(row.get("$patch")).get("removeIds")
        if isinstance(removed, list):
            seen.update(map(string, removed))
        for message in reversed(tables(table(row.get("$set")).get("messages")) or [row]):
            name = string(message.get("id"))
            if not rewound_to and (not name or name not in seen):
                yield from _message(message)
            seen.add(name)
            rewound_to.discard(name)


def _message(row: Row) -> Iterator[Event]:
    if row.get("type") == "user":
        text = words(row.get("displayContent") or row.get("content"))
        text = text.partition("--- Content from referenced files ---")[0]
        if text := without(text, "session_context", "hook_context", "state_snapshot").strip():
            yield TextEvent("user", text)
    elif row.get("type") == "gemini":
        yield from map(_used, reversed(tables(row.get("toolCalls"))))
        if text := words(row.get("content")).strip():
            yield TextEvent("assistant", text)


def _used(call: Row) -> ToolCall:
    responses = [
        table(table(part.get("functionResponse")).get("response")) for part in tables(call.get("result"))
    ]
    output = words([response.get("error") or response.get("output") for response in responses])
    output = re.sub(r"</?untrusted_context>", "", output) or string(call.get("resultDisplay"))
    failed = call.get("status") in ("error", "cancelled") or bool(_EXIT.search(output[-300:]))
    return ToolCall(string(call.get("name")), arguments(call.get("args")), output, failed)


def sessions(project: Project) -> Iterator[Path]:
    for folder in entries(_projects()):
        root = _root(folder)
        if not root or project.holds(root):
            yield from (folder / "chats").glob("session-*.json*")


def belongs(path: Path, source: Source, project: Project) -> bool:
    """Where no file names the project's root, the header's hash of it does."""
    if _header(source, "kind") == "subagent":
        return False
    hashes = [hashlib.sha256(os.fsencode(root)).hexdigest() for root in project.spellings]
    return project.holds(_root(path.parents[1])) or _header(source, "projectHash") in hashes


def named(session: str) -> Iterator[Path]:
    """A file's name has only the start of the id."""
    for path in _projects().glob(f"*/chats/session-*-{session[:8]}.json*"):
        with path.open("rb") as file:
            if _header(Source(file), "sessionId") == session:
                yield path


def _header(source: Source, field: str) -> str:
    found = re.search(rf'"{field}"\s*:\s*"([^"]*)"', source.read(0, 1000).decode(errors="replace"))
    return found[1] if found else ""


def _root(folder: Path) -> str:
    try:
        return os.fsdecode((folder / ".project_root").read_bytes()).strip()
    except OSError:
        return ""


def _projects() -> Path:
    return agent_folder("GEMINI_CLI_HOME", "") / ".gemini" / "tmp"
