"""The Python API for any case: reading it, and going on with it.

Name a case by its id, or by None for the latest: the case, of any protocol, that was last opened or returned
from the store. The features' APIs are built with `blocking` and `sets_latest`.
"""

import asyncio
import json
import os
import shlex
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from pydantic import ValidationError

from demur.cases.budget import Budget
from demur.cases.floor import Replay
from demur.cases.outcome import Outcome, Transcript
from demur.cases.progress import Listener
from demur.cases.project import PathLike, Project
from demur.cases.replies import UnusableError
from demur.cases.reuse import can_retry, retry_key
from demur.cases.run import load_outcome, replay, run, run_protocol
from demur.cases.runner import Runner
from demur.cases.store import verify as checking
from demur.cases.store.history import History
from demur.cases.store.store import State, Store, Summary
from demur.errors import DemurError, Stopped
from demur.model import Frozen
from demur.seats.seat import MAX_REPLY_BYTES
from demur.text import squeezed

P = ParamSpec("P")
T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. This also works where a loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    return asyncio.run(work)


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The blocking form of an async function of the API."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return wait_for(function(*args, **kwargs))

    call.__name__ = call.__qualname__ = function.__name__.removesuffix("_async")
    return call


MOST_READ = 200
"""Cases. An error must not wait on a large store."""

OutcomeT = TypeVar("OutcomeT", bound=Outcome)


def sets_latest(
    start: Callable[P, Coroutine[Any, Any, OutcomeT]],
) -> Callable[P, Coroutine[Any, Any, OutcomeT]]:
    """Decorate a function that starts a case, so that `latest` is its case and never an earlier one."""

    @wraps(start)
    async def start_and_note(*args: P.args, **kwargs: P.kwargs) -> OutcomeT:
        options: dict[str, Any] = kwargs
        cases = Project(options.get("cwd"), store=options.get("store")).store
        newest = cases.note_request()
        outcome = await start(*args, **kwargs)
        cases.note_result(newest, outcome.case)
        return outcome

    return start_and_note


@contextmanager
def naming_a_better_case(
    cases: Store,
    asked: str,
    will_do: Callable[[Outcome], bool],
    command: Sequence[str],
    store: PathLike | None = None,
) -> Iterator[None]:
    """`command` is the user's, without `demur` and the case. `store` is the one that they named."""
    try:
        yield
    except DemurError as error:
        better = _better(cases, will_do) if asked == "latest" else None
        if better is None:
            raise
        verb, *rest = command
        line = shlex.join(
            ["demur", verb, better.case, *rest, *(["--store", os.fspath(store)] if store else [])]
        )
        raise DemurError(
            f"{error}\nThe latest case where this would work is a {better.protocol}, "
            f"{squeezed(better.title, 60)!r}. For that one, run: {line}"
        ) from None


def _better(cases: Store, will_do: Callable[[Outcome], bool]) -> Summary | None:
    """None as well when the newest will do, since the error is then about something else."""
    for age, summary in enumerate(cases.own_summaries()[:MOST_READ]):
        with suppress(DemurError, ValidationError):
            outcome = load_outcome(History(cases.read(summary.case))) if summary.state == "closed" else None
            if outcome and will_do(outcome):
                return summary if age else None
    return None


class CaseSummary(Frozen):
    case: str
    protocol: str
    title: str
    time: str
    """When it opened."""
    state: State
    verdict: str | None = None
    commit: str = ""
    """HEAD when it opened, or the commit under review."""
    findings: tuple[str, ...] = ()
    """The ids of the findings that were open when it closed, less those dismissed since."""


def show(case: str | None = None, *, store: PathLike | None = None, cwd: PathLike | None = None) -> Outcome:
    """The case's outcome, or how far it has come. No seat is called."""
    cases = Project(cwd, store=store).store
    case = cases.find(case)
    # Asked first, so that a case which closes meanwhile is not taken for an interrupted one.
    running = cases.is_running(case)
    history = History(cases.read(case))
    return load_outcome(history) or wait_for(replay(history)).model_copy(update={"running": running})


def transcript(
    case: str | None = None, *, store: PathLike | None = None, cwd: PathLike | None = None
) -> Transcript:
    """Every request and reply, but for those still sealed."""
    cases = Project(cwd, store=store).store
    return History(cases.read(cases.find(case))).transcript()


def verify(
    case: str | None = None, *, store: PathLike | None = None, cwd: PathLike | None = None
) -> checking.Verification:
    """Whether the record is whole and unedited, and no seat saw a sealed reply."""
    cases = Project(cwd, store=store).store
    return checking.verify(cases, cases.find(case))


def list_cases(*, store: PathLike | None = None, cwd: PathLike | None = None) -> list[CaseSummary]:
    """The newest first."""
    return [CaseSummary(**summary._asdict()) for summary in Project(cwd, store=store).store.summaries()]


async def resume_async(
    case: str | None = None,
    *,
    config: PathLike | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
    progress: Listener | None = None,
) -> Outcome:
    """Go on with a case, and try its failed turns again. No call that was answered is repeated.

    A closed case's failed turns are tried in a new case. A complete case, if named, gives its outcome.
    """
    project = Project(cwd, config, store)
    cases = project.store
    case = _latest_open_case(cases) if case in (None, "latest") else cases.find(case)
    while (later := cases.recall(retry_key(case))) and cases.folder(later).is_dir():
        case = later
    had_failures = bool(History(cases.read(case)).failures())
    outcome = await go_on(project, case, progress)
    if had_failures and can_retry(history := History(cases.read(case))):
        async with Runner(project) as runner:
            return await runner.retry(history, progress)
    return outcome


def _latest_open_case(cases: Store) -> str:
    """A complete case is refused, since its verdict would be taken for that of the interrupted work."""
    case = cases.find(None)
    history = History(cases.read(case))
    if not history.closed or can_retry(history):
        return case
    fix = "If a command stopped before its case opened, run that command again."
    for summary in cases.own_summaries():
        if summary.state == "interrupted":
            fix += f" To continue an earlier case that was interrupted, run: demur resume {summary.case}"
            break
    raise DemurError(f"there is nothing to resume: the latest case, {case}, is closed. {fix}")


async def go_on(
    project: Project, case: str | None, progress: Listener | None, budgets: dict[float, Budget] | None = None
) -> Outcome:
    """`budgets`, by limit, are for the cases of batches that go on together."""
    case = project.store.find(case)
    history = History(project.store.read(case))
    if outcome := load_outcome(history):
        return outcome
    opened, budget = history.opened, None
    if budgets is not None and opened.max_cost is not None and opened.shares_budget:
        budget = budgets.setdefault(opened.max_cost, Budget(opened.max_cost))
    async with Runner(project, budget=budget) as runner:
        return await runner.resume(case, progress)


async def answer_async(
    case: str,
    seat: str,
    reply: str | Mapping[str, Any],
    *,
    turn: str | None = None,
    config: PathLike | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
    progress: Listener | None = None,
) -> Outcome:
    """Give a waiting seat's reply to its first open request, or to `turn`, and go on with the case."""
    project = Project(cwd, config, store)
    text = reply if isinstance(reply, str) else json.dumps(dict(reply))
    if len(text) > MAX_REPLY_BYTES:
        raise DemurError(f"the reply is over {MAX_REPLY_BYTES // 10**6} MB. Give only the JSON object.")
    with project.store.open(project.store.find(case)) as record:
        recorded = Replay(History(record.entries))
        key = _awaited(recorded.history, seat, turn)
        await run_protocol(recorded)
        async with Runner(project) as runner:
            floor = runner.floor(record, runner.recorded_panel(recorded.history.opened), progress)
            try:
                floor.accept(recorded.unanswered[key], text)
            except UnusableError as problem:
                raise DemurError(
                    f"the reply cannot be used: {problem}. The case still waits; for the schema, run: "
                    f"demur show {record.case} --format json"
                ) from None
            except DemurError as error:
                raise Stopped(f"{error} The case still waits, so then give the answer again.") from None
            return await run(record, floor)


resume = blocking(resume_async)
answer = blocking(answer_async)


def _awaited(history: History, seat: str, turn: str | None) -> str:
    case, waiting = history.opened.case, history.pending()
    if history.closed:
        raise DemurError(f"case {case} is closed and takes no more answers. Run: demur show {case}")
    if not waiting:
        raise DemurError(f"case {case} waits for nobody. Run: demur resume {case}")
    turns = [pending.turn for pending in waiting if pending.seat == seat]
    if not turns:
        awaited = " and ".join(dict.fromkeys(pending.seat for pending in waiting))
        raise DemurError(f"case {case} waits for {awaited}, not for {seat}. Name that seat with --seat.")
    if turn not in (None, *turns):
        raise DemurError(f"{seat} has no open turn {turn}. Give --turn one of: {', '.join(turns)}")
    return turn or turns[0]
