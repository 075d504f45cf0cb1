"""Only addresses are worked out here. No request is made."""

import pytest

from demur.errors import DemurError
from demur.forges.github.pull_request import Address, find_address


@pytest.mark.parametrize(
    ("host", "remote", "api"),
    [
        ("", "git@github.com:acme/shop.js.git", "https://api.github.com"),
        ("", "ssh://git@ssh.github.com:443/acme/shop.js", "https://api.github.com"),
        ("github.com", "https://user:secret@GitHub.com/acme/shop.js/", "https://api.github.com"),
        ("git.example.com", "https://git.example.com/acme/shop.js.git", "https://git.example.com/api/v3"),
        ("acme.ghe.com", "acme@acme.ghe.com:acme/shop.js.git", "https://api.acme.ghe.com"),
    ],
)
def test_the_settings_name_the_api_and_the_remote_the_repository(repo, monkeypatch, host, remote, api):
    monkeypatch.setenv("GH_HOST", host)
    repo.git("remote", "add", "origin", remote)
    assert find_address("#7", None, repo.root) == Address(api, "acme/shop.js", 7)


@pytest.mark.parametrize(
    ("pull", "github_url", "words"),
    [
        ("https://git.example.com/acme/shop/pull/7", None, "--github-url"),
        ("https://github.com/acme/shop/pull/7", "git.example.com", "the API in use"),
        ("https://github.com/acme/../pull/7", None, "takes a number"),
        ("https://github.com/acme/shop/issues/7", None, "takes a number"),
        ("7", "http://git.example.com", "unencrypted"),
        ("7", "https://user:secret@git.example.com", "plain address"),
    ],
)
def test_an_address_that_could_mislead_is_refused(tmp_path, pull, github_url, words):
    with pytest.raises(DemurError, match=words):
        find_address(pull, github_url, tmp_path)
