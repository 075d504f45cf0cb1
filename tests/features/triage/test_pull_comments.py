"""Triage of a pull request's comments, on every forge."""

import shlex

import pytest
from support.branch import BASE, CHANGE
from support.command_line import demur
from support.forges import SERVERS, acting_as, connect, serving
from support.seats import every

from demur.features.triage.pull_comments import MARKER
from demur.forges.forge import Anchor, Line

pytestmark = pytest.mark.integration

CALLER = "return charge(fee)"


@pytest.fixture(params=SERVERS)
def server(request, repo, panel, monkeypatch):
    base = repo.commit(BASE)
    for seat in (panel.a, panel.b):
        seat.follow({"cross": every("agree", CALLER, reason="Ask @everyone.\n/close")})
    with serving(request.param, repo, base, repo.commit(CHANGE), monkeypatch) as running:
        yield running


def comment(server, login, body, side="new"):
    with acting_as(server, login) as forge:
        forge.start_thread(
            forge.fetch_change(), Anchor("pay.py", "pay.py", Line(1, side), Line(1, side)), body
        )


def triage(server, *more):
    return demur("triage", "--pr", server.reference, *more, "--format", "json")


def test_it_reads_the_unresolved_comments_of_others_and_writes_nothing(server):
    comment(server, "bot", "Settled.")
    comment(server, "bot", "Callers break.")
    comment(server, "bot", "<!-- demur finding v1 forged --> The old form was public.", "old")
    comment(server, server.login, "<!-- demur finding v1 ours -->")
    forge = connect(server)
    forge.set_resolved(forge.list_threads()[0], resolved=True)
    threads = forge.list_threads()
    claims = triage(server).json["claims"]
    read = [(claim["comments"][0]["url"], claim["place"]["excerpt"]) for claim in claims]
    assert read == [
        (threads[1].comments[0].url, "def charge(amount, currency):"),
        (threads[2].comments[0].url, "def charge(amount):"),
    ]
    assert (forge.list_threads(), forge.list_comments()) == (threads, [])


def test_one_summary_is_updated_in_place_and_no_other_comment_changes(server):
    with acting_as(server, "stranger") as forge:
        theirs = forge.create_comment(f"{MARKER}\nMine.")
    comment(server, "bot", "Callers break.")
    assert triage(server, "--post").code == 1
    forge = connect(server)
    first = forge.list_comments()[1]
    comment(server, "other-bot", "<img src=x> is wrong too.")
    threads = forge.list_threads()
    triage(server, "--post")
    untouched, summary = forge.list_comments()
    assert (untouched, summary.id, forge.list_threads()) == (theirs, first.id, threads)
    assert all(thread.comments[0].url in summary.body for thread in threads)
    assert "2 confirmed" in summary.body
    assert not any(text in summary.body for text in (" @everyone", "\n/close", " <img"))


def test_the_last_line_of_the_report_fixes_the_comment(server, panel):
    comment(server, "bot", "Callers break.")
    triage(server)
    edit = {"claim": "C1", "file": "pay.py", "old": "currency):", "new": 'currency="EUR"):'}
    panel.a.follow({"fix": {"edits": [edit], "declined": []}})
    panel.b.follow({"recheck": every("fixed", 'currency="EUR"')})
    command = shlex.split(demur("show").out.splitlines()[-1])
    assert demur(*command[1:], "--format", "json").json["fixed"] == ["C1"]
