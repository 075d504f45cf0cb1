"""The counts that keep the gate from looping: blocks in a session, and reviews of unchanged work.

They say only what the gate has done. Whether a finding is open is always read from the records.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from pydantic import BaseModel

from demur.errors import DemurError
from demur.subjects.text.fences import digest
from demur.system.files import user_state_dir, write_atomically
from demur.system.locks import locked

MOST_KEPT = 500
LOCK_SECONDS = 5.0

T = TypeVar("T")


class SessionCounts(BaseModel):
    """What the gate has done in one session of an agent."""

    blocks: int = 0
    unchecked_block: bool = False
    """Whether no review has started since the last block."""
    head: str = ""
    """What was checked out at the last stop, or else before commits that are still unreviewed."""
    branch: str = ""
    """The branch that was checked out at the last stop."""


class WorkCounts(BaseModel):
    """What the gate has done about a repository's work since that last changed."""

    work: str = ""
    """A digest of the files and of the gate's settings."""
    attempts: int = 0
    case: str = ""
    """The last review that the gate started or reused."""
    handed_over: list[str] = []
    """The findings that an agent was given, each as `CASE/ID`."""


class _Stored(BaseModel):
    sessions: dict[str, SessionCounts] = {}
    repositories: dict[str, WorkCounts] = {}


@contextmanager
def open_counts(session: str, repository: str, work: str) -> Iterator[tuple[SessionCounts, WorkCounts]]:
    """Lock and read the counts, and save any change to them. A damaged file counts as empty."""
    path = user_state_dir() / "gate.json"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(path.with_suffix(".lock"), patience=LOCK_SECONDS):
            stored = _Stored()
            with suppress(FileNotFoundError, ValueError):
                stored = _Stored.model_validate_json(path.read_bytes())
            session_key, repository_key = digest(ascii(session)), digest(ascii(repository))
            in_session = stored.sessions.get(session_key, SessionCounts())
            on_work = stored.repositories.get(repository_key)
            if on_work is None or on_work.work != work:
                on_work = WorkCounts(work=work)
            before = in_session.model_dump(), on_work.model_dump()
            yield in_session, on_work
            if before != (in_session.model_dump(), on_work.model_dump()):
                stored.sessions = _with_newest(stored.sessions, session_key, in_session)
                stored.repositories = _with_newest(stored.repositories, repository_key, on_work)
                write_atomically(path, stored.model_dump_json().encode())
    except OSError as error:
        raise DemurError(
            f"the gate cannot keep its counts in {path}: {error.strerror or error}. "
            "Check the folder's permissions, or set XDG_STATE_HOME."
        ) from None


def _with_newest(entries: dict[str, T], key: str, value: T) -> dict[str, T]:
    others = [entry for entry in entries.items() if entry[0] != key]
    return dict([*others, (key, value)][-MOST_KEPT:])
