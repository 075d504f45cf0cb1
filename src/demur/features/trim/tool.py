"""The `trim` tool. It reads the conversation that calls it, and no tool applies what it recommends."""

import asyncio
from contextlib import ExitStack
from typing import Annotated

from pydantic import Field

from demur.cases.outcome import Outcome
from demur.cases.progress import Listener
from demur.features.trim.api import trim_async
from demur.features.trim.caller import Caller
from demur.mcp.calls import CALLS_SEATS, Call, Cwd, ToolContext

HINTS = CALLS_SEATS


async def trim(
    context: ToolContext,
    file: Annotated[str, Field(description="Default: the project's CLAUDE.md, AGENTS.md or GEMINI.md.")] = "",
    session: Annotated[str, Field(description="This conversation's id, if you were told it.")] = "",
    transcript: Annotated[str, Field(description="Read this file in place of this conversation.")] = "",
    conversation: Annotated[bool, Field(description="False reads none: only cuts and corrections.")] = True,
    messages: Annotated[int | None, Field(description="How many of the last messages to read.")] = None,
    max_lines: Annotated[int | None, Field(description="The most lines that the result may have.")] = None,
    seats: Annotated[tuple[str, ...], Field(description="Improver, then Critic. Default: the panel.")] = (),
    max_cost: Annotated[float | None, Field(description="The most to spend, in US dollars.")] = None,
    fresh: Annotated[bool, Field(description="Debate again even if a stored case matches.")] = False,
    cwd: Cwd = "",
) -> str:
    """Have an Improver and a Critic debate what to add to and cut from the project's agent instructions.

    It sends the instruction file and the end of this conversation, with secrets masked, to the user's
    models, which may cost money. It edits nothing. Present the result, and apply none of it unless the user
    then tells you to.
    """
    call, caller = Call(context, cwd), Caller.of(context, session)

    async def work(tell: Listener) -> Outcome:
        with ExitStack() as stack:
            own = None
            if conversation and not transcript:
                own = await asyncio.to_thread(caller.transcript, call.reading["cwd"], stack)
            return await trim_async(
                file or None,
                seats=seats,
                transcript=transcript or own,
                conversation=conversation,
                messages=messages,
                max_lines=max_lines,
                max_cost=max_cost,
                fresh=fresh,
                progress=tell,
                **call.running,
            )

    return await call.hold(work)
