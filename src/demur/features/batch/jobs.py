"""One row's work, and what came of it. Both are small and pass through JSON, so a queue can carry them."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, Literal, NamedTuple

from pydantic import Field

from demur.cases.outcome import Usage
from demur.cases.runner import AnyCase, Runner
from demur.errors import DemurError
from demur.model import Frozen

KINDS = {
    "review": ("demur.features.batch.reviews", "ReviewJob"),
    "eval": ("demur.features.evals.job", "EvalJob"),
}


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
    if data.get("kind") not in KINDS:
        raise DemurError(f"this demur knows no job of kind {data.get('kind')!r}. Upgrade it.")
    module, name = KINDS[data["kind"]]
    kind: type[Job] = getattr(import_module(module), name)
    return kind.model_validate(data)
