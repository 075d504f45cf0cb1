"""Checking that a review could run here, with nothing spent and nothing downloaded.

One fault never hides another. To check one more thing about the machine, add a function to `MACHINE`.
"""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from demur.config.load import load_config
from demur.config.places import project_file, user_file
from demur.config.settings import Config, NoSeats
from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.health import Health, State, check_seat, health_from_error
from demur.seats.kinds import PROVIDER_KEY_NAMES, build_seat
from demur.seats.seat import Seat, SeatSettings
from demur.subjects.text.masking.keys import mask_keys
from demur.system.environment import secret_values
from demur.system.git import git, rev_parse
from demur.system.sandbox.run import require_sandbox

T = TypeVar("T")
PROBE_SECONDS = 40.0


class _DaemonThreads(ThreadPoolExecutor):
    """An executor whose threads do not keep the program alive, so that a stuck probe can be left behind."""

    def submit(self, work: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(work(*arguments, **keywords))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future


class Line(Frozen):
    """One line of the report: what was checked, and what was found."""

    name: str
    state: State
    detail: str
    fix: str


NamedHealth = tuple[str, Health]


def _check_git(cwd: Path) -> Health:
    answer = rev_parse("--show-toplevel", cwd=cwd)
    version = git("--version", cwd=cwd)
    if not answer.returncode:
        return Health("ok", version)
    if b"not a git repository" in answer.stderr:
        return Health("ok", f"{version}; outside a repository, so name the files to review")
    said = " ".join(answer.stderr.decode(errors="replace").split())
    return Health("wrong", f"git cannot use this folder: {said}", "Make `git status` work here.")


def _check_sandbox(cwd: Path) -> Health:
    try:
        return Health("ok", require_sandbox())
    except DemurError as error:
        return health_from_error(error, "note")


MACHINE: dict[str, Callable[[Path], Health]] = {"git": _check_git, "sandbox": _check_sandbox}
"""Each runs in a thread, and may raise `DemurError`."""


async def diagnose(cwd: Path, seats: Sequence[str] = (), config: Path | None = None) -> list[Line]:
    """Check the machine, the config and `seats`, or by default every seat on the panel or in the config."""
    asyncio.get_running_loop().set_default_executor(_DaemonThreads())
    machine = asyncio.gather(*(_check_machine(name, cwd) for name in MACHINE))
    try:
        loaded = await _run_probe(lambda: load_config(cwd, config))
    except DemurError as error:
        found, key_names = [("config", health_from_error(error))], PROVIDER_KEY_NAMES
    else:
        found = [("config", _check_config(loaded, cwd, config)), *await _check_seats(loaded, seats)]
        key_names = loaded.key_names
    secrets = secret_values(key_names)
    return [
        Line(name=name, state=state, detail=mask_keys(detail, secrets), fix=mask_keys(fix, secrets))
        for name, (state, detail, fix) in [*await machine, *found]
    ]


async def _run_probe(probe: Callable[[], T]) -> T:
    try:
        return await asyncio.wait_for(asyncio.to_thread(probe), PROBE_SECONDS)
    except TimeoutError:
        fix = "Check that `git status` answers here, and that no disk is stuck."
        raise DemurError(f"no answer within {PROBE_SECONDS:g} s. {fix}") from None


async def _check_machine(name: str, cwd: Path) -> NamedHealth:
    try:
        return name, await _run_probe(lambda: MACHINE[name](cwd))
    except DemurError as error:
        return name, health_from_error(error)


def _check_config(config: Config, cwd: Path, explicit: Path | None) -> Health:
    if config.withheld:
        return health_from_error(DemurError(config.withheld.warning), "note")
    files = [str(path) for path in (user_file(), explicit or project_file(cwd)) if path and path.is_file()]
    return Health("ok", " and ".join(dict.fromkeys(files)) or "no demur.toml, so the defaults apply")


async def _check_seats(config: Config, asked: Sequence[str]) -> list[NamedHealth]:
    chosen, lines = _choose_seats(config, asked)
    panel = [] if asked or lines else list(chosen)
    others = {} if asked else {name: seat for name, seat in config.seats.items() if name not in chosen}
    built: dict[str, Seat] = {}

    async def check(name: str, settings: SeatSettings) -> NamedHealth:
        try:
            built[name] = build_seat(name, settings, config.key_names)
        except DemurError as error:
            return f"seat {name}", health_from_error(error)
        return f"seat {name}", await check_seat(built[name], config.key_names)

    checked = await asyncio.gather(*(check(name, seat) for name, seat in (chosen | others).items()))
    if panel:
        lines.append(("panel", _check_panel(panel, [built[name].lab for name in panel if name in built])))
    return [*lines, *checked]


def _choose_seats(config: Config, asked: Sequence[str]) -> tuple[dict[str, SeatSettings], list[NamedHealth]]:
    """The seats that can be named, and a line for each name that means none."""
    try:
        return config.choose_seats(asked), []
    except NoSeats:
        state: State = "note" if config.seats else "wrong"
        return {}, [
            ("panel", Health(state, "no models are chosen, so a review needs --seat", "Run: demur init"))
        ]
    except DemurError as error:
        whole = [("panel", health_from_error(error))]
    chosen: dict[str, SeatSettings] = {}
    lines = []
    for name in asked or config.panel:
        try:
            chosen |= config.choose_seats([name])
        except DemurError as error:
            lines.append((f"seat {name}", health_from_error(error)))
    return chosen, lines or whole


def _check_panel(names: Sequence[str], labs: Sequence[str | None]) -> Health:
    detail = ", ".join(names)
    if len(names) < 2:
        return Health("note", f"{detail} alone can give only one opinion (--rounds 0)", "Add a second seat.")
    if len(labs) == len(names) and len(set(labs)) == 1 and labs[0]:
        return Health("note", f"{detail} are all from {labs[0]}", "Use a model from another lab.")
    return Health("ok", detail)
