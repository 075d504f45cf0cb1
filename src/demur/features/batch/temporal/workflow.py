"""What Temporal runs: one workflow for each job, so no payload or history grows with the size of a run.

A ticket only points into the store. Temporal never sees a job, a seat, a diff or a key.
"""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "demur-job"
SILENCE = timedelta(seconds=8)
"""A worker that sends no heartbeat for this long has lost its jobs."""
ATTEMPTS = 5
"""So that a job which kills its worker cannot kill them for ever."""


@dataclass(frozen=True)
class Ticket:
    run: str
    number: int


@workflow.defn(name="demur-job", sandboxed=False)
class JobWorkflow:
    @workflow.run
    async def run(self, ticket: Ticket) -> str:
        """The job's `Done`, as JSON."""
        done: str = await workflow.execute_activity(
            ACTIVITY,
            ticket,
            result_type=str,
            # Temporal wants a bound. The real ones are each seat's timeout and the heartbeat.
            start_to_close_timeout=timedelta(days=30),
            heartbeat_timeout=SILENCE,
            retry_policy=RetryPolicy(backoff_coefficient=1, maximum_attempts=ATTEMPTS),
        )
        return done
