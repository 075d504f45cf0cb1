"""The review protocol, as shared code sees it."""

from collections import Counter

from demur.cases.protocol import AgentNotes, Protocol
from demur.cases.report import count_problems
from demur.features.review import page
from demur.features.review.annotations import RULES, annotate, describe_gaps
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.run import review
from demur.features.review.queries import HANDLERS
from demur.features.review.report import report
from demur.features.review.reuse import lookups_still_match, review_key
from demur.reports.text import name_a_few
from demur.text import counted


def _write_agent_notes(outcome: Review) -> AgentNotes:
    lines = []
    statuses = Counter[str](claim.status for claim in outcome.claims)
    statuses += Counter(dismissed=len(outcome.dismissed))
    if statuses:
        tally = ", ".join(f"{number} {status}" for status, number in statuses.items())
        lines.append(f"{counted(statuses.total(), 'claim')} in all: {tally}.")
    if contested := [claim.id for claim in outcome.claims if claim.status == "contested"]:
        lines.append(f"The seats disagree on {name_a_few(contested)}: give the user both sides.")
    return AgentNotes(lines, count_problems(outcome.coverage.skipped, outcome.checks))


REVIEW = Protocol(
    name="review",
    version=1,
    brief=Brief,
    outcome=Review,
    run=review,
    report=report,
    cache_key=review_key,
    confirm_reuse=lookups_still_match,
    annotations=annotate,
    annotation_rules=RULES,
    gaps=describe_gaps,
    page_shows_subject=True,
    agent_notes=_write_agent_notes,
    queries=HANDLERS,
    page=page.parts,
    offers_tests=True,
    nothing_to_apply="For tests, run: demur review --prove",
)
