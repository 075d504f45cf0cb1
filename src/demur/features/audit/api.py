"""`audit`: the paperwork of one project or of many. No seat is called, and nothing is written.

Each project is judged by its own config. A folder that cannot be audited is reported and stops no other.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from demur.config.load import load_config
from demur.errors import DemurError
from demur.features.audit.examining import examine_project
from demur.features.audit.results import Audit, Finding, ProjectAudit
from demur.features.audit.survey import Survey
from demur.system.git import printable

PathLike = str | os.PathLike[str]
AT_ONCE = 4


def audit(*folders: PathLike, cwd: PathLike | None = None, config: PathLike | None = None) -> Audit:
    """Audit these folders, or the working folder. Raises `DemurError` only if none can be audited."""
    start, now = Path(cwd or ".").absolute(), time.time()
    explicit = None if config is None else start / config
    names: dict[str, str] = {}
    for name in [os.fspath(each) for each in folders] or ["."]:
        if not name or "\0" in name:
            raise DemurError(f"{name!r} names no folder. Check the variable that it came from.")
        names.setdefault(os.path.realpath(start / name), printable(name))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(pool.map(lambda each: _one(Path(each), names[each], explicit, now), names))
    projects = tuple(project for project, _ in results)
    if all(project.error for project in projects):
        raise DemurError(" ".join(dict.fromkeys(str(project.error) for project in projects)))
    return Audit(findings=tuple(each for _, findings in results for each in findings), projects=projects)


def _one(folder: Path, name: str, config: Path | None, now: float) -> tuple[ProjectAudit, list[Finding]]:
    try:
        os.scandir(folder).close()
        return examine_project(Survey(folder, load_config(folder, config).audit), name, now)
    except FileNotFoundError:
        problem = f"{name} does not exist. Check the path."
    except NotADirectoryError:
        problem = f"{name} is not a folder. Name the project's folder."
    except OSError as error:
        problem = f"{name} cannot be read: {error.strerror}. Check the path and its permissions."
    except DemurError as error:
        problem = printable(str(error))
    return ProjectAudit(project=name, error=problem), []
