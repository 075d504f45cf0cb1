"""Starting a counter-reading. Work that has had its rounds gets no more, unless `fresh` opens a new case."""

from collections.abc import Sequence
from typing import Any, cast

from demur.cases.api import resume_async
from demur.cases.blocking import blocking
from demur.cases.latest import sets_latest
from demur.cases.progress import Listener
from demur.cases.project import CaseSettings, PathLike, Project, listed, select
from demur.cases.reuse import earlier_reading
from demur.cases.run import load_outcome, replay
from demur.cases.store.history import History
from demur.errors import DemurError
from demur.features.counter_read.definition import COUNTER_READ
from demur.features.counter_read.lookups import is_pipe
from demur.features.counter_read.protocol.models import Brief
from demur.features.counter_read.protocol.outcome import CounterRead
from demur.features.counter_read.protocol.requests import plan
from demur.features.streak.api import describe_goal_and_streak
from demur.seats.seat import SeatSettings
from demur.subjects.text.subject import Origin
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
    async with project.seated(
        CaseSettings(dict((reading, building)), chosen, max_cost, origin=origin)
    ) as sitting:
        subject = await project.freeze(selection)
        await sitting.prepare()
        brief = Brief(
            subject=subject,
            reader=sitting.info(reading[0]),
            builder=sitting.info(building[0]),
            account=sitting.masked(account or "") or None,
            checks=tuple(chosen),
            goal=sitting.masked(goal or "") or None,
            streak=sitting.masked(streak or "") or None,
            origin=origin,
        )
        plan(subject, brief.reader)
        earlier = earlier_reading(sitting.opening(COUNTER_READ, brief, subject.title), project.store)
        if earlier and not _stands(earlier):
            earlier = None
        if fresh or earlier is None:
            brief = brief.model_copy(update={"repeats": earlier and earlier.opened.case})
            return await sitting.open(COUNTER_READ, brief, subject.title, progress, fresh=True)
    if earlier.closed or earlier.pending():
        outcome = load_outcome(earlier) or await replay(earlier)
        return cast(CounterRead, outcome.model_copy(update={"reused": True}))
    # It was interrupted, and goes on from where it stopped.
    resumed = await resume_async(earlier.opened.case, config=config, store=store, cwd=cwd, progress=progress)
    return cast(CounterRead, resumed)


counter_read = blocking(counter_read_async)


def _seat(project: Project, name: str | None) -> tuple[str, SeatSettings]:
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise DemurError("a counter-reading has one reader and one builder. Name a seat or a model for each.")
    return next(iter(project.config.choose_seats([] if name is None else [name]).items()))


def _stands(earlier: History) -> bool:
    """A case that a broken seat or check left undecided may be tried again."""
    outcome = cast(CounterRead | None, load_outcome(earlier))
    if outcome is None or outcome.decision:
        return True
    return not outcome.failures and all(check.result != "could_not_run" for check in outcome.checks)
