import json
import shutil

import pytest
from support.changes import AFTER, BEFORE, BUG, GUARD
from support.command_line import demur, records
from support.seats import APPROVE, claim, does, finds

import demur as api

pytestmark = pytest.mark.integration

ZERO = {"title": "Division by zero on an empty list", "reason": "With no paid orders the divisor is zero."}
REWORDED = {"title": "ZeroDivisionError when nothing is paid", "reason": "An empty list is divided by zero."}
ROUNDING = {"title": "Float division loses cents", "reason": "The totals of paid orders get rounded."}
TWIN = f"def refunded(refunds):\n    amounts = [each.sum for each in refunds]\n    {BUG}\n"


def review(panel, *claims, flags=()):
    panel.a.follow({"review": finds(*claims) if claims else APPROVE})
    return demur("review", "--format", "json", *flags).json


def bug(words=ZERO, quote=BUG, file="pay.py", **fields):
    return claim(quote, file, **words, **fields)


def fates(outcome):
    return [each["fate"] for each in outcome["earlier"]]


def lower(lines, text=AFTER):
    return "".join(f"RATE_{number} = {number}\n" for number in range(lines)) + text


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
    change.write({"pay.py": lower(3)})
    assert review(panel, bug())["verdict"] == "fail"


def test_a_dismissal_outlasts_moves_rewording_and_a_review_that_did_not_raise_it(dismissed, change, panel):
    change.write({"pay.py": lower(10)})
    assert fates(review(panel)) == ["not_raised"]
    for lines in (20, 30):
        change.write({"pay.py": lower(lines)})
        outcome = review(panel, bug(REWORDED, "sum(amounts) / len(amounts)"))
        assert (outcome["verdict"], outcome["claims"]) == ("pass", [])
        assert [(each["line"], each["first"]) for each in outcome["dismissed"]] == [
            (lines + 3, f"{dismissed}/C1")
        ]
    assert panel.b.kinds.count("cross") == 1
    later = json.dumps([each["system"] + each["prompt"] for each in panel.a.requests + panel.b.requests[2:]])
    assert "Callers check" not in later
    assert ZERO["title"] not in later
    api.mark("latest", "C1", "fixed")
    change.write({"pay.py": lower(5)})
    assert review(panel, bug())["verdict"] == "fail"


@pytest.mark.parametrize(
    ("text", "raised"),
    [
        (AFTER.replace(BUG, f"{BUG} * 100"), bug()),
        (AFTER.replace(BUG, "return max(amounts) / len(amounts)"), bug(quote="max(amounts) / len(amounts)")),
        (lower(1), bug(ROUNDING)),
        (TWIN + AFTER, bug(line=3)),
        (BEFORE + TWIN, bug()),
    ],
    ids=["extended", "rewritten", "another fault", "a copy", "a copy once the first is fixed"],
)
def test_a_dismissal_covers_only_that_fault_in_that_code(dismissed, change, panel, text, raised):
    change.write({"pay.py": text})
    outcome = review(panel, raised)
    assert (outcome["verdict"], outcome["dismissed"]) == ("fail", [])


def test_a_dismissal_follows_its_own_copy_and_a_renamed_file(dismissed, change, panel):
    change.write({"pay.py": TWIN + AFTER})
    outcome = review(panel, bug(line=3), bug(line=6))
    assert [[each["line"] for each in outcome[name]] for name in ("claims", "dismissed")] == [[3], [6]]
    (change.root / "pay.py").unlink()
    change.write({"money.py": AFTER})
    assert review(panel, bug(file="money.py"))["verdict"] == "pass"


def test_an_earlier_finding_is_gone_only_when_its_code_is(change, panel):
    first = review(panel, bug())["case"]
    change.write({"pay.py": lower(1)})
    outcome = review(panel, bug(REWORDED))
    assert (outcome["follows"], fates(outcome)) == (first, ["raised_again"])
    assert "Still there: raised again as C1." in " ".join(demur("show").out.split())
    change.write({"other.py": "x = 1\n"})
    panel.b.follow({"review": does("down", exit=1)})
    assert fates(review(panel)) == ["not_read"]
    panel.b.follow({})
    change.git("add", "other.py")
    assert fates(review(panel, flags=["--staged"])) == ["not_read"]
    assert fates(review(panel)) == ["not_raised"]
    change.write({"pay.py": BEFORE})
    assert fates(review(panel, flags=["--fresh"])) == ["code_gone"]
    change.write({"other.py": "x = 2\n"})
    assert fates(review(panel)) == []


def test_a_mark_on_an_older_case_reaches_a_rerun_of_the_newer(change, panel):
    first = review(panel, bug())["case"]
    change.write({"pay.py": lower(1)})
    second = review(panel, bug())["case"]
    api.mark(first, "C1", "dismissed")
    again = review(panel, bug())
    assert (again["case"], again["verdict"], demur("show").code) == (second, "pass", 0)


def test_another_branch_starts_afresh(dismissed, change, panel):
    change.git("switch", "-qc", "other")
    change.write({"pay.py": lower(1)})
    outcome = review(panel, bug())
    assert (outcome["verdict"], outcome["follows"]) == ("fail", None)


def test_a_case_returned_on_a_new_branch_is_followed_there(dismissed, change, panel):
    change.git("switch", "-qc", "other")
    assert review(panel, bug())["case"] == dismissed
    for lines, raised in ((1, ()), (2, ()), (3, (bug(),))):
        change.write({"pay.py": lower(lines)})
        assert review(panel, *raised)["verdict"] == "pass"


def test_a_case_from_another_machine_dismisses_nothing(dismissed, home, panel):
    shutil.rmtree(next(home.rglob("machine.key")).parent)
    outcome = review(panel, bug())
    assert (outcome["verdict"], outcome["follows"]) == ("fail", None)


def test_the_same_documents_are_followed_outside_a_repository(panel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan, step = tmp_path / "plan.md", "Drop the old table on Friday."
    raised = claim(step, "plan.md", title="No backup is taken", reason="The rows cannot be restored.")
    plan.write_text(f"# Plan\n\n{step}\n")
    api.mark(review(panel, raised, flags=["plan.md"])["case"], "C1", "dismissed")
    plan.write_text(f"# Plan\n\nTell support first.\n\n{step}\n")
    assert review(panel, raised, flags=["./plan.md"])["verdict"] == "pass"
    plan.write_text("# Plan\n\nKeep the old table.\n")
    assert fates(review(panel, flags=["plan.md"])) == ["code_gone"]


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
