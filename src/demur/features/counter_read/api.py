"""Starting a counter-reading. Work that has had its rounds gets no more, unless `fresh` opens a new case."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from demur.cases.api import blocking, sets_latest
from demur.cases.panel import CaseSettings
from demur.cases.progress import Listener
from demur.cases.project import PathLike, Project, listed, select
from demur.cases.reuse import Start
from demur.cases.runner import Case, Runner
from demur.errors import DemurError
from demur.features.counter_read.definition import COUNTER_READ
from demur.features.counter_read.protocol.models import Brief
from demur.features.counter_read.protocol.outcome import CounterRead
from demur.features.counter_read.protocol.requests import plan
from demur.features.counter_read.reuse import REUSE_POLICY
from demur.features.streak.api import describe_goal_and_streak
from demur.seats.seat import SeatSettings
from demur.subjects.text.subject import Origin
from demur.system.files import is_pipe
from demur.system.git import printable


@sets_latest
async def counter_read_async(
    *paths: PathLike,
    text: str | bytes | None = None,
    base: str | None = None,
    commit: str | None = None,
    staged: bool = False,
    uncommitted: bool = False,
    seat: str | None = None,
    builder: str = "external",
    account: str | None = None,
    checks: Sequence[str] = (),
    max_cost: float | None = None,
    fresh: bool = False,
    config: PathLike | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
    progress: Listener | None = None,
) -> CounterRead:
    """Ask one reader whether it would close the work. `account` is the builder's own, as text.

    With no `seat`, the panel's first reads. Bad input raises `DemurError`.
    """
    project = Project(cwd, config, store)
    reading, building = _seat(project, seat), _seat(project, builder)
    chosen = project.config.choose_checks(listed(checks))
    choice: dict[str, Any] = {"base": base, "commit": commit, "staged": staged, "uncommitted": uncommitted}
    selection = select(paths, text, **choice)
    piped = text is not None or any(is_pipe(project.cwd / path) for path in selection.paths)
    names = tuple(map(printable, selection.paths))
    origin = Origin(cwd=printable(str(project.cwd)), paths=names, piped=piped, **choice)
    goal, streak = describe_goal_and_streak(project)
    async with Runner(project) as runner:
        panel = runner.build_panel(CaseSettings(dict((reading, building)), chosen, max_cost))
        subject = await project.freeze(selection)
        await runner.prepare(panel)
        brief = Brief(
            subject=subject,
            reader=panel.info(reading[0]),
            builder=panel.info(building[0]),
            account=panel.mask(account or "") or None,
            checks=tuple(chosen),
            goal=panel.mask(goal or "") or None,
            streak=panel.mask(streak or "") or None,
            origin=origin,
            shows_named_files=True,
        )
        plan(subject, brief.reader)
        case = Case(COUNTER_READ, brief, subject.title, panel, REUSE_POLICY)
        if fresh:
            step = await runner.find(case)
            if not isinstance(step, Start):
                case = replace(case, brief=brief.model_copy(update={"repeats": step.stored.opened.case}))
        return await runner.run(case, fresh=fresh, progress=progress)


counter_read = blocking(counter_read_async)


def _seat(project: Project, name: str | None) -> tuple[str, SeatSettings]:
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise DemurError("a counter-reading has one reader and one builder. Name a seat or a model for each.")
    return next(iter(project.config.choose_seats([] if name is None else [name]).items()))
