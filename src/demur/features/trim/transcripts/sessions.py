"""Finding a coding agent's saved session, and loading the end of its conversation.

A file's format is detected from its content. The search skips a file that is unreadable or disappears.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from stat import S_ISREG
from typing import Protocol

from demur.errors import DemurError
from demur.features.trim.protocol.models import Conversation
from demur.features.trim.transcripts import claude, codex, gemini, opencode, plain
from demur.features.trim.transcripts.condense import last_messages
from demur.features.trim.transcripts.places import Project
from demur.features.trim.transcripts.source import FIX, Event, Row, Source, ToolCall, opened


class Agent(Protocol):
    """A module for an agent that keeps its sessions in files."""

    SESSION_VARIABLE: str

    def recognises(self, row: Row) -> bool: ...

    def events(self, source: Source) -> Iterator[Event]:
        """Newest first."""

    def sessions(self, project: Project) -> Iterator[Path]:
        """The files that may be the project's, found without opening one."""

    def belongs(self, path: Path, source: Source, project: Project) -> bool:
        """Whether a person started this session in the project."""

    def named(self, session: str) -> Iterator[Path]: ...


AGENTS: dict[str, Agent] = {"claude": claude, "codex": codex, "gemini": gemini}
Found = tuple[str, Path]


def by_id(session: str) -> Found:
    for found in _newest((name, _named(agent, session)) for name, agent in AGENTS.items()):
        return found
    raise DemurError(
        f"no Claude Code, Codex or Gemini session has the id {session!r}. Name its file with --transcript."
    )


def _default_session(root: Path) -> Found | None:
    """The session that demur was started from or, outside an agent's shell, the project's latest.

    If the calling session was not saved, there is none: the latest would be a different conversation.
    """
    ids = {name: os.environ.get(agent.SESSION_VARIABLE, "") for name, agent in AGENTS.items()}
    if not any(ids.values()):
        return latest(root)
    # When one agent runs inside another, the inner one wrote last.
    saved = _newest((name, _named(AGENTS[name], session)) for name, session in ids.items())
    return saved[0] if saved else None


def latest(root: Path) -> Found | None:
    project = Project(root)
    for name, path in _newest((name, agent.sessions(project)) for name, agent in AGENTS.items()):
        with suppress(OSError), path.open("rb") as file:
            agent, source = AGENTS[name], Source(file)
            if agent.belongs(path, source, project) and any(map(_is_work, agent.events(source))):
                return name, path
    return None


def _is_work(event: Event) -> bool:
    """A session that was only cleared, or had its model changed, is empty."""
    return isinstance(event, ToolCall) or not re.match(r"\s*(?:\Z|/[\w:-]+(?:\s|\Z))", event.text)


def _named(agent: Agent, session: str) -> Iterable[Path]:
    return agent.named(session) if re.fullmatch(r"[\w-]{1,100}", session) else ()


def _newest(candidates: Iterable[tuple[str, Iterable[Path]]]) -> list[Found]:
    dated = []
    for name, paths in candidates:
        with suppress(OSError):
            for path in paths:
                with suppress(OSError):
                    if S_ISREG((status := path.stat()).st_mode):
                        dated.append((status.st_mtime_ns, path.name, name, path))
    return [(name, path) for *_, name, path in sorted(dated, reverse=True)]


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
        found = by_id(session) if session else _default_session(project_root)
        if found is None:
            return None
        agent, path = found
    secrets = tuple(known_secrets)
    with opened(path) as source:
        name = agent or _format(source, path)
        if name == "text":
            messages = last_messages(plain.events(source, secrets), count, secrets)
        else:
            events = opencode.events if name == "opencode" else AGENTS[name].events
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
            for name, agent in AGENTS.items():
                if agent.recognises(row):
                    return name
    if b'"projectHash"' in opening and gemini.DOCUMENT.match(opening):
        return "gemini"
    if _JSON.match(opening):
        raise DemurError(f"transcript {path} is JSON, but not a conversation that demur knows. {FIX}")
    return "text"
