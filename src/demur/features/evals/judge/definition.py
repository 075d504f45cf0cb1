"""The judge protocol, as shared code sees it."""

from demur.cases.protocol import Protocol
from demur.features.evals.judge.protocol.run import Brief, Judgement, judge
from demur.features.evals.judge.report import report

JUDGE = Protocol(
    name="judge",
    version=1,
    brief=Brief,
    outcome=Judgement,
    run=judge,
    retries=False,
    report=report,
)
