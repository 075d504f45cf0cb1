"""The `debate` tool. Unless it runs unattended, the calling agent holds the chair for the user."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from demur.features.debate.api import debate_async
from demur.mcp.calls import CALLS_SEATS, Call, Cwd, ToolContext

HINTS = CALLS_SEATS


async def debate(
    context: ToolContext,
    question: Annotated[str, Field(description="One question, with the context that it needs.")] = "",
    sources: Annotated[Sequence[str], Field(description="Files that the seats may quote as evidence.")] = (),
    from_claim: Annotated[str, Field(description="CASE:CLAIM, to debate a contested review finding.")] = "",
    seats: Annotated[Sequence[str], Field(description="Two to six debaters. Default: the panel.")] = (),
    referee: Annotated[str, Field(description="The seat that suggests each speaker and move.")] = "",
    synthesizer: Annotated[str, Field(description="The seat that writes the answer.")] = "",
    auto: Annotated[bool, Field(description="Run to the end with no chair.")] = False,
    turns: Annotated[int, Field(description="With `auto`, the most turns after round two.")] = 6,
    max_cost: Annotated[float | None, Field(description="The most to spend, in US dollars.")] = None,
    fresh: Annotated[bool, Field(description="Debate again even if a stored case matches.")] = False,
    cwd: Cwd = "",
) -> str:
    """Have models of different labs argue a question in turn, while the user steers.

    It sends the question and sources to the user's models, which may cost money, and edits nothing. The case
    waits for the seat `chair` between turns: show the user the disagreement, and pass on their steer with
    `answer`. Never give the answer without its dissent and unmet demands for evidence.
    """
    call = Call(context, cwd)
    return await call.hold(
        lambda tell: debate_async(
            question or None,
            seats=seats,
            referee=referee or None,
            synthesizer=synthesizer or None,
            sources=sources,
            auto=auto,
            turns=turns,
            from_claim=from_claim or None,
            max_cost=max_cost,
            fresh=fresh,
            progress=tell,
            **call.running,
        )
    )
