"""The environment of a child process. It has no secret that it was not given by name."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote

SECRET_NAME = re.compile(
    r"SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|API_?KEY|TOKENS?(?![A-Z])"
    r"|(?<![A-Z])(KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|WEBHOOK|JWT|BEARER)(?![A-Z])|_PWD$",
    re.IGNORECASE,
)
URL_CREDENTIALS = re.compile(r"://(?:[^/\s:@]*:([^/\s]+)|([^/\s:@]{16,}))@")
ORDINARY = re.compile(
    r"[\d.,_-]+|[A-Za-z][a-z]{0,14}([ _.-][a-z]{1,15})*|[A-Z]{1,15}(_[A-Z]{1,15})*"
    r"|(~|\.{1,2}|[A-Za-z]:)[/\\].*|/[a-z.]+(/.*)?|/(Users|Library|Volumes)/.*"
)
"""Numbers, words and paths. Masking these would blank out innocent code."""
SHORTEST_SECRET = 8

REPOSITORY_VARIABLES = frozenset({
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_QUARANTINE_PATH", "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE", "GIT_IMPLICIT_WORK_TREE",
})  # fmt: skip
GIT_SETTINGS = re.compile(r"GIT_CONFIG_(COUNT|PARAMETERS|KEY_\d+|VALUE_\d+)")
"""These can carry an auth header, and git refuses to run with only some of them."""


_OWN_VARIABLES: set[str] = set()


def set_own_variable(name: str, value: str) -> None:
    """Set a variable for this process and for none of its children, unless the user has set it."""
    if name not in os.environ:
        os.environ[name] = value
        # `os.environ` keeps it, but a child that is started with no explicit environment does not get it.
        os.unsetenv(name)
        _OWN_VARIABLES.add(name)


def inherited_environment() -> dict[str, str]:
    """The environment without what demur set for itself. A child's environment starts from this."""
    return {name: value for name, value in os.environ.items() if name not in _OWN_VARIABLES}


def scrubbed(*, keep: Iterable[str] = (), drop: Iterable[str] = ()) -> dict[str, str]:
    """The environment without secrets. `keep` wins over `drop`; DEMUR_SEAT tells nested hooks to rest."""
    kept = set(keep)
    dropped = REPOSITORY_VARIABLES.union(drop)
    return {
        name: value
        for name, value in inherited_environment().items()
        if name in kept or not (name in dropped or _is_sensitive(name, value))
    } | {"DEMUR_SEAT": "1"}


def secret_values(extra_names: Iterable[str] = ()) -> list[str]:
    """The values to mask wherever they turn up, longest first."""
    named = set(extra_names)
    values = set()
    for name, value in os.environ.items():
        if name in named or (SECRET_NAME.search(name) and not GIT_SETTINGS.fullmatch(name)):
            values.add(value.strip())
        if name in named:
            # A header's value may be a scheme and then the secret, as in "Bearer TOKEN".
            values.update(value.split()[1:][-1:])
        for password, token in _find_logins(name, value):
            values |= {password or token, unquote(password or token)}
    # A seat's key is a secret whatever it looks like, unless it is a placeholder such as "not-needed".
    keys = {value for name in named if len(value := os.environ.get(name, "").strip()) >= 16}
    secrets = keys | {v for v in values if len(v) >= SHORTEST_SECRET and not ORDINARY.fullmatch(v)}
    return sorted(secrets, key=lambda value: (-len(value), value))


def _is_sensitive(name: str, value: str) -> bool:
    return bool(SECRET_NAME.search(name) or GIT_SETTINGS.fullmatch(name) or _find_logins(name, value))


def _find_logins(name: str, value: str) -> list[tuple[str, str]]:
    """The password or the token of each address in the value. A proxy's address needs no scheme."""
    return URL_CREDENTIALS.findall(
        f"://{value}" if name.lower().endswith("_proxy") and "://" not in value else value
    )
