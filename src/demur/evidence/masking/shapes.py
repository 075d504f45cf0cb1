"""Secrets that their shape gives away: known values, vendors' keys, credentials in URLs and private keys."""

import json
import re
import string
from collections.abc import Iterable, Iterator

from demur.evidence.masking.markers import MARKER, Secret, Span
from demur.patterns import pattern

SHORTEST_KNOWN = 8

_VENDOR_KEYS = {
    ("sk-",): r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}",
    ("AIza", "GOCSPX-", "ya29."): r"AIza[\w-]{35,}|GOCSPX-[\w-]{20,}|ya29\.[\w-]{30,}",
    ("AKIA", "ASIA"): r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"): r"gh[pousr]_[A-Za-z0-9]{30,}",
    ("github_pat_", "glpat-"): r"github_pat_\w{30,}|glpat-[\w-]{20,}",
    ("xox", "xapp-"): r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}",
    ("sk_", "rk_", "whsec_"): r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",
    ("hf_", "npm_", "gsk_", "xai-"): r"(?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{30,}",
    ("pplx-", "r8_", "dop_v1_", "shpat_"): r"(?:pplx-|r8_|dop_v1_|shpat_)[A-Za-z0-9]{30,}",
    ("pypi-AgE", "SG."): r"pypi-AgE[\w-]{30,}|SG\.[\w-]{20,}+\.[\w-]{30,}",
    ("AGE-SECRET",): r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    ("eyJ",): r"eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
}
"""By all the ways in which each can open. Most texts hold none, and finding that out needs no pattern."""
_KEY_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_KEY_START = r"(?:(?<![\w\\-])|(?<=(?<![\w-])-)|(?<=\\[nrt])|(?<=\\n-))"
"""A key starts a word, or follows a diff's minus sign or an escaped line end."""
_IN_CONTEXT = {
    ("://",): pattern(
        r"""://[^\s/:@"'\\]{0,200}+:(?![$%<{*\[]|pass(?:word)?@)([^\s/"'\\]{3,200})@(?=[\w\[$%{<])"""
    ),
    ("earer ", ": Basic "): pattern(
        r"(?:[Bb]earer|: Basic) (?=[\w.~+/-]{0,200}[\d=])([\w.~+/-]{16,}=*)", re.ASCII
    ),
    ("hooks.slack",): pattern(r"hooks\.slack\.com/services/(T\w{6,20}/B\w{6,20}/\w{20,})"),
}
_IN_ASSIGNMENT = ("pass", "pwd", "secret", "token", "key", "credential")
_ASSIGNMENT = pattern(
    r"""(?=[pstkc])(?P<name>pass(?:word|wd|phrase)|pwd|secret|token|key|credentials?)
    (?P<closed>\\?["']\]?)?
    (?P<sign>(?::[ ]?&?str(?:ing)?|[ ]string)?[ \t]{0,40}(?::=|=>|=|:)[ \t]{0,40})
    (?=
        b?(?P<quote>\\?["'])(?P<quoted>(?![\s,:}\]])(?:[^\n"'\\]|\\\\){6,500}+)(?P=quote)
      | (?P<bare>[^\s"'`\\,;&()\[\]{}<>=]{6,500}+={0,2})(?![^\s"'`\\&;])
    )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_SECRET_KEY = pattern(r"(?:api|access|secret|private|signing|encryption|account|auth|master)[_-]?\Z", re.I)
_PLACEHOLDER = pattern(
    r"\A(?:[$%<{\[~]|\.{0,2}/[a-z]+/|(.)\1*\Z|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\Z|your[-_ ])"
    r"|\$\{|\{\w*\}|://|\.\.\."
)
_WORDS = pattern(r"[A-Za-z_./:-]+")
_CODE = pattern(r"[*!-]?[A-Za-z_]\w*(?:[.:?!]+[A-Za-z_]\w*)+|[a-z_][a-z0-9]*(?:_[a-z0-9]+)+")
_NAMES_A_SECRET = pattern(r"pass(?:word|wd|phrase)|\b(?:string|required|optional|hidden)\b", re.I)

_PEM_BEGIN = pattern(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_PEM_END = pattern(r"-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_PEM_TAIL = pattern(r"(?:@@ .{5,60} @@|[-+])?[ \t]*([A-Za-z0-9+/=]+)")
_PEM_LINE = pattern(
    r"""(?:\\{1,4}[nrt"]|\n[-+]?|[ \t\r"',+>#*]"""
    r"""|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\"]{0,100}){0,200}+"""
    r"""([A-Za-z0-9+/=]++)(?=[\s\\"'-]|\Z)"""
)


def find_keys(text: str, known: Iterable[str]) -> Iterator[Secret]:
    yield from ([span] for span in (*_known(text, known), *_vendors(text)))


def find_shapes(text: str) -> Iterator[Secret]:
    yield from ([span] for span in (*_in_context(text), *_assigned(text)))
    if "PRIVATE KEY" in text:
        yield from (*_private_keys(text), *_key_tails(text))


def without_open_key(text: str, known: Iterable[str] = ()) -> str:
    """A text that is still growing, less any end that may be the start of what `mask_keys` masks."""
    spellings = list(_spellings(known))
    while True:
        text = text.rstrip(_KEY_CHARACTERS)
        starts = (
            at
            for each in spellings
            for at in range(max(0, len(text) - len(each)), len(text))
            if text[at] == each[0] and each.startswith(text[at:])
        )
        if (start := min(starts, default=None)) is None:
            return text
        text = text[:start]


def _known(text: str, known: Iterable[str]) -> Iterator[Span]:
    for spelling in _spellings(known):
        yield from (match.span() for match in re.finditer(re.escape(spelling), text))


def _spellings(known: Iterable[str]) -> Iterator[str]:
    lines = {line.strip() for value in known for line in value.split("\n")}
    for line in lines:
        if len(line) >= SHORTEST_KNOWN and line not in MARKER:
            yield from {line, json.dumps(line)[1:-1]}


def _holds(text: str, words: Iterable[str]) -> bool:
    return any(map(text.__contains__, words))


def _vendors(text: str) -> Iterator[Span]:
    if possible := [openings for openings in _VENDOR_KEYS if _holds(text, openings)]:
        initials = "".join(sorted({each[0] for openings in possible for each in openings}))
        shapes = "|".join(_VENDOR_KEYS[openings] for openings in possible)
        found = re.finditer(f"(?=[{initials}]){_KEY_START}(?:{shapes})", text, re.ASCII)
        yield from (match.span() for match in found)


def _in_context(text: str) -> Iterator[Span]:
    for signs, shape in _IN_CONTEXT.items():
        if _holds(text, signs):
            yield from (match.span(1) for match in shape.finditer(text))


def _assigned(text: str) -> Iterator[Span]:
    for match in _ASSIGNMENT.finditer(text) if _holds(text.lower(), _IN_ASSIGNMENT) else ():
        group = "quoted" if match["quoted"] else "bare"
        if _is_secret(match, match[group], before=text[max(0, match.start() - 12) : match.start()]):
            yield match.span(group)


def _is_secret(match: re.Match[str], value: str, before: str) -> bool:
    """The weaker the name and the more the value could be code, the more random the value must look."""
    name = match["name"].lower()
    if _PLACEHOLDER.search(value) or MARKER in value:
        return False
    if name == "key" and not _SECRET_KEY.search(before):
        return not (match["bare"] and match["closed"]) and value.isalnum() and _looks_random(value, 20)
    if match["bare"]:
        return not match["closed"] and _is_bare_secret(match["name"], match["sign"], value)
    if name.startswith("p"):
        is_label = _NAMES_A_SECRET.search(value) and not re.search(r"\d", value)
        return not is_label and (" " not in value or name == "passphrase")
    return len(value) >= 8 and " " not in value and (not _WORDS.fullmatch(value) or _looks_random(value, 20))


def _is_bare_secret(name: str, sign: str, value: str) -> bool:
    if name.isupper() and sign == "=":
        return len(value) >= 8 and not (_CODE.fullmatch(value) and "." in value) and not value.isdigit()
    if _CODE.fullmatch(value):
        return False
    is_setting = sign in ("=", ": ") and not re.fullmatch(r"[A-Za-z]+\d+(?:[A-Z][a-z]+)+", value)
    mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return _looks_random(value, 16) or bool(
        is_setting and mixed and len(value) >= (7 if name[0] in "pP" else 10)
    )


def _looks_random(value: str, shortest: int) -> bool:
    """Long, and switching between digits, capitals and small letters more often than names do."""
    runs = re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", value)
    return len(value) >= shortest and 3.5 * len(runs) >= len(value) and not re.fullmatch(r"[a-z_.-]+", value)


def _private_keys(text: str) -> Iterator[list[Span]]:
    """The lines of each key's body, as one secret. A `BEGIN` line alone is code that handles keys."""
    for begin in _PEM_BEGIN.finditer(text):
        body: list[Span] = []
        at = begin.end()
        while (line := _PEM_LINE.match(text, at)) and (body or len(line[1]) >= 20):
            if len(line[1]) < 20 and re.match(r" [^-]", text[line.end() : line.end() + 2]):
                break
            body.append(line.span(1))
            at = line.end()
        yield body


def _key_tails(text: str) -> Iterator[list[Span]]:
    """The lines above each `END` line, for a hunk that starts inside a key. The last may be short."""
    floor = 0
    for end in _PEM_END.finditer(text):
        body: list[Span] = []
        at = text.rfind("\n", floor, end.start())
        while at > floor:
            start = max(floor, text.rfind("\n", floor, at) + 1)
            line = _PEM_TAIL.fullmatch(text, start, at)
            if line is None or (body and len(line[1]) < 60):
                break
            body.append(line.span(1))
            at = start - 1
        floor = end.end()
        if body and body[-1][1] - body[-1][0] >= 60:
            yield body[::-1]
