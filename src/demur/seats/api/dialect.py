"""How a request must be written for one server, learned from the reasons that it gives for refusing one.

Servers that claim the same API differ in the parameters and sizes that they take, and any list of them goes
stale. A refusal is free, so a seat starts with the best request and gives up only what the server names.
"""

import re
from dataclasses import dataclass, replace

from demur.seats.api.errors import RefusedError

_CAP = re.compile(r"max_?(new_|completion_|output_?)?tokens|(output|completion) tokens|maximum tokens", re.I)
_UNKNOWN = re.compile(
    r"unsupported|not supported|unrecognized|unknown|not permitted|extra.(inputs|forbidden)|instead", re.I
)
_CONTEXT = re.compile(
    r"(?:context (?:length|size|window)|model length|\blimit)(?: is| of|:)?(?: only)? \(?(\d{4,})\b(?! \+)"
    r"|> (\d{4,})\b|n_ctx\W+(\d+)|allowed \((\d+)",
    re.I,
)
_PROMPT = re.compile(
    r"(\d+) (?:in the messages|input tokens|of text input|in your prompt)|(\d+) \+ \d+ >|too long: (\d+)"
    r"|n_prompt_tokens\W+(\d+)|token count \((\d+)|resulted in (\d+)",
    re.I,
)
_REQUESTED = re.compile(r"requested (?:about |a total of )?(\d+)", re.I)
_FEATURES = {
    "stream_options": r"stream_options|include_usage",
    "stream": r"\bstream|ResponseStream",
    "effort": r"reasoning|effort|\bthink",
    "system": r"(system|developer) (role|instruction|message|prompt)|role\W+system",
    "schema": r"schema|response.format|output.?(config|format)|structured.output|\bformat\b",
}
"""What a request can do without, and how a refusal names it. The first that matches is given up."""
_LEAST_CAP = 256
_ROOM_TO_THINK = 16_000


@dataclass(frozen=True)
class Dialect:
    """What is known of one server."""

    lacks: frozenset[str] = frozenset()
    """Keys of `_FEATURES`."""
    cap_name: str = "max_tokens"
    """The field for the output cap in Chat Completions."""
    largest_cap: int | None = None
    streams_at_own_path: bool = False

    def without(self, *features: str) -> "Dialect":
        return replace(self, lacks=self.lacks.union(features))

    def adapt(self, error: RefusedError, cap: int) -> "Dialect":
        """The dialect that avoids this refusal of a request with this output cap, or this one unchanged."""
        if error.cause == "not_logged_in" and error.status != 403:
            return self
        if error.cause == "error" and _CAP.search(error.reason):
            if self.cap_name == "max_tokens" and _UNKNOWN.search(error.reason):
                return replace(self, cap_name="max_completion_tokens")
            if lower := _stated_cap(error.reason, cap):
                return replace(self, largest_cap=lower)
        # Some APIs stream at a path of its own, which a gateway may lack.
        if error.status in (405, 501) or (error.status == 404 and "model" not in error.reason.lower()):
            return self.without("stream") if self.streams_at_own_path or error.status != 404 else self
        for feature, pattern in _FEATURES.items():
            applies = error.cause == "error" or (feature == "stream" and error.status == 403)
            if applies and feature not in self.lacks and re.search(pattern, error.reason, re.I):
                return self.without(feature)
        return self


def cap_that_fits(error: RefusedError, cap: int, estimated_prompt: int) -> int | None:
    """A lower output cap with which this one request fits the context or the credit that the server names.

    None if too little would be left for a reply. Then it is the prompt that must be shorter.
    """
    if affordable := re.search(r"can only afford (\d+)", error.reason):
        return int(affordable[1]) if min(cap, _ROOM_TO_THINK) // 4 <= int(affordable[1]) < cap else None
    context = _first_number(_CONTEXT, error.reason)
    if error.cause != "too_large" or context is None:
        return None
    requested = _first_number(_REQUESTED, error.reason) or 0
    prompt = _first_number(_PROMPT, error.reason) or (
        requested - cap if requested > cap else estimated_prompt
    )
    room = context - prompt
    return room if min(cap, context // 4, _ROOM_TO_THINK) <= room < cap else None


def _stated_cap(reason: str, cap: int) -> int | None:
    """The largest number under the refused cap that the server names, or half the cap if it names none."""
    numbers = [
        int(number.replace(",", "")) for number in re.findall(r"\b\d{1,3}(?:,\d{3})+\b|\b\d{4,9}\b", reason)
    ]
    if lower := [number for number in numbers if _LEAST_CAP <= number < cap]:
        return max(lower) - ("exclusive" in reason)
    too_large = re.search(r"too (large|high|big)|exceed|less than|at most|range|greater than", reason, re.I)
    return cap // 2 if too_large and cap // 2 >= _LEAST_CAP else None


def _first_number(pattern: re.Pattern[str], reason: str) -> int | None:
    found = pattern.search(re.sub(r"(?<=\d),(?=\d{3}\b)", "", reason).replace(r"\u003e", ">"))
    return int(found[found.lastindex or 0][:12]) if found else None
