"""The triage protocol, as shared code sees it."""

from demur.cases.protocol import AgentNotes, Protocol
from demur.cases.reuse import fingerprint
from demur.cases.store.entries import Opened
from demur.cases.store.store import Store
from demur.features.review.definition import REVIEW
from demur.features.review.followup.findings import copy_mark_to_last_review
from demur.features.triage.protocol.models import Brief, Triage
from demur.features.triage.protocol.run import triage
from demur.features.triage.report import RULES, annotate, count_groups, describe_gaps, report
from demur.reports.text import name_a_few


def copy_mark(store: Store, outcome: Triage) -> None:
    """Pass a new mark on to the branch's last review, if it is on one of the branch's findings."""
    if any(claim.is_finding and claim.id == outcome.marks[-1].id for claim in outcome.claims):
        copy_mark_to_last_review(store, outcome.as_review())


def _make_cache_key(opened: Opened) -> str:
    """The branch counts, since the ids are its own. Its findings do not, since the triage adds to them."""
    earlier = {name: opened.brief["earlier"][name] for name in ("thread", "fix_with")}
    return fingerprint(opened.model_copy(update={"brief": opened.brief | {"earlier": earlier}}))


def _write_agent_notes(outcome: Triage) -> AgentNotes:
    if not outcome.closed:
        return AgentNotes()
    step = "tell the user the result, with both sides of any contested comment."
    if outcome.to_fix:
        ids = name_a_few(outcome.to_fix)
        step += f" If they want fixes, call `fix` with the same subject and the findings {ids}."
    return AgentNotes([f"{count_groups(outcome)}.", f"Next: {step}"])


TRIAGE = Protocol(
    name="triage",
    version=1,
    brief=Brief,
    outcome=Triage,
    run=triage,
    report=report,
    cache_key=_make_cache_key,
    queries=REVIEW.queries,
    annotations=annotate,
    annotation_rules=RULES,
    gaps=describe_gaps,
    agent_notes=_write_agent_notes,
    nothing_to_apply="To have the confirmed comments fixed, run `demur fix` on the same subject.",
)
