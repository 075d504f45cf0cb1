"""What a name says about the value beside it, and whether a value looks random, chosen or harmless."""

import re
from enum import IntEnum
from functools import lru_cache


class Strength(IntEnum):
    NONE = 0
    HINT = 1
    """`key`, `token_header`: the value is a secret only if it looks random."""
    TOKEN = 2
    """`token`, `api_key`: the value is a secret unless it is plain words."""
    PASSWORD = 3
    """`db_pass`, `client_secret`: any literal is a secret, since people choose plain words for these."""


STEMS = "pas|pw|psw|pss|secret|token|key|cred|auth|salt|pepper|pin|psk|bearer|sess|cookie|jwt|hmac|sig|seed"
STEMS += "|mnemonic|licen|pat|dsn|webhook|identified|community|otp|private|login"
"""Every name that is not of strength NONE holds one of these."""

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PASSWORD = re.compile(
    r"\w*(?:password|passwd|passphrase|passcode|secret|pwd)|passwor[dt]s?|secrets|pw|pa?ss?wo?r?d?|psk|mnemonic"
    r"|(?!by|com|encom|sur|over|under|tres|low|high|band|multi|sub|render)\w*(?:pass|pw)|masterauth"
)
_TOKEN = re.compile(
    r"\w*token|auth|authorization|credentials?|creds?|salt|pepper|bearer|pin|pat|jwt|community"
)
_KEY_KIND = (
    "api|app|access|secret|private|priv|signing|sign|encryption|encrypt|enc|crypto|cipher|aes|hmac|account|auth|authentication|activation"
    "|master|license|licence|client|shared|preshared|subscription|session|service|admin|consumer|jwt|tls|ssh"
    "|deploy|write|webhook|application|recovery|unseal"
)
_SECRET_KEY = re.compile(f"(?:{_KEY_KIND})keys?")
_HINT = re.compile(
    r"\w*keys?|tokens|\w*sess(?:ion)?(?:id)?|cookie|hmac|sig|seed|license|dsn|webhook|t?otp|oauth"
)
_QUALIFIER = re.compile(
    r"value|val|str|string|text|plain|plaintext|raw|base|b|hex|data|bytes|encoded|default|old|new|current"
    r"|prod|production|dev|staging|test|live|local|primary|secondary|backup|v|admin|root|db|confirm|confirmation"
)
_NOT_SECRET = re.compile(
    r"public|pub|publishable|sha|checksum|fingerprint|cache|idempotency|primary|foreign|sort"
)
_NOT_A_PASSWORD = re.compile(
    r"first|second|next|last|render|compiler?|multi|single|one|two|by|on|is|has|num|show"
    r"|existing|external|pull|tls"
)

_LABEL_WORDS = {"password", "passwd", "pwd", "new", "old", "current", "confirm", "reset", "user", "auth", "x"}

_RUNS = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_KEY_CHARACTERS = re.compile(r"[\w+/=.~:|-]+", re.ASCII)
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
_TECHNICAL_TERM = re.compile(
    r"(?i)(?<![a-z])(?:sha|md|aes|des|rsa|[hrep]s|utf|ucs|base|u?int|float|iso|cp|latin|windows|tls|ssl|http|oauth"
    r"|ipv|pkcs|pbkdf|rfc|x|ed|secp|argon|chacha|blake|ripemd|socks|python|win|arm|amd|v|ec|s|crc|[a-z]+with[a-z]+)"
    r"v?[-_]?\d"
)
_WORDS_AND_NUMBER = re.compile(
    r"[A-Za-z]{3,}+(?:[-_.][A-Za-z]{3,}+){0,3}[-_.!@#$%&*]?\d{2,6}[-_.!@#$%&*?]{0,2}"
)
_DIGIT_AS_LETTER = re.compile(r"[A-Za-z]+[013457@$](?=[A-Za-z])[a-z]{0,8}(?:[A-Z][a-z]+)*\d{0,4}[!#]?")
_EXPRESSION = re.compile(r"[*&!@$:-]{0,2}[A-Za-z_]\w*+(?:(?:\.|::|->|\?\.|!\.)[A-Za-z_]\w*+)*+[?!]?")


@lru_cache(maxsize=4096)
def strength_of(name: str) -> Strength:
    """The last word decides, apart from qualifiers: `password_prod` is a password, `password_file` is not."""
    words = [word.lower() for word in _WORDS.findall(name)]
    while len(words) > 1 and _QUALIFIER.fullmatch(words[-1]):
        words.pop()
    if not words:
        return Strength.NONE
    last, previous = words[-1], "".join(words[-2:-1])
    if _PASSWORD.fullmatch(last) or previous + last in ("passphrase", "password", "seedphrase"):
        return Strength.HINT if _NOT_A_PASSWORD.fullmatch(previous) else Strength.PASSWORD
    if "secretkey" in (last, previous + last):
        return Strength.PASSWORD
    if _TOKEN.fullmatch(last) or _SECRET_KEY.fullmatch(last) or _SECRET_KEY.fullmatch(previous + last):
        return Strength.TOKEN
    if any(map(_NOT_SECRET.fullmatch, words)):
        return Strength.NONE
    shapes = (_PASSWORD, _TOKEN, _SECRET_KEY, _HINT)
    return (
        Strength.HINT if any(shape.fullmatch(word) for word in words for shape in shapes) else Strength.NONE
    )


def is_label(value: str, name: str) -> bool:
    """Whether a value only repeats or labels its name, as `new-password` and `Forgot password?` do."""
    if re.search(r"[\d!@#$%^&*]", value):
        return False
    words, own_words = ({word.lower() for word in _WORDS.findall(text)} for text in (value, name))
    if " " in value:
        return bool(words & (own_words | {"password", "secret", "token", "key"}))
    return bool(words) and words <= own_words | _LABEL_WORDS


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
    switches = len(runs) - len(re.findall(r"[-_./: ]", value))
    if switches < 4 or 5 * switches < characters:
        return False
    in_words = sum(len(run) for run in runs if len(run) > 2 and run[-1].islower() and _has_vowels(run))
    return in_words < 0.55 * characters


@lru_cache(maxsize=1024)
def is_random_token(value: str, shortest: int = 16) -> bool:
    """Random, and made of the characters that generated keys have."""
    return bool(_KEY_CHARACTERS.fullmatch(value)) and looks_random(value, shortest) and not is_harmless(value)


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


@lru_cache(maxsize=1024)
def could_be_password(value: str) -> bool:
    """A weaker test than `looks_like_password`, for a value in a place where a password is likely."""
    return 6 <= len(value) <= 64 and _has_password_shape(value) and not is_harmless(value)


def _has_password_shape(value: str) -> bool:
    if looks_random(value, 12):
        return bool(re.fullmatch(r"[\w!@#$%^&*+/=?~-]+", value, re.ASCII))
    if not re.search(r"[\d!#@$]", value) or _TECHNICAL_TERM.search(value):
        return False
    if _WORDS_AND_NUMBER.fullmatch(value) or _DIGIT_AS_LETTER.fullmatch(value):
        return True
    return looks_like_password(value) or is_mixed(value, 12)


def is_mixed(value: str, shortest: int) -> bool:
    """One piece with capitals, small letters and digits, of which little reads as words."""
    if len(value) < shortest or not re.fullmatch(r"[A-Za-z\d]+(?:[-_+!@#$%^&*][A-Za-z\d]*){0,2}", value):
        return False
    if value.islower() or value.isupper() or _ALPHABET.search(value) or not re.search(r"[\d!#]", value):
        return False
    runs = _RUNS.findall(value)
    in_words = sum(len(run) for run in runs if len(run) > 3 and run[-1].islower() and _has_vowels(run))
    return len(runs) >= 5 and in_words < 0.4 * len(value)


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
