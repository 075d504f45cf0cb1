"""The `counter_read` tool. The calling agent is the builder, and is never handed what was parked."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from demur.features.counter_read.api import counter_read_async
from demur.mcp.calls import CALLS_SEATS, Call, Cwd, ToolContext

HINTS = CALLS_SEATS


async def counter_read(
    context: ToolContext,
    paths: Annotated[Sequence[str], Field(description="Read these documents, such as a plan.")] = (),
    text: Annotated[str, Field(description="Read this text. Only a file can be edited for round two.")] = "",
    account: Annotated[str, Field(description="Your own account of what you did and how you know.")] = "",
    uncommitted: Annotated[bool, Field(description="Read only the uncommitted work.")] = False,
    staged: Annotated[bool, Field(description="Read only what is staged.")] = False,
    base: Annotated[str, Field(description="Read the branch against this git ref.")] = "",
    commit: Annotated[str, Field(description="Read this one commit.")] = "",
    seat: Annotated[str, Field(description="The reader: a name or model. Default: the panel's first.")] = "",
    builder: Annotated[str, Field(description="Who answers the reader; `external` is you.")] = "external",
    checks: Annotated[Sequence[str], Field(description="Checks from the config to run, by name.")] = (),
    max_cost: Annotated[float | None, Field(description="The most to spend, in US dollars.")] = None,
    fresh: Annotated[bool, Field(description="Read again even if a stored case matches.")] = False,
    cwd: Cwd = "",
) -> str:
    """Ask one model of another lab whether it would close your plan or change as it stands.

    It raises at most one objection a round, for at most two rounds, so it always ends. Use it for a last
    look before you go ahead; use `review` to get every finding. With no subject it reads the current branch
    and its uncommitted work.

    You are the builder: when the result holds an objection, make any edit first, and then reply with
    `answer`. It sends the subject to the user's model, which may cost money, and edits nothing.
    """
    call = Call(context, cwd)
    return await call.run_case(
        lambda tell: counter_read_async(
            *paths,
            text=text or None,
            account=account or None,
            uncommitted=uncommitted,
            staged=staged,
            base=base or None,
            commit=commit or None,
            seat=seat or None,
            builder=builder or "external",
            checks=checks,
            max_cost=max_cost,
            fresh=fresh,
            progress=tell,
            **call.running,
        )
    )
