"""The debate protocol, as shared code sees it."""

from demur.cases.protocol import AgentNotes, Protocol
from demur.features.debate.annotations import RULES, annotate
from demur.features.debate.protocol.models import Brief
from demur.features.debate.protocol.outcome import Debate
from demur.features.debate.protocol.run import debate
from demur.features.debate.report import report, tally


def _write_agent_notes(outcome: Debate) -> AgentNotes:
    if not outcome.turns:
        return AgentNotes()
    line = f"It has {tally(outcome)}: give the user each, with any answer."
    if outcome.rests_on_unmet_demand:
        line += " The answer rests on an unmet demand: say that first."
    # The tally has already counted the failed turns.
    return AgentNotes([line], {"failed call": 0})


DEBATE = Protocol(
    name="debate",
    version=1,
    brief=Brief,
    outcome=Debate,
    run=debate,
    report=report,
    annotations=annotate,
    annotation_rules=RULES,
    agent_notes=_write_agent_notes,
)
