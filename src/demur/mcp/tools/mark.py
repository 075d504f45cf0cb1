"""The `mark` tool. An agent that dismisses a finding must say why, since that can turn a fail into a pass."""

import asyncio
from typing import Annotated, Literal

from mcp.types import ToolAnnotations
from pydantic import Field

from demur.cases import marks
from demur.errors import DemurError
from demur.mcp import results
from demur.mcp.calls import Call, Case, Cwd, ToolContext

HINTS = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False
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

    `fixed`: you changed the code; it still counts until a new review no longer finds it. `dismissed`: it is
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
