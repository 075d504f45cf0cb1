"""What a mark changes, and which later claims a dismissal covers."""

import json
import shutil

import pytest
from support.changes import AFTER, BEFORE, BUG, GUARD
from support.command_line import demur, records
from support.seats import APPROVE, claim, does, every, finds

import demur as api

ZERO = {"title": "Division by zero on an empty list", "reason": "With no paid orders the divisor is zero."}
REWORDED = {"title": "ZeroDivisionError when nothing is paid", "reason": "An empty list is divided by zero."}
ROUNDING = {"title": "Float division loses cents", "reason": "The totals of paid orders get rounded."}
TWIN = f"def refunded(refunds):\n    amounts = [each.sum for each in refunds]\n    {BUG}\n"


def review(panel, *claims, flags=()):
    panel.a.follow({"review": finds(*claims) if claims else APPROVE})
    return demur("review", "--format", "json", *flags).json


def bug(words=ZERO, quote=BUG, file="pay.py", **fields):
    return claim(quote, file, **words, **fields)


def moved_down(lines):
    return "".join(f"RATE_{number} = {number}\n" for number in range(lines)) + AFTER


@pytest.fixture
def dismissed(change, panel):
    case = review(panel, bug())["case"]
    assert demur("mark", case, "c1", "dismissed", "--reason", "Callers check first.").code == 0
    return case


def test_a_dismissal_changes_the_verdict_everywhere_but_in_the_closed_outcome(dismissed, panel):
    calls = len(panel.a.requests)
    shown, again = demur("show"), demur("review", "--format", "json")
    assert (shown.code, again.code, again.json["case"], len(panel.a.requests)) == (0, 0, dismissed, calls)
    assert "1 dismissed" in shown.out
    assert "Callers check first." not in shown.out
    assert "Marked dismissed: Callers check first." in demur("show", "--all").out
    assert api.list_cases()[0].verdict == "pass"
    closed, marked = (json.loads(line)["entry"] for line in records()[0].read_text().splitlines()[-2:])
    assert (closed["outcome"]["verdict"], marked["type"]) == ("fail", "marked")
    assert demur("verify").code == 0


def test_a_later_mark_corrects_an_earlier_one_and_fixed_still_counts(dismissed, change, panel):
    assert api.mark(dismissed, "C1", "fixed").exit_code == 1
    change.write({"pay.py": moved_down(3)})
    assert review(panel)["verdict"] == "fail"


def test_a_dismissal_outlasts_moves_and_a_review_that_did_not_raise_it(dismissed, change, panel):
    change.write({"pay.py": moved_down(10)})
    assert review(panel)["verdict"] == "pass"
    for lines in (20, 30):
        change.write({"pay.py": moved_down(lines)})
        outcome = review(panel, bug(quote="sum(amounts) / len(amounts)"))
        assert (outcome["verdict"], outcome["claims"]) == ("pass", [])
        places = [(finding["line"], finding["first"]) for finding in outcome["dismissed"]]
        assert places == [(lines + 3, f"{dismissed}/C1")]
    assert panel.b.kinds.count("cross") == 1
    requests = panel.a.requests + panel.b.requests[2:]
    later = json.dumps([request["system"] + request["prompt"] for request in requests])
    assert "Callers check" not in later
    assert ZERO["title"] not in later
    api.mark("latest", "C1", "fixed")
    change.write({"pay.py": moved_down(5)})
    assert review(panel, bug())["verdict"] == "fail"


@pytest.mark.parametrize(
    ("text", "raised"),
    [
        (AFTER.replace(BUG, f"{BUG} * 100"), bug()),
        (AFTER.replace(BUG, "return max(amounts) / len(amounts)"), bug(quote="max(amounts) / len(amounts)")),
        (moved_down(1), bug(ROUNDING)),
        (TWIN + AFTER, bug(line=3)),
        (BEFORE + TWIN, bug()),
    ],
    ids=["extended", "rewritten", "another fault", "a copy", "a copy once the first is fixed"],
)
def test_a_dismissal_covers_only_that_fault_in_that_code(dismissed, change, panel, text, raised):
    change.write({"pay.py": text})
    outcome = review(panel, raised)
    assert (outcome["verdict"], [finding["id"] for finding in outcome["claims"]]) == ("fail", ["C2"])


def test_a_dismissal_follows_its_own_copy_and_a_renamed_file(dismissed, change, panel):
    change.write({"pay.py": TWIN + AFTER})
    outcome = review(panel, bug(line=3), bug(line=6))
    assert [[finding["line"] for finding in outcome[name]] for name in ("claims", "dismissed")] == [[3], [6]]
    api.mark("latest", "C2", "dismissed")
    (change.root / "pay.py").unlink()
    change.write({"money.py": AFTER})
    assert review(panel, bug(file="money.py"))["verdict"] == "pass"


def test_a_mark_on_an_older_case_reaches_a_rerun_of_the_newer(change, panel):
    first = review(panel, bug())["case"]
    change.write({"pay.py": moved_down(1)})
    second = review(panel, bug())["case"]
    api.mark(first, "C1", "dismissed")
    again = review(panel, bug())
    assert (again["case"], again["verdict"], demur("show").code) == (second, "pass", 0)


def test_a_dismissal_does_not_reach_a_copy_of_the_code_on_another_branch(dismissed, change, panel):
    change.git("switch", "-qc", "other")
    change.write({"pay.py": BEFORE + TWIN})
    outcome = review(panel, bug())
    assert (outcome["verdict"], outcome["follows"]) == ("fail", None)


def test_a_case_returned_on_a_new_branch_is_followed_there(dismissed, change, panel):
    change.git("switch", "-qc", "other")
    assert review(panel, bug())["case"] == dismissed
    for lines, raised in ((1, ()), (2, ()), (3, (bug(),))):
        change.write({"pay.py": moved_down(lines)})
        assert review(panel, *raised)["verdict"] == "pass"


@pytest.mark.parametrize("shipped", [False, True])
def test_a_case_from_another_machine_dismisses_nothing(dismissed, change, home, panel, shipped):
    shutil.rmtree(next(home.rglob("machine.key")).parent)
    if shipped:
        change.git("add", "--force", ".demur/cases")
    outcome = review(panel, bug())
    assert (outcome["verdict"], outcome["follows"], outcome["dismissed"]) == ("fail", None, [])


def test_a_dismissal_in_a_document_holds_outside_a_repository(panel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan, step = tmp_path / "plan.md", "Drop the old table on Friday."
    raised = claim(step, "plan.md", title="No backup is taken", reason="The rows cannot be restored.")
    plan.write_text(f"# Plan\n\n{step}\n")
    api.mark(review(panel, raised, flags=["plan.md"])["case"], "C1", "dismissed")
    plan.write_text(f"# Plan\n\nTell support first.\n\n{step}\n")
    assert review(panel, raised, flags=["./plan.md"])["verdict"] == "pass"


def test_an_examiner_can_match_a_rewording_with_a_dismissal_after_a_move(dismissed, change, panel):
    change.write({"pay.py": moved_down(4)})
    panel.b.follow({"cross": every("agree", same_as="C1")})
    outcome = review(panel, bug(REWORDED))
    assert (outcome["verdict"], outcome["earlier"][0]["fate"]) == ("pass", "raised_again")


def test_dismissing_one_finding_leaves_the_others_and_the_gaps(change, panel):
    panel.b.follow({"review": does("down", exit=1)})
    case = review(panel, bug(), bug(ROUNDING, GUARD))["case"]
    assert [api.mark(case, name, "dismissed").verdict for name in ("C1", "C2")] == ["fail", "incomplete"]


def test_a_bad_mark_says_what_to_give_and_records_nothing(dismissed):
    before = records()[0].read_bytes()
    for arguments, fix in (
        ((dismissed, "C9", "fixed"), "Give one of C1"),
        ((dismissed, "C1", "ignored"), "fixed or dismissed"),
        (("nothing", "C1", "fixed"), "demur list"),
    ):
        ran = demur("mark", *arguments)
        assert (ran.code, fix in ran.err) == (2, True)
    assert records()[0].read_bytes() == before
    demur("review", "--seat", "external", "--seat", "external")
    assert "still open" in demur("mark", "latest", "C1", "fixed").err
