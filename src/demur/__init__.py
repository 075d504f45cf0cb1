"""AI models from different labs check each other, stop on time, and leave their dissent on the record.

The names here are the public API. Each is imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from demur.cases.api import answer, answer_async, list_cases, resume, resume_async, show, verify
    from demur.cases.apply import apply
    from demur.cases.marks import mark
    from demur.cases.outcome import Outcome
    from demur.errors import DemurError
    from demur.features.audit.api import audit
    from demur.features.counter_read.api import counter_read, counter_read_async
    from demur.features.counter_read.protocol.outcome import CounterRead
    from demur.features.debate.api import debate, debate_async
    from demur.features.debate.protocol.outcome import Debate
    from demur.features.fix.api import fix, fix_async
    from demur.features.fix.protocol.models import Fix
    from demur.features.review.api import review, review_async
    from demur.features.review.protocol.outcome import Review
    from demur.features.stats.api import stats
    from demur.features.streak.api import check_health, intervene, streak
    from demur.features.triage.api import triage, triage_async
    from demur.features.triage.protocol.models import Triage
    from demur.features.trim.api import trim, trim_async
    from demur.features.trim.protocol.outcome import Trim

_HOMES = {
    "cases.apply": ("apply",),
    "features.audit.api": ("audit",),
    "cases.api": ("answer", "answer_async", "list_cases", "resume", "resume_async", "show", "verify"),
    "features.counter_read.api": ("counter_read", "counter_read_async"),
    "features.debate.api": ("debate", "debate_async"),
    "cases.marks": ("mark",),
    "features.fix.api": ("fix", "fix_async"),
    "features.fix.protocol.models": ("Fix",),
    "features.review.api": ("review", "review_async"),
    "features.stats.api": ("stats",),
    "features.streak.api": ("check_health", "intervene", "streak"),
    "features.triage.api": ("triage", "triage_async"),
    "features.triage.protocol.models": ("Triage",),
    "features.trim.api": ("trim", "trim_async"),
    "errors": ("DemurError",),
    "features.counter_read.protocol.outcome": ("CounterRead",),
    "features.debate.protocol.outcome": ("Debate",),
    "cases.outcome": ("Outcome",),
    "features.review.protocol.outcome": ("Review",),
    "features.trim.protocol.outcome": ("Trim",),
}

__all__ = [
    "CounterRead",
    "Debate",
    "DemurError",
    "Fix",
    "Outcome",
    "Review",
    "Triage",
    "Trim",
    "answer",
    "answer_async",
    "apply",
    "audit",
    "check_health",
    "counter_read",
    "counter_read_async",
    "debate",
    "debate_async",
    "fix",
    "fix_async",
    "intervene",
    "list_cases",
    "mark",
    "resume",
    "resume_async",
    "review",
    "review_async",
    "show",
    "stats",
    "streak",
    "triage",
    "triage_async",
    "trim",
    "trim_async",
    "verify",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"demur.{home}"), name)
    raise AttributeError(f"module 'demur' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
