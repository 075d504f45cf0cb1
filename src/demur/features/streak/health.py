"""The health check, which asks about the live project and so runs in it, not in a copy.

It gets the caller's environment, since it may need a database's password, but no seat's key.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from demur.errors import DemurError
from demur.features.streak import log
from demur.subjects.repo.checks import (
    COLOUR,
    NO_SUCH_MODULE,
    SHELL_COULD_NOT_START,
    SHOWN_CHARACTERS,
    CheckSettings,
    Result,
    could_not_run,
)
from demur.subjects.text.masking import mask
from demur.subjects.text.queries import CheckResult
from demur.system.environment import REPOSITORY_VARIABLES, scrubbed, secret_values
from demur.system.processes import Finished, run


async def run_health_check(
    name: str, settings: CheckSettings, root: Path, key_names: Sequence[str]
) -> CheckResult:
    """`setup` is not run: it prepares a fresh copy, and here it would change the user's own tree."""
    env = scrubbed(keep=os.environ.keys() - REPOSITORY_VARIABLES - set(key_names), drop=key_names)
    secrets = secret_values(key_names)
    time = log.now().isoformat(timespec="seconds")
    try:
        finished = await run(settings.command, cwd=root, env=env, timeout=settings.timeout, merged=True)
    except (DemurError, OSError) as error:
        return could_not_run(name, mask(str(error), secrets)[0], None)
    output = COLOUR.sub("", finished.stderr.decode(errors="replace")).replace("\r\n", "\n")
    result, detail = _judged(finished, settings.timeout)
    output = mask(output, secrets)[0][-SHOWN_CHARACTERS:]
    return CheckResult(name=name, result=result, detail=detail, output=output, time=time)


def _judged(finished: Finished, timeout: float) -> tuple[Result, str]:
    if finished.timed_out:
        return "could_not_run", f"timed out after {timeout:g} s"
    if finished.returncode in SHELL_COULD_NOT_START or NO_SUCH_MODULE.fullmatch(finished.stderr):
        return "could_not_run", f"a program that it needs did not start ({finished.ending}). Check PATH."
    return "failed" if finished.returncode else "passed", finished.ending
