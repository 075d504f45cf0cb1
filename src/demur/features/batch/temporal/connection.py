"""Reaching the Temporal server that the user named, and no other."""

import asyncio
import re
from datetime import timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from demur.errors import DemurError

PATIENCE = timedelta(seconds=10)
_ADDRESS = re.compile(
    r"(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\]):(?P<port>\d{1,5})(/(?P<namespace>[\w.-]+))?", re.A
)


async def connect(address: str, identity: str | None = None) -> Client:
    """`address` is HOST:PORT or HOST:PORT/NAMESPACE."""
    if not (parts := _ADDRESS.fullmatch(address.strip())) or not 0 < int(parts["port"]) < 2**16:
        raise DemurError("--temporal takes HOST:PORT or HOST:PORT/NAMESPACE, as in --temporal localhost:7233")
    server, namespace = f"{parts['host']}:{parts['port']}", parts["namespace"] or "default"
    # The library's core would print its own retries over the progress bar.
    quiet = Runtime(telemetry=TelemetryConfig(logging=None))
    try:
        async with asyncio.timeout(PATIENCE.total_seconds()):
            client = await Client.connect(server, namespace=namespace, identity=identity, runtime=quiet)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=namespace))
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            fix = f"temporal operator namespace create --address {server} --namespace {namespace}"
            raise DemurError(f"the server at {server} has no namespace {namespace}. Run: {fix}") from None
        raise DemurError(f"the server at {server} refused: {error.message}. Check --temporal.") from None
    except (RuntimeError, TimeoutError):
        raise DemurError(
            f"no Temporal server answers at {server}. Check --temporal, or start one there with: "
            f"temporal server start-dev --headless --port {parts['port']}"
        ) from None
    return client


async def pollers(client: Client, queue: str) -> set[str]:
    """Who has asked the queue for work. The server remembers a dead worker for some minutes."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    described = await client.workflow_service.describe_task_queue(request, timeout=PATIENCE)
    return {poller.identity for poller in described.pollers}
