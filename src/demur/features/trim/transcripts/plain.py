"""Plain text. A message starts at a speaker's label; with no labels, each paragraph is one of the user's."""

import re
from collections.abc import Iterator, Sequence

from demur.features.trim.transcripts.condense import COLOUR
from demur.features.trim.transcripts.source import CUT, KEPT, Source, TextEvent
from demur.subjects.text.masking.api import mask
from demur.system.decoding import decode

_WINDOW = 1_000_000
_SPEAKER = (
    r"(?:(?P<user>user|human|you|me)|(?P<tool>tool)|assistant|ai|agent|model|claude|codex|gemini|chatgpt)"
)
# `User:`, `[10:02] **User:**` and `## User`.
_LABEL = re.compile(
    rf"^(?:\[[\d:. /TZ-]{{1,30}}\] ?)?(?P<heading>\#{{1,4}} )?[*_]{{0,2}}{_SPEAKER}[*_]{{0,2}}"
    r"(?::[*_]{0,2}|(?(heading)[ \t]*$|(?!)))",
    re.I | re.M,
)
# A terminal's prompt and bullets, as in Claude Code's `/export`.
_BULLET = re.compile(r"^(?:(?P<user>[>\u276f\u203a])|(?P<tool>[ ]{2}⎿)|[⏺●✦])\s", re.M)


def events(source: Source, secrets: Sequence[str]) -> Iterator[TextEvent]:
    # Masked as a whole, because a private key can span what look like paragraphs.
    text = mask(COLOUR.sub("", _window(source)), secrets)[0]
    labels = list((_BULLET if re.search(r"^[⏺●✦] ", text, re.M) else _LABEL).finditer(text))
    end = len(text)
    for label in reversed(labels):
        text_after = text[label.end() : end]
        if label["user"]:
            yield TextEvent("user", text_after)
        elif label["tool"]:
            yield TextEvent("tool", text_after)
        else:
            yield TextEvent("assistant", text_after)
        end = label.start()
    # Above the first label, one line is a title; more may be talk that has no labels.
    if not labels or (labels[0].re is _LABEL and "\n" in text[:end].strip()):
        yield from (
            TextEvent("user", paragraph) for paragraph in reversed(re.split(r"\n[ \t]*\n", text[:end]))
        )


def _window(source: Source) -> str:
    """The last lines. Cuts are marked after decoding, since the encoding is not known before."""
    pieces: list[list[bytes]] = [[]]
    size = 0
    for start, end in source.lines():
        if end - start > 2 * KEPT:
            pieces[-1].append(source.read(end - KEPT, end).lstrip(bytes(range(0x80, 0xC0))))
            pieces.append([source.read(start, start + KEPT).rstrip(bytes(range(0x80, 0x100)))])
        else:
            pieces[-1].append(source.read(start, end))
        size += min(end - start, 2 * KEPT) + 1
        if size > _WINDOW:
            pieces.append([])
            break
    return CUT.join(decode(b"\n".join(lines[::-1])) or "" for lines in pieces[::-1])
