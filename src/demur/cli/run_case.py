"""Running a case from the command line: progress on stderr, and a clean stop on a signal.

A signal cancels the task, so that every child process is ended and the record is left whole.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from demur.cases.api import resume_async
from demur.cases.outcome import Outcome
from demur.cases.progress import Listener, Progress
from demur.cli.output import Output
from demur.cli.terminal.progress import watching
from demur.cli.terminal.signals import Interrupted, on_signals
from demur.errors import Stopped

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
        except Stopped as error:
            raise Stopped(f"{error}{results.flags if str(error).endswith(case) else ''}") from None


def how_to_go_on(case: str, results: Output) -> str:
    return f"To go on, run: demur resume {case}{results.flags}" if case else "No seat was called."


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
