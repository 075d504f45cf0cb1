"""The trim protocol, as shared code sees it."""

from demur.cases.protocol import Protocol
from demur.features.trim.protocol.models import Brief
from demur.features.trim.protocol.outcome import Trim
from demur.features.trim.protocol.run import trim
from demur.features.trim.report import report

TRIM = Protocol(
    name="trim",
    version=1,
    brief=Brief,
    outcome=Trim,
    run=trim,
    report=report,
)
