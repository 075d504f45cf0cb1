"""The fix protocol, as shared code sees it."""

from demur.cases.protocol import AgentNotes, Protocol
from demur.cases.store.entries import Opened
from demur.features.fix.edits import edit_tree, place_edits
from demur.features.fix.protocol.models import Brief, EditTree, Fix, PlaceEdits
from demur.features.fix.protocol.run import fix
from demur.features.fix.report import annotate, report
from demur.features.review.definition import REVIEW
from demur.reports.text import name_a_few


def _write_agent_notes(outcome: Fix) -> AgentNotes:
    if not outcome.closed:
        return AgentNotes()
    lines = []
    if outcome.fixed:
        where = "in the user's files" if outcome.applied else "by the patch"
        lines.append(f"Fixed {where}: {name_a_few(outcome.fixed)}.")
    if outcome.open:
        lines.append(f"Still open: {name_a_few(outcome.open)}.")
    if outcome.edited_tests:
        lines.append("The patch edits an existing test: tell the user.")
    return AgentNotes([*lines, f"Next: {_suggest_next_step(outcome)}"], has_more=False)


def _suggest_next_step(outcome: Fix) -> str:
    if outcome.offer() and not outcome.applied:
        return (
            "show the user the patch. If they want it and it is not applied yet, call `fix` again "
            'with the same arguments, less "fresh", and "apply": true. That calls no model.'
        )
    if outcome.open:
        return (
            "fix what is still open yourself, and call `review` to have it rechecked. If the user "
            f"agrees that a finding is wrong, `mark` it dismissed in case {outcome.follows}."
        )
    if outcome.verdict == "pass":
        return "tell the user that nothing is open. No further review is needed until the work changes."
    return "call `review` to see why the work does not pass, and tell the user."


FIX = Protocol(
    name="fix",
    version=1,
    brief=Brief,
    outcome=Fix,
    run=fix,
    report=report,
    queries={**REVIEW.queries, PlaceEdits: place_edits, EditTree: edit_tree},
    agent_notes=_write_agent_notes,
    annotations=annotate,
    annotation_rules=REVIEW.annotation_rules,
    nothing_to_apply="None of its edits passed their checks. To try again, add --fresh to `demur fix`.",
)


def review_followed(opened: Opened) -> str | None:
    """The review whose findings the fix took up. A mark on the fix is recorded there."""
    return Brief.model_validate(opened.brief).earlier.case
