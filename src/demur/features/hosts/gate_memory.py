"""What the stop gate has reviewed and handed over, kept where neither a branch nor `git clean` reaches it.

Each fact is written before the gate acts on it. If it cannot be written, the gate does not block.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from demur.errors import DemurError
from demur.system.files import user_state_dir, write_atomically
from demur.system.locks import locked

MOST_FACTS = 3000
PATIENCE = 5.0


def take_up(change: str) -> bool:
    """False when this change has been taken up before."""
    with _facts() as facts:
        if new := f"change {change}" not in facts:
            facts.append(f"change {change}")
    return new


def put_back(change: str) -> None:
    with _facts() as facts:
        facts[:] = [each for each in facts if each != f"change {change}"]


def blocks_in(session: str) -> int:
    with _facts() as facts:
        return facts.count(_block(session))


def count_block(session: str, case: str, cap: int) -> bool:
    """False when the case was handed over before, or the session is at its cap."""
    with _facts() as facts:
        if allowed := f"case {case}" not in facts and facts.count(_block(session)) < cap:
            facts += [f"case {case}", _block(session)]
    return allowed


def _block(session: str) -> str:
    return f"block {hashlib.sha256(json.dumps(session).encode()).hexdigest()[:32]}"


@contextmanager
def _facts() -> Iterator[list[str]]:
    """One fact to a line, oldest first. A damaged line matches nothing, and so harms no other."""
    path = user_state_dir() / "gate.txt"
    with ExitStack() as stack:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(locked(path.with_suffix(".lock"), patience=PATIENCE))
            before = _lines(path)
        except OSError as error:
            raise DemurError(
                f"the gate cannot keep its memory in {path}: {error.strerror or error}. "
                "Check the folder's permissions, or set XDG_STATE_HOME."
            ) from None
        facts = list(before)
        yield facts
        if facts != before:
            write_atomically(path, "".join(f"{each}\n" for each in facts[-MOST_FACTS:]).encode())


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8", "replace").splitlines() if path.exists() else []
