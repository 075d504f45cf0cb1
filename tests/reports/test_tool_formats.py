"""SARIF and GitHub's annotations."""

import json
import re
from pathlib import Path
from typing import get_args
from urllib.parse import unquote

import pytest
from jsonschema import Draft4Validator
from support.command_line import demur
from support.manual import TOP
from support.offers import closed_trim
from support.outcomes import busy, claim, pending, place, review, saying

from demur.cases.outcome import Failure, Mark
from demur.cases.render import render
from demur.errors import DemurError
from demur.features.audit.models import Audit, Finding, Kind, ProjectAudit
from demur.features.audit.report import annotate_audit
from demur.features.channel.post.protocol.models import Post
from demur.features.counter_read.protocol import outcome as counter
from demur.features.debate.protocol import outcome as debate
from demur.features.review.fingerprints import fingerprints
from demur.features.review.protocol.outcome import Coverage
from demur.reports import sarif
from demur.subjects.text.subject import Skipped

SCHEMA = json.loads((TOP / "tests" / "fixtures/sarif/sarif-schema-2.1.0.json").read_text())
CLOSED = {"case": "1", "complete": True, "closed": True}


def checked(log):
    """Its one run, once it has met the schema and what code scanning requires besides."""
    Draft4Validator(SCHEMA).validate(log)
    (run,) = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    for rule in rules:
        assert all(
            0 < len(rule[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription", "help")
        )
    for result in run["results"]:
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        assert result["message"]["text"]
        assert re.fullmatch(r"(file://)?[\w./~%-]+", at(result)[0], re.ASCII)
    prints = [each["partialFingerprints"]["primaryLocationLineHash"] for each in run["results"]]
    assert len(set(prints)) == len(prints)
    return run


def run_of(outcome):
    return checked(json.loads(render(outcome, "sarif")))


def at(result):
    where = result["locations"][0]["physicalLocation"]
    return where["artifactLocation"]["uri"], where["region"]["startLine"]


def by_id(run):
    return {each.get("properties", {}).get("id"): each for each in run["results"]}


def test_a_review_gives_what_stands_and_both_sides_of_what_is_contested():
    results = by_id(run_of(busy()))
    levels = {name: each["level"] for name, each in results.items()}
    assert levels == {"C2": "error", None: "error", "C3": "warning", "C1": "note"}
    assert at(results["C2"]) == ("src/auth/throttle.py", 99)
    assert at(results["C1"]) == ("src/auth/throttle.py", 1), "a removed line's number points at other code"
    for form in (results["C3"]["message"]["text"], render(busy(), "github")):
        assert re.search("For:.*The reset job does not.*Against:.*The caller holds the lock", form, re.DOTALL)
    assert results["C3"]["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 12


def test_a_dismissed_finding_is_suppressed_and_not_annotated():
    marked = busy().with_marks([Mark(id="C2", mark="dismissed", reason="Meant.")])
    results = by_id(run_of(marked))
    assert results["C2"]["suppressions"][0]["justification"] == "Meant."
    assert results["C2"]["partialFingerprints"] == by_id(run_of(busy()))["C2"]["partialFingerprints"]
    assert results["C3"]["suppressions"] == []
    assert re.findall(r"finding (C\d)", render(marked, "github")) == ["C3", "C1"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"failures": (Failure(turn="t", seat="b", cause="x", reason="timed out"),)}, "timed out"),
        ({"coverage": Coverage(skipped=(Skipped(file="big.py", reason="too large"),))}, "big.py"),
        ({"claims": (claim(status="unsupported", place=None),)}, "quote of C1"),
        ({"waiting": (pending("me", "t"),), "closed": False}, "no answer yet from me"),
        ({}, "full report"),
    ],
)
def test_an_incomplete_case_never_looks_clean(fields, words):
    outcome = review("incomplete", complete=False, **fields)
    (invocation,) = run_of(outcome)["invocations"]
    assert invocation["executionSuccessful"] is False
    assert words in invocation["toolExecutionNotifications"][0]["message"]["text"]
    assert re.fullmatch(f"::error title=demur review is incomplete::.*{words}.*\n", render(outcome, "github"))


def test_a_pass_is_a_successful_run_with_the_same_rules():
    run = run_of(review())
    assert (run["results"], run["invocations"][0]["executionSuccessful"]) == ([], True)
    assert run["tool"] == run_of(busy())["tool"]


def test_a_fingerprint_survives_a_shift_and_new_words_and_tells_findings_apart():
    before = [claim("C1"), claim("C2", place=place(line=200)), claim("C3", quote="other()")]
    after = [
        claim("C1", "withdrawn", place=place(line=5)),
        claim("C2", quote="  other( )", place=place(line=130)),
        claim("C3", place=place(line=230)),
        claim("C4", "contested", "minor", title="Off by one", place=place(line=129)),
    ]
    old, new = fingerprints(before), fingerprints(after)
    assert [new["C4"], new["C3"], new["C2"]] == [old["C1"], old["C2"], old["C3"]]
    assert len({*new.values(), *fingerprints([claim(place=place("b.py"))]).values()}) == 5


@pytest.mark.parametrize("name", ["a b/c#d?.py", "c:/x,y.py", "100%25.py", "naïve/日本.py", "a\\b\n.py"])
def test_an_odd_path_comes_back_from_its_uri(name):
    assert unquote(at(run_of(review(claims=(claim(place=place(name)),)))["results"][0])[0]) == name


def test_a_message_makes_no_link_and_no_placeholder():
    title = r"[a](1) \[b\](https://example.invalid) {0} C:\x"
    text = run_of(review(claims=(claim(title=title),)))["results"][0]["message"]["text"]
    assert text.startswith(r"Major: \[a\](1) \\\[b\\\](https://example.invalid) {{0}} C:\x")


def test_no_text_becomes_a_workflow_command_or_a_property():
    hostile = "x,line=7::y\n::stop-commands::z\r::add-mask::z\u2028%0A::error::z ##[group]z \x1b[2J"
    outcome = saying(hostile)[0].model_copy(update={"complete": False})
    lines = render(outcome, "github").splitlines()
    assert len(lines) == 5
    for line in lines:
        fields, message = re.fullmatch(r"::(?:error|warning|notice) ([^:]*)::(.*)", line).groups()
        assert [each.split("=")[0] for each in fields.split(",")] in (
            ["title"],
            ["file", "line", "endLine", "title"],
        )
        assert "%250A::error" in message
        assert "##[" not in line
        assert line.isprintable()


def test_results_beyond_the_limit_are_the_least_grave_and_are_counted(monkeypatch):
    monkeypatch.setattr(sarif, "MOST_RESULTS", 2)
    run = run_of(busy())
    assert [each["level"] for each in run["results"]] == ["error", "error"]
    assert "2 more results" in str(run["invocations"])


def test_a_counter_reading_gives_its_objections_and_nothing_parked():
    objection = counter.Objection(
        id="O1", round=1, point="No lock.", quote="q", place=place(), if_right="Add."
    )
    held = counter.CounterRead(
        verdict="hold", objections=(objection,), parked=("Aside",), held_on="Aside", **CLOSED
    )
    run = run_of(held)
    assert [each["ruleId"] for each in run["results"]] == ["counter-read/decision", "counter-read/objection"]
    assert "Aside" not in str(run) + render(held, "github")


def test_a_debate_gives_its_dissent_and_demands_before_its_answer():
    turns = [
        debate.Speech(number=n, seat=s, move="open", text=t)
        for n, s, t in ((1, "a", "Yes."), (2, "b", "No."))
    ]
    outcome = debate.Debate(
        verdict="done",
        turns=turns,
        answer="Buy it.",
        dissent=(debate.Disagreement(seat="b", turn=2, text="No.", against="a", target=1),),
        unmet_demands=(debate.Demand(id="D1", seat="b", turn=2, text="A datasheet."),),
        **CLOSED,
    )
    assert re.search("Yes.*No.*datasheet.*Buy it", str(run_of(outcome)["results"]))


def test_a_post_says_what_its_seat_was_not_shown():
    post = Post(verdict="incomplete", complete=False, party="p", seat="s", thread="t", gaps=("No diff.",))
    assert "No diff." in str(run_of(post)["invocations"])


def test_a_trim_puts_each_proposal_at_its_line(repo):
    Path("CLAUDE.md").write_text("# Rules\n\nUse tabs.\nBe kind.\n")
    closed_trim({"action": "remove", "old": "Use tabs."})
    assert demur("show", "-o", "trim.SARIF").code == 0
    (result,) = checked(json.loads(Path("trim.SARIF").read_text()))["results"]
    assert at(result) == ("CLAUDE.md", 3)


def test_an_audit_names_files_from_the_working_folder():
    Path("one").mkdir()
    Path("one/CLAUDE.md").write_text("---\nname: [\n---\nText.\n")
    ran = demur("audit", "one", "absent", "--format", "sarif")
    run = checked(ran.json)
    assert (ran.code, at(run["results"][0])[0]) == (1, "one/CLAUDE.md")
    assert run["invocations"][0]["executionSuccessful"] is False
    assert "::warning file=one/CLAUDE.md,line=" in demur("audit", "one", "--format", "github").out


def test_every_kind_of_audit_finding_has_a_rule():
    findings = [Finding(project=".", kind=kind, file=".", message="m") for kind in get_args(Kind)]
    audit = Audit(findings=findings, projects=(ProjectAudit(project="."),))
    assert len(checked(sarif.log(annotate_audit(audit)))["results"]) == len(findings)


@pytest.mark.parametrize("form", ["sarif", "github"])
def test_what_is_no_outcome_is_refused(form):
    with pytest.raises(DemurError, match="Use text"):
        render(saying("x")[1], form)
    assert demur("list", "--format", form).code == 2
