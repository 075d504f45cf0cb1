"""How strongly a name says that the value beside it is a secret."""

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
    r"|(?:db|root|admin|user|store|key|require|ssh|smtp|ftp|mail|sql|redis|proxy)?(?:pass|pw)|masterauth"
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
)

_LABEL_WORDS = {"password", "passwd", "pwd", "new", "old", "current", "confirm", "reset", "user", "auth", "x"}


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
