"""What a value looks like: random, like a password, like words, like code or like a placeholder."""

import re

_RUNS = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TOKEN = re.compile(r"[\w+/=.~:|-]+", re.ASCII)
_HEX = re.compile(r"(?:0x)?(?=[-\d]*[a-fA-F])(?=[-a-fA-F]*\d)[0-9a-fA-F-]+")
_ENDS_IN_WORDS = re.compile(r"(?:Private|Public|Signing|Verifying)Key\w*\Z")
_ALPHABET = re.compile(r"abcdefg|ABCDEFG|0123456789")
_PLACEHOLDER = re.compile(
    r"""\A(?:\$[A-Za-z_]+\d?\Z|\$[A-Z][A-Z_\d]*\Z|\$\d\Z|\$env:|[@:][a-z_]+\Z|%\w+%\Z|@\w+@\Z|__\w+__\Z
      |<.*>\Z|\[.*\]\Z|\{.*\}\Z|\(.*\)\Z|(.)\1*\Z|--?[a-z][a-z-]*\Z|[A-Z][A-Z\d]*(?:_[A-Z\d]+)+\Z
      |(?i:your|insert|enter|replace)[-_ ]|(?i:true|false|null|none|nil|undefined|redacted|todo)\Z)
    |\$\{|\$\([\w ]|\{\{|\#\{|<%|\{[\w.!:\[\]]*\}|%\(\w+\)|%[sdrvq]\b|\.\.\.|…|\*\*\*|xxxx|XXXX|\[masked""",
    re.VERBOSE,
)
_LOCATION = re.compile(
    r"\A(?:[~.]{0,2}/[a-z._-]+(?:/|\Z)|\.{1,2}/|[A-Z]:\\|arn:|urn:|v?\d+\.\d+\.\d)|://"
    r"|\A[\w./-]+\.(?:pem|key|crt|json|ya?ml|txt|py|js|ts|html|com|org|io|net|png|svg|md|toml|go|rs)\Z"
)
_RULE = re.compile(
    r"\A(?:required|nullable|sometimes|optional|string|min|max|bail|confirmed)[|:,=]"
    r"|\A[a-z_]+(?::[\w,.]+)?(?:\|[a-z_]+(?::[^|]+)?)+\Z|\A\^.*\$\Z|\(\?[=:!P<i]|\[\^|\[[aA0]-[zZ9]|\\[dwsSb]|\.[*+]"
)
_EXPRESSION = re.compile(r"[*&!@$:-]{0,2}[A-Za-z_]\w*+(?:(?:\.|::|->|\?\.|!\.)[A-Za-z_]\w*+)*+[?!]?")


def looks_random(value: str, shortest: int = 16) -> bool:
    """Long, and switching between digits, capitals and small letters more often than names do."""
    if len(value) < shortest or _ALPHABET.search(value):
        return False
    if _HEX.fullmatch(value):
        return True
    if _ENDS_IN_WORDS.search(value[-40:]):
        return False
    runs = _RUNS.findall(value)
    if value.isalnum() and len(value) >= 20 and sum(map(str.isdigit, runs)) >= 4 + len(value) // 20:
        return True
    characters = sum(map(len, runs))
    in_words = sum(len(run) for run in runs if len(run) > 2 and run[-1].islower() and _has_vowels(run))
    separators = len(re.findall(r"[-_./: ]", value))
    switches = len(runs) - separators
    return switches >= 4 and 5 * switches >= characters and in_words < 0.55 * characters


def is_random_token(value: str, shortest: int = 16) -> bool:
    """Random, and made of the characters that generated keys have."""
    return bool(_TOKEN.fullmatch(value)) and looks_random(value, shortest) and not is_harmless(value)


def is_random_with_signs(value: str) -> bool:
    """Drawn from the whole keyboard, as generated salts are, so that it may resemble anything else."""
    if (
        len(value) < 32
        or "\\" in value
        or 8 * value.count(" ") > len(value)
        or re.search("[a-z]{6}|a-z|0-9", value)
    ):
        return False
    return len(set(re.findall(r"[^\w\s]", value))) >= 8 and len(set(filter(str.isalnum, value))) >= 20


def looks_like_password(value: str) -> bool:
    """Mixing letters, digits and signs in a way that names, versions and prose do not."""
    if len(value) < 6 or " " in value or not value.isascii() or not re.search("[A-Za-z]{2}", value):
        return False
    has_digit, has_sign = re.search(r"\d", value), re.search(r"[!@#$%^&*?]", value)
    mixed_case = value not in (value.lower(), value.upper())
    digits_as_letters = len(re.findall(r"[A-Za-z][013457]+(?=[a-z])", value)) > 1
    ends_in_number = re.fullmatch(r"[A-Z][A-Za-z_-]{4,}(?:\d{4}|123)", value)
    return bool(
        (has_digit and has_sign and (mixed_case or "!" in value))
        or (digits_as_letters and not _HEX.fullmatch(value))
        or ends_in_number
        or (mixed_case and has_digit and looks_random(value, 10))
    )


def is_harmless(value: str) -> bool:
    """A placeholder, a path, an address, a version, a validation rule or a regular expression."""
    return bool(
        _PLACEHOLDER.search(value)
        or _LOCATION.search(value)
        or _RULE.search(value)
        or "abcdefghijkl" in value
    )


def is_words(value: str) -> bool:
    """Letters and separators alone, as in a name or a phrase."""
    return not re.search(r"[^A-Za-z_./: -]", value) and not looks_random(value, 12)


def is_expression(value: str) -> bool:
    """Whether a value without quotation marks could be the name of a variable, a field or a type."""
    return bool(_EXPRESSION.fullmatch(value))


def _has_vowels(word: str) -> bool:
    return 5 * sum(map(word.lower().count, "aeiouy")) >= len(word)
