"""The fix protocol, as shared code sees it."""

from demur.cases.protocol import Protocol
from demur.features.fix.edits import edit_tree, place_edits
from demur.features.fix.protocol.models import Brief, EditTree, Fix, PlaceEdits
from demur.features.fix.protocol.run import fix
from demur.features.fix.report import annotate, report
from demur.features.review.definition import REVIEW

FIX = Protocol(
    name="fix",
    version=1,
    brief=Brief,
    outcome=Fix,
    run=fix,
    report=report,
    queries={**REVIEW.queries, PlaceEdits: place_edits, EditTree: edit_tree},
    annotations=annotate,
    annotation_rules=REVIEW.annotation_rules,
    nothing_to_apply="None of its edits held. To try again, run: demur fix --fresh",
)
