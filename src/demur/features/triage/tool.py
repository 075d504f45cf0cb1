"""The `triage` tool."""

from collections.abc import Sequence
from typing import Annotated, Any

from mcp.types import ToolAnnotations
from pydantic import Field

from demur.features.review.protocol.outcome import FailOn
from demur.features.triage.api import triage_async
from demur.mcp.calls import Call, Cwd, ToolContext

HINTS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)


async def triage(
    context: ToolContext,
    file: Annotated[str, Field(description="A SARIF file, or a JSON list of {file, line, text}.")] = "",
    pr: Annotated[int | None, Field(description="In place of a file: this pull request's comments.")] = None,
    uncommitted: Annotated[bool, Field(description="The subject is only the uncommitted work.")] = False,
    base: Annotated[str, Field(description="The subject is the branch against this git ref.")] = "",
    staged: Annotated[bool, Field(description="The subject is only what is staged.")] = False,
    commit: Annotated[str, Field(description="The subject is this one commit.")] = "",
    task: Annotated[str, Field(description="What the change was meant to do.")] = "",
    fail_on: Annotated[FailOn | None, Field(description="The lowest severity that fails.")] = None,
    seats: Annotated[
        Sequence[str], Field(description="Names from the config. Default: the user's panel.")
    ] = (),
    max_cost: Annotated[float | None, Field(description="The most to spend, in US dollars.")] = None,
    fresh: Annotated[bool, Field(description="Ask again, even if a stored result matches.")] = False,
    cwd: Cwd = "",
) -> str:
    """Have other models try to refute the comments of a review bot, a scanner or a person against the code.

    Use it before you act on such comments. It can take minutes and cost money. It returns each comment as
    confirmed, contested, unchallenged or refuted, or a case id to pass to `show`. It posts nothing.
    """
    call = Call(context, cwd)
    keywords: dict[str, Any] = {
        "pr": pr,
        "uncommitted": uncommitted,
        "base": base or None,
        "staged": staged,
        "commit": commit or None,
        "task": task,
        "fail_on": fail_on,
        "seats": seats,
        "max_cost": max_cost,
        "fresh": fresh,
    }
    return await call.run_case(
        lambda progress: triage_async(file or None, progress=progress, **keywords, **call.running)
    )
