"""Figures from the stored cases. No seat is called, and nothing is written to the store."""

from datetime import date

from demur.cases.project import PathLike, Project
from demur.features.stats.closed import Reading
from demur.features.stats.gathering import Stats, gather
from demur.features.stats.periods import first_day
from demur.system.git import repository_root


def stats(
    *,
    since: str | date | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
    progress: Reading | None = None,
) -> Stats:
    """Figures from the closed cases that opened on or after `since`: a day, a month, `30d` or `8w`."""
    project = Project(cwd, store=store)
    root = repository_root(project.cwd) or project.cwd
    return gather(project.store, None if since is None else first_day(since), root, progress)
