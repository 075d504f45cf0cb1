"""Secrets that only their surroundings give away, in any syntax.

Three rules apply, from the most evidence to the least:

1. A name for a secret, then a link such as `=`, `(`, `>` or `value:`, then a value. The stronger the name
   and the link, the less random the value needs to be.
2. A random token, or a literal that looks like a password, shortly after a word about secrets or logging in.
3. A long random literal anywhere, unless the words before it call it a hash, an id or public.
"""

import re
from collections.abc import Iterator

from demur.subjects.text.masking.markers import MARKER, Secret, Span
from demur.subjects.text.masking.names import STEMS, Strength, is_label, strength_of
from demur.subjects.text.masking.values import (
    is_expression,
    is_harmless,
    is_random_token,
    is_random_with_signs,
    is_words,
    looks_like_password,
    looks_random,
)

REACH = 160
"""How many characters may stand between a word and a value that it says something about."""
LONGEST_UNNAMED = 256
"""Longer random text that nothing names is data, such as an image."""

_NAME = re.compile(r"(?:(?<![\w\\])|(?<=\\[nrt]))[A-Za-z_]\w*+(?:[.-][A-Za-z_]\w*+)*+", re.ASCII)
_WORD_BEFORE = re.compile(r"[A-Za-z]++ \Z")
_STEM = re.compile(STEMS)
_QUOTE = r"""\\?["'`]"""
_LINK = re.compile(
    rf"""(?P<closed>{_QUOTE})?\]?(?:
      # A neighbouring field holds the value: name="X" value="...", `name: X` above `value: ...`.
      (?P<field>(?:</\w+>|[ ]?/>)?[\s,{{]{{1,80}}+
        (?:(?:type|description|sensitive)[ ]*+=[^\n]{{1,120}}+\s{{1,40}}+){{0,3}}
        (?:{_QUOTE})?<?(?i:value|default|defaultValue|content|string)(?:{_QUOTE})?[ ]*+[=:>][ ]*+)
      # A default for a lookup.
    | (?P<default>[)\]]?[ ]*+
        (?:\|\|=?|\?\?=?|\?:|or\b|\.unwrap_or\w*\((?:\|_?\|)?|\.orElse\(|\|[ ]?default\()[ ]*+
        |:[-=](?=[^\s}}]{{1,200}}+\}})|\)[ ]\{{[ ])
      # An assignment, perhaps with a type.
    | (?P<sign>(?:\[\d*\]|[ ]?:[ ]?[&\w][\w\[\]<>|.?' ]{{0,40}}?(?=[ ]=)
          |[ ](?:As[ ])?(?i:string|n?varchar\(\d+\)))?
        [ \t]{{0,40}}+(?:=>|[=!]==?|[?+.:|]{{0,3}}=|<-|->|:(?!:)(?:\*\*)?)[ \t]{{0,40}}+)
    | (?P<tag>(?:[ ][\w:]+="[^"\n]{{0,80}}"){{0,4}}>\s{{0,80}}+(?:<!\[CDATA\[)?)
    | (?P<call>\(\s{{0,80}}+)
    | (?P<comma>[ ]?,\s{{0,80}}+(?:default[=:][ ]?)?)
    | (?P<space>[ \t]{{1,40}}+(?:(?i:is|to|by|as|with[ ]\w+[ ]by|for[ ]\S{{1,60}}+[ ]?(?:=|is)|\||\d):?[ ])?)
    )""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""(?:\r?\n[ \t]*+(?=["']))?
    # Calls that only wrap a literal, such as SecretStr("...") or []byte("...").
    (?:\(\s*+|(?:new[ ])?(?![\w.:]{0,40}(?i:get|read|load|fetch|env))
      (?:[\w.:]{0,40}(?i:secret\w{0,6}|string|str|from|of|some|bytes?|decode\w{0,6}|encode|hash)
       |\[\]byte)\(|\w{1,40}\(default=|\[(?=["'])|ConvertTo-SecureString[ ](?:-String[ ])?){0,2}
    (?:
      (?:[bruBRNELf@]|u8)?(?P<quote>\\?["'`])(?:(?P=quote){2})?
      (?P<quoted>(?![\s,:;)}\]])(?:(?!(?P=quote))(?:[^\n"\\]|\\[^\n"nr])){1,4000}+)(?P=quote)
    | (?P<bare>[^\s"'`\\,;()\[\]{}<>=|](?:(?!&\w+=)[^\s"'`\\,;()\[\]{}<>]){0,200}+[\w+/.-]*+=*+)(?![(\[{])
    )""",
    re.VERBOSE,
)
_BLOCK_START = re.compile(r"""(?P<style>[|>][-+]?|<<[-~]?['"]?\w+['"]?|"{3}|'{3})?[ \t]*\r?\n""")
_BLOCK_LINE = re.compile(r"([ \t]*+)(?:- )?([^\r\n]*+)\r?\n?")
_LINE_END = re.compile(r"[ \t]*+(?:\r?\n|\Z|\\n|[ ]#|\"[,}\]])")
_REST_OF_LINE = re.compile(r"""([^\s"'`\\]{8,128}+)[ \t]*+(?:\r?\n|\Z|\\n|(?<= )#|"[,}\]])""")
_CODE = re.compile(
    r"\A[*&!$@]?[\w.:>?!-]*+(?:[(\[{<].*[)\]}>][\w.?!]*+)?[;,(\[{]?\Z|\$\{\w|\{\{|\$\(\w+\)|\A[/^]|[;&]\w{3,}=\w"
)
_SETTING_START = re.compile(r"(?:\A|\n|\\n)[-+]?[ \t]*(?:- |# ?)?\Z")
_MORE_WORDS = re.compile(r"(?:[ ][a-z]{2,20}+){2,24}+")
_TYPE = re.compile(
    r"(?i:str|string|text|bytes?|bool|boolean|int|integer|number|any|object|unknown|char|varchar|required"
    r"|optional|hidden|read|write|inherit|include|omit|empty|default|value|yes|off|await|new|self|this"
    r"|options?|flags?|arguments?|utf-?\d+|ascii|latin-?1|base64)"
)
_LOOKUP = re.compile(r"(?i)(?:env|get|set|put|fetch|define|config|property|add)\w*[(!]+\s*\\?[\"':]\Z")
_LITERAL = re.compile(
    r"""(?P<quote>["'])(?P<quoted>[^\s"'\\]{6,200}+)(?=\\?(?P=quote))
    |(?:(?<![\w+/\\%])|(?<=\\[nrt]))(?P<bare>\w[\w+/-]{5,}+(?:\.[\w-]{20,}+){0,3}(?:[!@#$%^&*][\w!@#$%^&*]*+)?={0,2})""",
    re.VERBOSE | re.ASCII,
)
_SIGNING_IN = re.compile(
    r"(?i)log_?in|sign_?in|auth(?!or)|credential|connect|\bbind|identified|passw|securestring"
)
_WORD_AND_NUMBER = re.compile(r"[A-Za-z][a-z]{5,}\d{2,4}")
_STRONG_PASSWORD = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*\w[!#@])[A-Za-z][A-Za-z\d!@#$%^&*]{7,40}")
_NAMED_AFTERWARDS = re.compile(
    r"""(?i)\\?["'`]? (?:is|as) (?:\w{1,20} ){1,3}(?:password|secret|token|key)\b"""
)
_PUBLIC = re.compile(
    r"(?i)sha-?\d|md5|hash|digest|checksum|integrity|h1:|boundary|revision|commit|fingerprint|nonce|etag|uuid|base64,|public"
    r"|ssh-(?:rsa|ed25519)|ecdsa-|://\S*\Z|(?:(?<![a-z])|(?-i:(?=I)))ids?(?:\W*\Z|_|[ ]\()"
)


def find_in_context(text: str) -> Iterator[Secret]:
    for name in _NAME.finditer(text):
        if _STEM.search(name[0].lower()):
            # In prose and labels, `API key` is one name.
            first_word = name[0].lower() == "key" and _WORD_BEFORE.search(
                text, max(0, name.start() - 16), name.start()
            )
            if strength := strength_of((first_word[0] if first_word else "") + name[0][-80:]):
                yield from _after_name(text, name, strength)
    yield from ([span] for span in _unnamed(text))


def _after_name(text: str, name: re.Match[str], strength: Strength) -> Iterator[Secret]:
    link = _LINK.match(text, name.end())
    if link is None or text.endswith(MARKER, 0, name.end() + 1):
        return
    before = text[max(0, name.start() - REACH) : name.start()]
    if link["sign"] and (block := _block(text, link.end(), before, strength)):
        yield block
    elif link["sign"] and strength > Strength.HINT and (whole := _with_signs(text, link.end())):
        yield [whole]
    elif value := _VALUE.match(text, link.end()):
        if value["quoted"]:
            if _is_quoted_secret(value["quoted"], name[0], link, strength, before):
                yield [value.span("quoted")]
        elif span := _bare_secret(value, name[0], link, strength, before):
            yield [span]


def _with_signs(text: str, at: int) -> Span | None:
    """A generated password without quotation marks, whose brackets and commas would end another value."""
    rest = _REST_OF_LINE.match(text, at)
    if rest is None or _CODE.search(rest[1]) or not re.search("[!@#$%^&*]", rest[1]):
        return None
    return rest.span(1) if looks_random(rest[1], 10) or looks_like_password(rest[1]) else None


def _is_quoted_secret(value: str, name: str, link: re.Match[str], strength: Strength, before: str) -> bool:
    if is_random_with_signs(value):
        return True
    if len(value) < 4 or is_harmless(value):
        return False
    if _is_loose(name, link, before):
        return " " not in value and _is_lone_secret(value, strength)
    if strength == Strength.HINT:
        return " " not in value and (looks_random(value) or ("!" in value and looks_like_password(value)))
    if is_label(value, name) or _TYPE.fullmatch(value):
        return False
    if " " in value:
        # Labels and messages are sentences; a passphrase is words without a capital or a full stop.
        is_phrase = re.fullmatch(r"[a-z\d]+(?: [a-z\d]+){2,}!?", value) or re.search("(?i)phrase", name)
        return strength == Strength.PASSWORD and bool(
            is_phrase or any(map(looks_like_password, value.split()))
        )
    if strength == Strength.PASSWORD:
        return value.isascii() or bool(re.search(r"\d", value))
    return _is_token(value, name)


def _is_token(value: str, name: str) -> bool:
    if value.isdigit():
        return name.lower().endswith("pin") or len(value) >= 12
    if re.match(r"(?i)(?:test|fake|dummy|mock)[-_][a-z_-]+\Z|[a-z_]+_(?:key|token)\Z", value):
        return False
    if is_words(re.sub(r"\d\d?\Z", "", value)):
        return len(value) >= 12 and bool(
            re.search(r"(?i)(?:api|signing|encryption|master|access)_?key", name)
        )
    return len(value) >= 8 and bool(re.search(r"\d", value) or looks_random(value, 12))


def _is_loose(name: str, link: re.Match[str], before: str) -> bool:
    """Whether the link may be chance, as in a list of names or a call that takes a label."""
    if "==" in (link["sign"] or "") and strength_of(name) < Strength.PASSWORD:
        return True
    if link["comma"]:
        return not (link["closed"] and (_LOOKUP.search(before[-40:]) or before.endswith(('-"', '"--'))))
    if link["call"]:
        return not re.search(
            r"(?i)(?:\A|\.)(?:set|with)\w+\Z|\.(?:password|secret)\Z", f"{before[-1:]}{name}"
        )
    return bool(
        link["space"]
        and (link["closed"] or link.string.startswith("`", link.end()) or _is_verb(name, before))
    )


def _is_verb(name: str, before: str) -> bool:
    return name.lower() == "pass" and not before.endswith("-")


def _bare_secret(
    match: re.Match[str], name: str, link: re.Match[str], strength: Strength, before: str
) -> Span | None:
    text, value, (start, end) = match.string, match["bare"], match.span("bare")
    if link["space"]:
        value = value.rstrip(".:")
        end = start + len(value)
    in_json = link["closed"] and link["sign"]
    if len(value) < 4 or is_harmless(value) or (in_json and text[end : end + 1] in (",", "}")):
        return None
    is_code = is_expression(value) and bool(re.search(r"\.|::|->|\A[*&!@$:]", value))
    if looks_random(value) and not (is_code and not looks_random(max(value.split("."), key=len))):
        return start, end
    if strength == Strength.HINT or link["call"] or link["comma"] or start > link.end():
        return None
    if looks_like_password(value) and not (is_code and "." in value):
        return start, end
    if is_code or is_label(value, name) or _TYPE.fullmatch(value):
        return None
    if strength == Strength.TOKEN and not _is_token(value, name):
        return None
    starts_line = _SETTING_START.search(before)
    words = _MORE_WORDS.match(text, end)
    if words and starts_line and "phrase" in name.lower() and _LINE_END.match(text, words.end()):
        return start, words.end()
    alone = bool(starts_line and _LINE_END.match(text, end))
    return (start, end) if _is_setting(value, name, link, before, alone=alone) else None


def _is_setting(value: str, name: str, link: re.Match[str], before: str, *, alone: bool) -> bool:
    """Whether a plain value without quotation marks is configuration. In code it would name a variable."""
    sign = link["sign"] or ""
    has_digit = bool(re.search(r"\d", value))
    if value.isdigit() and len(value) < 6 and not name.lower().endswith("pin"):
        return False
    if link["tag"]:
        return link.string.startswith(("</", "]]>"), link.end() + len(value)) or has_digit
    if link["default"]:
        return link["default"].startswith(":")
    if link["space"]:
        is_flag = (
            before.endswith("--")
            and not value.isupper()
            and not _MORE_WORDS.match(link.string, link.end() + len(value))
        )
        is_directive = before.endswith("ENV ") or (
            alone and name.islower() and len(value) >= 8 and value.islower()
        )
        return is_flag or is_directive or (has_digit and bool(re.fullmatch(r"[A-Za-z-]{4,}\d+!?", value)))
    if sign == "=" and (name.isupper() or before.endswith(("-", ";", "?", "&"))):
        return True
    if (
        re.search(r"[a-z]\d*[A-Z](?:[a-z]{2,}|d)\Z|\A_|\A[a-z\d]+(?:_[a-z\d]+)*_[a-z]+\Z", value)
        and not name.isupper()
    ):
        return False
    if has_digit:
        return alone or sign in ("=", ":", ": ", ":=") or bool(link["field"])
    if sign.strip() == "=":
        return alone and (
            sign == "=" or "-" in value or ("." in name and not name.startswith(("self.", "this.")))
        )
    is_type = value[0].isupper() and is_expression(value)
    return (alone or bool(link["field"])) and not is_type


def _block(text: str, at: int, before: str, strength: Strength) -> Secret:
    """The lines of a value that starts below its name, as in YAML or a here document."""
    opening = _BLOCK_START.match(text, at)
    if opening is None:
        return []
    own_line = before.rpartition("\n")[2]
    depth = len(own_line) - len(own_line.lstrip())
    is_yaml_block = (opening["style"] or " ")[0] in "|>"
    spans: Secret = []
    at = opening.end()
    while (line := _BLOCK_LINE.match(text, at)) and line[2]:
        value = line[2].rstrip()
        if len(line[1]) <= depth and (is_yaml_block or not opening["style"]):
            break
        if value.startswith("-----") or value == MARKER:
            pass
        elif value.endswith((":", "|", ">")) or is_harmless(value) or re.search(r"""["'(]|: """, value):
            break
        elif (is_yaml_block and strength > Strength.HINT) or _is_lone_secret(value, strength):
            spans.append((line.start(2), line.start(2) + len(value)))
        else:
            break
        at = line.end()
    return spans


def _is_lone_secret(value: str, strength: Strength) -> bool:
    return is_random_token(value) or (strength > Strength.HINT and looks_like_password(value))


def _unnamed(text: str) -> Iterator[Span]:
    for literal in _LITERAL.finditer(text):
        group = "quoted" if literal["quoted"] else "bare"
        value, start = literal[group], literal.start(group)
        if (value.islower() or len(value) < 16) and not re.search(r"\d", value):
            continue
        is_random = is_random_token(value)
        is_chosen = looks_like_password(value) or (group == "quoted" and _WORD_AND_NUMBER.fullmatch(value))
        if not is_random and (not is_chosen or is_harmless(value)):
            continue
        before = text[max(0, start - REACH) : start].replace(MARKER, "").rpartition("\n")[2]
        if _PUBLIC.search(before[-60:]) or _PUBLIC.match(value):
            continue
        near = max(map(strength_of, _NAME.findall(before)), default=Strength.NONE)
        is_literal = group == "quoted" or bool(re.search("[!@#$%^&*]", value))
        if (
            (is_random and (near > Strength.HINT or _is_generated(value)))
            or (is_literal and (near == Strength.PASSWORD or _SIGNING_IN.search(before)))
            or (group == "quoted" and _STRONG_PASSWORD.fullmatch(value))
            or _NAMED_AFTERWARDS.match(text, literal.end())
        ):
            yield literal.span(group)


def _is_generated(value: str) -> bool:
    """Whether a random value that nothing names has the length and the mix of characters of a key."""
    is_mixed = all(len(re.findall(kind, value)) >= 2 for kind in ("[a-z]", "[A-Z]", r"\d"))
    is_one_piece = 8 * len(re.findall("[-_./:]", value)) < len(value)
    has_prefix = re.fullmatch(r"[A-Za-z]{2,10}[_-](?:v\d_)?[A-Za-z\d]{27,}", value)
    return 24 <= len(value) <= LONGEST_UNNAMED and bool(has_prefix or (is_mixed and is_one_piece))
