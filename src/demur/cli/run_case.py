"""Running a case from the command line: progress on stderr, and a clean stop on a signal.

A signal cancels the task, so that every child process is ended and the record is left whole.

In the background, the case is opened here and a detached `demur resume` does the rest. So bad input is
reported in the foreground, and the subject is frozen before the command returns. The child holds none of the
caller's pipes, terminal or git variables, so a git hook does not wait for it.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from demur.cases.api import resume_async, show
from demur.cases.outcome import Outcome
from demur.cases.progress import Listener, Progress
from demur.cases.store.record import LOCK
from demur.cases.store.store import Store
from demur.cli.output import Output
from demur.cli.terminal.progress import watching
from demur.cli.terminal.signals import Interrupted, on_signals
from demur.cli.terminal.streams import print_result, say
from demur.errors import Stopped
from demur.system.environment import inherited_environment
from demur.system.locks import is_locked

T = TypeVar("T")


def run_case(work: Callable[[Listener], Coroutine[Any, Any, T]], results: Output) -> T:
    """`work` is given the listener to pass to the API as `progress`."""
    case = ""
    with watching() as show:

        def listen(event: Progress) -> None:
            nonlocal case
            case = event.case
            show(event)

        try:
            return until_signalled(work(listen))
        except KeyboardInterrupt:
            raise Interrupted(how_to_go_on(case, results)) from None


def how_to_go_on(case: str, results: Output) -> str:
    return f"To continue, run: demur resume {case}{results.flags}" if case else "No seat was called."


def until_signalled(work: Coroutine[Any, Any, T]) -> T:
    """Not `asyncio.run`, which would wait for a thread that is downloading a model."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    signalled = False

    def cancel() -> None:
        """A second signal means: do not even tidy up."""
        nonlocal signalled
        if signalled:
            raise KeyboardInterrupt
        signalled = True
        loop.call_soon_threadsafe(task.cancel)

    try:
        with on_signals(cancel):
            try:
                return loop.run_until_complete(task)
            finally:
                if task.done():
                    loop.run_until_complete(_tidy())
    except (asyncio.CancelledError, Exception):
        # Ctrl-C also reaches git, whose failure may arrive before the cancellation does.
        if signalled:
            raise KeyboardInterrupt from None
        raise
    finally:
        with suppress(RuntimeError):
            loop.close()


async def _tidy() -> None:
    left = asyncio.all_tasks() - {asyncio.current_task()}
    for task in left:
        task.cancel()
    await asyncio.gather(*left, return_exceptions=True)
    await asyncio.get_running_loop().shutdown_asyncgens()


def resume_case(case: str | None, results: Output) -> Outcome:
    """Go on with a case, or with the latest, until it closes or must wait."""
    config, store = results.config, results.store
    return run_case(lambda tell: resume_async(case, config=config, store=store, progress=tell), results)


LOG = "background.log"
START_SECONDS = 10.0

Work = Callable[[Listener], Coroutine[Any, Any, Outcome]]


class _Opened(Exception):
    """Leaves a case between its first entry and its first call."""


def in_background(work: Work, results: Output) -> int:
    """`work` is what `run_case` takes. The id goes to stdout, and the report to --output if there is one."""
    case = run_case(lambda tell: _open(work, tell), results)
    store = Store.locate(Path.cwd(), results.store)
    # The case may be an older one that had been interrupted.
    store.note_result(store.newest(), case)
    if results.output and results.output.is_file():
        # An earlier report must not stand there as this case's result.
        results.report(show(case, store=results.store).model_copy(update={"running": True}))
    running = _detach(case, store, results)
    state = (
        "running" if running else next(summary.state for summary in store.summaries() if summary.case == case)
    )
    if state in ("interrupted", "damaged"):
        raise Stopped(
            f"case {case} stopped in the background; {store.folder(case) / LOG} says why. "
            f"To continue, run: demur resume {case}{results.flags}"
        )
    print_result((json.dumps({"case": case, "state": state}) if results.form == "json" else case) + "\n")
    where = "running in the background" if running else state
    say(f"demur: the case is {where}. For its report, run: demur show {case}{results.flags}")
    return 0


async def _open(work: Work, tell: Listener) -> str:
    def listen(event: Progress) -> None:
        if event.state == "opened":
            raise _Opened(event.case)
        tell(event)

    try:
        return (await work(listen)).case
    except _Opened as opened:
        return str(opened)


def _detach(case: str, store: Store, results: Output) -> bool:
    """Waits until the child holds the case or has ended, lest `demur list` call it interrupted."""
    folder = store.folder(case)
    given = {"store": store.root, "config": results.config, "output": results.output, "format": results.form}
    flags = [f"--{name}={value}" for name, value in given.items() if value]
    apart: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    try:
        with (folder / LOG).open("ab") as log:
            # With -P, no file of the project under review can stand in for a module.
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "demur", "resume", case, *flags],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env={
                    name: value
                    for name, value in inherited_environment().items()
                    if not name.startswith("GIT_")
                },
                **apart,
            )
    except OSError as error:
        raise Stopped(
            f"cannot continue in the background: {error.strerror}. Run: demur resume {case}{results.flags}"
        ) from None
    give_up = time.monotonic() + START_SECONDS
    while child.poll() is None and not is_locked(folder / LOCK) and time.monotonic() < give_up:
        time.sleep(0.02)
    return child.poll() is None
