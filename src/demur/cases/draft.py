"""A reply's `text` field while it is being written. A draft is shown, and never recorded or acted on.

Half a secret cannot be recognised, so whatever may yet turn out to be one is held back until it is whole.
"""

import asyncio
import re
import string
from collections.abc import Callable, Sequence

from demur.cases.replies import readable
from demur.cases.reply_masking import unescape
from demur.seats.seat import LONGEST_DRAFT
from demur.subjects.text.masking import mask, without_open_key

PAUSE = 0.08
"""Seconds between two tellings."""

_START = re.compile(r'\s*+(?:<(think|thinking)>.*?</\1>|(?!<think)).*?(?=\{\s*")', re.DOTALL)
_TOKEN = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*+)(?P<closed>")?(?P<key>\s*:)?|[{}\[\],]', re.DOTALL)
_QUOTED = re.compile(r"""(?<!\w)[bfru]?(["'`])(?:\\.|(?!\1).)*+(?P<closed>\1)?""")
_IN_A_WORD = string.ascii_letters + string.digits + string.punctuation


class Draft:
    def __init__(self, tell: Callable[[str], None], secrets: Sequence[str]) -> None:
        self._tell, self._secrets = tell, secrets
        self._reply = self._told = ""
        self._due = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def write(self, reply: str) -> None:
        """Take the reply so far. The loop tells it, so that a listener's fault is never the seat's."""
        self._reply = reply
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(max(0.0, self._due - loop.time()), self.flush)

    def flush(self) -> None:
        self.stop()
        text, whole = text_so_far(self._reply[:LONGEST_DRAFT])
        text = mask(text if whole else _without_open_value(text, self._secrets), self._secrets)[0]
        self._due = asyncio.get_running_loop().time() + PAUSE
        if text != self._told:
            self._told = text
            self._tell(text)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None


def _without_open_value(text: str, secrets: Sequence[str]) -> str:
    """The text without an unfinished last word, and without a quotation that its last line leaves open."""
    text = without_open_key(without_open_key(text, secrets).rstrip(_IN_A_WORD), secrets)
    for quoted in _QUOTED.finditer(text, text.rfind("\n") + 1):
        if not quoted["closed"]:
            return text[: quoted.start()].rstrip(_IN_A_WORD)
    return text


def text_so_far(reply: str) -> tuple[str, bool]:
    """The outermost object's `text`, and whether it has ended. Strict parsers refuse a fence or a slip."""
    start = _START.match(reply.removeprefix("\ufeff"))
    depth, wanted = 0, False
    for token in _TOKEN.finditer(start.string, start.end()) if start else ():
        if wanted and token["string"] is not None:
            whole = bool(token["closed"])
            text = unescape(token["string"])
            # An escape may be half written, and so may a pair of them.
            text = text if whole else re.sub(r"[\ud800-\udbff]?(?:\\u[0-9a-fA-F]{0,3})?\Z", "", text)
            return readable(text), whole
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        wanted = depth == 1 and bool(token["key"]) and token["string"].lower() == "text"
    return "", False
