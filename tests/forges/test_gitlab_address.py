"""Only addresses are worked out here. No request is made."""

import pytest

from demur.errors import DemurError
from demur.forges.forge import find_forge

PUBLIC, OWN = "https://gitlab.com", "https://git.example.com"
PAGE = "/acme/web/shop.js/-/merge_requests/7"
IN_CI = {"CI_API_V4_URL": f"{OWN}/api/v4", "CI_PROJECT_PATH": "acme/web/shop.js"}


@pytest.fixture
def find(repo, monkeypatch):
    def find(reference, variables=None, github_url=None, **remotes):
        for name, value in (variables or {}).items():
            monkeypatch.setenv(name, value)
        for name, url in remotes.items():
            repo.git("remote", "add", name, url)
        return find_forge(reference, github_url, repo.root, None)

    return find


@pytest.mark.parametrize(
    ("host", "remote", "site"),
    [
        ("", "git@gitlab.com:acme/web/shop.js.git", PUBLIC),
        ("", "ssh://git@altssh.gitlab.com:443/acme/web/shop.js", PUBLIC),
        ("gitlab.com", "https://user:secret@GitLab.com/acme/web/shop.js/", PUBLIC),
        ("git.example.com", "ssh://git@git.example.com:2222/acme/web/shop.js.git", OWN),
        (f"{OWN}:8443/code/", f"{OWN}:8443/code/acme/web/shop.js.git", f"{OWN}:8443/code"),
        (f"{OWN}/code", "git@git.example.com:acme/web/shop.js.git", f"{OWN}/code"),
    ],
)
def test_the_settings_name_the_server_and_the_remote_the_project(find, host, remote, site):
    assert find("7", {"GITLAB_HOST": host}, origin=remote).url == site + PAGE
    assert find(site + PAGE).label == "acme/web/shop.js!7"


@pytest.mark.parametrize("ending", ["", "/", "/diffs?commit_id=1#note_2", ".diff"])
def test_any_page_of_a_merge_request_names_it(find, ending):
    assert find(PUBLIC + PAGE + ending).url == PUBLIC + PAGE
    assert find(PUBLIC + PAGE.replace("/-", "") + ending).url == PUBLIC + PAGE


def test_gitlab_ci_names_the_server_and_the_project_that_has_the_merge_request(find):
    assert find(7, IN_CI).url == OWN + PAGE
    in_fork = {"CI_PROJECT_PATH": "someone/shop.js", "CI_MERGE_REQUEST_PROJECT_PATH": "acme/web/shop.js"}
    assert find("!7", in_fork).url == OWN + PAGE


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"origin": "git@github.com:a/b", "mirror": "git@gitlab.com:a/b"}, "GitHub"),
        ({"origin": "git@gitlab.com:a/b", "mirror": "git@github.com:a/b"}, "GitLab"),
        ({"origin": "git@gitlab.com:a/b", "upstream": "git@github.com:a/b"}, "GitHub"),
        ({"origin": "git@github.com:a/b", "variables": {"GITLAB_HOST": OWN, "GITLAB_TOKEN": "x"}}, "GitHub"),
        ({"variables": IN_CI | {"GITHUB_REPOSITORY": "a/b"}}, "GitHub"),
        ({"origin": "git@gitlab.com:a/b", "work": f"{OWN}/a/b", "github_url": OWN}, "GitHub"),
    ],
)
def test_a_number_is_for_the_forge_that_the_variables_or_the_first_remote_name(find, settings, name):
    assert find("7", **settings).name == name


@pytest.mark.parametrize(
    ("reference", "settings", "words"),
    [
        (OWN + PAGE, {}, f"set GITLAB_HOST={OWN}$"),
        (f"https://gitlab.com:word@git.example.com{PAGE}", {}, f"set GITLAB_HOST={OWN}$"),
        (f"{PUBLIC}:8443{PAGE}", {}, "the GitLab in use"),
        (PUBLIC + PAGE, {"variables": IN_CI}, "the GitLab in use"),
        (OWN + PAGE, {"variables": {"GITLAB_HOST": f"{OWN}/code"}}, "the GitLab in use"),
        ("7", {"origin": "git@gitlab.example.com:a/b"}, "set GITLAB_HOST"),
        (f"{PUBLIC}/acme/../-/merge_requests/7", {}, "takes a number"),
        (f"{PUBLIC}/acme/shop/-/issues/7", {}, "takes a number"),
        (PUBLIC + PAGE, {"github_url": OWN}, "not for GitLab"),
        ("!7", {"variables": {"GITLAB_HOST": "http://git.example.com"}}, "unencrypted"),
        ("!7", {"variables": {"GITLAB_HOST": "https://user:secret@git.example.com"}}, "plain address"),
        ("7", {"variables": {"CI_PROJECT_PATH": "acme/shop?x"}}, "GROUP/PROJECT"),
        (PUBLIC + PAGE, {"variables": {"GITLAB_TOKEN": "two words"}}, "Set it again"),
    ],
)
def test_an_address_that_could_mislead_is_refused(find, reference, settings, words):
    with pytest.raises(DemurError, match=words):
        find(reference, **settings)
