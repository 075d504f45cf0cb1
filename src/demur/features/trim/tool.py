"""The `trim` MCP tool, and how it finds the conversation that called it.

Only what came with the call identifies that conversation: the server's environment names the session that
started it, which `/clear` may have ended. If it cannot be identified, the call fails and nothing is sent.
"""

import asyncio
import json
import os
import re
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from demur.cases.outcome import Outcome
from demur.cases.progress import Listener
from demur.errors import DemurError
from demur.features.trim.api import trim_async
from demur.features.trim.transcripts.places import Project, agent_folder
from demur.features.trim.transcripts.sessions import AGENTS, by_id
from demur.features.trim.transcripts.source import Source
from demur.mcp.calls import CALLS_SEATS, Call, Cwd, ToolContext
from demur.system.git import repository_root

COMMAND = "improve-claude-md"
RECENT, TAIL_BYTES, LAST_MESSAGES = 20, 64_000, 2_000
"""How many sessions are searched, how much of each, and how much of one is taken from OpenCode."""
ACTIVE_SECONDS = 600
"""A session that was last written longer ago than this is not taken to be the caller."""

_ID = re.compile(r"[\w-]{1,100}", re.ASCII)


class Caller(NamedTuple):
    host: str
    """Empty when it is none that demur knows."""
    session: str
    call: str
    """The host's id for this call, which its transcript holds."""

    @classmethod
    def of(cls, context: ToolContext, session: str) -> Self:
        """The host's own word beats the agent's, and a placeholder that nobody filled in is no id."""
        meta = dict(context.request_context.meta or {})
        client = context.session.client_params
        name = client.client_info.name.lower() if client else ""
        named = (meta.get("threadId"), meta.get("sessionID"), session.strip())
        return cls(
            next((host for host in (*AGENTS, "opencode") if host in name), ""),
            next(
                (
                    session_id
                    for session_id in named
                    if isinstance(session_id, str) and _ID.fullmatch(session_id)
                ),
                "",
            ),
            str(meta.get("claudecode/toolUseId") or ""),
        )

    def transcript(self, cwd: Path, stack: ExitStack) -> Path:
        """Find the calling conversation's file. A temporary file lasts as long as `stack`."""
        root = repository_root(cwd) or cwd
        if self.host == "opencode":
            found = self._exported(root, stack)
        else:
            found = _named(self.session) if self.session else self._searched(root)
        if found is None:
            raise DemurError(
                "this conversation was not found, or could not be told apart, among "
                " the agent's saved sessions. Ask the user for its file "
                'and give that as "transcript", or pass "conversation": false to only cut and correct.'
            )
        return found

    def _searched(self, root: Path) -> Path | None:
        """Find the only session with this call, the only active one, or the only one with the command."""
        if self.host not in AGENTS:
            return None
        recent = list(islice(_sessions(self.host, Project(root)), RECENT))
        calling = [path for path in recent if self.call and f'"{self.call}"'.encode() in _tail(path)]
        active = [path for path in recent if time.time() - path.stat().st_mtime < ACTIVE_SECONDS]
        asking = [path for path in active if COMMAND.encode() in _tail(path)]
        for candidates in (calling, active, asking):
            if len(candidates) == 1:
                return candidates[0]
        return None

    def _exported(self, root: Path, stack: ExitStack) -> Path | None:
        """OpenCode keeps sessions in a database. This writes one as `opencode export` would."""
        database = agent_folder("XDG_DATA_HOME", ".local/share") / "opencode"
        database /= os.environ.get("OPENCODE_DB") or "opencode.db"
        with (
            suppress(sqlite3.Error, ValueError),
            closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as base,
        ):
            if session := self.session or _opencode_session(base, root):
                messages = _opencode_messages(base, session)
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="demur-"))
                path = Path(folder) / f"{session}.json"
                path.write_text(json.dumps({"info": {"id": session}, "messages": messages}), "utf-8")
                return path
        return None


def _named(session: str) -> Path | None:
    with suppress(DemurError):
        return by_id(session)[1]
    return None


def _sessions(host: str, project: Project) -> Iterator[Path]:
    """The newest first."""
    agent, dated = AGENTS[host], []
    for path in agent.sessions(project):
        with suppress(OSError):
            if path.is_file():
                dated.append((path.stat().st_mtime_ns, path))
    for _, path in sorted(dated, reverse=True):
        with suppress(OSError), path.open("rb") as file:
            if agent.belongs(path, Source(file), project):
                yield path


def _tail(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return file.read(TAIL_BYTES)
    return b""


def _opencode_session(base: sqlite3.Connection, root: Path) -> str | None:
    """The project's session in which this tool is being called, if there is exactly one."""
    rows = base.execute("SELECT id, directory FROM session ORDER BY time_updated DESC")
    project = Project(root)
    recent: list[str] = list(islice((name for name, folder in rows if project.holds(folder)), RECENT))
    calling = (
        "SELECT 1 FROM part WHERE session_id = ? AND json_extract(data, '$.tool') LIKE '%demur_trim' "
        "AND json_extract(data, '$.state.status') IN ('pending', 'running')"
    )
    running = [name for name in recent if base.execute(calling, [name]).fetchone()]
    return running[0] if len(running) == 1 else None


def _opencode_messages(base: sqlite3.Connection, session: str) -> list[dict[str, object]]:
    last = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT ?"
    parts = "SELECT data FROM part WHERE message_id = ? ORDER BY id"
    return [
        {"info": json.loads(info), "parts": [json.loads(data) for (data,) in base.execute(parts, [name])]}
        for name, info in reversed(base.execute(last, [session, LAST_MESSAGES]).fetchall())
    ]


HINTS = CALLS_SEATS


async def trim(
    context: ToolContext,
    file: Annotated[str, Field(description="Default: the project's CLAUDE.md, AGENTS.md or GEMINI.md.")] = "",
    session: Annotated[str, Field(description="This conversation's id, if you were told it.")] = "",
    transcript: Annotated[str, Field(description="Read this file in place of this conversation.")] = "",
    conversation: Annotated[bool, Field(description="False reads none: only cuts and corrections.")] = True,
    messages: Annotated[int | None, Field(description="How many of the last messages to read.")] = None,
    max_lines: Annotated[int | None, Field(description="The most lines that the result may have.")] = None,
    seats: Annotated[tuple[str, ...], Field(description="Improver, then Critic. Default: the panel.")] = (),
    max_cost: Annotated[float | None, Field(description="The most to spend, in US dollars.")] = None,
    fresh: Annotated[bool, Field(description="Debate again even if a stored case matches.")] = False,
    cwd: Cwd = "",
) -> str:
    """Have an Improver and a Critic debate what to add to and cut from the project's agent instructions.

    It sends the instruction file and the end of this conversation, with secrets masked, to the user's
    models, which may cost money. It edits nothing. Present the result, and apply none of it unless the user
    then tells you to.
    """
    call, caller = Call(context, cwd), Caller.of(context, session)

    async def work(tell: Listener) -> Outcome:
        with ExitStack() as stack:
            own = None
            if conversation and not transcript:
                own = await asyncio.to_thread(caller.transcript, call.reading["cwd"], stack)
            return await trim_async(
                file or None,
                seats=seats,
                transcript=transcript or own,
                conversation=conversation,
                messages=messages,
                max_lines=max_lines,
                max_cost=max_cost,
                fresh=fresh,
                progress=tell,
                **call.running,
            )

    return await call.run_case(work)
