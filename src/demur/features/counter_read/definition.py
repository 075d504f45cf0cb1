"""The counter-read protocol, as shared code sees it."""

from demur.cases.protocol import Protocol
from demur.features.counter_read.protocol.models import Brief
from demur.features.counter_read.protocol.outcome import CounterRead
from demur.features.counter_read.protocol.run import counter_read
from demur.features.counter_read.report import report

COUNTER_READ = Protocol(
    name="counter-read",
    version=1,
    brief=Brief,
    outcome=CounterRead,
    run=counter_read,
    report=report,
)
