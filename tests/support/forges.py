"""The local server of every forge, for tests that must hold on all of them.

A server is built from `(repo, base, head)` and is a context manager. Tests use only these attributes:

- `reference` is the value for `--pr`, and `environment` the variables that lead demur to the server.
- `base` and `commits` are the base and every head so far. Appending to `commits` is a push.
- `login` is the account to which the token belongs. A test sets it to act as someone else.
- `writers` is the set of accounts with write access, at first only `reviewer`, which is the first `login`.
- `page_size` is the most items that one answer lists.
- `requests` lists what was asked, each with its `method` and `path`.
"""

from contextlib import contextmanager
from pathlib import Path

from demur.forges.forge import find_forge
from support.github_server import GitHubServer
from support.gitlab_server import GitLabServer

SERVERS = {"github": GitHubServer, "gitlab": GitLabServer}


@contextmanager
def serving(name, repo, base, head, monkeypatch):
    with SERVERS[name](repo, base, head) as server:
        for variable, value in server.environment.items():
            monkeypatch.setenv(variable, value)
        yield server


def connect(server):
    return find_forge(server.reference, None, Path.cwd(), None)


@contextmanager
def acting_as(server, login):
    """Gives a forge whose requests come from another account."""
    before, server.login = server.login, login
    try:
        yield connect(server)
    finally:
        server.login = before
