"""A folder of waiting requests, answered in bulk.

The folder holds what waits and no more: a reply leaves it as soon as the record has it, so that no seat finds
another's there. One bad reply or case stops nothing else, and what was not recorded is never removed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from demur.cases.floor import LiveFloor, Replay
from demur.cases.outcome import Usage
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
from demur.features.batch.request_files import (
    REPLY,
    RequestFiles,
    claim,
    release,
    remove,
    replies_in,
    written_in,
)
from demur.seats.seat import MAX_REPLY_BYTES, SeatSettings
from demur.system.files import read_text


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
    awaited = {_spelling(each.path(REPLY)): each for each in _waiting(project.store, folder, None)}
    written = {_spelling(each.path(REPLY)): each for each in written_in(folder)}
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
    current = {each.name for each in waiting}
    for files in written_in(folder):
        history = None if files.name in current else _history(project.store, files.request.case)
        if history and files.request.turn not in {each.turn for each in history.pending()}:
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
    for each in reversed(project.store.summaries()):
        if each.state in ("waiting", "interrupted"):
            with suppress(DemurError):
                entries = project.store.read(each.case)
                history, last = History(entries), entries[-1]
                asked = history.asked.get(last.turn) if isinstance(last, Answered) else None
                if asked and asked.later and (each.case in just_now or is_signed_locally(history.opened)):
                    cases.append(each.case)
    return cases


async def _record(project: Project, case: str, given: Mapping[Path, RequestFiles], taken: Taken) -> None:
    with project.store.open(case) as record:
        replay = Replay(History(record.entries))
        await run_protocol(replay)
        # Only the seats that answer are built, so the others' keys and programs are not needed here.
        tables = replay.history.opened.seats
        seats = {
            name: SeatSettings(model="external", price=tables.get(name, {}).get("price"))
            for name in {each.request.seat for each in given.values()}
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
        cases = (each.case for each in store.summaries() if each.state in ("waiting", "running"))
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
