"""What is particular to GitLab. test_contract.py has what it shares with other forges."""

import re

import pytest
from markdown_it import MarkdownIt
from support.command_line import demur, stored_bytes
from support.forges import acting_as, connect, serving
from support.gitlab_server import TOKEN, GitLabServer
from support.seats import claim, finds

from demur.errors import DemurError
from demur.forges.forge import Anchor, ForgeError, Line, NoAnswerError
from demur.subjects.text.diff import parse_diff

BUG = "mean = total / count\n"
ON_BUG = Anchor("pay.py", "pay.py", Line(2, "new"), Line(2, "new"))
COMMANDS = "/merge\n/APPROVE\n/label ~ready\n/clo\rse\n```\n/merge\n```\n/shrug"


@pytest.fixture
def server(repo, monkeypatch):
    files = {"pay.py": "count = 1\n", "old.py": "same = 1\n" * 9, "gone.py": "x = 1\n", "run.sh": "true\n"}
    base = repo.commit(files)
    head = repo.commit({"pay.py": f"count = 1\n{BUG}"})
    monkeypatch.setattr("demur.forges.http.PAUSE", 0)
    with serving("gitlab", repo, base, head, monkeypatch) as server:
        yield server


@pytest.fixture
def forge(server):
    return connect(server)


def push_every_kind_of_change(server, repo):
    repo.git("mv", "old.py", 'new "né".py')
    repo.git("rm", "gone.py")
    (repo.root / "run.sh").chmod(0o755)
    files = {"logo.png": b"\x89PNG\0\1", "empty.py": "", "a b.py": "no = 'newline'", "dos.py": "a\r\nb\r\n"}
    server.commits.append(repo.commit(files))


def summarise(diff):
    return sorted(
        (file.path, file.old_path, file.status, file.binary, file.added, file.removed)
        for file in parse_diff(diff)
    )


def test_the_diff_is_the_one_that_git_makes(server, forge, repo):
    push_every_kind_of_change(server, repo)
    server.page_size = 2
    change = forge.fetch_change()
    assert summarise(change.diff) == summarise(repo.git("diff", "-M", server.base, "HEAD") + "\n")
    assert (len(summarise(change.diff)), list(change.skipped)) == (8, [])


@pytest.mark.parametrize("says_what_is_cut", [True, False])
def test_a_patch_that_gitlab_leaves_out_is_not_taken_for_an_empty_file(server, forge, repo, says_what_is_cut):
    server.commits.append(repo.commit({"big.py": "value = 1\n" * 50}))
    server.most_patch_bytes, server.says_what_is_cut = 200, says_what_is_cut
    change = forge.fetch_change()
    assert [(skip.file, skip.harmless) for skip in change.skipped] == [("big.py", False)]
    assert [file.path for file in parse_diff(change.diff)] == ["pay.py"]
    assert forge.fetch_diff(*server.commits) is None


def test_files_beyond_gitlabs_limit_are_not_read(server, forge, repo):
    push_every_kind_of_change(server, repo)
    server.most_files = 3
    assert [(skip.file, skip.harmless) for skip in forge.fetch_change().skipped] == [("(more files)", False)]
    assert forge.fetch_diff(*server.commits) is None


def test_the_change_is_read_again_after_a_push_in_between(server, forge, repo):
    server.upset("GET", "/diffs", first=lambda: server.commits.append(repo.commit({"late.py": "late = 1\n"})))
    change = forge.fetch_change()
    assert (change.head, "late = 1" in change.diff) == (server.commits[1], True)


def test_a_diff_that_is_being_prepared_is_waited_for(server, forge):
    server.is_prepared = False
    with pytest.raises(ForgeError, match="no diff for it yet"):
        forge.fetch_change()
    server.upset("GET", "/7", first=lambda: None)
    server.upset("GET", "/7", first=lambda: setattr(server, "is_prepared", True))
    assert BUG in forge.fetch_change().diff


def test_a_thread_names_both_the_merge_base_and_a_target_that_has_moved_on(server, forge, repo):
    repo.git("checkout", "--detach", server.base)
    server.base = repo.commit({"later.py": "later = 1\n"})
    forge.start_thread(forge.fetch_change(), ON_BUG, "First")
    (note,) = server.notes
    assert note["position"]["base_sha"] != note["position"]["start_sha"] == server.base


def test_a_thread_on_several_lines_of_a_new_file_is_outdated_when_they_change(server, forge, repo):
    server.commits.append(repo.commit({"new.py": "one = 1\ntwo = 2\n"}))
    forge.start_thread(forge.fetch_change(), Anchor("new.py", "new.py", Line(1, "new"), Line(2, "new")), "A")
    server.commits.append(repo.commit({"new.py": "three = 3\n"}))
    assert [(thread.line, thread.outdated) for thread in forge.list_threads()] == [(Line(2, "new"), True)]


@pytest.mark.parametrize(
    ("user", "member", "can_write"),
    [
        ({}, {"access_level": 30}, True),
        ({}, {"access_level": 50}, True),
        ({}, {"access_level": 20}, False),
        ({"bot": True}, {"access_level": 40}, False),
        ({"state": "blocked"}, {"access_level": 40}, False),
        ({}, {"access_level": 40, "membership_state": "awaiting"}, False),
    ],
)
def test_only_an_active_person_who_is_at_least_a_developer_can_write(server, forge, user, member, can_write):
    server.users["some.one"], server.members["some.one"] = user, member
    assert forge.can_write("some.one") is can_write


def test_a_comment_that_got_a_reply_is_still_a_comment(server, forge):
    created = forge.create_comment("Summary")
    server.notes[0]["type"] = "DiscussionNote"
    with acting_as(server, "stranger") as other:
        other.reply(other.list_threads()[0], "Thanks")
    assert forge.list_comments() == [created]


def test_system_notes_and_internal_notes_are_not_listed(server, forge):
    forge.start_thread(forge.fetch_change(), ON_BUG, "First")
    server.add_note("changed this line in version 2", system=True, discussion=server.notes[0]["discussion"])
    server.add_note("For members only", internal=True, type="DiscussionNote")
    assert [[comment.body for comment in thread.comments] for thread in forge.list_threads()] == [["First"]]
    assert forge.list_comments() == []


def test_no_write_can_run_a_quick_action(server, forge):
    forge.update_comment(forge.create_comment(COMMANDS), f"Again\n{COMMANDS}")
    forge.start_thread(forge.fetch_change(), ON_BUG, COMMANDS)
    forge.reply(forge.list_threads()[0], COMMANDS)
    assert (server.quick_actions, [note["body"].count("\\/") for note in server.notes]) == ([], [6, 6, 6])
    server.add_note(COMMANDS)
    assert len(server.quick_actions) == 6


def test_code_that_only_starts_with_a_slash_is_posted_as_it_is(forge):
    body = "```suggestion:-0+0\n// why\n/* why */\n/usr/bin/true\n/2 + 1\n```"
    forge.create_comment(body)
    assert forge.list_comments()[0].body == body


def test_a_suggestion_reaches_back_no_further_than_gitlab_applies_it(forge):
    languages = [forge.suggestion_language(lines) for lines in (1, 101, 102)]
    assert languages == ["suggestion:-0+0", "suggestion:-100+0", "text"]


@pytest.mark.integration
def test_a_models_text_is_no_quick_action_mention_or_suggestion(server, repo, panel):
    words = f'@all @acme/web !12 #3 %"v1"\n\n{COMMANDS}\n```suggestion:-0+0\nevil()\n```\n>>>\n/merge'
    server.commits.append(repo.commit({"notes.md": words}))
    found = claim(BUG, "pay.py", title="/merge @all", reason=words), claim(words[-40:], "notes.md")
    panel.a.follow({"review": finds(*found)})
    ran = demur("review", "--pr", server.reference, "--post", "--seat", "a", "--rounds", "0")
    assert (ran.code, len(server.notes), server.quick_actions) == (1, 3, [])
    tokens = [token for note in server.notes for token in MarkdownIt().parse(note["body"])]
    prose = " ".join(part.content for token in tokens for part in token.children or () if part.type == "text")
    assert "evil" in " ".join(note["body"] for note in server.notes)
    assert not re.search(r'@\w|[!#]\d|%"', prose)
    assert {token.info for token in tokens if token.type == "fence"} == {"text"}
    assert TOKEN.encode() not in stored_bytes()


def test_a_write_whose_answer_is_lost_is_not_sent_again_but_a_read_is(server, forge):
    server.upset("POST", "/notes", 502, stored=True)
    with pytest.raises(NoAnswerError):
        forge.create_comment("One")
    server.upset("POST", "/graphql")
    assert [comment.body for comment in forge.list_comments()] == ["One"]


def test_a_short_rate_limit_is_waited_for_and_a_long_one_is_reported(server, forge):
    server.upset("POST", "/notes", 429, {"retry-after": "0"})
    forge.create_comment("One")
    server.upset("POST", "/notes", 429, {"retry-after": "600"})
    with pytest.raises(ForgeError, match="Wait 10 min"):
        forge.create_comment("Two")
    assert len(server.notes) == 1


def test_the_token_does_not_follow_a_redirect_to_another_server(server, forge, repo):
    with GitLabServer(repo, server.base, server.commits[0]) as other:
        server.upset("GET", "/user", 302, {"location": f"{other.url}/api/v4/user"})
        with pytest.raises(ForgeError, match="another host"):
            forge.own_account()
    assert other.requests == []


def test_a_public_project_is_read_without_a_token_and_a_wrong_token_is_named(server, monkeypatch):
    monkeypatch.delenv("GITLAB_TOKEN")
    assert BUG in connect(server).fetch_change().diff
    monkeypatch.setenv("GITLAB_TOKEN", "expired")
    with pytest.raises(ForgeError, match=r"401 Unauthorized.*Set GITLAB_TOKEN"):
        connect(server).fetch_change()


def test_comments_that_cannot_be_seen_are_an_error_and_not_an_empty_list(server):
    server.reference = server.reference.replace("shop", "moved")
    with pytest.raises(ForgeError, match="shows no merge request"):
        connect(server).list_threads()


def test_the_certificate_setting_applies(server, monkeypatch, tmp_path):
    server.reference = server.reference.replace("http:", "https:")
    monkeypatch.setenv("GITLAB_HOST", server.url.replace("http:", "https:"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(DemurError, match="SSL_CERT_FILE"):
        connect(server).own_account()
