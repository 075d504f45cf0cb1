"""A project's streak: reading it, running its health check, and logging an intervention.

The time zone is the config's, else that of the log's latest entry, else UTC. It is never the machine's.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

from demur.cases.api import blocking
from demur.cases.project import PathLike, Project
from demur.cases.replies import readable
from demur.errors import DemurError, Stopped
from demur.features.streak import log
from demur.features.streak.days import Streak, tally
from demur.features.streak.report import sentence
from demur.features.streak.settings import StreakSettings, find_zone
from demur.subjects.repo.checks import (
    COLOUR,
    NO_SUCH_MODULE,
    SHELL_COULD_NOT_START,
    SHOWN_CHARACTERS,
    CheckSettings,
    Result,
    could_not_run,
)
from demur.subjects.text.masking.api import mask
from demur.subjects.text.queries import CheckResult
from demur.system.environment import REPOSITORY_VARIABLES, scrubbed, secret_values
from demur.system.processes import Finished, run

MAX_REASON = 500


def streak(
    *, cwd: PathLike | None = None, config: PathLike | None = None, store: PathLike | None = None
) -> Streak:
    """Consecutive green days without human intervention. Runs nothing and writes nothing."""
    return _read_streak(Project(cwd, config, store))


async def check_health_async(
    check: str | None = None,
    *,
    cwd: PathLike | None = None,
    config: PathLike | None = None,
    store: PathLike | None = None,
) -> tuple[CheckResult, Streak]:
    """Run the health check in the live project, and log its result."""
    project = Project(cwd, config, store)
    settings = project.config
    if check is None and settings.withheld and "streak" in settings.withheld.keys:
        raise settings.withheld.refusal("[streak]")
    wanted = settings.table(StreakSettings).check if check is None else check
    if not settings.checks and not (settings.withheld and settings.withheld.checks):
        raise DemurError(
            'there is no health check. Write one under [checks] in demur.toml, as in health = ["./healthy"], '
            "then run `demur trust`."
        )
    ((name, chosen),) = settings.choose_checks([wanted]).items()
    zone = _choose_zone(project, log.read(project.store.root))
    project.store.create()
    root = project.repository_root or project.cwd
    result = await run_health_check(name, chosen, root, settings.key_names)
    try:
        log.append(project.store.root, result.result, f"{name}: {result.detail}", zone.key)
    except DemurError as error:
        raise Stopped(f"the check's result ({result.result}) is not recorded: {error}") from None
    return result, _read_streak(project)


check_health = blocking(check_health_async)


def intervene(
    reason: str, *, cwd: PathLike | None = None, config: PathLike | None = None, store: PathLike | None = None
) -> Streak:
    """Log a human touch, which resets the count."""
    project = Project(cwd, config, store)
    if not (reason := _mask_one_line(reason, project)):
        raise DemurError('an intervention needs a reason. Run: demur streak intervene "restarted the worker"')
    if len(reason) > MAX_REASON:
        raise DemurError(f"the reason has {len(reason):,} characters. Say it in {MAX_REASON} or fewer.")
    zone = _choose_zone(project, log.read(project.store.root))
    project.store.create()
    log.append(project.store.root, "intervention", reason, zone.key)
    return _read_streak(project)


def describe_goal_and_streak(project: Project) -> tuple[str | None, str | None]:
    """The outside goal, and one sentence on the streak; None for either that the project does not have."""
    goal = _goal(project)
    try:
        found = _read_streak(project)
    except DemurError:
        return goal, "The streak is unknown, because its log cannot be read."
    return goal, _mask_one_line(sentence(found), project) if found.days else None


def _read_streak(project: Project) -> Streak:
    read = log.read(project.store.root)
    found = tally(read.entries, log.now(), _choose_zone(project, read))
    withheld = project.config.withheld
    untrusted = project.config.warnings if withheld and "streak" in withheld.keys else ()
    warnings = (*untrusted, *read.warnings, *found.warnings)
    return found.model_copy(update={"goal": _goal(project), "warnings": warnings})


def _choose_zone(project: Project, read: log.Log) -> ZoneInfo:
    name = project.config.table(StreakSettings).timezone or read.timezone or "UTC"
    if zone := find_zone(name):
        return zone
    raise DemurError(
        f"this machine does not know the streak's time zone, {name!r}. "
        "Run `pip install tzdata`, or set timezone under [streak] in demur.toml."
    )


def _goal(project: Project) -> str | None:
    return _mask_one_line(project.config.goal or "", project) or None


def _mask_one_line(text: str, project: Project) -> str:
    """The text on one line with its secrets masked, since it is logged and may be sent to a seat."""
    return " ".join(mask(readable(text), secret_values(project.config.key_names))[0].split())


async def run_health_check(
    name: str, settings: CheckSettings, root: Path, key_names: Sequence[str]
) -> CheckResult:
    """Run a check in the live project, with the caller's environment but no seat's key.

    `setup` is not run: it prepares a fresh copy, and here it would change the user's own tree.
    """
    env = scrubbed(keep=os.environ.keys() - REPOSITORY_VARIABLES - set(key_names), drop=key_names)
    secrets = secret_values(key_names)
    time = log.now().isoformat(timespec="seconds")
    try:
        finished = await run(settings.command, cwd=root, env=env, timeout=settings.timeout, merged=True)
    except (DemurError, OSError) as error:
        return could_not_run(name, mask(str(error), secrets)[0], None)
    output = COLOUR.sub("", finished.stderr.decode(errors="replace")).replace("\r\n", "\n")
    result, detail = _classify(finished, settings.timeout)
    output = mask(output, secrets)[0][-SHOWN_CHARACTERS:]
    return CheckResult(name=name, result=result, detail=detail, output=output, time=time)


def _classify(finished: Finished, timeout: float) -> tuple[Result, str]:
    if finished.timed_out:
        return "could_not_run", f"timed out after {timeout:g} s"
    if finished.returncode in SHELL_COULD_NOT_START or NO_SUCH_MODULE.fullmatch(finished.stderr):
        return "could_not_run", f"a program that it needs did not start ({finished.ending}). Check PATH."
    return "failed" if finished.returncode else "passed", finished.ending
