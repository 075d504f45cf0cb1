"""A job of a batch, and how one is run. It ends in a `Done`, whatever goes wrong with it.

A job and its result pass through JSON, so a queue can carry them. A rerun does only what is missing.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from demur.cases.budget import Budget
from demur.cases.outcome import Usage
from demur.cases.project import Project
from demur.cases.reuse import Policy, Resume, Reuse, Start, Step, fingerprint, hash_of, lacks_turns
from demur.cases.run import load_outcome
from demur.cases.runner import AnyCase, OutOfBudget, Runner, tally
from demur.cases.store.entries import Opened
from demur.cases.store.history import History, total
from demur.cases.store.store import Store
from demur.config.messages import did_you_mean
from demur.errors import DemurError
from demur.model import Frozen
from demur.registry import find_hook
from demur.seats.api.providers import PROVIDERS
from demur.seats.kinds import AGENTS
from demur.subjects.repo.freeze import NoChange
from demur.subjects.text.masking.keys import mask_keys

MOST_EARLIER_CASES = 32


def _key(opened: Opened) -> str:
    """The cache key in a batch, where the budget does not count.

    It differs from a single review's, which may follow up another and so leave dismissed findings out.
    """
    # One run may review the same change in two trees, and each must find its own case again.
    reads_tree = bool(opened.brief.get("look_up") or opened.brief.get("prove"))
    return hash_of(
        ["batch", fingerprint(opened.model_copy(update={"max_cost": None}), reads_tree=reads_tree)]
    )


def _choose_step(opened: Opened, stored: History | None, store: Store) -> Step:
    """Reuse a closed case and resume an open one. One with failed turns starts again, keeping its answers."""
    if stored is None:
        return Start()
    start_again = Start((stored.opened.case, *stored.opened.lenders)[:MOST_EARLIER_CASES])
    outcome = load_outcome(stored)
    if outcome is None:
        return Resume(stored, retry=start_again if stored.failed else None)
    return start_again if lacks_turns(outcome) else Reuse(stored)


BATCH_POLICY = Policy(key=_key, choose=_choose_step, exclusive=True)


class Done(Frozen):
    id: str
    state: Literal["closed", "waiting", "failed", "skipped"]
    reason: str = ""
    cases: dict[str, str] = Field(default_factory=dict)
    """By role, the id of each case that was held."""
    usage: Usage = Usage()
    """What this run paid for. `run_job` fills it in."""
    verdict: str | None = None
    """A single review's, or `incomplete` for a job that the budget left out."""
    findings: dict[str, int] = Field(default_factory=dict)
    """By severity, how many claims stand."""
    reused: bool = False


class SkipJob(DemurError):
    """A job cannot run on this machine, which is not a failure."""


class Plan(NamedTuple):
    """The cases that a job would run."""

    reviews: Sequence[AnyCase]
    judge_calls: int = 0


class Job(Frozen):
    """One row's work. A subclass builds its cases and runs them on the runner that it is given."""

    kind: str
    id: str

    async def run(self, runner: Runner) -> Done:
        """Run its cases. It may be called any number of times, and may raise."""
        raise NotImplementedError

    async def plan(self, runner: Runner) -> Plan:
        """Build its cases for a dry run, with no call and no download. It raises what `run` would."""
        raise NotImplementedError


def job_from(data: Mapping[str, Any]) -> Job:
    kind: type[Job] | None = find_hook(f"job:{data.get('kind')}")
    if kind is None:
        raise DemurError(f"this demur knows no job of kind {data.get('kind')!r}. Upgrade it.")
    return kind.model_validate(data)


AT_ONCE = 8


class Run(Frozen):
    """Its paths are absolute."""

    cwd: Path
    config: Path | None = None
    store: Path | None = None
    within: Path | None = None
    """The store that workers serve, when `store` is a folder inside it."""
    at_once: int = AT_ONCE
    max_cost: float | None = None
    limits: dict[str, int] = Field(default_factory=dict)
    """Calls at once, by provider or seat."""
    temporal: str | None = None


def open_runner(run: Run) -> Runner:
    """The runner that the jobs of a run share. Bad options raise `DemurError`."""
    if run.at_once < 1:
        raise DemurError(f"--jobs {run.at_once} would run nothing. Give 1 or more.")
    project = Project(run.cwd, run.config, run.store)
    return build_runner(project, run.at_once, Budget(run.max_cost), run.limits)


def build_runner(project: Project, at_once: int, budget: Budget, limits: Mapping[str, int]) -> Runner:
    """A runner for concurrent cases, once the limits are checked and the store exists."""
    known = [*PROVIDERS, *AGENTS, "command", "local", *(name.lower() for name in project.config.seats)]
    for name, most in limits.items():
        if name.lower() not in known:
            raise DemurError(
                f"--limit {name}: there is no such provider or seat. {did_you_mean(name, known)}"
                f"Name one of {', '.join(known)}."
            )
        if most < 1:
            raise DemurError(f"--limit {name}={most} would let no call out. Give 1 or more.")
    runner = Runner(project, budget=budget, limits=lower_names(limits), at_once=at_once)
    project.store.create()
    return runner


def lower_names(limits: Mapping[str, int]) -> dict[str, int]:
    return {name.lower(): most for name, most in limits.items()}


async def run_job(job: Job, runner: Runner) -> Done:
    """Run one job. An error becomes its result, and is not raised."""
    with tally() as paid:
        try:
            done = await job.run(runner)
        except Exception as error:
            done = result_of_error(job, error)
    return done.model_copy(update={"usage": total(paid)})


def result_of_error(job: Job, error: Exception) -> Done:
    """The result of a job that raised this error."""
    if isinstance(error, OutOfBudget):
        return Done(id=job.id, state="skipped", reason=str(error), verdict="incomplete")
    if isinstance(error, NoChange | SkipJob):
        return Done(id=job.id, state="skipped", reason=str(error))
    if isinstance(error, DemurError):
        return Done(id=job.id, state="failed", reason=str(error))
    reason = f"demur failed, which is a bug. Please report it: {type(error).__name__}: {error}"
    return Done(id=job.id, state="failed", reason=mask_keys(reason)[:1000])
