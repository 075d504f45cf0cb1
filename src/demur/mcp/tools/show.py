"""The `show` tool. It is not read-only, since resuming a case calls its seats."""

from typing import Annotated

from pydantic import Field

from demur.mcp.calls import CALLS_SEATS, Call, Cwd, ToolContext
from demur.mcp.results import View

HINTS = CALLS_SEATS.model_copy(update={"idempotent_hint": True})


async def show(
    context: ToolContext,
    case: Annotated[str, Field(description="The case's id. Default: the latest case.")] = "",
    page: Annotated[int, Field(ge=1, description="Which page of a long result.")] = 1,
    claim: Annotated[
        str, Field(description="A claim's id or a debate turn's number, to see it in full.")
    ] = "",
    turn: Annotated[str, Field(description="Which open request of a waiting case. Default: the first.")] = "",
    everything: Annotated[bool, Field(description="Unfold withdrawn claims and long lists.")] = False,
    cwd: Cwd = "",
) -> str:
    """Wait for a case and read its result, or the request that it is waiting on.

    Call it when a result says that the case is still running, and again until it has a verdict. After a
    call that timed out or was cancelled, call it with no case. An interrupted case is resumed, repeating no
    recorded call; reading a finished one costs nothing.
    """
    call = Call(context, cwd)
    call.view = View(cwd, page, claim, turn, everything)
    return await call.follow(case)
