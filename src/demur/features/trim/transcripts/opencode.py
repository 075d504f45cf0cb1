"""The output of `opencode export`: one JSON document, in which a tool's part holds both call and result."""

import re
from collections.abc import Iterator

from demur.features.trim.transcripts.source import (
    BLOCK,
    Event,
    Source,
    TextEvent,
    ToolCall,
    arguments,
    string,
    table,
    tables,
)

DOCUMENT = re.compile(
    rb'(?:(?:Exporting session|```|//|#).*\s*)?\{\s*"(?:info"\s*:|messages"\s*:\s*\[\s*\{\s*"(?:info|parts)")'
)
_MESSAGE = re.compile(rb'\{\s*"(?:info"\s*:\s*\{|parts"\s*:\s*\[)')
_REVERT = re.compile(rb'"revert"\s*:\s*\{[^{}]*?"messageID"\s*:\s*"([\w-]+)"')


def events(source: Source) -> Iterator[Event]:
    # After `/undo`, the session's header names the first of the messages that were taken back.
    revert = _REVERT.search(source.read(source.start, 4 * BLOCK))
    first_undone = revert[1].decode() if revert else None
    for message in source.listed(_MESSAGE, "parts"):
        if first_undone:
            if table(message.get("info")).get("id") == first_undone:
                first_undone = None
            continue
        role = table(message.get("info")).get("role")
        for part in reversed(tables(message.get("parts"))):
            if part.get("type") == "tool":
                state = table(part.get("state"))
                output = string(state.get("error") or state.get("output"))
                code = table(state.get("metadata")).get("exit")
                failed = state.get("status") == "error" or code not in (None, 0)
                yield ToolCall(string(part.get("tool")), arguments(state.get("input")), output, failed)
            elif part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored")):
                yield TextEvent("user" if role == "user" else "assistant", string(part.get("text")))
