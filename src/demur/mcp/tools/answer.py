"""The `answer` tool."""

from typing import Annotated, Any

from pydantic import Field

from demur.cases.api import answer_async
from demur.mcp.calls import CALLS_SEATS, Call, Case, Cwd, ToolContext

HINTS = CALLS_SEATS


async def answer(
    context: ToolContext,
    case: Annotated[Case, Field(min_length=1)],
    seat: Annotated[str, Field(description="The seat that the case is waiting for.")],
    reply: Annotated[dict[str, Any] | str, Field(description="An object that fits the request's schema.")],
    turn: Annotated[str, Field(description="The request's turn. Default: the seat's first open one.")] = "",
    cwd: Cwd = "",
) -> str:
    """Give your reply as an `external` seat, or a debate's `chair`, and the waiting case goes on.

    Read every page of the request first, and copy quotes exactly. A reply that does not fit the schema is
    refused with the reason, and the case still waits. Returns the next request, or the result.
    """
    call = Call(context, cwd)
    return await call.hold(
        lambda tell: answer_async(case, seat, reply, turn=turn or None, progress=tell, **call.running), case
    )
