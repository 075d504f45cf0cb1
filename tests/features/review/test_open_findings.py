"""A finding stays on its branch's list until it is shown to be fixed or the user dismisses it."""

from pathlib import Path

import pytest
from support.branch import ADMIN_FIX, BASE, BUG, CHANGE, CONFIRMS, RAISES, SHOP_FIX, SIGNATURE, start
from support.command_line import demur, ended, eventually, started
from support.seats import claim, does, every, finds

FIXED = {"recheck": every("fixed", 'charge(fee, "EUR")')}


def review(*arguments):
    return demur("review", *arguments, "--format", "json").json


def ids(outcome, field="claims"):
    return [claim["id"] for claim in outcome[field]]


def follow(panel, a, b=None):
    panel.a.follow(a)
    panel.b.follow(a if b is None else b)


def calls(panel):
    return len(panel.a.requests) + len(panel.b.requests)


@pytest.fixture
def failing(repo, panel):
    """A branch whose review found C1, and whose seats then have nothing more to say."""
    start(repo)
    follow(panel, RAISES, CONFIRMS)
    assert ids(review()) == ["C1"]
    follow(panel, {})
    return repo


def test_a_half_fix_stays_open_and_the_recheck_shows_the_caller_that_is_left(failing, panel):
    failing.commit(SHOP_FIX)
    outcome = review()
    assert (outcome["verdict"], ids(outcome), outcome["fixed"]) == ("fail", ["C1"], [])
    sent = {request["kind"]: request["prompt"] for request in panel.a.requests}
    assert "return charge(fee)" in sent["recheck"]
    assert '+    return charge(price, "EUR")' in sent["recheck"]
    assert "Callers break" not in sent["review"]
    assert demur("verify").code == 0
    assert "Still open" in demur("show").out


def test_a_whole_fix_closes_it_and_its_id_is_never_used_again(failing, panel):
    failing.commit(SHOP_FIX | ADMIN_FIX)
    follow(panel, FIXED)
    outcome = review()
    assert (outcome["verdict"], ids(outcome), ids(outcome, "fixed")) == ("pass", [], ["C1"])
    demur("prune", "--keep", 0, "--yes")
    failing.commit({"new.py": "total = 1 / 0\n"})
    follow(panel, {"review": finds(claim("total = 1 / 0", "new.py"))}, {})
    assert ids(review()) == ["C2"]


@pytest.mark.parametrize(
    "answer",
    [
        every("open"),
        every("unsure"),
        every("fixed"),
        every("fixed", "no such text"),
        every("fixed", SIGNATURE),
        {"responses": []},
        does(exit=1),
    ],
)
def test_it_closes_only_if_every_seat_says_fixed_with_a_found_quote(failing, panel, answer):
    failing.commit(SHOP_FIX | ADMIN_FIX)
    follow(panel, FIXED, {"recheck": answer})
    outcome = review()
    assert (outcome["verdict"], ids(outcome)) == ("fail", ["C1"])


def test_a_failed_recheck_is_tried_again_on_the_same_work(failing, panel):
    failing.commit(SHOP_FIX | ADMIN_FIX)
    follow(panel, FIXED, {"recheck": does(exit=1)})
    assert review()["complete"] is False
    follow(panel, FIXED)
    assert review()["verdict"] == "pass"


def amend(repo):
    repo.write({"notes.txt": "x\n"})
    repo.git("add", ".")
    repo.git("commit", "--amend", "-m", "Again")


def rebase(repo):
    repo.git("switch", "main")
    repo.commit({"other.py": "x = 1\n"})
    repo.git("switch", "work")
    repo.git("rebase", "main")


def rename(repo):
    repo.git("branch", "-m", "renamed")
    repo.commit({"pay.py": "def charge(amount, unit):\n    return amount, unit\n"})


def prune(repo):
    repo.commit({"one.txt": "x\n"})
    review()
    assert demur("prune", "--keep", 0, "--yes").code == 0
    repo.commit({"two.txt": "x\n"})


def branch_off(repo):
    repo.git("switch", "-c", "more")
    repo.commit({"notes.txt": "x\n"})


@pytest.mark.parametrize("event", [amend, rebase, rename, prune, branch_off])
def test_the_list_survives(failing, event):
    event(failing)
    outcome = review()
    assert (outcome["verdict"], ids(outcome)) == ("fail", ["C1"])


def test_another_branch_has_its_own_list(failing):
    failing.git("switch", "-c", "other", "main")
    failing.commit({"notes.txt": "x\n"})
    assert review()["verdict"] == "pass"


def test_a_fresh_review_that_does_not_raise_it_closes_nothing(failing, panel):
    assert ids(review("--fresh")) == ["C1"]
    assert "recheck" not in panel.a.kinds


def test_a_finding_that_is_raised_again_keeps_its_id_in_any_words(failing, panel):
    follow(panel, RAISES, {})
    assert ids(review("--fresh")) == ["C1"]
    follow(panel, {"review": finds(BUG | {"title": "Other words"})}, {"cross": every("agree", same_as="C1")})
    assert ids(review("--fresh")) == ["C1"]


def test_marking_it_fixed_asks_for_a_recheck_and_closes_nothing(failing, panel):
    demur("mark", "latest", "C1", "fixed")
    before = calls(panel)
    assert review()["verdict"] == "fail"
    assert (calls(panel) - before, panel.a.kinds[-1]) == (2, "recheck")
    assert review()["reused"] is True


def test_undoing_the_fix_opens_the_finding_again(failing, panel):
    failing.commit(SHOP_FIX | ADMIN_FIX)
    follow(panel, FIXED)
    assert review()["verdict"] == "pass"
    failing.git("reset", "--hard", "HEAD~")
    outcome = review()
    assert (outcome["verdict"], ids(outcome)) == ("fail", ["C1"])


def test_a_fix_that_is_only_staged_leaves_it_open_in_the_working_tree(failing, panel):
    failing.write(SHOP_FIX | ADMIN_FIX)
    failing.git("add", ".")
    failing.git("restore", "--worktree", "--source=HEAD", "admin.py")
    follow(panel, FIXED)
    staged = review("--staged")
    assert (staged["verdict"], ids(staged, "elsewhere")) == ("pass", ["C1"])
    follow(panel, {})
    assert ids(review()) == ["C1"]


def test_a_mark_on_an_older_case_means_the_same_finding(failing):
    first = demur("show", "--format", "json").json["case"]
    failing.commit({"notes.txt": "x\n"})
    review()
    demur("mark", first, "C1", "dismissed", "--reason", "Meant.")
    assert (demur("show").code, review()["verdict"]) == (0, "pass")


def test_a_document_keeps_its_findings_too(panel):
    Path("plan.md").write_text("# Plan\n\nDrop the table.\n")
    follow(panel, {"review": finds(claim("Drop the table.", "plan.md"))}, {})
    review("plan.md")
    Path("plan.md").write_text("# Plan\n\nBack it up first.\nDrop the table.\n")
    follow(panel, {"recheck": every("fixed", "Back it up first.")})
    assert ids(review("plan.md"), "fixed") == ["C1"]


QUERY = 'def find(n, name):\n    assert n.isdigit()\n    return run(f"SELECT {n} {name}")\n'
SLIGHT = claim('return run(f"SELECT {n} {name}")', "db.py", title="SQL injection through n", severity="minor")


@pytest.fixture
def dismissed(repo, panel):
    start(repo).commit({"db.py": QUERY})
    follow(panel, {"review": finds(SLIGHT)}, {})
    review()
    demur("mark", "latest", "C1", "dismissed", "--reason", "It is always a number.")
    return repo


def test_code_applies_a_dismissal_to_the_same_claim_in_unchanged_code(dismissed, panel):
    dismissed.commit({"db.py": "import os\n" * 10 + "\n\n" + QUERY})
    outcome = review("--fresh")
    assert (ids(outcome), ids(outcome, "dismissed"), panel.b.kinds[-1]) == ([], ["C1"], "review")


def test_a_dismissal_does_not_outlive_its_guard(dismissed, panel):
    dismissed.commit({"db.py": QUERY.replace("    assert n.isdigit()\n", "")})
    assert ids(review()) == ["C2"]
    assert "It is always a number." in panel.b.requests[-1]["prompt"]


@pytest.mark.parametrize(
    ("changed", "answer", "stands"),
    [
        ({"title": "SQL injection through name"}, every("agree"), True),
        ({"title": "The number is not escaped"}, every("agree", same_as="C1"), False),
        ({"title": "The number is not escaped"}, every("unsure", same_as="C1"), True),
        ({"severity": "blocker"}, every("agree", same_as="C1"), True),
        ({"title": "Worse"}, every("agree", same_as="C1", severity="blocker"), True),
    ],
)
def test_only_an_examiner_extends_a_dismissal_and_never_to_a_graver_claim(
    dismissed, panel, changed, answer, stands
):
    follow(panel, {"review": finds(SLIGHT | changed)}, {"cross": answer})
    assert ids(review("--fresh")) == ["C2"] * stands


def sent(panel):
    return sum(
        len(request["system"] + request["prompt"]) for seat in (panel.a, panel.b) for request in seat.requests
    )


@pytest.fixture
def long_branch(repo, panel):
    lines = [f"setting_{number} = compute_default({number})\n" for number in range(1000)]
    start(repo).commit({"settings.py": "".join(lines)})
    assert review()["verdict"] == "pass"
    lines[500] = "setting_500 = None\n"
    repo.commit({"settings.py": "".join(lines)})
    return repo


def test_a_one_line_commit_sends_little_of_a_long_branch(long_branch, panel):
    first = sent(panel)
    follow(panel, {"review": finds(claim("setting_500 = None", "settings.py"))}, {})
    outcome = review()
    assert (outcome["claims"][0]["line"], outcome["claims"][0]["place"]["within"]) == (501, "subject")
    assert outcome["coverage"]["read"] == ["pay.py", "settings.py"]
    assert sent(panel) - first <= 0.15 * first


@pytest.mark.parametrize("doubt", [["--fresh"], ["--focus", "money"], rebase])
def test_any_doubt_has_the_whole_branch_read(long_branch, panel, doubt):
    if callable(doubt):
        doubt(long_branch)
    assert review(*([] if callable(doubt) else doubt))["coverage"]["since"] is None
    assert "setting_999" in panel.a.requests[-1]["prompt"]


def test_what_an_incomplete_review_missed_is_read_by_the_next(long_branch, panel):
    follow(panel, {}, {"review": does(exit=1)})
    assert review()["verdict"] == "incomplete"
    long_branch.commit({"pay.py": CHANGE["pay.py"] + "\n\nLIMIT = 3\n"})
    follow(panel, {})
    assert review()["verdict"] == "pass"
    assert "setting_500 = None" in panel.b.requests[-1]["prompt"]


@pytest.mark.integration
def test_two_reviews_that_run_at_once_give_different_ids_and_the_next_has_both(repo, panel, tmp_path):
    start(repo)
    other = claim("return amount, currency", "pay.py", title="Returns a pair")
    go = tmp_path / "go"
    panel.a.follow({"review": does(finds(BUG), until=go)})
    with started("review", "--format", "json") as first:
        eventually(lambda: panel.a.requests)
        panel.a.follow({"review": does(finds(other), until=go)})
        with started("review", "--focus", "results", "--format", "json") as second:
            eventually(lambda: len(panel.a.requests) == 2)
            go.touch()
            outcomes = [ended(child).json for child in (first, second)]
    titles = {claim["id"]: claim["title"] for outcome in outcomes for claim in outcome["claims"]}
    assert (sorted(titles), sorted(titles.values())) == (["C1", "C2"], ["Callers break", "Returns a pair"])
    repo.commit({"notes.txt": "x\n"})
    follow(panel, {})
    assert {claim["id"]: claim["title"] for claim in review()["claims"]} == titles


def test_a_branch_that_has_the_commits_keeps_the_finding_though_its_line_was_edited(failing):
    failing.git("switch", "-c", "more")
    failing.commit({"pay.py": CHANGE["pay.py"].replace("amount,", "amount: int,", 1)})
    assert ids(review()) == ["C1"]


def test_a_finding_in_a_caller_follows_uncommitted_work_to_a_new_branch(repo, panel):
    repo.commit(BASE)
    repo.write(CHANGE)
    follow(panel, {"review": finds(claim("return charge(price)", "shop.py"))}, CONFIRMS)
    review()
    follow(panel, {})
    repo.git("switch", "-c", "work")
    repo.commit(ADMIN_FIX)
    assert ids(review()) == ["C1"]


def test_unchanged_evidence_of_the_fault_does_not_show_it_fixed(failing, panel):
    failing.commit(SHOP_FIX)
    follow(panel, {"recheck": every("fixed", "return charge(fee)")})
    assert ids(review()) == ["C1"]


@pytest.mark.parametrize("scope", [["--staged"], ["--commit", "HEAD"]])
@pytest.mark.parametrize(("staged", "still_open"), [(["shop.py"], ["C1"]), (["shop.py", "admin.py"], [])])
def test_a_fix_in_the_working_tree_counts_only_as_far_as_it_is_staged(
    failing, panel, scope, staged, still_open
):
    failing.write(SHOP_FIX | ADMIN_FIX)
    follow(panel, FIXED)
    assert review()["verdict"] == "pass"
    failing.git("add", *staged)
    if "--commit" in scope:
        failing.git("commit", "-m", "Pass a currency")
    assert ids(review(*scope)) == still_open
    assert review()["verdict"] == "pass"


def test_a_follow_up_does_not_send_a_file_that_is_now_ignored(long_branch, panel):
    long_branch.write({"notes.txt": "private words\n"})
    review()
    long_branch.write({".gitignore": "notes.txt\n"})
    assert review()["coverage"]["since"]
    assert "private words" not in panel.a.requests[-1]["prompt"]


def test_a_follow_up_masks_a_secrets_file_that_the_branch_renamed(repo, panel):
    values = "".join(f"NAME_{number}=private{number}\n" for number in range(9))
    repo.commit({".env": values})
    start(repo).git("mv", ".env", "settings.txt")
    repo.commit({"long.py": "".join(f"value_{number} = {number}\n" for number in range(200))})
    review()
    repo.commit({"settings.txt": f"{values}LAST=1\n"})
    review()
    assert "+LAST=" in panel.a.requests[-1]["prompt"]
    assert "private8" not in panel.a.requests[-1]["prompt"]
