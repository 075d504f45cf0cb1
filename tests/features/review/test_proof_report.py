"""Proofs in every report, and `demur apply` for their tests."""

import json
import re

import pytest
from support.command_line import demur
from support.outcomes import claim, position, review

from demur.cases.render import render
from demur.cases.reuse import signed
from demur.cases.store.entries import Closed, Opened
from demur.cases.store.store import Store
from demur.features.hosts.gate.handover import write_handover
from demur.features.review import finding_report
from demur.features.review.protocol.outcome import Followed, Proof, Rerun
from demur.features.review.pulls import comments
from demur.mcp import pages

FORMATS = ("text", "markdown", "html", "sarif", "github", "post", "brief", "handover")
TEST = "def test_it():\n    assert fourthattempt\n"


def proof(result="reproduced", **more):
    fields = {"file": "tests/test_it.py", "content": TEST, "output": "onefailed", "seat": "a"}
    return Proof(result=result, command=("runtests", "a b"), **fields | more)


def earlier(result, **more):
    about = {"case": "20260228-0000", "id": "C1", "title": "Oldfault", "severity": "major", "file": "a.py"}
    rerun = Rerun(result=result, output="failedagain", **more)
    fate = "not_raised" if result == "inconclusive" else result
    found = Followed(**about, line=1, fate=fate, proof=proof(), rerun=rerun)
    return review(earlier=(found,), follows=found.case).judged(answered=True)


def drawn(outcome, kind):
    if kind == "post":
        return comments.write_summary(outcome, "0" * 40, (), {}, 65_536)
    if kind == "brief":
        return "".join(pages.pieces(outcome))
    if kind == "handover":
        return write_handover(sorted(outcome.claims, key=finding_report.rank), outcome)
    # The page holds each finding a second time, for its Copy button.
    return re.sub(r' data-text="[^"]*"', "", render(outcome, kind))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("status", ["unchallenged", "contested"])
def test_a_reproduced_finding_comes_before_a_graver_one_with_its_test_command_and_output(kind, status):
    doubts = [position("b", "dispute", "It is meant.")] * (status == "contested")
    proved = claim("C2", status, "major", doubts, title="Shown", proof=proof())
    text = drawn(review("fail", claims=(claim("C1", severity="blocker", title="Argued"), proved)), kind)
    assert text.index("Shown") < text.index("Argued")
    assert [text.count(word) for word in ("fourthattempt", "runtests", "onefailed")] == [1, 1, 1]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_failed_attempt_gives_its_cause_and_refutes_nothing(kind):
    tried = (
        claim("C1", proof=proof("inconclusive", cause="outoftime")),
        claim("C2", proof=proof("not_reproduced")),
    )
    text = drawn(review("fail", claims=tried), kind)
    assert "outoftime" in text
    assert " ".join(text.split()).count("does not refute") == 2


@pytest.mark.parametrize("kind", [kind for kind in FORMATS if kind not in ("handover", "post")])
def test_an_earlier_finding_whose_test_still_fails_is_shown_with_the_new_output(kind):
    text = drawn(earlier("still_there"), kind)
    assert all(words in text for words in ("Oldfault", "still fails", "fourthattempt", "failedagain"))


def test_the_headline_says_what_the_rerun_showed():
    assert drawn(earlier("still_there"), "brief").startswith("\n# FAIL: 1 earlier finding still failing")
    fixed = drawn(earlier("fixed"), "brief")
    assert "PASS: no findings (1 fixed)" in fixed
    assert "Fixed: its test now passes." in fixed
    unsure = drawn(earlier("inconclusive", cause="it timed out"), "brief")
    assert "incomplete: 1 inconclusive rerun" in unsure
    assert "(it timed out)" in unsure
    assert "Fixed" not in unsure


@pytest.mark.parametrize("kind", FORMATS)
def test_a_test_and_its_output_stay_text(kind):
    odd = "\x1b[2J\n::error::x\n```\n<script>alert(1)</script>"
    text = drawn(review("fail", claims=(claim(proof=proof(content=odd, output=odd, file=odd)),)), kind)
    assert "\x1b" not in text
    assert "\n::error::x" not in text
    assert kind != "html" or "<script>alert" not in text


def test_a_posted_output_keeps_its_end_and_names_no_home_folder():
    output = "x" * 100_000 + "\n/home/someone/.venv/a.py: onefailed"
    text = drawn(review("fail", claims=(claim(proof=proof(output=output)),)), "post")
    assert "~/.venv/a.py: onefailed" in text
    assert len(text) < 10_000


def closed(repo, *proofs):
    claims = tuple(claim(f"C{number}", proof=each) for number, each in enumerate(proofs, 1))
    store = Store.locate(repo.root, None)
    with store.open(store.new_case()) as record:
        terms = {"subject": {"snapshot": {"root": str(repo.root)}}}
        opened = Opened(case=record.case, protocol="review", version=1, title="t", brief=terms, seats={})
        outcome = review("fail", claims=claims, case=record.case)
        record.append(signed(opened), Closed(outcome=outcome.model_dump(mode="json")))


def test_apply_adds_each_reproduced_test_once_and_says_who_wrote_it(repo):
    closed(repo, proof(), proof(file="b.py"), proof("not_reproduced", file="c.py"))
    assert "Would add" in demur("apply", "latest", "--dry-run").out
    assert not (repo.root / "tests").exists()
    said = " ".join(demur("apply", "latest", "c1").out.split())
    assert "A model wrote this code, and from now on it runs outside the sandbox" in said
    assert (repo.root / "tests/test_it.py").read_text() == TEST
    rest = json.loads(demur("apply", "latest", "--format", "json").out)
    assert (rest["applied"], rest["already"], rest["files"]) == (["C2"], ["C1"], ["b.py"])
    assert "C3 is not reproduced" in demur("apply", "latest", "C3").err
    assert not (repo.root / "c.py").exists()


@pytest.mark.parametrize(
    ("file", "cause"),
    [("mine.py", "exists"), ("../out.py", "out of the project"), ("tests/test_it.py", "both")],
)
def test_apply_writes_nothing_over_a_file_or_outside_the_project(repo, file, cause):
    repo.write({"mine.py": "mine\n"})
    closed(repo, proof(), proof(file=file))
    assert cause in " ".join(demur("apply", "latest").err.split())
    assert (repo.root / "mine.py").read_text() == "mine\n"
    assert not (repo.root / "tests").exists()
    assert not (repo.root.parent / "out.py").exists()


@pytest.mark.parametrize("kind", ["text", "html", "post"])
@pytest.mark.parametrize(("result", "said"), [("reproduced", False), ("not_reproduced", True)])
def test_a_debate_is_not_called_theater_beside_a_reproduced_finding(kind, result, said):
    outcome = review(
        claims=(claim("C1").model_copy(update={"proof": proof(result)}),), theater=True, rounds=1
    )
    assert (" shows little." in " ".join(drawn(outcome, kind).split())) == said
