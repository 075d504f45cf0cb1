"""What every `Forge` must do, tested against each forge's local server."""

import pytest
from support.forges import SERVERS, acting_as, connect, serving

from demur.forges.forge import Anchor, AnchorRefusedError, ForgeError, Line
from demur.subjects.text.diff import parse_diff

LINES = [f"value_{n} = compute({n})\n" for n in range(1, 61)]
CHANGED = [*LINES[:4], "mean = total / count\n", *LINES[5:39], *LINES[40:]]
ADDED, REMOVED, UNCHANGED = Line(5, "new"), Line(40, "old"), Line(40, "new", 41)


@pytest.fixture(params=SERVERS)
def server(request, repo, monkeypatch):
    base = repo.commit({"pay.py": "".join(LINES), "other.py": "untouched = 1\n"})
    head = repo.commit({"pay.py": "".join(CHANGED)})
    with serving(request.param, repo, base, head, monkeypatch) as server:
        yield server


@pytest.fixture
def forge(server):
    return connect(server)


def start(forge, body="First", first=ADDED, last=ADDED):
    forge.start_thread(forge.fetch_change(), Anchor("pay.py", "pay.py", first, last), body)
    return forge.list_threads()[-1]


def test_the_change_is_read_with_its_commits(server, forge):
    change = forge.fetch_change()
    assert (change.base, change.head, list(change.skipped)) == (server.base, server.commits[0], [])
    assert [(file.path, file.added, file.removed) for file in parse_diff(change.diff)] == [("pay.py", 1, 2)]


def test_the_diff_between_two_commits_is_given_only_if_one_follows_the_other(server, forge, repo):
    first, second = server.commits[0], repo.commit({"new.py": "second = 2\n"})
    server.commits.append(second)
    assert [file.path for file in parse_diff(forge.fetch_diff(first, second))] == ["new.py"]
    assert forge.fetch_diff(second, second) == ""
    assert forge.fetch_diff(second, first) is None
    assert forge.fetch_diff("1" * 40, second) is None


def test_write_access_is_asked_of_the_forge(server, forge):
    server.writers.add("maintainer")
    assert forge.own_account() == "reviewer"
    assert [forge.can_write(name) for name in ("maintainer", "stranger", "")] == [True, False, False]


def test_a_comment_is_created_updated_in_place_and_deleted(forge):
    created = forge.create_comment("One")
    assert forge.list_comments() == [created]
    forge.update_comment(created, "Two")
    assert forge.list_comments() == [created._replace(body="Two")]
    assert (created.author, created.edited_by_other) == (forge.own_account(), False)
    for _ in range(2):
        forge.delete_comment(created)
    assert forge.list_comments() == []


def test_an_edit_by_someone_else_shows(server, forge):
    created = forge.create_comment("One")
    server.writers.add("maintainer")
    with acting_as(server, "maintainer") as other:
        other.update_comment(created, "Two")
    assert [(comment.author, comment.edited_by_other) for comment in forge.list_comments()] == [
        ("reviewer", True)
    ]


def test_the_longest_comment_is_known(forge):
    forge.create_comment("x" * forge.most_characters)
    with pytest.raises(ForgeError):
        forge.create_comment("x" * (forge.most_characters + 1))


@pytest.mark.parametrize(
    ("first", "last"),
    [(ADDED, ADDED), (REMOVED, REMOVED), (UNCHANGED, UNCHANGED), (Line(3, "new", 3), ADDED), (None, None)],
)
def test_a_thread_keeps_its_place(forge, first, last):
    thread = start(forge, "First", first, last)
    assert (thread.path, thread.resolved, thread.outdated) == ("pay.py", False, False)
    assert thread.line == (last and Line(last.number, last.side))
    assert [(comment.author, comment.body) for comment in thread.comments] == [("reviewer", "First")]
    assert forge.list_comments() == []


def test_a_line_outside_the_diff_is_refused(forge):
    with pytest.raises(AnchorRefusedError):
        start(forge, "First", Line(500, "new"), Line(500, "new"))
    assert forge.list_threads() == []


def test_everyones_threads_and_replies_are_listed_in_order_across_pages(server, forge):
    server.page_size = 1
    ours = start(forge)
    forge.create_comment("Summary")
    with acting_as(server, "stranger") as other:
        start(other, "Theirs")
        other.reply(ours, "Second")
        other.create_comment("Hello")
    forge.reply(ours, "Third")
    said = [
        [(comment.author, comment.body) for comment in thread.comments] for thread in forge.list_threads()
    ]
    assert said == [
        [("reviewer", "First"), ("stranger", "Second"), ("reviewer", "Third")],
        [("stranger", "Theirs")],
    ]
    assert [comment.body for comment in forge.list_comments()] == ["Summary", "Hello"]


def test_a_thread_is_resolved_and_opened_again(forge):
    thread = start(forge)
    for resolved in (True, True, False):
        forge.set_resolved(thread, resolved=resolved)
        assert forge.list_threads()[0].resolved is resolved


def test_a_reply_is_deleted_and_a_thread_goes_with_its_only_comment(forge):
    forge.reply(start(forge), "Second")
    (thread,) = forge.list_threads()
    for _ in range(2):
        forge.delete_from_thread(thread, thread.comments[1])
    assert [comment.body for comment in forge.list_threads()[0].comments] == ["First"]
    forge.delete_from_thread(thread, thread.comments[0])
    assert forge.list_threads() == []


def test_a_suggested_change_has_a_fence_of_its_own(forge):
    assert forge.suggestion_language(3).startswith("suggestion")
