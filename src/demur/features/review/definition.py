"""The review protocol, as shared code sees it."""

from demur.cases.protocol import Protocol
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.run import review
from demur.features.review.report import report

REVIEW = Protocol(
    name="review",
    version=1,
    brief=Brief,
    outcome=Review,
    run=review,
    report=report,
)
