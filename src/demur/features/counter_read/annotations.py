"""A counter-read as annotations at files and lines, for SARIF and GitHub Actions."""

from collections.abc import Iterator

from demur.features.counter_read.protocol.outcome import CounterRead
from demur.reports.annotations import (
    Annotation,
    Level,
    Location,
    Rule,
    annotate_failed_checks,
    describe_unread_files,
    describe_unrun_checks,
    locate,
    with_fingerprints,
)

RULES = {
    "counter-read/objection": Rule("The reader objected", "Read the builder's answer and judge it."),
    "counter-read/decision": Rule("The work is not to ship yet", "See why with: demur show CASE"),
}


def annotate(case: CounterRead) -> list[Annotation]:
    """The objections, the decision, and the checks that failed on the work as it now stands."""
    checks = [check for check in case.checks if not check.before_revision]
    return [*with_fingerprints(_objections(case)), *annotate_failed_checks(checks)]


def describe_gaps(case: CounterRead) -> list[str]:
    """What kept the counter-read from being complete."""
    return [*describe_unrun_checks(case.checks), *describe_unread_files(case.skipped)]


def _objections(case: CounterRead) -> Iterator[Annotation]:
    """What was parked is for the owner alone, and these formats are for CI."""
    for objection in case.objections:
        answer = (
            f"{case.builder} chose to {objection.action} it: {objection.reason}"
            if objection.action
            else "Unanswered."
        )
        level: Level = "note" if case.verdict == "closed" else "warning"
        body, key = f"If it is right: {objection.if_right}\n{answer}", objection.quote
        dismissed = (
            (objection.mark.reason or "Dismissed.")
            if objection.mark and objection.mark.mark == "dismissed"
            else None
        )
        yield Annotation(
            "counter-read/objection",
            level,
            objection.point,
            body,
            locate(objection.place),
            key,
            objection.id,
            dismissed,
        )
    if case.verdict in ("hold", "rework", "drop"):
        reason = case.decision.reason if case.decision else ""
        yield Annotation(
            "counter-read/decision", "error", f"{case.verdict.title()}: {case.ending}", reason, Location(), ""
        )
