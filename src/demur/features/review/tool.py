"""The `review` tool."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from demur.errors import DemurError
from demur.features.review.api import review_async
from demur.features.review.protocol.outcome import FailOn
from demur.mcp.calls import CALLS_SEATS, Call, Cwd, ToolContext

HINTS = CALLS_SEATS


async def review(
    context: ToolContext,
    paths: Annotated[Sequence[str], Field(description="Review this diff file, or these documents.")] = (),
    text: Annotated[str, Field(description="Review this text, such as a plan or a diff.")] = "",
    uncommitted: Annotated[bool, Field(description="Review only the uncommitted work.")] = False,
    staged: Annotated[bool, Field(description="Review only what is staged.")] = False,
    base: Annotated[str, Field(description="Review the branch against this git ref.")] = "",
    commit: Annotated[str, Field(description="Review this one commit.")] = "",
    only: Annotated[Sequence[str], Field(description="Review only files that match these globs.")] = (),
    exclude: Annotated[Sequence[str], Field(description="Leave out files that match these globs.")] = (),
    focus: Annotated[
        str | Sequence[str], Field(description="Concerns for the seats to look at as well.")
    ] = "",
    language: Annotated[str, Field(description="The language of the seats' prose.")] = "",
    task: Annotated[str, Field(description="What the change was meant to do, in the user's words.")] = "",
    seats: Annotated[
        Sequence[str],
        Field(description="Names from the config, or models; `external` is you. Default: the user's panel."),
    ] = (),
    rubric: Annotated[str, Field(description="A rubric's name or file. Default: fits the subject.")] = "",
    rounds: Annotated[int, Field(description="Rounds of cross-examination; 0 for none.")] = 2,
    checks: Annotated[Sequence[str], Field(description="Checks from the config to run, by name.")] = (),
    prove: Annotated[
        bool, Field(description="Have the seats write tests, run in a sandbox. Only if the user asks.")
    ] = False,
    diff_only: Annotated[bool, Field(description="Send nothing from outside the change.")] = False,
    fail_on: Annotated[
        FailOn | None, Field(description="The lowest severity that fails. Default: the config's, or major.")
    ] = None,
    max_cost: Annotated[float | None, Field(description="The most to spend, in US dollars.")] = None,
    fresh: Annotated[bool, Field(description="Review again even if a stored case matches.")] = False,
    cwd: Cwd = "",
) -> str:
    """Get an independent review of a code change or a document from models of different labs.

    Each reads in private, then they cross-examine each other, and code checks that every quote exists. Use
    it before you call a change done, or when the user wants a second opinion. With no arguments it reviews
    the current branch and its uncommitted work; otherwise name one subject.

    It sends the subject to the user's models, which can take minutes and cost money, and edits nothing. It
    returns the verdict and findings, or a case id to pass to `show` while the case is still running.
    """
    if prove and not context.request_context.lifespan_context.allow_prove:
        raise DemurError(
            "`prove` runs code that a model wrote, and the user has not allowed that here. Review without "
            "it, or ask the user to start this server as `demur mcp --allow-prove`. "
            "Do not change that yourself."
        )
    call = Call(context, cwd)
    options: dict[str, Any] = {
        "text": text or None,
        "uncommitted": uncommitted,
        "staged": staged,
        "base": base or None,
        "commit": commit or None,
        "only": only,
        "exclude": exclude,
        "focus": focus or (),
        "language": language or None,
        "diff_only": diff_only,
        "task": task or None,
        "seats": seats,
        "rubric": rubric or None,
        "rounds": rounds,
        "checks": checks,
        "prove": prove,
        "fail_on": fail_on,
        "max_cost": max_cost,
        "fresh": fresh,
    }
    return await call.run_case(lambda tell: review_async(*paths, progress=tell, **options, **call.running))
