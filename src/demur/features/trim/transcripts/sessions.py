"""Which session to read. A file that is unreadable, or vanishes meanwhile, is passed over."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Protocol

from demur.errors import DemurError
from demur.features.trim.transcripts import claude, codex, gemini
from demur.features.trim.transcripts.events import Event, Row, Used
from demur.features.trim.transcripts.places import Project
from demur.features.trim.transcripts.source import Source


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


def calling() -> Found | None:
    """The session that demur was started from. Of nested agents, the inner one wrote last."""
    named = (
        (name, _named(agent, os.environ.get(agent.SESSION_VARIABLE, ""))) for name, agent in AGENTS.items()
    )
    return next(iter(_newest(named)), None)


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
    return isinstance(event, Used) or not re.match(r"\s*(?:\Z|/[\w:-]+(?:\s|\Z))", event.text)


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
