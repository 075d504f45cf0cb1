"""The debate protocol, as shared code sees it."""

from demur.cases.protocol import Protocol
from demur.features.debate.protocol.models import Brief
from demur.features.debate.protocol.outcome import Debate
from demur.features.debate.protocol.run import debate
from demur.features.debate.report import report

DEBATE = Protocol(
    name="debate",
    version=1,
    brief=Brief,
    outcome=Debate,
    run=debate,
    report=report,
)
