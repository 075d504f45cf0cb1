"""A signed store that release 79a8cc3 wrote, with marks, a follow-up review and a trust entry.

Its seats were scripted, and its signing key is made up. test_formats.py has the older fixtures.
"""

import json
import os
import shutil
from hashlib import sha256
from pathlib import Path

import pytest
from support.command_line import demur as run
from support.seats import claim, finds
from test_formats import FIXTURES, LATER, holds

import demur
from demur.cases.reuse import is_signed_locally
from demur.cases.store.store import Store
from demur.config.load import load_config
from demur.features.review.followup.findings import thread_of
from demur.features.review.followup.threads import read_review
from demur.system.files import user_state_dir

FROZEN = FIXTURES / "marked-format-1"
OUTCOMES = json.loads((FROZEN / "outcomes.json").read_text())
CASES = {name: outcome["case"] for name, outcome in OUTCOMES.items()}
CASES |= {outcome["protocol"]: case for case, outcome in LATER.items() if outcome["protocol"] != "review"}
EXIT_CODES = dict.fromkeys(CASES, 0) | {"first review": 1, "follow-up review": 1}
WORDS = {
    "first review": "A refund can be paid twice",
    "follow-up review": "A refund can be paid twice",
    "counter-read": "A refund can be paid twice",
    "trim": "Be careful",
    "debate": "Record each refund",
}


@pytest.fixture(autouse=True)
def store(home):
    made = Store(Path(".demur"))
    made.create()
    for fixture in (FROZEN, FIXTURES / "later-format-1"):
        shutil.copytree(fixture / "cases", made.cases, dirs_exist_ok=True)
    shutil.copytree(FROZEN / "state", user_state_dir(), dirs_exist_ok=True)
    return made


@pytest.mark.parametrize("name", OUTCOMES)
def test_a_case_opens_whole_verifies_and_is_still_this_machines(store, name):
    case = CASES[name]
    assert holds(run("show", case, "--format", "json").json, OUTCOMES[name])
    assert demur.verify(case).problems == ()
    assert is_signed_locally(store.read(case)[0])


@pytest.mark.parametrize("form", ["text", "markdown", "json", "html"])
@pytest.mark.parametrize("name", CASES)
def test_a_case_and_its_transcript_render(name, form):
    for view, code in (([], EXIT_CODES[name]), (["--all"], EXIT_CODES[name]), (["--transcript"], 0)):
        ran = run("show", CASES[name], "--format", form, *view)
        assert (ran.code, CASES[name] in ran.out) == (code, True), ran.err
        assert WORDS.get(name, CASES[name]) in " ".join(ran.out.split())


@pytest.mark.parametrize("form", ["sarif", "github"])
@pytest.mark.parametrize("name", ["first review", "follow-up review"])
def test_a_review_renders_for_tools(name, form):
    ran = run("show", CASES[name], "--format", form)
    assert (ran.code, WORDS[name] in ran.out, "pay.py" in ran.out) == (1, True, True)


def test_merged_and_contested_claims_and_marks_keep_their_meaning():
    review = demur.show(CASES["first review"])
    assert [(sorted(finding.raised_by), finding.status) for finding in review.claims] == [
        (["a", "b"], "independent"),
        (["a"], "contested"),
    ]
    assert [mark.mark for mark in review.marks] == ["dismissed", "fixed"]
    assert [finding.title for finding in review.dismissed] == ["The card number is logged"]
    assert [(bug.file, bug.line) for bug in review.missed] == [("pay.py", 9)]


def test_the_follow_up_keeps_its_earlier_findings_and_the_dismissal():
    review = demur.show(CASES["follow-up review"])
    assert review.follows == CASES["first review"]
    assert {finding.fate for finding in review.earlier} == {"code_gone", "raised_again"}
    assert [finding.title for finding in review.dismissed] == ["The card number is logged"]


def test_the_cases_are_listed_and_counted():
    verdicts = {summary.case: summary.verdict for summary in demur.list_cases()}
    assert verdicts.items() >= {(outcome["case"], outcome["verdict"]) for outcome in OUTCOMES.values()}
    stats = demur.stats()
    assert (stats.cases, stats.left_out, stats.reviews_left_out) == (2, (), ())


def test_the_trust_entry_still_holds():
    def entry(folder):
        name = sha256(os.fsencode(f"{folder}\0{folder}/demur.toml")).hexdigest()
        return user_state_dir() / "trusted" / name

    shutil.copy(FROZEN / "demur.toml", "demur.toml")
    with pytest.raises(demur.DemurError, match="trust"):
        load_config(Path.cwd()).choose_seats(["a"])
    # An entry is named after the project's folder, so the frozen one is moved to this test's.
    entry("/tmp/project").rename(entry(Path.cwd().resolve()))
    assert list(load_config(Path.cwd()).choose_seats([])) == ["a", "b"]


def test_a_new_review_applies_the_releases_dismissal_and_keeps_its_open_findings(store, panel, monkeypatch):
    before = read_review(store, CASES["follow-up review"])
    # A thread is named after the project's folder, which was another one.
    monkeypatch.setattr("demur.features.review.api.find_thread", lambda *_: thread_of(before))
    (old,) = before.review.dismissed
    panel.a.follow({"review": finds(claim(old.quote, old.file, title=old.title, severity=old.severity))})
    review = demur.review(text=before.brief.subject.diff)
    assert [(finding.title, finding.mark.reason) for finding in review.dismissed] == [
        (old.title, old.mark.reason)
    ]
    carried = [(finding.id, finding.title) for finding in before.review.claims if finding.is_open]
    assert [(finding.id, finding.title) for finding in review.claims] == carried != []
    assert "cross" not in panel.b.kinds
    assert demur.mark(before.review.case, carried[0][0], "dismissed").dismissed
    assert carried[0][0] in [finding.id for finding in demur.show(review.case).dismissed]
