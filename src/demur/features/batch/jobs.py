"""One row's work, and what came of it. Both are small and pass through JSON, so a queue can carry them."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal

from pydantic import Field

from demur.cases.outcome import Usage
from demur.errors import DemurError
from demur.features.batch.venue import Venue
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


class Job(Frozen):
    kind: str
    id: str

    async def run(self, venue: "Venue") -> Done:
        """Hold its cases. It may be run any number of times, and may raise."""
        raise NotImplementedError


def job_from(data: Mapping[str, Any]) -> Job:
    if data.get("kind") not in KINDS:
        raise DemurError(f"this demur knows no job of kind {data.get('kind')!r}. Upgrade it.")
    module, name = KINDS[data["kind"]]
    kind: type[Job] = getattr(import_module(module), name)
    return kind.model_validate(data)
