"""The review protocol, as shared code sees it."""

from collections import Counter

from demur.cases.protocol import AgentNotes, Protocol
from demur.cases.report import count_problems
from demur.features.review import page
from demur.features.review.annotations import RULES, annotate, describe_gaps
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review, reaches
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
    if outcome.fixed:
        lines.append(f"Fixed since the last review: {name_a_few([claim.id for claim in outcome.fixed])}.")
    if contested := [claim.id for claim in outcome.claims if claim.status == "contested"]:
        lines.append(f"The seats disagree on {name_a_few(contested)}: give the user both sides.")
    if excluded := outcome.coverage.excluded:
        lines.append(f"{counted(len(excluded), 'file')} excluded, and not reviewed.")
    if step := _suggest_next_step(outcome):
        lines.append(f"Next: {step}")
    return AgentNotes(lines, count_problems(outcome.coverage.skipped, outcome.checks))


def _suggest_next_step(outcome: Review) -> str:
    if not outcome.closed:
        return ""
    failing = [
        claim.id for claim in outcome.claims if claim.is_open and reaches(claim.severity, outcome.fail_on)
    ]
    if failing:
        fixer = "" if outcome.fix_with is None else " Or call `fix` with the same subject."
        return (
            f"check {name_a_few(failing)} against the code. If the user wants fixes, make them and call "
            f"`review` again, which rechecks each finding.{fixer} "
            "If the user agrees that one is wrong, `mark` it dismissed."
        )
    if not outcome.complete:
        return "this is no pass. Tell the user what is missing, and call `review` again once that is mended."
    if outcome.verdict == "fail":
        return "fix what makes the check fail, and call `review` again."
    return "tell the user the verdict. No further review is needed until the work changes."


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
    nothing_to_apply="For a patch, run `demur fix` on the same subject. For tests, review it with --prove.",
)
