"""Which pull request is meant, and which API may be asked about it.

Only the user's own settings choose the API. A URL or a remote names a repository, never where a token goes.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from demur.errors import DemurError
from demur.system.git import git_or_none

PUBLIC = "github.com"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REPOSITORY = r"(?P<repository>\w[\w-]*/(?!\.\.?(?:/|$))[\w.-]+?)"
_NUMBER = r"(?P<number>[1-9]\d{0,9})"
_PULL = re.compile(rf"/{_REPOSITORY}/pull/{_NUMBER}(?:\.diff|\.patch|/.*)?", re.ASCII)
_REMOTE = re.compile(
    rf"(?:[\w+]+://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+/|:/?|/){_REPOSITORY}(?:\.git)?/?", re.ASCII
)


@dataclass(frozen=True)
class Address:
    api: str
    repository: str
    number: int

    @property
    def path(self) -> str:
        return f"/repos/{self.repository}/pulls/{self.number}"

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


def find_address(pull: int | str, github_url: str | None, cwd: Path) -> Address:
    api, given = _api(github_url), str(pull).strip()
    if number := re.fullmatch(f"#?{_NUMBER}", given, re.ASCII):
        return Address(api, _repository(api, cwd), int(number["number"]))
    url = _split(given)
    if url is None or not (found := _PULL.fullmatch(url.path)):
        raise DemurError(
            "--pr takes a number, or a URL such as https://github.com/OWNER/NAME/pull/7. Give one of those."
        )
    if url.hostname not in _hosts(api):
        raise DemurError(
            f"the pull request is on {url.hostname}, but the API in use is {api}. If you trust that host "
            f"with your token, add: --github-url https://{url.hostname}"
        )
    return Address(api, found["repository"], int(found["number"]))


def find_token() -> str | None:
    for name in ("GITHUB_TOKEN", "GH_TOKEN"):
        if token := _variable(name):
            if not re.fullmatch(r"[!-~]+", token):
                raise DemurError(f"{name} holds a space or a character that no token has. Set it again.")
            return token
    return None


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _split(text: str) -> SplitResult | None:
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        return url if url.hostname and url.port != 0 and url.scheme in ("http", "https") else None
    except ValueError:
        return None


def _api(github_url: str | None) -> str:
    settings = {
        "--github-url": (github_url or "").strip(),
        "GITHUB_API_URL": _variable("GITHUB_API_URL"),
        "GH_HOST": _variable("GH_HOST") or PUBLIC,
    }
    source, given = next((name, value) for name, value in settings.items() if value)
    url = _split(given)
    if url is None or not re.fullmatch(r"[\w.:\[\]/~-]+", given, re.ASCII):
        raise DemurError(f"{source} is not a plain address. Give one such as https://github.example.com")
    if url.scheme != "https" and url.hostname not in LOOPBACK:
        raise DemurError(f"{source} would send the token unencrypted. Give an https address.")
    host, path = url.netloc.lower(), url.path.rstrip("/")
    if host in (PUBLIC, f"www.{PUBLIC}"):
        return f"https://api.{PUBLIC}"
    if path or source == "GITHUB_API_URL" or host.startswith("api."):
        return f"{url.scheme}://{host}{path}"
    return f"https://api.{host}" if host.endswith(".ghe.com") else f"{url.scheme}://{host}/api/v3"


def _hosts(api: str) -> set[str]:
    """The sites that this API speaks for. On any other, the same name and number is another pull request."""
    host = urlsplit(api).hostname or ""
    hosts = {host, host.removeprefix("api.")}
    if host in LOOPBACK:
        # A tunnel's address does not say where it leads.
        site = _split(_variable("GH_HOST") or _variable("GITHUB_SERVER_URL") or PUBLIC)
        hosts.add((site and site.hostname) or PUBLIC)
    return hosts | {f"{prefix}.{each}" for each in hosts for prefix in ("www", "ssh")}


def _repository(api: str, cwd: Path) -> str:
    if named := _variable("GITHUB_REPOSITORY"):
        if not re.fullmatch(_REPOSITORY, named, re.ASCII):
            raise DemurError("GITHUB_REPOSITORY is not of the form OWNER/NAME. Correct it, or unset it.")
        return named
    # The pull requests of a fork are opened on its upstream.
    remotes = (git_or_none("remote", cwd=cwd) or "").split()
    for name in sorted(remotes, key=lambda name: (name != "upstream", name != "origin")):
        found = _REMOTE.fullmatch(git_or_none("remote", "get-url", "--", name, cwd=cwd) or "")
        if found and found["host"].lower() in _hosts(api):
            return found["repository"]
    raise DemurError(
        f"no git remote here names a repository that {api} serves. Give --pr the pull request's URL, or set "
        "GITHUB_REPOSITORY=OWNER/NAME. For GitHub Enterprise, add --github-url."
    )
