"""Opening a case here, and leaving the rest to a detached `demur resume`.

Bad input is therefore reported in the foreground, and the subject is frozen before the command returns.
The child holds none of the caller's pipes, terminal or git variables, so a git hook does not wait for it.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from demur.cases.api import show
from demur.cases.outcome import Outcome
from demur.cases.progress import Listener, Progress
from demur.cases.store.record import LOCK
from demur.cases.store.store import Store
from demur.cli.output import Output
from demur.cli.run_case import run_case
from demur.cli.terminal.streams import print_result, say
from demur.errors import Stopped
from demur.system.locks import is_locked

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
    state = "running" if running else next(each.state for each in store.summaries() if each.case == case)
    if state in ("interrupted", "damaged"):
        raise Stopped(
            f"case {case} stopped in the background; {store.folder(case) / LOG} says why. "
            f"To go on, run: demur resume {case}{results.flags}"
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
                env={name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
                **apart,
            )
    except OSError as error:
        raise Stopped(
            f"cannot go on in the background: {error.strerror}. Run: demur resume {case}{results.flags}"
        ) from None
    give_up = time.monotonic() + START_SECONDS
    while child.poll() is None and not is_locked(folder / LOCK) and time.monotonic() < give_up:
        time.sleep(0.02)
    return child.poll() is None
