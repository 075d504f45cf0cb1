"""The tokens and cost that an ACP agent reports for a session.

The protocol has three ways to give tokens, and an agent may use several for the same ones. In order of
preference: a running total, an update for each model call, and the older `usage` in the prompt's result.
"""

import math
from typing import Any

from acp import schema
from pydantic import ValidationError

Counts = schema.Usage | schema.CumulativeUsage


class UsageReports:
    def __init__(self) -> None:
        self.used_tools = False
        self._total: schema.CumulativeUsage | None = None
        self._calls: list[schema.TokenUsage] = []
        self._cost: float | None = None

    def add(self, update: schema.TokenUsage | schema.UsageUpdate) -> None:
        if isinstance(update, schema.TokenUsage):
            self._calls.append(update)
            return
        self._total = update.cumulative_usage or self._total
        # OpenCode reports 0 for a model whose price it does not know.
        if update.cost and update.cost.currency == "USD" and 0 < update.cost.amount < math.inf:
            self._cost = update.cost.amount

    def as_fields(self, turn_result: dict[str, Any]) -> dict[str, Any]:
        """The fields of an `Answer`. Those that the agent did not report are left out or None."""
        fields: dict[str, Any] = {"cost": self._cost, "model": self._calls[-1].model if self._calls else None}
        reports: list[Counts] = [self._total] if self._total else [call.usage for call in self._calls]
        if reports:
            counts = [_split(report) for report in reports]
        else:
            try:
                older = schema.Usage.model_validate(turn_result.get("usage"))
            except ValidationError:
                return fields
            # Gemini CLI adds up its calls and leaves thinking out of the total. OpenCode gives its last call.
            is_gemini = "quota" in (turn_result.get("_meta") or {})
            sent, written = _split(older)
            counts = [(sent, written + (older.thought_tokens or 0) if is_gemini else written)]
            fields["estimated"] = self.used_tools and not is_gemini
        return fields | {
            "input_tokens": sum(sent for sent, _ in counts) or None,
            "output_tokens": sum(written for _, written in counts) or None,
        }


def _split(counts: Counts) -> tuple[int, int]:
    """The input and output tokens. Some agents count the cache and thinking in the total alone."""
    sent, written = counts.input_tokens or 0, counts.output_tokens or 0
    if counts.total_tokens > sent + written:
        written += counts.thought_tokens or 0
    return max(sent, counts.total_tokens - written), written
