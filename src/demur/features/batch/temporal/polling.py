"""Taking tickets from Temporal, on a thread and a loop of their own.

Jobs import libraries and wait for the disk. Were heartbeats on their loop, a busy worker would pass for dead.
"""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from demur.features.batch.temporal.workflow import ACTIVITY, JobWorkflow, Ticket

BEAT_SECONDS = 0.5
FAREWELL_SECONDS = 5
"""How long a worker that stops tries to hand its jobs back. The server may be gone."""

# With no handler, Python prints a traceback for each job that is handed back.
logging.getLogger("temporalio").addHandler(logging.NullHandler())


@asynccontextmanager
async def polling(
    client: Client, queue: str, at_once: int, take: Callable[[Ticket], Coroutine[Any, Any, str]]
) -> AsyncIterator[asyncio.Future[None]]:
    """`take` runs on the caller's loop. The future ends early only if Temporal refuses the worker."""
    home, stop = asyncio.get_running_loop(), threading.Event()

    @activity.defn(name=ACTIVITY)
    async def attend(ticket: Ticket) -> str:
        taken = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(take(ticket), home))
        try:
            while not taken.done():
                activity.heartbeat()
                await asyncio.wait([taken], timeout=BEAT_SECONDS)
            return taken.result()
        finally:
            taken.cancel()

    async def poll() -> None:
        async with Worker(
            client,
            task_queue=queue,
            workflows=[JobWorkflow],
            activities=[attend],
            max_concurrent_activities=at_once,
            # A cached workflow is offered to its last worker first, which may be dead.
            max_cached_workflows=0,
            disable_eager_activity_execution=True,
            max_heartbeat_throttle_interval=timedelta(seconds=1),
        ):
            while not stop.is_set():
                await asyncio.sleep(0.1)

    thread = ThreadPoolExecutor(1)
    polled = home.run_in_executor(thread, asyncio.run, poll())
    try:
        yield polled
    finally:
        stop.set()
        thread.shutdown(wait=False)
        await asyncio.wait([polled], timeout=FAREWELL_SECONDS)
