"""Working out which merge request `--pr` means, and on which GitLab.

Only the user's variables and GitLab CI's choose the server. A URL or a remote never decides where the token
goes, since either may have come from a stranger.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from demur.errors import DemurError
from demur.forges.forge import BAD_REFERENCE
from demur.forges.settings import list_remote_urls, parse_url, read_variable
from demur.system.network import is_loopback

PUBLIC = "https://gitlab.com"
_SITE_VARIABLES = ("GITLAB_HOST", "GITLAB_URL", "CI_API_V4_URL", "CI_SERVER_URL")
_PROJECT_VARIABLES = ("CI_MERGE_REQUEST_PROJECT_PATH", "CI_PROJECT_PATH")
"""A fork's pipeline has the merge request's project only in the first."""
_NAME = r"(?!(?:\.\.?|-)(?:/|$))[\w.-]+"
_PROJECT = re.compile(rf"{_NAME}(?:/{_NAME})+", re.ASCII)
_NUMBER = r"(?P<number>[1-9]\d{0,9})"
_PAGE = re.compile(
    rf"/(?P<project>{_PROJECT.pattern})(?:/-)?/merge_requests/{_NUMBER}(?:\.diff|\.patch|/.*)?", re.ASCII
)
_REMOTE = re.compile(
    r"(?:[\w+]+://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+/|:/?|/)(?P<path>.+?)(?:\.git)?/?", re.ASCII
)


@dataclass(frozen=True)
class Address:
    """Where a merge request is: GitLab's base URL, the project's path with all its groups, and the number."""

    site: str
    project: str
    number: int

    @property
    def root(self) -> str:
        return f"/projects/{quote(self.project, safe='')}"

    @property
    def path(self) -> str:
        return f"{self.root}/merge_requests/{self.number}"

    @property
    def page(self) -> str:
        return f"{self.site}/{self.project}/-/merge_requests/{self.number}"

    def __str__(self) -> str:
        return f"{self.project}!{self.number}"


def is_on_gitlab(cwd: Path) -> bool:
    """Whether a bare number means a merge request. The variables decide, or else the first known remote."""
    if read_variable("GITHUB_REPOSITORY"):
        return False
    if any(map(read_variable, _PROJECT_VARIABLES)):
        return True
    site, github = parse_url(_find_site_setting()[1]), parse_url(read_variable("GH_HOST"))
    for host, _ in _list_remotes(cwd):
        if "github" in host.split(".") or (github and host == github.hostname):
            return False
        if "gitlab" in host.split(".") or (site and host in _git_hosts(site.hostname)):
            return True
    return False


def find_address(reference: str, cwd: Path) -> Address:
    site = _find_site()
    if number := re.fullmatch(f"[#!]?{_NUMBER}", reference, re.ASCII):
        return Address(site, _find_project(site, cwd), int(number["number"]))
    url, own = parse_url(reference), urlsplit(site)
    if url is None or not _PAGE.fullmatch(url.path):
        raise DemurError(BAD_REFERENCE)
    is_same_host = (url.hostname, url.port or 443) == (own.hostname, own.port or 443)
    found = _PAGE.fullmatch(url.path.removeprefix(own.path))
    if not (is_same_host and url.path.startswith(f"{own.path}/") and found):
        other = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
        raise DemurError(
            f"the merge request is on {other}, but the GitLab in use is {site}. If you trust that host with "
            f"your token, set GITLAB_HOST={other}"
        )
    return Address(site, found["project"], int(found["number"]))


def _find_site_setting() -> tuple[str, str]:
    """The name and the value of the variable that chooses the server."""
    settings = ((name, read_variable(name)) for name in _SITE_VARIABLES)
    return next(((name, value) for name, value in settings if value), ("", PUBLIC))


def _find_site() -> str:
    name, given = _find_site_setting()
    url = parse_url(given)
    if url is None or not re.fullmatch(r"[\w.:\[\]/~-]+", given, re.ASCII):
        raise DemurError(f"{name} is not a plain address. Give one such as https://gitlab.example.com")
    site = f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/').removesuffix('/api/v4')}"
    if url.scheme != "https" and not is_loopback(site):
        raise DemurError(f"{name} would send the token unencrypted. Set GITLAB_HOST to an https address.")
    return site


def _find_project(site: str, cwd: Path) -> str:
    for name in _PROJECT_VARIABLES:
        if named := read_variable(name):
            if not _PROJECT.fullmatch(named):
                raise DemurError(f"{name} is not of the form GROUP/PROJECT. Correct it, or unset it.")
            return named
    own = urlsplit(site)
    for host, path in _list_remotes(cwd):
        # GitLab may be installed under a path, which an https remote has and an ssh remote lacks.
        project = f"/{path}".removeprefix(f"{own.path}/").removeprefix("/")
        if host in _git_hosts(own.hostname) and _PROJECT.fullmatch(project):
            return project
    raise DemurError(
        f"no git remote here names a project on {site}. Give --pr the merge request's URL. For a "
        "self-managed GitLab, set GITLAB_HOST to its address."
    )


def _list_remotes(cwd: Path) -> Iterator[tuple[str, str]]:
    """The host and the path of each remote."""
    for url in list_remote_urls(cwd):
        if found := _REMOTE.fullmatch(url):
            yield found["host"].lower(), found["path"]


def _git_hosts(host: str | None) -> tuple[str, ...]:
    """The names under which a server is cloned from."""
    return tuple(f"{prefix}{host}" for prefix in ("", "ssh.", "altssh."))
