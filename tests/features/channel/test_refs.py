import json
import re

import pytest
from support.repos import Repo

from demur.features.channel import refs
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Refused

pytestmark = pytest.mark.integration


@pytest.fixture
def mailbox(repo):
    repo.commit({".gitignore": "collab/\n", "a.txt": "1\n2\n3\n4\n5\n"})
    return Mailbox.create(repo.root / "collab", ["builder", "reviewer"])


def post(mailbox, cited="", body="Please review.", *, thread="work", type="close", resolved=None):  # noqa: A002
    resolved = refs.resolve(mailbox, cited, body) if resolved is None else resolved
    return mailbox.post("builder", type, thread, body, refs=cited, resolved=resolved)


def branch(repo, name, *changes):
    repo.git("checkout", "-q", "-b", name)
    tips = [repo.commit(change) for change in changes or [{f"{name}.txt": name}]]
    repo.git("checkout", "-q", "main")
    return tips[-1]


def advance(repo, name):
    repo.git("checkout", "-q", name)
    tip = repo.commit({"later.txt": "later"})
    repo.git("checkout", "-q", "main")
    return tip


def said(mailbox, entry):
    return refs.remarks(mailbox, [entry]).get(entry.number, [])


def with_project(mailbox, project):
    path = mailbox.root / "debate.json"
    config = {key: value for key, value in json.loads(path.read_text()).items() if key != "project"}
    path.write_text(json.dumps(config | ({"project": str(project)} if project else {})))
    return Mailbox.find(mailbox.root)


def test_branches_tags_and_commits_are_resolved_in_the_refs_and_the_body(repo, mailbox):
    base, fix, other = repo.git("rev-parse", "HEAD"), branch(repo, "fix"), branch(repo, "feat/login")
    repo.git("tag", "-a", "v1.0", "-m", "Release")
    repo.git("branch", "docs")
    found = refs.resolve(
        mailbox, f"fix@{fix[:7]}, v1.0 | plan.md", f"See {base[:9]} and the docs. Next: feat/login."
    )
    assert [(item["kind"], item["name"], item["commit"], item["in_refs"]) for item in found] == [
        ("branch", "fix", fix, True),
        ("tag", "v1.0", base, True),
        ("commit", "", base, False),
        ("branch", "feat/login", other, False),
    ]


@pytest.mark.parametrize(
    "body", ["`docs` is ready", "The docs branch waits.", "Branch 'docs'.", "I will merge docs."]
)
def test_a_plain_word_is_a_branch_where_the_body_says_so(repo, mailbox, body):
    repo.git("branch", "docs")
    assert [item["name"] for item in refs.resolve(mailbox, "", body)] == ["docs"]


def test_a_project_refuses_a_foreign_commit_unless_forced(repo, mailbox):
    bound = with_project(mailbox, repo.root)
    with pytest.raises(Refused, match="'abcdef1', which is not a commit"):
        refs.resolve(bound, "fix@abcdef1", "x")
    assert refs.resolve(bound, "fix@abcdef", "See fix@abcdef1.") == []
    assert refs.resolve(bound, "fix@abcdef1", "x", force=True)[0]["commit"] == "abcdef1"
    loose = with_project(mailbox, None)
    assert said(loose, post(loose, "fix@abcdef1")) == ["commit abcdef1 is not a commit in this repository"]


def test_verify_refs_demands_a_citation_of_that_repository(repo, mailbox, tmp_path):
    cited = f"main@{repo.git('rev-parse', 'HEAD')}"
    assert refs.resolve(mailbox, cited, "x", repo.root)
    for text, place, why in [
        ("main", repo.root, "no name@sha"),
        (cited, Repo(tmp_path / "other").root, "not a commit"),
        (cited, tmp_path / "absent", "could not be checked"),
    ]:
        with pytest.raises(Refused, match=why):
            refs.resolve(mailbox, text, "x", place)


def test_many_names_cost_no_more_git_than_one_and_none_is_an_argument(repo, mailbox, monkeypatch, tmp_path):
    tip = branch(repo, "topic-0")
    for number in range(1, 40):
        repo.git("branch", f"topic-{number}", tip)
    repo.commit()
    calls = []
    for count in (1, 40):
        monkeypatch.setenv("GIT_TRACE", str(trace := tmp_path / f"trace-{count}"))
        entry = post(
            mailbox, " ".join(f"topic-{number}@{tip}" for number in range(count)), "--topic-x `--all`"
        )
        text = refs.briefing(mailbox, [entry])
        calls.append(trace.read_text().count("built-in"))
        assert "topic" not in trace.read_text()
    assert calls[0] == calls[1] > 0
    assert text.count("branch topic-") == refs.MOST_LINES
    assert "10 more are not listed" in text


def test_what_has_not_changed_gets_no_remark(repo, mailbox):
    tip = branch(repo, "fix")
    repo.git("branch", "just-begun")
    entry = post(mailbox, f"fix@{tip} just-begun", f"Based on `main`, at {repo.git('rev-parse', 'HEAD')}.")
    repo.commit({"b.txt": "b"})
    assert refs.remarks(mailbox, [entry]) == {}
    assert refs.list_changes(mailbox, [entry]) == []
    text = refs.briefing(mailbox, [entry])
    assert f"branch fix is at {tip[:8]}; is not merged into main" in text
    assert re.search(r"\d{4}-\d\d-\d\dT[\d:]{8}\+00:00", text)


@pytest.mark.parametrize("resolved", [None, []], ids=["ours", "debate's"])
def test_a_branch_is_followed_as_it_moves_is_merged_and_is_deleted(repo, mailbox, resolved):
    old = branch(repo, "fix")
    entry = post(mailbox, f"fix@{old[:7]}", resolved=resolved)
    assert said(mailbox, entry) == []
    new = advance(repo, "fix")
    assert said(mailbox, entry) == [
        f"branch fix has moved from {old[:8]} to {new[:8]}; is not merged into main"
    ]
    assert refs.branch_in_question(mailbox, [entry]) == new
    repo.git("merge", "-q", "--no-ff", "fix")
    assert said(mailbox, entry)[0].endswith("; is merged into main")
    repo.git("branch", "-d", "fix")
    assert re.fullmatch(
        f"branch fix has been deleted.*; its commit {old[:8]} is merged into main", *said(mailbox, entry)
    )
    assert refs.branch_in_question(mailbox, [entry]) == old


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([("merge", "--squash", "fix"), ("commit", "-m", "Squash")], "is merged into main by squash"),
        ([("cherry-pick", "fix~1", "fix")], "is merged into main by rebase"),
        ([("cherry-pick", "fix~1")], "is not merged into main"),
    ],
)
def test_a_squash_or_a_rebase_counts_as_a_merge_only_when_whole(repo, mailbox, steps, verdict):
    branch(repo, "fix", {"a.txt": "1\n2\n3\n4\nfive\n"}, {"b.bin": b"\0\xff", "c.txt": b"caf\xe9\r\n"})
    entry = post(mailbox, "fix")
    repo.commit({"a.txt": "0\n1\n2\nthree\n4\n5\n"})
    for step in steps:
        repo.git(*step)
    repo.commit({"d.txt": "d"})
    repo.git("branch", "-D", "fix")
    assert said(mailbox, entry)[0].endswith(verdict)


def test_a_merge_on_the_forge_is_seen_before_the_local_branch_has_it(repo, mailbox):
    tip = branch(repo, "fix")
    repo.git("update-ref", "refs/remotes/origin/release", "main")
    repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release")
    repo.git("branch", "release")
    entry = post(mailbox, "fix")
    repo.git("update-ref", "refs/remotes/origin/release", tip)
    assert said(mailbox, entry) == [f"branch fix is at {tip[:8]}; is merged into origin/release"]


def test_a_file_cited_at_a_commit_is_no_deleted_branch(repo, mailbox):
    tip = branch(repo, "fix")
    assert said(mailbox, post(mailbox, f"a.txt@{tip} HEAD@{tip}", resolved=[])) == []


def test_a_branch_named_in_passing_in_an_earlier_thread_reaches_the_briefing(repo, mailbox):
    gone, _, tip = branch(repo, "retry-logic"), branch(repo, "still-open"), branch(repo, "algebra")
    post(
        mailbox, body="Will merge retry-logic once the owner confirms; still-open can wait.", thread="earlier"
    )
    post(mailbox, f"algebra@{tip}", type="review-request")
    repo.git("merge", "-q", "retry-logic")
    repo.git("branch", "-d", "retry-logic")
    line = f"branch retry-logic has been deleted; its commit {gone[:8]} is merged into main (named in MSG-1)"
    assert refs.list_changes(mailbox, mailbox.thread()) == [line]
    text = refs.briefing(mailbox, mailbox.thread())
    assert line in text
    assert "branch algebra is at" in text
    assert "still-open" not in text


def test_the_latest_refs_are_in_question_and_a_move_already_reported_is_no_news(repo, mailbox):
    branch(repo, "first"), branch(repo, "fix"), branch(repo, "in-passing")
    entries = [post(mailbox, "first"), post(mailbox, "fix")]
    tip = advance(repo, "fix")
    entries += [post(mailbox, "fix against main"), post(mailbox, "plan.md", "See in-passing.")]
    assert refs.branch_in_question(mailbox, entries) == tip
    assert refs.branch_in_question(mailbox, entries[-1:]) is None
    assert refs.list_changes(mailbox, entries) == []


@pytest.mark.parametrize("project", [None, "moved-away"])
def test_without_a_repository_the_reader_is_told_that_nothing_was_checked(tmp_path, project):
    mailbox = with_project(
        Mailbox.create(tmp_path / "collab", ["builder", "reviewer"]), project and tmp_path / project
    )
    assert refs.resolve(mailbox, "fix", "See feat/x.") == []
    entry = post(mailbox, "fix@abcdef1", resolved=[]) if not project else post(mailbox, "fix")
    assert "nothing was checked" in refs.briefing(mailbox, [entry])
    assert project or "nothing was checked" in said(mailbox, entry)[0]
    assert (refs.list_changes(mailbox, [entry]), refs.branch_in_question(mailbox, [entry])) == ([], None)
