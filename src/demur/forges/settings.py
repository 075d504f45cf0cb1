"""Reading a forge's token and addresses from the environment, and the remotes from git."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from demur.errors import DemurError
from demur.system.git import git_or_none


def read_variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def find_token(names: Sequence[str]) -> str | None:
    """The value of the first of these variables that is set."""
    for name in names:
        if token := read_variable(name):
            if not re.fullmatch(r"[!-~]+", token):
                raise DemurError(f"{name} holds a space or a character that no token has. Set it again.")
            return token
    return None


def parse_url(text: str) -> SplitResult | None:
    """None unless it is a web address. A bare host name counts as an https address."""
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        return url if url.hostname and url.port != 0 and url.scheme in ("http", "https") else None
    except ValueError:
        return None


def list_remote_urls(cwd: Path) -> Iterator[str]:
    """`upstream` comes first, since the pull requests of a fork are opened there, and then `origin`."""
    names = (git_or_none("remote", cwd=cwd) or "").split()
    for name in sorted(names, key=lambda name: (name != "upstream", name != "origin")):
        yield git_or_none("remote", "get-url", "--", name, cwd=cwd) or ""
