"""`demur review --pr`, against a loopback GitHub."""

import json
import random
import re
import shutil
import time
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from support.command_line import demur, stored_bytes
from support.github_server import DESCRIPTION, PULL, TOKEN, GitHubServer
from support.repos import Repo
from support.seats import claim, does, every, finds

import demur as library
from demur.errors import DemurError

pytestmark = pytest.mark.integration

LINES = [f"value_{n} = compute({n})\n" for n in range(1, 61)]
CHANGED = [*LINES[:4], "mean = total / count\n", *LINES[5:39], *LINES[40:]]
MEAN = claim("mean = total / count", "pay.py", title="Divides by zero")
REMOVED = claim(LINES[39], "pay.py", title="Drops a value")
FAR = claim(LINES[19], "pay.py", title="Far away")


@pytest.fixture
def github(repo, panel, monkeypatch):
    base = repo.commit({"pay.py": "".join(LINES), "other.py": "def untouched(): return 1\n"})
    head = repo.commit({"pay.py": "".join(CHANGED)}, DESCRIPTION)
    monkeypatch.setattr("demur.forges.http.PAUSE", 0)
    monkeypatch.setattr("demur.features.review.pulls.posting.PAUSE", 0)
    with GitHubServer(repo, base, head) as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_REPOSITORY", "acme/shop")
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        yield server


def review(*more):
    return demur("review", "--pr", "7", "--seat", "a", "--rounds", "0", "--format", "json", *more)


def post(panel, *claims):
    panel.a.follow({"review": finds(*claims)} if claims else {})
    return review("--post", "--fresh")


def writes(github):
    return [sent for sent in github.requests if sent.method != "GET" and "graphql" not in sent.path]


def summary(github):
    (comment,) = github.comments
    return comment["body"]


def openings(github):
    return [thread["comments"][0]["body"] for thread in github.threads]


def test_seats_get_the_heads_tree_and_nothing_of_the_description_the_token_or_local_work(github, repo, panel):
    repo.commit({"other.py": "local_only = True\n"})
    repo.write({"pay.py": "unsaved = True\n"})
    before = repo.git("for-each-ref"), repo.git("status", "--porcelain")
    panel.a.follow({"review": finds(FAR, claim("def untouched(): return 1", "other.py"))})
    ran = review()
    assert [each["status"] for each in ran.json["claims"]] == ["unchallenged"] * 2
    heard = json.dumps(panel.a.requests)
    assert "total / count" in heard
    assert not any(each in heard for each in (DESCRIPTION, TOKEN, "local_only", "unsaved"))
    assert TOKEN.encode() not in stored_bytes()
    assert (repo.git("for-each-ref"), repo.git("status", "--porcelain")) == before
    assert not writes(github)


def test_a_clone_without_the_commits_lends_no_tree_and_its_remote_names_the_repository(
    github, panel, tmp_path, monkeypatch
):
    clone = Repo(tmp_path / "clone")
    clone.commit({"pay.py": "".join(LINES)}, "Another history")
    clone.git("remote", "add", "origin", "git@127.0.0.1:me/fork.git")
    clone.git("remote", "add", "upstream", f"{github.url}/acme/shop.git")
    monkeypatch.chdir(clone.root)
    monkeypatch.delenv("GITHUB_REPOSITORY")
    panel.a.follow({"review": finds(FAR)})
    outcome = review().json
    assert [each["status"] for each in outcome["claims"]] == ["unsupported"]
    assert "only the diff" in " ".join(outcome["warnings"])


def test_a_thread_is_on_its_lines_or_else_on_a_changed_file(github, panel):
    span = claim("".join(CHANGED[5:7]), "pay.py", title="Two lines")
    across = claim("".join(CHANGED[7:37]), "pay.py", title="Across hunks")
    outside = claim("def untouched(): return 1", "other.py", title="Other file")
    assert post(panel, MEAN, REMOVED, span, FAR, across, outside).code == 1
    on_lines = [thread for thread in github.threads if "line" in thread]
    anchors = {(thread.get("start_line"), thread["line"], thread["side"]) for thread in on_lines}
    assert anchors == {(None, 5, "RIGHT"), (None, 40, "LEFT"), (6, 7, "RIGHT")}
    assert [thread["path"] for thread in github.threads if thread not in on_lines] == ["pay.py"] * 3


def test_a_contested_comment_shows_both_sides(github, panel):
    panel.a.follow({"review": finds(MEAN)})
    panel.b.follow({"cross": every("dispute", LINES[3], reason="The count is never zero.")})
    assert demur("review", "--pr", f"{github.url}/acme/shop/pull/7/files?w=1", "--post").code == 1
    (body,) = openings(github)
    assert "It fails on an empty list." in body
    assert "The count is never zero." in body


def test_an_apps_comments_are_its_own_and_not_those_of_a_user_of_that_name(github, panel):
    github.login = "some-app[bot]"
    post(panel, MEAN)
    shutil.rmtree(".demur")
    assert "nothing new" in review("--post").err
    shutil.rmtree(".demur")
    github.login = "some-app"
    assert post(panel).code == 0


@pytest.mark.parametrize("keeps_summary", [True, False])
def test_a_thread_whose_marker_was_edited_still_counts_and_hides_no_other(github, panel, keeps_summary):
    post(panel, MEAN, REMOVED | {"severity": "blocker"})
    github.threads[0]["comments"][0]["editor"] = "maintainer"
    github.comments = github.comments if keeps_summary else []
    for _ in range(2):
        shutil.rmtree(".demur")
        ran = post(panel)
        assert sorted(finding["severity"] for finding in ran.json["claims"]) == ["blocker", "major"]
    assert [len(thread["comments"]) for thread in github.threads] == [1, 1]


def test_a_thread_that_took_anothers_id_is_posted_again_under_a_new_one(github, panel):
    post(panel, MEAN)
    first, github.threads, github.comments = github.threads, [], []
    shutil.rmtree(".demur")
    post(panel, REMOVED)
    # This is what is left if the second of two runs at the same moment is cancelled.
    github.threads, github.comments = first + github.threads, []
    shutil.rmtree(".demur")
    assert [finding["id"] for finding in post(panel).json["claims"]] == ["C1", "C2"]
    assert [re.search(r"## (C\d)", body)[1] for body in openings(github)] == ["C1", "C2"]


def test_state_that_is_copied_from_another_pull_request_is_not_believed(github, panel, monkeypatch):
    post(panel)
    shutil.rmtree(".demur")
    monkeypatch.setattr("demur.forges.github.pull_request.Address.__str__", lambda _: "acme/shop#8")
    assert "not trusted" in " ".join(review().json["warnings"])
    assert len(panel.a.requests) == 2


def test_a_token_that_may_not_resolve_threads_still_closes_findings(github, repo, panel):
    post(panel, MEAN)
    github.may_resolve = False
    github.commits.append(repo.commit({"pay.py": "".join(CHANGED).replace("/ count", "/ (count or 1)")}))
    panel.a.follow({"recheck": every("fixed", "mean = total / (count or 1)")})
    ran = review("--post")
    assert (ran.code, "contents: write" in ran.err) == (0, True)
    assert [(len(thread["comments"]), thread["resolved"]) for thread in github.threads] == [(2, False)]


def test_text_from_a_seat_stays_text_and_fits(github, panel):
    words = "/close @octocat ![x](http://x.test/i.png) <img src=x> #12\n```suggestion\nboom\n```\n/merge\n"
    many = [claim(line, "pay.py", title=words, reason=words * 60) for line in LINES[9:34]]
    post(panel, MEAN | {"title": words, "reason": "/demur dismiss " + words * 2000}, *many)
    assert len(github.threads) == 26
    for body in (summary(github), *openings(github)):
        assert not re.search(r"(?m)^\s*/", body)
        text = re.sub(r" \[thread\]\(\S+\)", "", body.partition("\n")[2])
        blocks = MarkdownIt().parse(text)
        for token in (*blocks, *(child for block in blocks for child in block.children or ())):
            assert token.type not in ("html_block", "html_inline", "image", "link_open")
            assert token.info != "suggestion"
            assert token.type != "text" or not any(live in token.content for live in ("@", "//", "#12"))


def test_a_list_that_outgrows_the_summary_is_still_whole(github, panel, monkeypatch):
    noise = random.Random(1)
    many = [claim(line, "pay.py", title=noise.randbytes(140).hex()) for line in LINES[9:34]]
    monkeypatch.setattr("demur.features.review.pulls.posting._MOST_STATE", 3000)
    post(panel, *many)
    assert len(summary(github).partition("\n")[0]) <= 3000
    shutil.rmtree(".demur")
    panel.a.follow({})
    ran = review("--post")
    assert (len(ran.json["claims"]), len(github.threads), ran.json["coverage"]["since"]) == (25, 25, None)


def test_a_diff_that_is_too_large_is_read_by_file_and_the_review_says_what_was_not(
    github, repo, panel, home, monkeypatch
):
    odd = 'dir b/Á"x.py'
    repo.git("mv", "pay.py", "paid.py")
    github.commits.append(repo.commit({odd: "odd = 1 / 0\n", "logo.png": b"\x89PNG\0\0", "z.py": "z = 1\n"}))
    github.most_diff_lines, github.most_files, github.page_size = 5, 3, 2
    assert review().json["coverage"]["read"] == [odd, "paid.py", "z.py"]
    monkeypatch.chdir(home)
    ran = post(panel, claim("odd = 1 / 0", odd, severity="minor"))
    assert (ran.code, ran.json["coverage"]["read"]) == (3, [odd, "paid.py"])
    assert [each["path"] for each in github.threads] == [odd]
    assert all(words in summary(github) for words in ("incomplete", "logo.png", "(1 more)"))


def test_a_failed_seat_is_said_without_its_error_text(github, panel):
    panel.a.follow({"review": does("", stderr="private detail", exit=1)})
    assert review("--post").code == 3
    assert "Seat a failed" in summary(github)
    assert "private detail" not in summary(github)


def test_a_push_in_mid_read_is_read_again_and_a_later_one_does_not_move_the_review(github, repo, panel):
    second, third = repo.commit({"new.py": "second = 2\n"}), repo.commit({"new.py": "third = 3\n"})
    github.upset("GET", PULL, first=lambda: None)
    github.upset("GET", PULL, first=lambda: github.commits.append(second))
    github.upset("GET", "/user", first=lambda: github.commits.append(third))
    post(panel, MEAN)
    assert "second = 2" in panel.a.requests[0]["prompt"]
    assert github.threads[0]["commit_id"] == second


def test_a_finding_whose_thread_is_refused_is_in_the_summary(github, panel):
    for _ in range(2):
        github.upset("POST", "/pulls/7/comments", 422)
    assert "refused a thread" in post(panel, MEAN).err
    assert "It fails on an empty list." in summary(github)
    assert not github.threads


@pytest.mark.parametrize("status", [None, 502])
@pytest.mark.parametrize("ending", ["/issues/7/comments", "/pulls/7/comments"])
def test_a_lost_answer_leaves_one_comment(github, panel, status, ending):
    github.upset("POST", ending, status, stored=True)
    assert "posted the review" in post(panel, MEAN).err
    assert (len(writes(github)), len(github.comments), len(github.threads)) == (2, 1, 1)


def test_rate_limits_are_waited_out_unless_they_are_long(github, panel, monkeypatch):
    waits = []
    monkeypatch.setattr("demur.forges.http.time", SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr("demur.forges.github.client.time", SimpleNamespace(time=int))
    monkeypatch.setattr("demur.forges.github.client.PAUSE", 0)
    github.upset("GET", PULL, 403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 30})
    github.upset("POST", "/comments", 403, {"retry-after": 7})
    github.upset("POST", "/comments", 429)
    assert (post(panel).code, waits, len(github.comments)) == (0, [30, 7, 120], 1)
    github.upset("GET", PULL, 403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time())})
    assert "rate limit is used up" in review().err


@pytest.mark.parametrize(("claims", "status", "code"), [((), 403, 3), ((MEAN,), 500, 1)])
def test_a_failed_post_keeps_the_report_and_a_retry_calls_no_seat(github, panel, claims, status, code):
    for _ in range(1 + (status == 500)):
        github.upset("POST", "/issues/7/comments", status)
    ran = post(panel, *claims)
    assert (ran.code, ran.json["complete"], github.comments) == (code, True, [])
    assert "run the same command again" in ran.err
    assert demur("show", "latest", "--format", "json").json["case"] == ran.json["case"]
    review("--post")
    assert len(github.comments) == len(panel.a.requests) == 1


def test_no_request_goes_to_a_host_that_the_user_did_not_configure(github, repo, panel, monkeypatch):
    with GitHubServer(repo, github.base, github.commits[0]) as other:
        elsewhere = other.url.replace("127.0.0.1", "localhost")
        assert "--github-url" in demur("review", "--pr", f"{elsewhere}/acme/shop/pull/7").err
        github.upset("GET", PULL, 301, {"location": other.url + PULL})
        assert "another host" in review().err
        github.upset("GET", PULL, 301, {"location": "/repositories/1/pulls/7"})
        github.commits.append(repo.commit({"new.py": "second = 2\n"}))
        github.upset("GET", "/files", first=lambda: setattr(github, "url", other.url))
        github.most_diff_lines, github.page_size = 1, 1
        assert "another host" in review().err
        monkeypatch.delenv("GITHUB_REPOSITORY")
        repo.git("remote", "add", "origin", f"{elsewhere}/acme/shop")
        assert "no git remote" in review().err
        assert not other.requests
        assert review("--github-url", elsewhere).code == 0
        assert other.requests[0].path == f"/api/v3{PULL}"


@pytest.mark.parametrize(
    ("arguments", "token", "words"),
    [
        (["--post"], TOKEN, "Add --pr"),
        (["--pr", "7", "--post"], "", "GITHUB_TOKEN"),
        (["--pr", "7"], "wrong", "valid token"),
        (["--pr", "7"], "two\nlines", "no token has"),
        (["--pr", "8"], TOKEN, "404"),
        (["--pr", "seven"], TOKEN, "takes a number"),
        (["--pr", "7", "--staged"], TOKEN, "--pr chooses"),
        (["--pr", "7", "--post", "--background"], TOKEN, "only one"),
    ],
)
def test_bad_usage_calls_no_seat(github, panel, monkeypatch, arguments, token, words):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    ran = demur("review", *arguments)
    assert (ran.code, panel.a.requests) == (2, [])
    assert words in ran.err


def test_neither_a_dry_run_nor_a_waiting_case_is_posted(github, panel):
    assert review("--post", "--dry-run").code == 0
    assert demur("review", "--pr", "7", "--post", "--seat", "external", "--rounds", "0").code == 4
    assert not writes(github)


def test_python_posts_too(github, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    github.upset("POST", "/comments", 403)
    with pytest.raises(DemurError, match="pull-requests: write") as failure:
        library.review(pr=7, post=True)
    assert failure.value.review.verdict == "pass"
    assert library.review(pr=7, post=True).verdict == "pass"
    assert len(github.comments) == 1


def test_a_script_that_github_calls_binary_is_read_from_the_clone(github, repo, panel):
    github.commits.append(repo.commit({"run.sh": "launch missiles # \0\n"}))
    assert review().code == 0
    assert "launch missiles" in panel.a.requests[0]["prompt"]
