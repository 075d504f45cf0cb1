import json
import shlex
from pathlib import Path

import pytest
from support.branch import CONFIRMS, RAISES, SIGNATURE, start
from support.command_line import demur
from support.seats import does, every, if_shown

import demur as library

BREAKS = {
    "file": "pay.py",
    "line": 1,
    "text": "Callers of `charge` break.",
    "author": "bot",
    "url": "https://x.test/1",
}
CALLER = "return charge(fee)"
AGREES, DISPUTES = every("agree", CALLER), every("dispute", CALLER)
STYLE = every("agree", CALLER, not_a_fault="style")


@pytest.fixture
def triaging(repo, panel, tmp_path):
    """Runs `demur triage` on a branch, with these replies of seats a and b."""
    start(repo)

    def run(first, second, comments=(BREAKS,), *arguments):
        (tmp_path / "comments.json").write_text(json.dumps(comments))
        panel.a.follow({"cross": first})
        panel.b.follow({"cross": second})
        return demur("triage", tmp_path / "comments.json", *arguments, "--format", "json")

    return run


def answers(**by_id):
    usual = {"stance": "agree", "quote": CALLER, "reason": "So it is."}
    return {"responses": [{"claim": name, **usual, **fields} for name, fields in by_id.items()]}


@pytest.mark.parametrize(
    ("first", "second", "status", "label", "code"),
    [
        (AGREES, every("unsure"), "confirmed", None, 1),
        (every("agree"), every("agree"), "unchallenged", None, 1),
        (DISPUTES, DISPUTES, "refuted", None, 0),
        (every("dispute", SIGNATURE), DISPUTES, "refuted", None, 0),
        (DISPUTES, every("dispute"), "contested", None, 1),
        (DISPUTES, every("dispute", "if fee is None: return"), "contested", None, 1),
        (DISPUTES, every("dispute", ")"), "contested", None, 1),
        (DISPUTES, every("dispute", CALLER, severity="major"), "contested", None, 1),
        (DISPUTES, every("unsure"), "contested", None, 1),
        (DISPUTES, AGREES, "contested", None, 1),
        (STYLE, STYLE, "confirmed", "style", 0),
        (STYLE, DISPUTES, "contested", "style", 0),
        (STYLE, AGREES, "confirmed", None, 1),
        (STYLE, every("unsure"), "confirmed", None, 1),
        (every("agree", not_a_fault="wish"), every("agree", not_a_fault="wish"), "unchallenged", None, 1),
        (every("agree", CALLER, severity="minor"), every("agree", severity="minor"), "confirmed", None, 0),
        (every("agree", severity="minor"), every("agree", severity="minor"), "unchallenged", None, 1),
        (every("unsure", severity="minor"), every("unsure", severity="minor"), "unchallenged", None, 1),
        (every("agree", CALLER, severity="minor"), AGREES, "confirmed", None, 1),
    ],
)
def test_only_every_seat_with_evidence_clears_a_comment(triaging, panel, first, second, status, label, code):
    ran = triaging(first, second)
    (claim,) = ran.json["claims"]
    assert (claim["status"], claim["not_a_fault"], ran.code) == (status, label, code)
    assert panel.a.kinds == panel.b.kinds == ["cross"]


@pytest.mark.parametrize("silence", [does("", exit=1), {"responses": []}])
def test_a_missing_answer_is_never_a_pass(triaging, silence):
    ran = triaging(DISPUTES, silence)
    assert (ran.code, ran.json["complete"], ran.json["claims"][0]["unanswered_by"]) == (1, False, ["b"])
    assert triaging(DISPUTES, silence, [BREAKS], "--fail-on", "never").code == 3
    assert triaging(silence, silence).code == 3


def test_seats_see_the_lines_inside_and_outside_the_change(triaging, panel):
    ran = triaging(AGREES, AGREES, [BREAKS, {"file": "./shop.py", "line": 5, "text": "No currency."}])
    assert [claim["place"]["excerpt"].strip() for claim in ran.json["claims"]] == [
        SIGNATURE,
        "return charge(price)",
    ]
    prompt = panel.a.requests[0]["prompt"]
    assert all(text in prompt for text in (f"+{SIGNATURE}", "def buy(price):", CALLER))
    assert "x.test" not in prompt


def test_a_comment_whose_place_does_not_exist_is_kept_and_reads_no_other_file(
    triaging, panel, repo, tmp_path
):
    (tmp_path / "private.txt").write_text("not for seats\n")
    repo.write({".git/info/exclude": "ignored.txt\n", "ignored.txt": "not for seats\n"})
    places = [
        ("gone.py", 1),
        ("pay.py", 900),
        ("pay.py", None),
        (None, None),
        ("pay.py", -1),
        ("ignored.txt", 1),
    ]
    places += [("../private.txt", 1), (str(tmp_path / "private.txt"), 1)]
    ran = triaging(
        every("unsure"),
        every("unsure"),
        [{"file": file, "line": line, "text": "Bad."} for file, line in places],
    )
    assert [(claim["status"], bool(claim["problem"])) for claim in ran.json["claims"]] == [
        ("unchallenged", True)
    ] * 8
    assert "not for seats" not in panel.a.requests[0]["prompt"]


def test_excluded_files_and_diff_only_send_nothing_more(triaging, panel):
    comments = [{"file": "shop.py", "line": 5, "text": "It has the word marzipan."}]
    assert (triaging(DISPUTES, DISPUTES, comments, "--exclude", "shop.py").code, panel.a.requests) == (3, [])
    triaging(DISPUTES, DISPUTES, comments, "--diff-only")
    assert "charge(price)" not in panel.a.requests[0]["prompt"]


def test_the_comments_file_is_no_evidence(repo, panel):
    start(repo).write({"bot [1].json": json.dumps([BREAKS])})
    for seat in (panel.a, panel.b):
        seat.follow({"cross": every("dispute", BREAKS["text"])})
    assert library.triage("bot [1].json").claims[0].status == "contested"


def test_duplicates_merge_only_beyond_doubt_and_stay_visible(triaging):
    comments = [BREAKS, BREAKS | {"author": "copy"}, BREAKS | {"text": "Same line.", "author": "near"}]
    comments += [{"file": "shop.py", "line": 5, "text": text} for text in ("Both say so.", "One says so.")]
    comments += [BREAKS | {"text": "Disputed."}]
    same = {"same_as": "C1"}
    first = answers(C1={}, C2=same, C3=same, C4=same, C5=same)
    second = answers(C1={}, C2={}, C3=same, C4={}, C5=same | {"stance": "dispute"})
    claims = triaging(first, second, comments).json["claims"]
    assert {claim["id"]: len(claim["comments"]) for claim in claims} == {"C1": 4, "C4": 1, "C5": 1}
    shown = demur("show").out
    assert all(text in shown for text in ("by copy", "by near", "Same line.", "Both say so.", BREAKS["url"]))


def test_comments_are_masked_and_stay_text(triaging, panel):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "abcdef"
    hostile = f"\x1b[2J<script>alert(1)</script>\n::error::x\n# Heading {secret}"
    triaging(
        AGREES,
        AGREES,
        [BREAKS, {"file": hostile, "line": 1, "text": hostile, "author": hostile, "url": hostile}],
    )
    record = "".join(path.read_text() for path in Path(".demur/cases").glob("*/record.jsonl"))
    assert record
    assert secret not in record + panel.a.requests[0]["prompt"]
    assert "\x1b" not in demur("show").out
    assert "<script>alert" not in demur("show", "--format", "html").out
    assert "\n::error::x" not in demur("show", "--format", "github").out
    assert len(demur("show", "--format", "sarif").json["runs"][0]["results"]) == 2


def test_many_comments_are_batched_and_too_many_are_refused(triaging, panel):
    comments = [BREAKS | {"text": f"Point {number}."} for number in range(501)]
    refused = triaging(DISPUTES, DISPUTES, comments)
    assert (refused.code, panel.a.requests) == (2, [])
    ran = triaging(DISPUTES, DISPUTES, comments[:25])
    assert (ran.code, len(ran.json["claims"]), len(panel.a.requests)) == (0, 25, 3)


def test_no_comments_need_no_call_and_a_rerun_is_free(triaging, panel):
    assert triaging(AGREES, AGREES, []).json["verdict"] == "nothing_to_review"
    triaging(AGREES, AGREES)
    assert (triaging(AGREES, AGREES).json["reused"], len(panel.a.requests)) == (True, 1)


def test_one_seat_is_refused(triaging):
    assert triaging(AGREES, AGREES, [BREAKS], "--seat", "a").code == 2


def open_findings():
    return [claim["id"] for claim in demur("review", "--format", "json").json["claims"]]


@pytest.mark.parametrize("reviewed_before", [False, True])
def test_the_last_line_of_the_report_fixes_what_was_confirmed(triaging, panel, repo, reviewed_before):
    if reviewed_before:
        assert demur("review").code == 0
    replies = answers(C1={}, C2={"stance": "dispute"})
    triaging(replies, replies, [{"file": "admin.py", "line": 5, "text": "No currency."}, BREAKS])
    command = shlex.split(demur("show").out.splitlines()[-1])
    assert command == ["demur", "fix", "--finding", "C1"]

    fixed = 'charge(fee, "EUR")'
    edit = {"claim": "C1", "file": "admin.py", "old": "charge(fee)", "new": fixed}
    panel.a.follow({"fix": {"edits": [edit], "declined": []}})
    panel.b.follow({"recheck": if_shown(fixed, every("fixed", fixed), every("open"))})
    assert demur(*command[1:], "--apply").code == 0
    assert fixed in (repo.root / "admin.py").read_text()
    assert "No currency." in next(asked["prompt"] for asked in panel.a.requests if asked["kind"] == "fix")
    repo.write({"other.py": "x = 1\n"})
    assert open_findings() == []


def test_findings_get_new_ids_once_and_can_be_dismissed(triaging, panel):
    panel.a.follow(RAISES)
    panel.b.follow(CONFIRMS)
    assert open_findings() == ["C1"]
    assert triaging(AGREES, AGREES).json["claims"][0]["id"] == "C2"
    again = triaging(AGREES, AGREES, [BREAKS], "--fresh").json
    assert (again["claims"][0]["id"], open_findings()) == ("C2", ["C1", "C2"])
    assert library.mark(again["case"], "C2", "dismissed", reason="Meant.").verdict == "pass"
    assert open_findings() == ["C1"]
    assert triaging(AGREES, AGREES, [BREAKS], "--fresh").code == 0
