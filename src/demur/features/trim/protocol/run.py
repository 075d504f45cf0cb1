"""The trim, from first turn to outcome. Nothing that a seat says adds a round."""

from demur.cases.protocol import Floor
from demur.features.trim.protocol.brief import Brief
from demur.features.trim.protocol.conclusion import conclude
from demur.features.trim.protocol.outcome import Trim
from demur.features.trim.protocol.plan import plan
from demur.features.trim.protocol.proposals import Docket
from demur.features.trim.protocol.turns import MOST_ROUNDS, critique, proposals, revision


async def trim(floor: Floor, brief: Brief) -> Trim:
    """The Improver proposes and the Critic rules, until all is settled or nothing moves."""
    planned = plan(brief)
    docket = Docket(brief, [each.number for each in planned.messages])
    floor.so_far(conclude(brief, planned, docket, complete=False))
    proposed = await floor.ask(proposals(brief, planned))
    docket.enter(proposed.proposals if proposed else ())
    while docket.open:
        docket.round += 1
        floor.so_far(conclude(brief, planned, docket, complete=False))
        ruled = await floor.ask(turn) if (turn := critique(brief, planned, docket)) else None
        docket.rule(ruled.rulings if ruled else ())
        if docket.round == MOST_ROUNDS:
            docket.run_out()
        elif docket.open:
            floor.so_far(conclude(brief, planned, docket, complete=False))
            answered = await floor.ask(revision(brief, planned, docket))
            docket.answer(answered.responses if answered else ())
    return conclude(brief, planned, docket, complete=not floor.failures)
