"""The `fix` tool."""

from collections.abc import Sequence
from typing import Annotated, Any

from mcp.types import ToolAnnotations
from pydantic import Field

from demur.features.fix.api import fix_async
from demur.features.review.protocol.outcome import FailOn
from demur.mcp.calls import Call, Cwd, ToolContext

HINTS = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)


async def fix(
    context: ToolContext,
    findings: Annotated[
        Sequence[str], Field(description="Fix only these ids. Default: all that fail the review.")
    ] = (),
    apply: Annotated[
        bool, Field(description="Write the edits that passed their checks to the user's files.")
    ] = False,
    uncommitted: Annotated[bool, Field(description="The subject is only the uncommitted work.")] = False,
    base: Annotated[str, Field(description="The subject is the branch against this git ref.")] = "",
    staged: Annotated[bool, Field(description="The subject is only what is staged.")] = False,
    commit: Annotated[str, Field(description="The subject is this one commit.")] = "",
    paths: Annotated[Sequence[str], Field(description="The subject is these documents.")] = (),
    task: Annotated[str, Field(description="As given to `review`.")] = "",
    focus: Annotated[str | Sequence[str], Field(description="As given to `review`.")] = "",
    fail_on: Annotated[FailOn | None, Field(description="The lowest severity that is fixed.")] = None,
    only: Annotated[
        Sequence[str], Field(description="The subject is only files that match these globs.")
    ] = (),
    exclude: Annotated[Sequence[str], Field(description="Leave out files that match these globs.")] = (),
    seats: Annotated[
        Sequence[str], Field(description="Names from the config. Default: the user's panel.")
    ] = (),
    fixer: Annotated[str, Field(description="The seat that writes the edits. Default: the first.")] = "",
    checks: Annotated[
        Sequence[str], Field(description="Checks from the config that the edits must pass.")
    ] = (),
    passes: Annotated[int, Field(description="How many times the fixer may try.")] = 3,
    max_cost: Annotated[float | None, Field(description="The most to spend, in US dollars.")] = None,
    fresh: Annotated[bool, Field(description="Ask the fixer again, even if a stored fix matches.")] = False,
    cwd: Cwd = "",
) -> str:
    """Have one model fix the open findings of the current branch, and the other models check its edits.

    Give the subject and settings that you gave `review`, or it reviews again first. It can take minutes and
    cost money. It returns a patch and what became of each finding, or a case id to pass to `show`.

    No file changes unless `apply` is true. Calling it again with `apply` reuses the patch at no cost.
    """
    call = Call(context, cwd)
    keywords: dict[str, Any] = {
        "findings": findings,
        "apply": apply,
        "uncommitted": uncommitted,
        "base": base or None,
        "staged": staged,
        "commit": commit or None,
        "task": task,
        "focus": focus or (),
        "fail_on": fail_on,
        "fresh": fresh,
        "only": only,
        "exclude": exclude,
        "seats": seats,
        "fixer": fixer or None,
        "checks": checks,
        "passes": passes,
        "max_cost": max_cost,
    }
    return await call.run_case(
        lambda progress: fix_async(*paths, progress=progress, **keywords, **call.running)
    )
