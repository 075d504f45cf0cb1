"""Secrets that only their surroundings give away, in any syntax.

Four rules apply, from the most evidence to the least:

1. A name for a secret, then a link such as `=`, `(`, `>` or `value:`, then a value. The stronger the name
   and the link, the less random the value needs to be.
2. A random token, or a literal that looks like a password, shortly after a word about secrets, connecting,
   signing or encrypting.
3. A random literal anywhere, unless the words before it call it a hash, an id or public.
4. Even a plain word in the place of a password: an argument of a call that logs in, or a cell of a table.
"""

import re
from collections.abc import Iterator

from demur.subjects.text.masking.markers import MARKER, Secret, Span, split_lines
from demur.subjects.text.masking.values import (
    STEMS,
    Strength,
    could_be_password,
    is_expression,
    is_harmless,
    is_label,
    is_mixed,
    is_random_token,
    is_random_with_signs,
    is_words,
    looks_like_password,
    looks_random,
    strength_of,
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
_LONG_BLOCK_START = re.compile(r"""[:=] *+(?:[|>][-+]?|<<[-~]?['"]?\w+['"]?|"{3}|'{3})[ \t]*+\r?\n""")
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
    r"""(?P<quote>["'])(?P<quoted>[^\s"'\\]{6,200}+)(?=(?:\\[rn]|\\)?(?P=quote))
    |(?:(?<![\w+/\\%])|(?<=\\[nrt]))(?=[^\s\d]{0,15}+\d|[\w+/-]{16})
      (?P<bare>\w[\w+/-]{5,}+(?:\.[\w-]{20,}+){0,3}(?:[!@#$%^&*][\w!@#$%^&*]*+)?={0,2})""",
    re.VERBOSE | re.ASCII,
)
_USES_SECRETS = re.compile(
    r"log_?[io]n|sign(?!al|ed|ific)|auth(?!or)|cred|conn|\bbind|identified|passw|secur|crypt|cipher|hmac|jwt"
    r"|cookie|session|unlock|vault|key_?store|pkcs|pfx|encoder|pbkdf|argon|fernet|admin|\broot\b|user|account"
    r"|client|ldap|smtp|imap|ftp|ssh|sql|\bpdo\b|jdbc|redis|mongo|wifi|ssid|psk|secret"
)
_USES_KEYS = re.compile(r"(?<![a-z])(?:api|app|sdk)|key|token|\binit")
_ARGUMENTS = re.compile(r"""\((?=((?:[^()]|\([^()]{0,80}+\)){1,300}+)\))""")
_LOGIN_FUNCTION = re.compile(
    r"""(?:(?P<connects>connect(?:ion)?|\bpdo|mysqli|\bftp|client|datasource|sequelize)
      |log_?[io]n\w{0,20}|sign_?in\w{0,24}|auth|authenticat\w{1,12}|credentials?(?:\.\w{1,20})?|\bbasic
      |bind(?:_s)?|wifi\.\w{1,10}|(?:create|add)_?(?:super)?user|pw_set|userpassword|certificate2
      |jwt\.\w{4,6}|createhmac|(?:en|de)crypt)\Z""",
    re.VERBOSE,
)
_ARGUMENT = re.compile(r"""\s*+(?:\\?["'](?P<text>[^"'\\\n]*+)\\?["']|[^,]*+)\s*+(?:,|\Z)""")
_PLAIN_PASSWORD = re.compile(
    r"(?!(?i:localhost|username|password|postgres|database|optional)\Z|[a-z]+(?:ed|tions?|ments?|able)\Z)"
    r"[A-Za-z]{8,}+[\d!]*"
)
_STRONG_PASSWORD = re.compile(
    r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*\w[!#@])[A-Za-z\d][A-Za-z\d!@#$%^&*]{7,40}"
)
_NAMED_AFTERWARDS = re.compile(
    r"""(?i)\\?["'`]? (?:is|as) (?:\w{1,20} ){1,3}(?:password|secret|token|key)\b"""
)
_TABLE_HEADING = re.compile(r"""(?m)^(?:(?=\|)|[\w"]++(?=,\S))(?P<separator>[,|])[\w "*`,|-]++\r?$""")
_NEXT_LINE = re.compile(r"\n(?![^\n]{0,200}(?i:password))([^\n]++)")
_PLAIN_WORD = re.compile(
    r"""(?:[ ]?\??=[ ]?|:(?:\*\*)?[ ]?|[ ](?:\d[ ])?(?=\w++(?:\r?\n|[ ]-))|[ ]is[ ](?=\w++\.?\r?\n))
    ([A-Za-z]++)(?=["'`,;}&]|\.?\r?\n|\Z|[ ]\}|[ ]-|[ ]\w+=|[ ]\#)""",
    re.VERBOSE,
)
_HASH_CALL = re.compile(r"""(?i)(?:hash|md5|sha\d|encode|crypt)\w*\(b?\\?["']\Z""")
_ENDS_IN_PATH = re.compile(r"[\w][./@#]\Z")
_PUBLIC = re.compile(
    r"(?i)sha-?\d(?!\d*[\"'],)|md5|hash|digest|checksum|integrity|h1:|boundary|revision|commit|fingerprint|nonce|etag|uuid"
    r"|base64,|public|ssh-(?:rsa|ed25519)|ecdsa-|://\S*\Z"
    r"|(?:(?<![a-z])|(?-i:(?=I)))(?<!app)(?<!app_)ids?(?:[^\w,]*\Z|_|[ ]\()"
)


def find_in_context(text: str, *, in_source: bool) -> Iterator[Secret]:
    """The secrets that these rules find. In source code, a word without quotation marks is likely a name."""
    for at, line in split_lines(text):
        if _STEM.search(line.lower()):
            for name in _NAME.finditer(text, at, at + len(line)):
                if strength := _strength_in_text(name):
                    yield from _after_name(text, name, strength)
                    if strength == Strength.PASSWORD and not in_source:
                        yield from ([span] for span in _plain_word_after(name))
    spans = (*_unnamed(text, in_source=in_source), *_in_login_calls(text), *_in_columns(text))
    yield from ([span] for span in spans)


def has_value_below_name(text: str) -> bool:
    """Whether a value of several lines, such as a YAML block, follows a name for a secret."""
    for opening in _LONG_BLOCK_START.finditer(text):
        names = _NAME.findall(text[max(0, opening.start() - 80) : opening.start()])
        if names and strength_of(names[-1]):
            return True
    return False


def _strength_in_text(name: re.Match[str]) -> Strength:
    # In prose and labels, `API key` is one name.
    if name[0].lower() == "key":
        first_word = _WORD_BEFORE.search(name.string, max(0, name.start() - 16), name.start())
        if first_word:
            return strength_of(first_word[0] + name[0])
    return strength_of(name[0][-80:])


def _plain_word_after(name: re.Match[str]) -> Iterator[Span]:
    """A password of letters alone in a command, a setting or a note, where it cannot name a variable."""
    word = _PLAIN_WORD.match(name.string, name.end())
    if word and _PLAIN_PASSWORD.fullmatch(word[1]) and not is_label(word[1], name[0]):
        yield word.span(1)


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
            before.endswith(("--", " -"))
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


def _unnamed(text: str, *, in_source: bool) -> Iterator[Span]:
    for literal in _LITERAL.finditer(text):
        group = "quoted" if literal["quoted"] else "bare"
        value = literal[group]
        if (value.islower() or len(value) < 12) and not re.search(r"\d", value):
            continue
        if is_random_token(value) or could_be_password(value):
            is_literal = group == "quoted" or not in_source or bool(re.search("[!@#$%^&*]", value))
            if _is_unnamed_secret(literal, group, is_literal=is_literal):
                yield literal.span(group)


def _is_unnamed_secret(literal: re.Match[str], group: str, *, is_literal: bool) -> bool:
    """Whether the statement around a value that could be a key or a password suggests that it is one."""
    text, value = literal.string, literal[group]
    before = _statement_before(text, literal.start(group))
    if _PUBLIC.search(before.rpartition("\n")[2][-60:]) or _PUBLIC.match(value):
        # What is being hashed is a password, unlike the hash that comes out.
        return len(value) <= 24 and bool(_HASH_CALL.search(before) and _USES_SECRETS.search(before.lower()))
    near = max(map(strength_of, _NAME.findall(before)), default=Strength.NONE)
    if is_random_token(value):
        if near > Strength.HINT or _is_generated(value):
            return True
        if is_literal and "-" not in value and _USES_KEYS.search(before.lower()):
            return True
    if is_literal and (near > Strength.HINT or _USES_SECRETS.search(before.lower())):
        return group == "quoted" or not _ENDS_IN_PATH.search(before[-2:])
    if is_literal and _is_password_anywhere(value):
        return True
    return bool(_NAMED_AFTERWARDS.match(text, literal.end()))


def _in_login_calls(text: str) -> Iterator[Span]:
    """Even a plain word, where a call that logs in takes it after the user, or after the host and user."""
    for call in _ARGUMENTS.finditer(text):
        if "," not in call[1] or not re.search("[\"']", call[1]):
            continue
        function = _LOGIN_FUNCTION.search(text[max(0, call.start() - 40) : call.start()].lower())
        if function is None:
            continue
        arguments = list(_ARGUMENT.finditer(text, *call.span(1)))
        for argument in arguments[2 if function["connects"] else 1 :]:
            value = argument["text"] or ""
            if could_be_password(value) or (_PLAIN_PASSWORD.fullmatch(value) and not is_harmless(value)):
                yield argument.span("text")


def _in_columns(text: str) -> Iterator[Span]:
    """The cells under a heading such as `password`, in CSV or in a Markdown table."""
    for heading in _TABLE_HEADING.finditer(text):
        separator = heading["separator"]
        names = [name.strip(' "*`') for name in heading[0].rstrip().split(separator)]
        columns = [index for index, name in enumerate(names) if strength_of(name) == Strength.PASSWORD]
        row = _NEXT_LINE.match(text, heading.end())
        while columns and row and row[1].count(separator) == len(names) - 1:
            cells = list(re.finditer(f"(?:^|(?<=[{separator}]))[^{separator}]*", row[1]))
            for cell in (cells[index] for index in columns if index < len(cells)):
                value = cell[0].strip(' "`\r')
                if could_be_password(value) or _PLAIN_PASSWORD.fullmatch(value):
                    start = row.start(1) + cell.start() + cell[0].find(value)
                    yield start, start + len(value)
            row = _NEXT_LINE.match(text, row.end())


def _statement_before(text: str, end: int) -> str:
    """The line up to `end`, with the lines above it that end in an opening bracket or a comma."""
    *above, statement = text[max(0, end - REACH) : end].replace(MARKER, "").split("\n")
    while above and above[-1].rstrip().endswith(("(", ",")) and not re.search("[:=]", statement):
        statement = f"{above.pop()}\n{statement}"
    return statement


def _is_password_anywhere(value: str) -> bool:
    """Whether a value looks so much like a password that it needs no name."""
    is_generated = len(value) < 24 and is_mixed(value, 14) and looks_random(value, 14)
    return is_generated or bool(_STRONG_PASSWORD.fullmatch(value))


def _is_generated(value: str) -> bool:
    """Whether a random value that nothing names has the length and the mix of characters of a key."""
    has_all_kinds = all(len(re.findall(kind, value)) >= 2 for kind in ("[a-z]", "[A-Z]", r"\d"))
    is_one_piece = 8 * len(re.findall("[-_./:]", value)) < len(value)
    has_prefix = re.fullmatch(r"[A-Za-z]{2,10}[_-](?:v\d_)?[A-Za-z\d]{27,}", value)
    return 24 <= len(value) <= LONGEST_UNNAMED and bool(has_prefix or (has_all_kinds and is_one_piece))
