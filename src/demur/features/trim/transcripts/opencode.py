"""The output of `opencode export`: one JSON document, in which a tool's part holds both call and result."""

import re
from collections.abc import Iterator

from demur.features.trim.transcripts.source import Event, Said, Source, Used, arguments, string, table, tables

DOCUMENT = re.compile(
    rb'(?:(?:Exporting session|```|//|#).*\s*)?\{\s*"(?:info"\s*:|messages"\s*:\s*\[\s*\{\s*"(?:info|parts)")'
)
_MESSAGE = re.compile(rb'\{\s*"(?:info"\s*:\s*\{|parts"\s*:\s*\[)')


def events(source: Source) -> Iterator[Event]:
    for message in source.listed(_MESSAGE, "parts"):
        role = table(message.get("info")).get("role")
        for part in reversed(tables(message.get("parts"))):
            if part.get("type") == "tool":
                state = table(part.get("state"))
                output = string(state.get("error") or state.get("output"))
                code = table(state.get("metadata")).get("exit")
                failed = state.get("status") == "error" or code not in (None, 0)
                yield Used(string(part.get("tool")), arguments(state.get("input")), output, failed)
            elif part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored")):
                yield Said("user" if role == "user" else "assistant", string(part.get("text")))
