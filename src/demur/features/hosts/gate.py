"""The stop gate: when an agent wants to stop, review its work and hand it the standing findings once.

It cannot loop. Three guards each hold alone: the host's `stop_hook_active`, the memory of what was already
reviewed, and a cap on blocks per session. Whatever goes wrong, the agent may stop and the user is told.
A host runs this after every reply, so a stop that needs no review imports no protocol and no seat.
"""

import asyncio
import hashlib
import json
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, Any

from demur.cases.progress import Listener, Progress
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.hosts import gate_memory
from demur.features.hosts.handover import findings, handover, shortfall
from demur.features.review.api import Options, review_async
from demur.features.review.protocol.outcome import Review
from demur.reports.text import flat
from demur.subjects.repo.freeze import NoChange, Selection, freeze
from demur.system.git import git_or_none, run_git
from demur.text import counted

Reply = dict[str, str]
"""What the host reads. Claude Code, Codex and Gemini CLI agree on these keys. Empty says nothing."""

INPUT_SECONDS = 5.0
MOST_INPUT_BYTES = 20_000_000
MOST_MESSAGE = 800
DEFAULT_BRANCHES = ("main", "master")


@dataclass(frozen=True)
class Stop:
    """An agent's wish to stop."""

    cwd: Path
    session: str
    again: bool
    """It follows a block."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    blocks: int


def read_stop(stream: IO[bytes]) -> Stop:
    """`stream` is unbuffered. It need never end: one whole JSON value is enough."""
    got: list[Any] = []
    reader = threading.Thread(target=lambda: got.append(_first_value(stream)), daemon=True)
    reader.start()
    reader.join(INPUT_SECONDS)
    fields = got[0] if got else None
    if not isinstance(fields, dict) or not isinstance(cwd := fields.get("cwd") or ".", str):
        raise DemurError(
            "the hook's input is not a stop event in JSON. An agent runs this command; "
            "to review by hand, run: demur review"
        )
    # Stops with no session share a cap for the day, since one for ever would end the gate for good.
    session = str(fields.get("session_id") or time.strftime("%Y-%m-%d"))
    return Stop(Path(cwd).absolute(), session, bool(fields.get("stop_hook_active")))


def may_need_review(stop: Stop) -> bool:
    """False only when git alone shows that there is nothing to do."""
    if stop.again:
        return False
    if not stop.cwd.is_dir():
        raise DemurError(f"the agent's folder {stop.cwd} does not exist. Review by hand: demur review")
    inside = run_git("rev-parse", "--is-inside-work-tree", cwd=stop.cwd, check=False)
    if inside.returncode and b"not a git repository" not in inside.stderr:
        raise DemurError(f"git cannot read {stop.cwd}: {inside.stderr.decode(errors='replace').strip()}")
    if inside.stdout.strip() != b"true":
        return False
    status = ("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
    if run_git("-c", "core.fsmonitor=false", *status, cwd=stop.cwd).stdout or _is_ahead(stop.cwd):
        return True
    # `git status` does not look at files marked assume-unchanged or skip-worktree.
    tagged = run_git("ls-files", "-v", "--", ":/", cwd=stop.cwd).stdout.splitlines()
    return any(not line.startswith(b"H ") for line in tagged)


async def hold(stop: Stop, limits: Limits, options: "Options", flags: str, progress: "Listener") -> Reply:
    """Review the work, if it is new. `flags` end each command that is suggested."""

    case = change = ""

    def listen(event: "Progress") -> None:
        nonlocal case
        case = event.case
        progress(event)

    try:
        async with asyncio.timeout(limits.seconds):
            found = await asyncio.to_thread(_fingerprint, stop.cwd, options.get("store"))
            if found is None or not gate_memory.take_up(found):
                return {}
            change = found
            if gate_memory.blocks_in(stop.session) >= limits.blocks:
                return _capped(limits, flags)
            here: Options = {**options, "cwd": stop.cwd}
            review = await review_async(progress=listen, **here)
            case = review.case
    except TimeoutError:
        fix = f"To go on, run: demur resume {case}{flags}" if case else f"Run: demur review{flags}"
        return not_reviewed(f"the gate's {limits.seconds:g} s ran out. {fix}")
    finally:
        # No case opened, so the change is still new once the panel is set or the session is over.
        if change and not case:
            gate_memory.put_back(change)
    return _reply(review, stop, limits, flags)


def not_reviewed(cause: str) -> Reply:
    return _note(f"not reviewed: {cause}")


def _reply(review: "Review", stop: Stop, limits: Limits, flags: str) -> Reply:
    show = f"demur show {review.case}{flags}"
    points = findings(review)
    if review.verdict == "nothing_to_review" and not points:
        return _note(f"nothing to review: the change holds no text. Run: {show}")
    if review.failures or review.waiting or not (points or review.verdict == "pass"):
        so_far = f" {counted(len(points), 'finding')} so far." if points else ""
        return not_reviewed(f"{shortfall(review)}{so_far} Run: {show}")
    if not points:
        return _note(" ".join(filter(None, ("the review passed.", review.notice, f"Run: {show}"))))
    if not gate_memory.count_block(stop.session, review.case, limits.blocks):
        return _note(f"{counted(len(points), 'finding')}, not handed to the agent again. Run: {show}")
    note = _note(f"{counted(len(points), 'finding')} handed to the agent. Run: {show}")
    return {"decision": "block", "reason": handover(review, show, flags), **note}


def _capped(limits: Limits, flags: str) -> Reply:
    blocks = counted(limits.blocks, "time")
    return not_reviewed(f"the gate has blocked this session {blocks}, its cap. Run: demur review{flags}")


def _note(words: str) -> Reply:
    line = flat(words)
    if len(line) > MOST_MESSAGE:
        # The end holds the command to run.
        line = f"{line[: MOST_MESSAGE // 2]} ... {line[-MOST_MESSAGE // 2 :]}"
    return {"systemMessage": f"demur: {line}"}


def _first_value(stream: IO[bytes]) -> Any:
    data = bytearray()
    with suppress(OSError, ValueError, RecursionError):
        while len(data) < MOST_INPUT_BYTES and (more := stream.read(1 << 20)):
            data += more
            with suppress(ValueError):
                return json.loads(data.decode(json.detect_encoding(data), "replace"))
    return None


def _is_ahead(cwd: Path) -> bool:
    """Whether HEAD may hold commits of its own. In doubt it may, and freezing the subject decides."""
    listing = git_or_none("for-each-ref", "--format=%(HEAD)%(refname)", "refs/heads", "refs/remotes", cwd=cwd)
    refs = {line[1:]: line[0] == "*" for line in (listing or "").splitlines()}
    local = [f"refs/heads/{name}" for name in DEFAULT_BRANCHES]
    bases = [f"refs/remotes/origin/{name}" for name in DEFAULT_BRANCHES]
    if not any(map(refs.get, local)):
        bases += local
    elif not any(ref.startswith("refs/remotes/") for ref in refs):
        return False
    own = git_or_none("rev-list", "-1", "HEAD", "--not", *filter(refs.__contains__, bases), "--", cwd=cwd)
    return bool(own)


def _fingerprint(cwd: Path, store: "str | PathLike[str] | None") -> str | None:
    """Of the diff, so committing or staging the same work changes nothing. None when there is no change."""

    noted_in = Store.locate(cwd, None if store is None else Path(store)).vault
    with tempfile.TemporaryDirectory(prefix="demur-gate-") as scratch:
        try:
            subject = freeze(Selection(), cwd=cwd, vault=Path(scratch) / "git", noted_in=noted_in)
        except NoChange:
            return None
    assert subject.snapshot
    parts = [subject.snapshot.root, subject.diff, sorted(each.file for each in subject.skipped)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
