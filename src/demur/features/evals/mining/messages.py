"""What a commit's message says of a bug. A name is only a lead here; the history must bear it out."""

import re
from collections.abc import Iterator
from typing import Literal

How = Literal["trailer", "phrase", "revert", "mention", "blame"]

LONGEST_DESCRIPTION = 700

_SHA = r"(?<![\w#-])([0-9a-f]{7,64})(?![\w-])"
_NAME = rf"(?:{_SHA}|(?<![\w/])(#\d+)\b|/pull(/\d+)\b)"
_CAUSE = (
    r"\b(?:regress\w+|introduced|broke|broken|breakage|caused|bug|fallout|oversight|mistake|typo)"
    r"(?:\s+(?:was|is|that|which|added|introduced|caused)){0,3}\s+(?:in|by|from|since|with|after|of)"
)
_FILLER = r"[\s:`'\"(]+(?:(?:the|commit|PR|pull request)[\s:`'\"(]+){0,2}(?:https?://\S+?(?:/commit/)?)?"
_NAMINGS: dict[How, re.Pattern[str]] = {
    "revert": re.compile(rf"\bThis reverts commit\s+{_SHA}", re.I),
    "trailer": re.compile(
        rf"^[ \t]*(?:Fixes|Regressed-by|Introduced-by|Caused-by){_FILLER}{_SHA}", re.I | re.M
    ),
    "phrase": re.compile(
        rf"{_CAUSE}{_FILLER}{_NAME}"
        rf"|{_NAME}\s+(?:\([^\n]{{0,200}}?\)\s+)?(?:broke|introduced a (?:bug|regression))",
        re.I,
    ),
    "mention": re.compile(_NAME),
}
_FIX = re.compile(
    r"\b(?:(?:bug|hot)?fix(?:e[sd])?|bug|regression|crash(?:es)?|segfault|panic|leak|reinstate|broken)\b",
    re.I,
)
_SINCE = re.compile(rf"\bsince{_FILLER}{_SHA}", re.I)
_FIXES_COMMIT = re.compile(rf"\bfix(?:es)?\b[^.]{{0,80}}\bcommit\s+{_SHA}", re.I)
_MAY_NAME = re.compile(r"[0-9a-fA-F]{7}|#\d|/pull/")
"""Most messages fail this, at a fraction of the cost of the patterns above."""
_BROKE = re.compile(r"\b(?:regress\w+|broke|broken)\b", re.I)
_CHORE = re.compile(
    r"\b(?:typos?|spelling|grammar|wording|docs?|docstrings?|documentation|comments?|readme|changelog|tests?"
    r"|testing|ci|lint\w*|flake8|pylint|style|whitespace|indent\w*|formatting|warnings?|annotations?|typing"
    r"|nits?|clean ?up|refactor\w*|chore|bump|merge conflicts?)\b",
    re.I,
)
_SIGNATURE = re.compile(
    r"^(?:[\w.-]+-by|Cc|Change-Id):.*$|^\(cherry picked from .*$|<!--[\s\S]*?-->", re.I | re.M
)
_PULL = re.compile(r"\((#\d+)\)$")


def subject_of(message: str) -> str:
    return message.strip().partition("\n")[0].strip()


def names_in(message: str) -> Iterator[tuple[How, str]]:
    """Each commit id or `#NUMBER` that may be the cause, the plainest way of naming it first."""
    if not _MAY_NAME.search(message):
        return
    repairs = is_repair(message) or _SINCE.search(message) or _FIXES_COMMIT.search(message)
    for how, pattern in _NAMINGS.items():
        if how != "mention" or repairs:
            for found in pattern.finditer(message):
                yield how, next(filter(None, found.groups())).lower().replace("/", "#")


def pull_of(message: str) -> str | None:
    """The `#NUMBER` of the pull request that was squashed into this commit."""
    found = _PULL.search(subject_of(message))
    return found[1] if found else None


def is_repair(message: str) -> bool:
    """The wide reading, for ruling a control out."""
    return bool(_FIX.search(subject_of(message)) or _BROKE.search(message)) or is_revert(message)


def is_bug_fix(message: str) -> bool:
    """The narrow reading, for when nothing but the subject says that there was a bug."""
    subject = subject_of(message)
    return bool(_FIX.search(subject)) and not _CHORE.search(subject) and not is_revert(message)


def is_revert(message: str) -> bool:
    return "this reverts commit" in message.lower()


def description_in(message: str) -> str:
    """The message on one line, without its signatures."""
    subject, _, body = _SIGNATURE.sub("", message).strip().partition("\n")
    text = " ".join((f"{subject.strip().rstrip('.')}. {body}").split())
    return text if len(text) <= LONGEST_DESCRIPTION else text[:LONGEST_DESCRIPTION].rsplit(" ", 1)[0] + " ..."
