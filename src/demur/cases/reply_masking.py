"""Masking of secrets in what a seat writes, before it is stored, shown or sent to another seat.

JSON strings are decoded first, since an escape such as `\\"` or `\\u0041` would hide a secret. Only a string
that held one is rewritten, so the rest of the reply stays exactly as the seat wrote it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from demur.cases.replies import readable
from demur.subjects.text.masking import mask, mask_keys

_MOST_OBJECTS = 200
_OBJECT_START = re.compile(r'\{\s*"')
_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)("?)', re.DOTALL)
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_DECODER = json.JSONDecoder(strict=False)


def mask_reply(reply: str, known: Sequence[str], shown: str) -> str:
    """The reply without secrets. `shown` is the text, already masked, that the seat was given."""

    def mask_string(string: re.Match[str]) -> str:
        text = readable(unescape(string[1]))
        masked = _mask_new_lines(text, known, shown)
        return string[0] if masked == text else json.dumps(masked, ensure_ascii=False)[:-1] + string[2]

    pieces = []
    for piece, is_json in _split_at_objects(reply):
        masked = _STRING.sub(mask_string, piece)
        # In prose, the name that marks a value as a secret stands outside its quotation marks.
        pieces.append(masked if is_json else mask(masked, known)[0])
    return mask_keys("".join(pieces), known)


def unescape(body: str) -> str:
    """The text of a JSON string, given without its quotation marks. An invalid escape stays as it is."""
    return _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), body)


def _mask_new_lines(text: str, known: Sequence[str], shown: str) -> str:
    """A line that the seat was shown has passed the filter. Masked again without its file, it could lose
    more, and a quote of it would no longer be found.
    """
    text = mask_keys(text, known)
    lines = zip(text.split("\n"), mask(text, known)[0].split("\n"), strict=True)
    return "\n".join(line if line == masked or line.strip() in shown else masked for line, masked in lines)


def _split_at_objects(reply: str) -> Iterator[tuple[str, bool]]:
    """The reply in pieces, and whether each is a valid JSON object."""
    done = tried = 0
    starts = (found.start() for found in _OBJECT_START.finditer(reply) if found.start() >= tried)
    for start in islice(starts, _MOST_OBJECTS):
        try:
            tried = _DECODER.raw_decode(reply, start)[1]
        except json.JSONDecodeError as error:
            tried = error.pos
        except (ValueError, RecursionError):
            break
        else:
            yield reply[done:start], False
            yield reply[start:tried], True
            done = tried
    yield reply[done:], False
