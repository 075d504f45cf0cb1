"""The trim protocol, as shared code sees it."""

from demur.cases.protocol import AgentNotes, Protocol
from demur.features.trim.annotations import RULES, annotate
from demur.features.trim.protocol.models import Brief
from demur.features.trim.protocol.outcome import Trim
from demur.features.trim.protocol.run import trim
from demur.features.trim.report import report
from demur.reports.text import name_a_few


def _write_agent_notes(outcome: Trim) -> AgentNotes:
    if not (outcome.closed and outcome.proposals):
        return AgentNotes()
    lines = []
    if contested := [proposal.id for proposal in outcome.proposals if proposal.status == "contested"]:
        lines.append(f"{name_a_few(contested)}: contested, so give the user both sides.")
    lines.append(
        "This case changed no file. Only when the user has seen it and chosen, run in a shell: "
        f"demur apply {outcome.case} ID..."
    )
    return AgentNotes(lines)


TRIM = Protocol(
    name="trim",
    version=1,
    brief=Brief,
    outcome=Trim,
    run=trim,
    report=report,
    annotations=annotate,
    annotation_rules=RULES,
    agent_notes=_write_agent_notes,
)
