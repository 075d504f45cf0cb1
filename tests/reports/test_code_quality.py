"""GitLab's Code Quality report."""

import json

from support.outcomes import busy, claim, place, review

from demur.cases.outcome import Failure, Mark
from demur.cases.render import render


def issues(outcome):
    return json.loads(render(outcome, "codequality"))


def test_a_finding_has_the_fields_that_gitlab_reads():
    (issue,) = issues(review("fail", claims=(claim(),)))
    assert len(issue.pop("fingerprint")) == 32
    assert issue == {
        "description": "Major: One attempt too many is allowed",
        "check_name": "demur/review/finding",
        "severity": "major",
        "location": {"path": "src/auth/throttle.py", "lines": {"begin": 99, "end": 99}},
    }


def test_every_entry_has_a_line_and_a_fingerprint_of_its_own():
    found = issues(busy())
    assert {issue["severity"] for issue in found} == {"major", "minor", "info"}
    assert all(issue["location"]["lines"]["begin"] >= 1 for issue in found)
    assert len({issue["fingerprint"] for issue in found}) == len(found)


def test_a_fingerprint_outlasts_a_new_line_title_severity_and_id():
    moved = claim("C4", "confirmed", "blocker", title="Other words", place=place(line=7))
    first, later, other = (
        issues(review("fail", claims=(found,)))[0]["fingerprint"]
        for found in (claim(), moved, claim(quote="x"))
    )
    assert first == later != other


def test_the_list_is_empty_only_if_the_review_is_complete_and_nothing_is_open():
    dismissed = claim(mark=Mark(id="C1", mark="dismissed", reason="It is meant."))
    assert issues(review(dismissed=(dismissed,))) == []
    failure = Failure(seat="b", turn="review/b", cause="timeout", reason="No answer.")
    (issue,) = issues(review("incomplete", complete=False, failures=(failure,)))
    assert (issue["check_name"], "No answer." in issue["description"]) == ("demur/review/incomplete", True)


def test_a_title_is_one_line_without_control_characters():
    (issue,) = issues(review("fail", claims=(claim(title="One\n\x1b[2Jtwo"),)))
    assert issue["description"] == "Major: One \\x1b[2Jtwo"
