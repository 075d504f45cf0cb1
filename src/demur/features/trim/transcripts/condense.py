"""Reducing a session's events, newest first, to its last few messages.

Text is masked before it is shortened, so no cut leaves half a secret. Consecutive tool calls form one
message, in which failures are dropped last. The user's latest messages are always kept.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice

from demur.features.trim.protocol.models import Message
from demur.features.trim.transcripts.source import CUT, Event, TextEvent, ToolCall, abridge
from demur.subjects.text.masking.api import mask

GAP = "[...]"
LEFT_OUT = "[some later messages are left out]"
_LONGEST_TEXT = {"user": 3000, "assistant": 1500, "tool": 1000}
_CALL, _OUTPUT, _FAILURE, _RUN = 300, 400, 1000, 1500
_USER_PLACES = 3
_LOOK_BACK = 5000
# Beside a cut that was made before masking may lie part of a secret, as long as a private key.
_MARGIN = 4000

COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_TROUBLE = re.compile(
    r"error\b|exception\b|\b(?:fail(?:ed|ure)?|fatal|panic|denied|traceback|not found|no such)\b", re.I
)


def last_messages(events: Iterable[Event], count: int, secrets: Sequence[str]) -> tuple[Message, ...]:
    def clean(text: str) -> str:
        return _cleaned(text, secrets)

    remaining = iter(events)
    kept: list[TextEvent] = []
    beyond: list[Event] = []
    for is_run, group in groupby(remaining, key=lambda event: isinstance(event, ToolCall)):
        if len(kept) == count:
            beyond = [next(group)]
            break
        if is_run:
            kept.append(_run((event for event in group if isinstance(event, ToolCall)), clean))
            continue
        kept += islice(_speech(group, clean), count - len(kept))
        if len(kept) == count:
            break
    earlier = (event for part in (beyond, islice(remaining, _LOOK_BACK)) for event in part)
    kept = _with_the_user(kept, earlier, clean)
    return tuple(Message(number=at, role=role, text=text) for at, (role, text) in enumerate(kept[::-1], 1))


def _with_the_user(
    kept: list[TextEvent], earlier: Iterator[Event], clean: Callable[[str], str]
) -> list[TextEvent]:
    """The agent's oldest messages give way to earlier words of the user, where those have too few places."""
    missing = min(_USER_PLACES, len(kept) // 3) - sum(message.role == "user" for message in kept)
    asked = (event for event in earlier if isinstance(event, TextEvent) and event.role == "user")
    found = list(islice(_speech(asked, clean), max(0, missing)))
    places = [at for at, message in enumerate(kept) if message.role != "user"][::-1][: len(found)]
    marked = [TextEvent("user", f"{message.text}\n{LEFT_OUT}") for message in found]
    return [message for at, message in enumerate(kept) if at not in places] + marked


def _speech(events: Iterable[Event], clean: Callable[[str], str]) -> Iterator[TextEvent]:
    for event in events:
        if isinstance(event, TextEvent) and (text := clean(event.text)):
            yield TextEvent(event.role, _shortened(text, _LONGEST_TEXT[event.role]))


def _run(calls: Iterable[ToolCall], clean: Callable[[str], str]) -> TextEvent:
    """As the space fills, first a success loses its output, then it goes, and last a failure goes."""
    shown: list[str] = []
    size = omitted = 0
    for call in calls:
        if size > (2.5 if call.failed else 1.5) * _RUN:
            omitted += 1
            continue
        text = _shortened(f"{clean(call.tool)}: {clean(call.arguments)}".strip(": "), _CALL)
        if call.failed:
            text += f"\nfailed: {_shortened(clean(call.output), _FAILURE)}".rstrip(": ")
        elif size <= _RUN and (output := clean(call.output)):
            text += f"\nresult: {_shortened(output, _OUTPUT)}"
        shown.append(text)
        size += len(text) + 2
    if omitted:
        shown.append(f"[{omitted} of these calls left out]")
    return TextEvent("tool", "\n\n".join(reversed(shown)))


def _cleaned(text: str, secrets: Sequence[str]) -> str:
    text = COLOUR.sub("", abridge(text)).replace("\r\n", "\n").replace("\r", "\n")
    first, *rest = mask(_UNPRINTABLE.sub("", text), secrets)[0].split(CUT)
    if rest:
        pieces = [first[:-_MARGIN], *(piece[_MARGIN:-_MARGIN] for piece in rest[:-1]), rest[-1][_MARGIN:]]
        return f"\n{GAP}\n".join(pieces).strip()
    return first.strip()


def _shortened(text: str, limit: int) -> str:
    """The start, the end, and the first lines between them that speak of an error."""
    if len(text) <= limit:
        return text
    head, tail = limit // 4, len(text) - limit // 2
    lines = text[text.rfind("\n", 0, head) + 1 : tail + 200].split("\n")
    troubles = dict.fromkeys(
        line[max(0, found.start() - 80) :][:200].strip() for line in lines if (found := _TROUBLE.search(line))
    )
    middle = "\n".join(line for line in troubles if line not in text[:head] and line not in text[tail:])
    if not middle:
        return f"{text[: limit // 2]}\n{GAP}\n{text[tail:]}"
    return f"{text[:head]}\n{GAP}\n{middle[: limit // 4]}\n{GAP}\n{text[tail:]}"
