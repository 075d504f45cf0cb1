"""The MCP tools that work on any case.

`show` is not read-only, since resuming a case calls its seats. An agent that dismisses a finding must say
why, since that can turn a fail into a pass.
"""

import asyncio
from typing import Annotated, Any, Literal

from mcp.types import ToolAnnotations
from pydantic import Field

from demur.cases import marks
from demur.cases.api import answer_async
from demur.errors import DemurError
from demur.mcp import results
from demur.mcp.calls import CALLS_SEATS, Call, Case, Cwd, ToolContext
from demur.mcp.results import View

SHOW_HINTS = CALLS_SEATS.model_copy(update={"idempotent_hint": True})
ANSWER_HINTS = CALLS_SEATS
MARK_HINTS = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False
)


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
    return await call.run_case(
        lambda tell: answer_async(case, seat, reply, turn=turn or None, progress=tell, **call.running), case
    )


async def mark(
    context: ToolContext,
    case: Annotated[Case, Field(min_length=1)],
    claim: Annotated[str, Field(description="The claim's or objection's id; FILE:LINE for `missed`.")],
    mark: Annotated[
        Literal["fixed", "dismissed", "changed", "unchanged", "missed"],
        Field(description="What became of it."),
    ],
    reason: Annotated[
        str, Field(description="Why, in a sentence or two. Needed for `dismissed` and `missed`.")
    ] = "",
    cwd: Cwd = "",
) -> str:
    """Record what became of a finding in a closed case. No model is called.

    `fixed`: you changed the code; it counts until the next `review` has rechecked it. `dismissed`: it is
    wrong or will not be fixed; it stops counting, also in later reviews while its code is unchanged. Dismiss
    only what you have shown to be wrong or the user has waived, and tell the user.

    `changed`, `unchanged`: corrects whether a counter-read's objection changed the outcome.

    `missed`: a real bug escaped this review, at that line as it was reviewed. It becomes an eval case.
    """
    if mark == "dismissed" and not reason.strip():
        raise DemurError("a dismissal stays in the record for the user to judge. Give a `reason`.")
    if mark == "missed" and not reason.strip():
        raise DemurError("a missed bug needs its description. Give a `reason`.")
    reading = Call(context, cwd).reading
    outcome = await asyncio.to_thread(marks.mark, case, claim, mark, reason=reason or None, **reading)
    return "\n".join([f"Marked {claim.strip()} {mark}.", *results.facts(outcome)])
