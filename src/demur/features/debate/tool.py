"""The `debate` tool. Unless it runs unattended, the calling agent holds the chair for the user."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from demur.errors import DemurError
from demur.features.debate import report
from demur.features.debate.api import debate_async
from demur.features.debate.protocol.outcome import Debate
from demur.mcp import pages as paging
from demur.mcp.calls import CALLS_SEATS, Call, Cwd, ToolContext
from demur.mcp.results import DATA, REPORT_BYTES, View, write_page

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
    return await call.run_case(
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


STEERS = (
    'and "reply": {"action": ...}. The actions: accept (the suggestion); direct (speaker, move, target); '
    "challenge (target, text); interject (text); source (name, text); end; decide (text)."
)


def describe_debate(outcome: Debate, view: View) -> str | None:
    """The debate's report, with its dissent on every page. None while it waits for a seat, not the chair."""
    if outcome.waiting and not report.waits_for_chair(outcome):
        return None
    texts = paging.pieces(outcome, everything=view.everything)
    if view.claim:
        if (turn := paging.item(outcome, f"[{view.claim.strip(' []#')}]")) is None:
            raise DemurError(f'a debate takes the number of a turn as "claim": 1 to {len(outcome.turns)}.')
        texts = [turn]
    pages = paging.paged(texts, REPORT_BYTES)
    if view.claim or pages[1:]:
        digest = report.digest(outcome)
        pages = [digest + page for page in paging.paged(texts, REPORT_BYTES - len(digest.encode()))]
    steps = ['`show` also takes "claim": a turn\'s number, and "everything": true for the whole transcript.']
    if outcome.waiting:
        answer = view.call("answer", outcome.case, seat=outcome.waiting[0].seat)
        steps.append(
            f"Next: show the user where it stands and ask for their steer. Then call {answer} {STEERS}"
        )
    return write_page(outcome, pages, DATA, steps, view)
