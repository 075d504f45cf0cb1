"""Findings follow a branch into other worktrees, and follow their code into other branches."""

import shutil
from pathlib import Path

import pytest
from support.branch import ADMIN_FIX, BASE, BUG, CHANGE, CONFIRMS, RAISES, SHOP_FIX, SIGNATURE, start
from support.command_line import demur
from support.repos import Repo
from support.seats import claim, every, finds

pytestmark = pytest.mark.integration

FIXED = {"recheck": every("fixed", 'charge(fee, "EUR")')}
HALF_FIX = {"pay.py": "def charge(amount, unit):\n    return amount, unit\n"}
NEW_BUG = {"review": finds(claim("total = 1 / 0", "new.py"))}


IN_A_CALLER = {"review": finds(BUG | {"quote": "return charge(fee)", "file": "admin.py"})}


def review(*arguments):
    return demur("review", *arguments, "--format", "json").json


def state(outcome):
    return outcome["verdict"], [claim["id"] for claim in outcome["claims"]]


@pytest.fixture
def raise_bug(panel):
    """Reviews, with seats that find a bug this once."""

    def run(script=RAISES, *arguments):
        panel.a.follow(script)
        panel.b.follow(CONFIRMS if script is RAISES else {})
        outcome = review(*arguments)
        assert outcome["verdict"] == "fail"
        panel.a.follow({})
        panel.b.follow({})
        return outcome

    return run


@pytest.fixture
def enter(repo, monkeypatch):
    """Adds a worktree and goes there."""

    def add(path, *arguments):
        repo.git("worktree", "add", path, *arguments)
        linked = Repo.__new__(Repo)
        linked.root = (repo.root / path).resolve()
        monkeypatch.chdir(linked.root)
        return linked

    return add


@pytest.mark.parametrize("path", ["../w", ".claude/worktrees/w"])
def test_the_list_follows_a_branch_into_a_worktree(repo, raise_bug, enter, panel, path):
    start(repo)
    raise_bug()
    repo.git("switch", "main")
    enter(path, "work").commit(HALF_FIX)
    assert state(review()) == ("fail", ["C1"])
    assert not Path(".demur").exists()


def test_the_list_and_its_ids_outlast_the_worktree(repo, raise_bug, enter, panel, monkeypatch):
    repo.commit(BASE)
    enter("../w", "-b", "work").commit(CHANGE)
    case = raise_bug()["case"]
    monkeypatch.chdir(repo.root)
    repo.git("worktree", "remove", "../w")
    assert demur("prune", "--keep", 0, "--yes").code == 0
    assert demur("show", case).code == 1
    repo.git("switch", "work")
    assert state(review()) == ("fail", ["C1"])
    repo.commit(SHOP_FIX | ADMIN_FIX | {"new.py": "total = 1 / 0\n"})
    panel.b.follow(FIXED)
    panel.a.follow(FIXED | NEW_BUG)
    assert state(review()) == ("fail", ["C2"])


def test_the_worktrees_of_a_bare_repository_share_a_list(repo, raise_bug, tmp_path, monkeypatch):
    start(repo)
    repo.git("clone", "--bare", ".", tmp_path / "bare.git")
    bare = ("--git-dir", tmp_path / "bare.git", "worktree")
    repo.git(*bare, "add", tmp_path / "one", "work")
    monkeypatch.chdir(tmp_path / "one")
    raise_bug()
    repo.git(*bare, "add", "--force", tmp_path / "two", "work")
    monkeypatch.chdir(tmp_path / "two")
    Path("pay.py").write_text(HALF_FIX["pay.py"])
    assert state(review()) == ("fail", ["C1"])


def test_each_worktree_has_its_own_latest_case(repo, raise_bug, enter, monkeypatch):
    start(repo)
    first = raise_bug()["case"]
    enter("../w", "-b", "other", "main").commit({"new.py": "total = 1 / 0\n"})
    assert "no case has run in this worktree" in demur("show").err
    second = raise_bug(NEW_BUG)
    assert state(second) == ("fail", ["C1"])
    monkeypatch.chdir(repo.root)
    assert demur("mark", "latest", "C1", "dismissed").code == 0
    assert (demur("show", first).code, demur("show", second["case"]).code) == (0, 1)


def test_detached_worktrees_do_not_share_a_list(repo, raise_bug, enter):
    repo.commit(BASE)
    enter("../one", "--detach").write(CHANGE)
    raise_bug()
    enter("../two", "--detach").write({"notes.txt": "x\n"})
    assert state(review()) == ("pass", [])


def test_a_worktree_does_not_take_over_from_a_removed_one_of_its_name(repo, raise_bug, enter, monkeypatch):
    repo.commit(BASE)
    enter("../w", "--detach").write(CHANGE)
    raise_bug()
    monkeypatch.chdir(repo.root)
    repo.git("worktree", "remove", "--force", "../w")
    enter("../w", "--detach").write({"notes.txt": "x\n"})
    assert "no case has run in this worktree" in demur("show").err
    assert state(review()) == ("pass", [])


@pytest.mark.parametrize("step", ["worktree move . ../moved", "switch -c named"])
def test_a_detached_worktree_keeps_its_list(repo, raise_bug, enter, step):
    repo.commit(BASE)
    linked = enter("../w", "--detach")
    linked.write(CHANGE)
    raise_bug()
    linked.write(HALF_FIX)
    linked.git(*step.split())
    assert state(review()) == ("fail", ["C1"])


def test_a_patch_is_made_for_the_worktree_that_asks_for_it(repo, raise_bug, enter, panel):
    start(repo)
    raise_bug()
    edit = {"claim": "C1", "file": "admin.py", "old": "charge(fee)", "new": 'charge(fee, "EUR")'}
    panel.a.follow({"fix": {"edits": [edit], "declined": []}})
    panel.b.follow(FIXED)
    assert demur("fix", "--format", "json").json["verdict"] == "patch_ready"
    repo.git("switch", "main")
    linked = enter("../w", "work")
    assert demur("fix", "--apply").code == 0
    assert (linked.root / "admin.py").read_text() == ADMIN_FIX["admin.py"]
    assert repo.git("status", "--porcelain") == ""


def test_a_worktrees_own_store_moves_into_the_shared_one(repo, raise_bug, enter, monkeypatch):
    repo.commit(BASE)
    linked = enter("../w", "-b", "work")
    linked.commit(BASE | {"notes.txt": "x\n"})
    linked.write(CHANGE)
    case = raise_bug(RAISES, "--store", ".demur")["case"]
    shutil.copy(Path(__file__).parents[2] / "fixtures/streak-format-1.jsonl", ".demur/streak.jsonl")
    streak = Path(".demur/streak.jsonl").read_bytes()
    assert demur("show", "--format", "json").json["case"] == case
    assert not Path(".demur").exists()
    assert (repo.root / ".demur/streak.jsonl").read_bytes() == streak
    assert demur("verify").code == 0
    linked.write(HALF_FIX)
    assert state(review()) == ("fail", ["C1"])


def test_the_released_cases_of_a_worktree_open_after_the_move(repo, enter):
    repo.commit(BASE)
    enter("../w", "-b", "work")
    shutil.copytree(Path(__file__).parents[2] / "fixtures/record-format-1/cases", ".demur/cases")
    Path(".demur/cases/.gitignore").write_text("# Made by demur.\n*\n")
    cases = sorted(path.name for path in Path(".demur/cases").glob("2*"))
    assert sorted(case["case"] for case in demur("list", "--format", "json").json) == cases
    assert [demur("verify", case).code for case in cases] == [0] * len(cases)
    assert sorted(path.name for path in (repo.root / ".demur/cases").glob("2*")) == cases


def test_a_store_that_a_branch_ships_is_neither_moved_nor_used(repo, raise_bug, enter):
    start(repo)
    raise_bug()
    repo.git("switch", "main")
    linked = enter("../w", "work")
    linked.write({".demur/cases/.gitignore": "# Made by demur.\n*\n"})
    linked.git("add", "--force", ".demur")
    linked.commit(HALF_FIX)
    assert state(review()) == ("fail", ["C1"])
    assert linked.git("status", "--porcelain") == ""


@pytest.fixture
def target(repo, raise_bug):
    """The branch `target`, which has passed a review, and beside it `work`, which is checked out."""
    repo.commit(BASE)
    repo.git("switch", "-c", "target")
    repo.commit({"notes.txt": "x\n"})
    assert review()["verdict"] == "pass"
    repo.git("switch", "-c", "work", "main")
    return repo


def merge(repo):
    repo.git("merge", "--no-edit", "work")


def merge_and_delete(repo):
    merge(repo)
    repo.git("branch", "-D", "work")


def merge_without_a_commit(repo):
    repo.git("merge", "--no-commit", "work")


def squash(repo):
    repo.git("merge", "--squash", "work")
    repo.commit()


def cherry_pick(repo):
    repo.git("cherry-pick", "main..work")


def rebase(repo):
    repo.git("rebase", "work")


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize(
    "bring", [merge, merge_and_delete, merge_without_a_commit, squash, cherry_pick, rebase]
)
def test_a_finding_comes_along_with_its_code(target, raise_bug, bring, is_committed, is_edited):
    (target.commit if is_committed else target.write)(CHANGE)
    raise_bug()
    target.write(HALF_FIX if is_edited else {})
    if target.git("status", "--porcelain"):
        target.commit()
    target.git("switch", "target")
    bring(target)
    assert state(review()) == ("fail", ["C1"])


@pytest.mark.parametrize("bring", [merge_and_delete, squash])
def test_so_does_one_that_quotes_an_unchanged_caller(target, raise_bug, bring):
    target.commit(CHANGE)
    raise_bug(IN_A_CALLER)
    target.git("switch", "target")
    bring(target)
    assert state(review()) == ("fail", ["C1"])


def test_a_staged_review_counts_a_merged_finding(target, raise_bug):
    target.commit(CHANGE)
    raise_bug()
    target.git("switch", "target")
    merge_and_delete(target)
    target.write({"more.txt": "x\n"})
    target.git("add", ".")
    assert state(review("--staged")) == ("fail", ["C1"])


def test_it_gets_an_unused_id_and_does_not_come_back_once_fixed(target, raise_bug, panel):
    target.commit(CHANGE)
    raise_bug()
    target.git("switch", "target")
    target.commit({"new.py": "total = 1 / 0\n"})
    raise_bug(NEW_BUG)
    demur("mark", "latest", "C1", "dismissed")
    merge(target)
    assert state(review()) == ("fail", ["C2"])
    target.commit(SHOP_FIX | ADMIN_FIX)
    panel.a.follow(FIXED)
    panel.b.follow(FIXED)
    assert state(review()) == ("pass", [])
    panel.a.follow({})
    panel.b.follow({})
    for name in ("one.txt", "two.txt"):
        demur("prune", "--keep", 0, "--yes")
        target.commit({name: "x\n"})
        assert state(review()) == ("pass", [])


def test_a_dismissal_comes_along_too(target, raise_bug, panel):
    target.commit(CHANGE)
    raise_bug()
    demur("mark", "latest", "C1", "dismissed")
    target.git("switch", "target")
    merge(target)
    panel.a.follow(RAISES)
    outcome = review()
    assert (outcome["verdict"], len(outcome["dismissed"])) == ("pass", 1)


def test_a_finding_that_was_fixed_before_the_merge_stays_closed(target, raise_bug, panel):
    target.commit(CHANGE)
    raise_bug()
    target.write(SHOP_FIX | ADMIN_FIX)
    panel.a.follow(FIXED)
    panel.b.follow(FIXED)
    assert review()["verdict"] == "pass"
    panel.a.follow({})
    panel.b.follow({})
    target.commit()
    target.git("switch", "target")
    merge(target)
    assert state(review()) == ("pass", [])


def test_a_merge_of_the_commit_before_the_fix_brings_the_finding(target, raise_bug, panel):
    faulty = target.commit(CHANGE)
    raise_bug()
    target.commit(SHOP_FIX | ADMIN_FIX)
    panel.a.follow(FIXED)
    panel.b.follow(FIXED)
    assert review()["verdict"] == "pass"
    panel.a.follow({})
    panel.b.follow({})
    target.git("switch", "target")
    target.git("merge", "--no-edit", faulty)
    assert state(review()) == ("fail", ["C1"])


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_branch_does_not_get_the_findings_of_work_built_on_it(
    repo, raise_bug, enter, monkeypatch, is_committed
):
    repo.commit(BASE)
    repo.git("switch", "-c", "parent")
    repo.commit({"pay.py": BASE["pay.py"] + "\n\nLIMIT = 5\n"})
    assert review()["verdict"] == "pass"
    child = enter("../w", "-b", "child")
    (child.commit if is_committed else child.write)({"pay.py": CHANGE["pay.py"] + "\n\nLIMIT = 5\n"})
    raise_bug()
    monkeypatch.chdir(repo.root)
    repo.commit({"notes.txt": "x\n"})
    assert state(review()) == ("pass", [])


def test_the_same_line_in_other_code_brings_no_finding(target, raise_bug):
    target.commit(CHANGE)
    raise_bug()
    target.git("switch", "target")
    target.commit({"pay.py": f"{BASE['pay.py']}\n\nclass Card:\n    {SIGNATURE}\n        pass\n"})
    assert state(review()) == ("pass", [])


def close_findings(panel, script=FIXED):
    panel.a.follow(script)
    panel.b.follow(script)
    assert review()["fixed"]
    panel.a.follow({})
    panel.b.follow({})


@pytest.mark.parametrize("with_fix", [False, True])
@pytest.mark.parametrize("fix_adds_lines", [False, True])
def test_a_cherry_pick_brings_a_fixed_finding_unless_it_has_the_fix(
    target, raise_bug, panel, fix_adds_lines, with_fix
):
    faulty = target.commit(CHANGE | {"ok.py": "ok = 1\n"})
    raise_bug()
    fix = target.commit(SHOP_FIX | ADMIN_FIX if fix_adds_lines else BASE)
    close_findings(panel, FIXED if fix_adds_lines else {"recheck": every("fixed", "def charge(amount):")})
    target.commit({"later.txt": "x\n"})
    review()
    target.git("switch", "target")
    target.git("cherry-pick", faulty, *([fix] if with_fix else []))
    assert state(review()) == (("pass", []) if with_fix else ("fail", ["C1"]))


def test_a_branch_that_left_the_faulty_code_out_closes_nothing_here(target, raise_bug, panel):
    target.commit(CHANGE | {"ok.py": "ok = 1\n"})
    raise_bug()
    target.git("switch", "-c", "part")
    target.commit(BASE)
    close_findings(panel, {"recheck": every("fixed", "def charge(amount):")})
    target.git("switch", "target")
    merge(target)
    assert state(review()) == ("fail", ["C1"])


@pytest.mark.parametrize("raises", [IN_A_CALLER, {"review": finds(BUG | {"quote": "return amount"})}])
def test_a_finding_on_an_unchanged_line_comes_with_part_of_a_branch_and_no_other_code_does(
    target, raise_bug, panel, raises
):
    faulty = target.commit({"pay.py": f"{SIGNATURE}\n    return amount\n"})
    target.commit({"plan.py": "PRIVATE = 1\n"})
    raise_bug(raises)
    target.git("switch", "target")
    target.git("cherry-pick", faulty)
    sent = len(panel.a.requests)
    assert state(review()) == ("fail", ["C1"])
    assert not any("PRIVATE" in request["prompt"] for request in panel.a.requests[sent:])


def test_a_new_branch_is_not_compared_with_code_that_it_left_behind(repo, raise_bug, panel):
    repo.commit(BASE)
    repo.git("switch", "-c", "work")
    faulty = repo.commit(CHANGE | {"long.txt": "".join(f"line {n}\n" for n in range(200))})
    repo.commit({"plan.py": "PRIVATE = 1\n"})
    raise_bug()
    repo.git("switch", "-c", "part", faulty)
    sent = len(panel.a.requests)
    assert state(review()) == ("fail", ["C1"])
    assert not any("PRIVATE" in request["prompt"] for request in panel.a.requests[sent:])


def test_a_dismissal_on_a_later_branch_counts_only_where_that_is_merged(target, raise_bug):
    target.commit(CHANGE)
    raise_bug()
    target.git("switch", "-c", "demo")
    target.commit({"demo.txt": "x\n"})
    review()
    demur("mark", "latest", "C1", "dismissed")
    target.git("switch", "target")
    merge(target)
    assert state(review()) == ("fail", ["C1"])
    target.git("merge", "--no-edit", "demo")
    assert state(review()) == ("pass", [])
    demur("mark", "latest", "C1", "fixed")
    for name in ("one.txt", "two.txt"):
        target.commit({name: "x\n"})
        assert state(review()) == ("fail", ["C1"])


def test_a_finding_that_a_later_branch_fixed_stays_closed_in_a_squash_of_it(target, raise_bug, panel):
    target.commit(CHANGE)
    raise_bug()
    target.git("switch", "-c", "child")
    target.commit(SHOP_FIX | ADMIN_FIX)
    close_findings(panel)
    target.git("switch", "target")
    target.git("merge", "--squash", "child")
    assert state(review()) == ("pass", [])


@pytest.mark.parametrize("is_reviewed_first", [False, True])
def test_removing_the_code_closes_a_finding_from_another_branch(target, raise_bug, panel, is_reviewed_first):
    target.commit({"new.py": "total = 1 / 0\n"})
    target.write({"draft.txt": "x\n"})
    raise_bug(NEW_BUG)
    Path("draft.txt").unlink()
    target.git("switch", "target")
    merge(target)
    if is_reviewed_first:
        assert state(review()) == ("fail", ["C1"])
    Path("new.py").unlink()
    close_findings(panel, {"recheck": every("fixed", "total = 1 / 0")})
