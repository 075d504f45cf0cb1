"""A folder of waiting requests, answered in bulk.

A request is `SEAT/NAME.md` to read and `NAME.json` for scripts. Its reply goes in `NAME.reply.json`.

The folder holds what waits and no more: a reply leaves it as soon as the record has it, so that no seat finds
another's there. One bad reply or case stops nothing else, and what was not recorded is never removed.

The name and the page hold nothing that an API seat would not be sent, so neither gives its case away.
A file is replaced or removed only while it still holds what demur wrote.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from demur.cases.floor import LiveFloor, Replay
from demur.cases.outcome import Pending, Usage
from demur.cases.panel import CaseSettings
from demur.cases.project import Project
from demur.cases.protocol import Turn
from demur.cases.replies import UnusableError
from demur.cases.reuse import is_signed_locally
from demur.cases.run import run_protocol
from demur.cases.runner import Runner
from demur.cases.store.entries import Answered
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.seats.seat import MAX_REPLY_BYTES, SeatSettings
from demur.system.files import read_text, write_atomically

REPLY = ".reply.json"
_OBJECT = re.compile(r"[0-9a-f]{16}-[\w-]+\.json")
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
_REFUSED = "> The reply beside this file cannot be used: "
_IGNORE = b"# Made by demur.\n*\n"


@dataclass(frozen=True)
class RequestFiles:
    folder: Path
    request: Pending

    @property
    def name(self) -> str:
        return f"{_digest(self.request.case, self.request.turn)}-{_safe(self.request.kind)}"

    def path(self, suffix: str) -> Path:
        return self.folder / _safe(self.request.seat) / f"{self.name}{suffix}"

    def write(self) -> None:
        if not os.path.lexists(self.path(".json")):
            text = json.dumps(self.request.model_dump(mode="json"), indent=2)
            write_atomically(self.path(".json"), f"{text}\n".encode())
        page = _text(self.path(".md"))
        # What was wrong with a reply is said for as long as that reply is there.
        if page is None or (page.startswith(_REFUSED) and not os.path.lexists(self.path(REPLY))):
            self._write_page("")

    def refuse(self, problem: str) -> None:
        self._write_page(f"{_REFUSED}{' '.join(problem.split())}. Correct it.\n\n")

    def remove(self) -> None:
        if self._page_is_ours():
            remove(self.path(".md"))
        if _request_in(self.path(".json")) == self.request:
            remove(self.path(".json"))

    def _write_page(self, heading: str) -> None:
        if not os.path.lexists(self.path(".md")) or self._page_is_ours():
            write_atomically(self.path(".md"), (heading + self._page()).encode(errors="replace"))

    def _page_is_ours(self) -> bool:
        """An editor may have changed its white space."""
        text = _text(self.path(".md")) or ""
        page = text.partition("\n")[2] if text.startswith(_REFUSED) else text
        return page.split() == self._page().split()

    def _page(self) -> str:
        request = self.request
        return (
            f"# System\n\n{request.system}\n\n# Prompt\n\n{request.prompt}\n\n"
            f"# Reply schema\n\n```json\n{json.dumps(request.reply_schema, indent=2)}\n```\n\n"
            f"Write your reply, one JSON object in that schema, beside this file as {self.name}{REPLY}\n"
        )


def written_in(folder: Path) -> list[RequestFiles]:
    """The requests that demur wrote here: each is known by lying under its own digest."""
    paths = (path for path in _files(folder) if _OBJECT.fullmatch(path.name))
    found = ((path, RequestFiles(folder, request)) for path in paths if (request := _request_in(path)))
    return [files for path, files in found if files.path(".json") == path]


def replies_in(folder: Path) -> list[Path]:
    """All that looks meant as a reply, so that a misnamed one is not passed over in silence."""
    return [path for path in _files(folder) if ".reply" in path.name.lower()]


def claim(folder: Path) -> None:
    """Keep a folder that holds nothing of the user's out of git, and so out of the next review."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        empty = not any(folder.iterdir())
    except OSError as error:
        raise _unusable(folder, error) from None
    if empty:
        write_atomically(folder / ".gitignore", _IGNORE)


def release(folder: Path) -> None:
    with suppress(OSError):
        ignore = folder / ".gitignore"
        if list(folder.iterdir()) == [ignore] and ignore.read_bytes() == _IGNORE:
            ignore.unlink()


def remove(path: Path) -> None:
    """A seat's folder goes with its last file. What cannot be removed now is tried again by the next run."""
    with suppress(OSError):
        path.unlink()
        path.parent.rmdir()


def _files(folder: Path) -> list[Path]:
    try:
        top = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise _unusable(folder, error) from None
    below = (path for subfolder in top for path in subfolder.glob("[!.]*"))
    return sorted(filter(os.path.isfile, [*top, *below]))


def _unusable(folder: Path, error: OSError) -> DemurError:
    return DemurError(f"--requests {folder}: {error.strerror}. Name a folder that you can read and write.")


def _text(path: Path) -> str | None:
    try:
        return read_text(path, "request file") if os.path.isfile(path) else None  # noqa: PTH113 (never raises)
    except DemurError:
        return None


def _request_in(path: Path) -> Pending | None:
    try:
        return Pending.model_validate_json(_text(path) or "")
    except ValueError:
        return None


def _safe(name: str) -> str:
    """The name itself wherever every system takes it. Otherwise a digest keeps two names apart."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:60]
    if safe == name and name and not _DEVICE.fullmatch(name):
        return name
    return f"{safe or 'seat'}-{_digest(name)[:6]}"


def _digest(*parts: str) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:16]


@dataclass
class Taken:
    recorded: int = 0
    cases: list[str] = field(default_factory=list)
    """Those that were given a reply."""
    problems: list[str] = field(default_factory=list)
    """For stderr: a line for each reply file that was left where it is."""
    usages: list[Usage] = field(default_factory=list)
    """Of the replies that were recorded, by case."""


async def take_replies(project: Project, folder: Path) -> Taken:
    """Record each usable reply in the folder. No seat is called, and no case goes on."""
    folder, taken = project.cwd / folder, Taken()
    replies = replies_in(folder)
    if not replies:
        return taken
    awaited = {_spelling(pending.path(REPLY)): pending for pending in _waiting(project.store, folder, None)}
    written = {_spelling(files.path(REPLY)): files for files in written_in(folder)}
    by_case: dict[str, dict[Path, RequestFiles]] = defaultdict(dict)
    for path in replies:
        if files := awaited.pop(_spelling(path), None):
            by_case[files.request.case][path] = files
        elif (files := written.get(_spelling(path))) and _is_recorded(project.store, files, path):
            remove(path)
            files.remove()
        else:
            taken.problems.append(
                f"{path} answers no request that waits in {project.store.root}, and is kept. "
                "Give it the name on its request's last line, or delete it."
            )
    for case, given in sorted(by_case.items()):
        try:
            await _record(project, case, given, taken)
        except DemurError as error:
            taken.problems += [f"{path} is kept: {error}" for path in given if path.exists()]
    return taken


def write_requests(project: Project, folder: Path, cases: Iterable[str] | None = None) -> int:
    """Write what these cases, or all in the store, wait for, and give the number of requests.

    Requests that wait no longer are removed. Those of another store are left alone.
    """
    folder = project.cwd / folder
    waiting = list(_waiting(project.store, folder, cases))
    current = {pending.name for pending in waiting}
    for files in written_in(folder):
        history = None if files.name in current else _history(project.store, files.request.case)
        if history and files.request.turn not in {pending.turn for pending in history.pending()}:
            files.remove()
    if waiting:
        claim(folder)
    for files in waiting:
        files.write()
    release(folder)
    return len(waiting)


def answered_cases(project: Project, just_now: Collection[str]) -> list[str]:
    """The open cases that have not gone on since they were given a reply, the oldest first.

    A branch can ship such a record, so another machine's counts only if its reply was given `just_now`.
    """
    cases = []
    for summary in reversed(project.store.own_summaries()):
        if summary.state in ("waiting", "interrupted"):
            with suppress(DemurError):
                entries = project.store.read(summary.case)
                history, last = History(entries), entries[-1]
                asked = history.asked.get(last.turn) if isinstance(last, Answered) else None
                if asked and asked.later and (summary.case in just_now or is_signed_locally(history.opened)):
                    cases.append(summary.case)
    return cases


async def _record(project: Project, case: str, given: Mapping[Path, RequestFiles], taken: Taken) -> None:
    with project.store.open(case) as record:
        replay = Replay(History(record.entries))
        await run_protocol(replay)
        # Only the seats that answer are built, so the others' keys and programs are not needed here.
        tables = replay.history.opened.seats
        seats = {
            name: SeatSettings(model="external", price=tables.get(name, {}).get("price"))
            for name in {item.request.seat for item in given.values()}
        }
        async with Runner(project) as runner:
            panel = runner.build_panel(CaseSettings(seats))
            floor = runner.floor(record, panel)
            before = {*floor.history.answered, *floor.history.failed}
            for path, files in given.items():
                if problem := _accept(floor, replay.unanswered.get(files.request.turn), path):
                    taken.problems.append(f"{path} cannot be used: {problem}. Correct it; the case waits.")
                    with suppress(DemurError):
                        files.refuse(problem)
                    continue
                remove(path)
                files.remove()
                taken.recorded += 1
                if case not in taken.cases[-1:]:
                    taken.cases.append(case)
            taken.usages.append(floor.history.usage(without=before))


def _accept(floor: LiveFloor, turn: Turn[Any] | None, path: Path) -> str | None:
    """Why the reply was not recorded, in words that name no case."""
    if turn is None:
        return "its request was answered meanwhile"
    try:
        text = read_text(path, "file")
    except DemurError as error:
        return str(error).replace(f"file {path}", "it").rstrip(".")
    if len(text) > MAX_REPLY_BYTES:
        return f"it is over {MAX_REPLY_BYTES // 10**6} MB"
    try:
        floor.accept(turn, text)
    except UnusableError as problem:
        return str(problem)
    return None


def _is_recorded(store: Store, files: RequestFiles, path: Path) -> bool:
    """As after a run that stopped between recording a reply and removing it."""
    history = _history(store, files.request.case)
    answered = history.answered.get(files.request.turn) if history else None
    try:
        return answered is not None and answered.answer.text == read_text(path, "reply file")
    except DemurError:
        return False


def _waiting(store: Store, folder: Path, cases: Iterable[str] | None) -> Iterator[RequestFiles]:
    if cases is None:
        cases = (summary.case for summary in store.own_summaries() if summary.state in ("waiting", "running"))
    for case in dict.fromkeys(cases):
        if history := _history(store, case):
            yield from (RequestFiles(folder, request) for request in history.pending())


def _history(store: Store, case: str) -> History | None:
    try:
        return History(store.read(case))
    except DemurError:
        return None


def _spelling(path: Path) -> str:
    """Some editors change a name's case, or add their own suffix."""
    return str(path).lower().removesuffix(".txt")
