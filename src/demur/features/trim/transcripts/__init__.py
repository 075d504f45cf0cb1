"""The end of a conversation with a coding agent. Agents' files are only read, and told apart by content."""

import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from demur.errors import DemurError
from demur.features.trim.protocol.conversation import Conversation
from demur.features.trim.transcripts import gemini, opencode, plain, sessions
from demur.features.trim.transcripts.condense import last_messages
from demur.features.trim.transcripts.source import FIX, Source, opened

__all__ = ["load_conversation"]

_JSON = re.compile(rb'\{\s*["}]|\[\s*+(?:[{\[]|"[^"\n]*"\s*[,\]]|[\d,\s]*\]\s*\Z)')


def load_conversation(
    project_root: Path,
    path: Path | None = None,
    *,
    count: int = 30,
    known_secrets: Iterable[str] = (),
    session: str | None = None,
) -> Conversation | None:
    """The last `count` messages, masked and shortened, or None when there is no conversation to find.

    The first of these is read: `path`, the `session` with that id, the session that the environment
    names, the project's latest.
    """
    if count < 1:
        raise DemurError(f"cannot read the last {count} messages. Ask for 1 or more.")
    agent = None
    if path is None:
        found = sessions.by_id(session) if session else sessions.calling() or sessions.latest(project_root)
        if found is None:
            return None
        agent, path = found
    secrets = tuple(known_secrets)
    with opened(path) as source:
        name = agent or _format(source, path)
        if name == "text":
            messages = last_messages(plain.events(source, secrets), count, secrets)
        else:
            events = opencode.events if name == "opencode" else sessions.AGENTS[name].events
            messages = last_messages(events(source), count, secrets)
    if messages:
        return Conversation(agent=name, source=os.fsencode(path).decode(errors="replace"), messages=messages)
    if agent:
        return None
    raise DemurError(f"transcript {path} holds no messages. {FIX}")


def _format(source: Source, path: Path) -> str:
    opening = source.read(source.start, 8000).lstrip()
    if opencode.DOCUMENT.match(opening):
        return "opencode"
    # One line may be torn, as by `tail -c`. More than one make prose, which may well quote a row.
    if any(islice(source.first_rows(), 2)):
        for row in source.first_rows():
            for name, agent in sessions.AGENTS.items():
                if agent.recognises(row):
                    return name
    if b'"projectHash"' in opening and gemini.DOCUMENT.match(opening):
        return "gemini"
    if _JSON.match(opening):
        raise DemurError(f"transcript {path} is JSON, but not a conversation that demur knows. {FIX}")
    return "text"
