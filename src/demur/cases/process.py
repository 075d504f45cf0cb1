"""What the process must own up to. Code attaches it to every outcome, open or closed."""

from collections.abc import Mapping
from typing import Any

from demur.cases.outcome import Outcome
from demur.cases.store.history import History

ON_TRUST = (
    "The seal rested on trust: {} could have read another seat's reply from the record before answering."
)


def add_failures_and_usage(outcome: Outcome, history: History, state: Mapping[str, Any]) -> Outcome:
    trusted = sorted({each.seat for each in history.answered.values() if each.on_trust})
    seal = [ON_TRUST.format(" and ".join(trusted))] if trusted else []
    own = (*history.exploring_warnings(), *history.cost_warnings(), *seal)
    process: dict[str, Any] = {
        "case": history.opened.case,
        "failures": history.failures(),
        "warnings": (*outcome.warnings, *history.opened.warnings, *own),
        "usage": history.usage(),
        "usage_by_kind": history.usage_by_kind(),
    }
    # A protocol may have a default for an unusable reply. Nothing makes up for a seat that gave none.
    if outcome.exit_code == 0 and any(each.cause != "bad_reply" for each in history.failures()):
        process |= {"verdict": "incomplete", "complete": False}
    return outcome.model_copy(update={**process, **state})
