"""What a mark on a reproduced finding means for the reviews that came after it."""

from collections.abc import Iterator
from contextlib import suppress

from demur.cases.marks import append_mark
from demur.cases.run import load_outcome
from demur.cases.store.entries import Marked
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.review.protocol.outcome import Review


def pass_mark_on(cases: Store, review: Review) -> None:
    """Give the last mark to the follow-ups that ran that finding's test, since their verdicts rest on it."""
    made = review.marks[-1]
    claim = next(other for other in (*review.claims, *review.dismissed) if other.id == made.id)
    if not claim.reproduced:
        return
    name = f"{review.case}/{claim.id}"
    for later in _find_follow_ups(cases, review.case):
        # One that is running or damaged must not stop the mark. The next review finds it in its own case.
        with suppress(DemurError), cases.open(later) as record:
            history = History(record.entries)
            outcome = load_outcome(history)
            if not isinstance(outcome, Review):
                continue
            for finding in (old for old in outcome.earlier if old.name == name and old.rerun):
                every = (*outcome.claims, *outcome.dismissed)
                again = [other.id for other in every if other.first == (claim.first or name)]
                for marked in (finding.name, *again):
                    append_mark(record, history, Marked(id=marked, mark=made.mark, reason=made.reason))


def _find_follow_ups(cases: Store, case: str) -> Iterator[str]:
    """The other closed reviews whose records name this case. Only those from its day on are searched."""
    for summary in cases.summaries():
        if (summary.protocol, summary.state) == ("review", "closed") and case[:8] <= summary.case != case:
            with suppress(OSError):
                if case.encode() in (cases.root / "cases" / summary.case / "record.jsonl").read_bytes():
                    yield summary.case
