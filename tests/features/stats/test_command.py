"""`demur stats` on cases that were really run. The arithmetic is tested in test_stats.py."""

import json
from pathlib import Path

from support.command_line import demur
from support.plans import FIX, PLAN, objects
from support.seats import claim, every, finds


def test_an_objection_counts_once_its_case_closes_and_follows_a_mark(panel):
    def figures():
        return demur("stats", "--format", "json").json

    Path("plan.md").write_text(PLAN)
    panel.a.follow({"counter_read": objects("close_with_change")})
    assert demur("counter-read", "plan.md", "--seat", "a").code == 4
    assert [each["why"] for each in figures()["left_out"]] == ["waiting"]

    Path("plan.md").write_text(PLAN + FIX)
    reply = json.dumps({"action": "accept", "reason": "I added a backup step."})
    assert demur("answer", "latest", "--seat", "external", "-", stdin=reply).code == 0
    (reader,) = figures()["objection_yield"]["by_reader"]
    assert [reader[name] for name in ("reader", "sent", "changed", "parked")] == ["a", 1, 1, 1]

    assert demur("mark", "latest", "O1", "unchanged").code == 0
    assert "0 of 1 objection sent changed the outcome" in demur("stats").out


def test_a_review_its_follow_up_and_a_missed_bug_are_each_counted_once(panel):
    Path("plan.md").write_text("# Plan\n\nDrop the old table.\n\nThen copy its rows.\n")
    panel.a.follow({"review": finds(claim("Drop the old table.", "plan.md"))})
    panel.b.follow({"cross": every("agree")})
    assert [demur("review", "plan.md", *flags).code for flags in ([], [], ["--fresh"])] == [1, 1, 1]
    assert demur("mark", "latest", "C1", "fixed").code == 0
    assert demur("mark", "latest", "--missed", "plan.md:5", "The rows are gone by then.").code == 0
    found = demur("stats", "--format", "json").json["reviews"]
    a, b = found["by_seat"]
    assert [a[name] for name in ("seat", "cases", "findings", "fixed", "missed", "calls")] == [
        "a",
        2,
        1,
        1,
        1,
        2,
    ]
    # A finding that is raised again word for word is not examined again.
    conduct = ("bare_agreements", "approvals_over_findings", "theater")
    assert [b[name]["count"] for name in conduct] == [1, 1, 1]
    assert (found["by_pair"][0]["only"], found["total"]["cost"]) == ([1, 0], None)
