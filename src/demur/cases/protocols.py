"""The protocols by name. Each is imported when it is first used."""

from importlib import import_module

from demur.cases.outcome import Outcome
from demur.cases.protocol import AnyRules
from demur.errors import DemurError
from demur.registry import PROTOCOL_PACKAGES

OUTCOMES = {
    "debate": "Debate",
    "review": "Review",
    "counter-read": "CounterRead",
    "judge": "Judgement",
    "post": "Post",
    "trim": "Trim",
}
"""The class that each protocol's `outcome.py` ends in."""


def rules_of(protocol: str) -> AnyRules:
    rules: AnyRules = import_module(f"{_package(protocol)}.run").RULES
    return rules


def outcome_type(protocol: str) -> type[Outcome]:
    found: type[Outcome] = getattr(import_module(f"{_package(protocol)}.outcome"), OUTCOMES[protocol])
    return found


def _package(protocol: str) -> str:
    if protocol not in OUTCOMES:
        raise DemurError(f"this version of demur has no protocol named {protocol!r}. Upgrade demur.")
    return f"{PROTOCOL_PACKAGES[protocol]}.protocol"
