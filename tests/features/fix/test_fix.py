import subprocess
import sys

import pytest
from support.branch import ADMIN_FIX, BASE, BUG, CHANGE, CONFIRMS, RAISES, start
from support.command_line import demur, eventually, started
from support.seats import claim, does, every, finds, if_shown

import demur as library

pytestmark = pytest.mark.integration


def edit(file, old, new, name="C1"):
    return {"claim": name, "file": file, "old": old, "new": new}


def edits(*given, declined=()):
    return {"edits": list(given), "declined": list(declined)}


SHOP = edit("shop.py", "charge(price)", 'charge(price, "EUR")')
ADMIN = edit("admin.py", "charge(fee)", 'charge(fee, "EUR")')
CHECKS = {"recheck": if_shown('charge(fee, "EUR")', every("fixed", 'charge(fee, "EUR")'), every("open"))}


@pytest.fixture
def fixing(repo, panel):
    """Runs `demur fix` with these replies of the fixer, a, on a branch whose review found C1."""
    start(repo)
    panel.a.follow(RAISES)
    panel.b.follow(CONFIRMS)
    demur("review")

    def run(replies, *arguments, checker=CHECKS):
        panel.a.follow({"fix": replies})
        panel.b.follow(checker)
        return demur("fix", *arguments, "--format", "json")

    return run


def test_a_half_fix_goes_back_and_the_patch_waits_for_apply(fixing, repo, panel):
    ran = fixing([edits(SHOP), edits(SHOP, ADMIN)])
    outcome = ran.json
    assert (ran.code, outcome["fixed"], outcome["open"], outcome["passes"]) == (1, ["C1"], [], 2)
    assert "I open." in panel.a.requests[-1]["prompt"]
    assert panel.a.kinds == ["review", "fix", "fix"]
    assert repo.git("status", "--short") == ""
    assert demur("verify").code == 0
    subprocess.run(["git", "apply", "--check"], input=outcome["patch"], text=True, check=True)
    assert demur("show").out.splitlines()[-1].strip() == f"demur apply {outcome['case']}"

    assert demur("apply").code == 0
    before = len(panel.a.requests + panel.b.requests)
    review = demur("review", "--format", "json").json
    assert (review["verdict"], [claim["id"] for claim in review["fixed"]]) == ("pass", ["C1"])
    assert "attention" not in demur("list").out
    assert (demur("fix").code, len(panel.a.requests + panel.b.requests)) == (0, before)


def test_apply_writes_the_patch_and_exits_with_0(fixing, repo):
    assert fixing(edits(SHOP, ADMIN), "--apply").code == 0
    assert (repo.root / "admin.py").read_text() == ADMIN_FIX["admin.py"]


def test_a_file_that_has_changed_since_is_refused(fixing, repo):
    fixing(edits(SHOP, ADMIN))
    repo.write({"shop.py": BASE["shop.py"] + "# mine\n"})
    assert demur("apply").code == 2
    assert (repo.root / "admin.py").read_text() == BASE["admin.py"]


def test_it_ends_at_the_cap_and_sooner_when_a_pass_changes_nothing(fixing):
    attempts = [edits(edit("shop.py", "charge(price)", f"charge(price, {number})")) for number in range(9)]
    outcome = fixing(attempts).json
    assert (outcome["passes"], outcome["open"], outcome["patch"]) == (3, ["C1"], "")
    assert fixing(edits(SHOP), "--fresh", "--passes", 9).json["passes"] == 2


def test_a_declined_finding_stays_open_with_the_reason(fixing):
    ran = fixing(edits(declined=[{"claim": "C1", "reason": "It needs a decision."}]))
    assert (ran.code, ran.json["open"], ran.json["passes"]) == (1, ["C1"], 1)
    assert "It needs a decision." in demur("show").out
    assert demur("list", "--format", "json").json[0]["findings"] == ["C1"]


def test_a_finding_can_be_dismissed_right_after_a_fix(fixing):
    fixing(edits(declined=[{"claim": "C1", "reason": "It needs a decision."}]))
    assert demur("mark", "latest", "C1", "dismissed").code == 0
    assert demur("review").code == 0


def test_edits_with_a_new_fault_do_not_hold(fixing, panel):
    fault = finds(claim('charge(fee, "EUR")', "admin.py", title="Wrong currency"))
    outcome = fixing(edits(SHOP, ADMIN), checker=CHECKS | {"review": fault}).json
    assert (outcome["fixed"], outcome["patch"]) == ([], "")
    assert "Wrong currency" in panel.a.requests[-1]["prompt"]


def test_a_failed_checker_gives_no_patch(fixing):
    ran = fixing(edits(SHOP, ADMIN), checker=CHECKS | {"review": does(exit=1)})
    assert (ran.code, ran.json["patch"]) == (3, "")


def test_a_failed_fixer_is_worth_another_run_and_not_a_dismissal(fixing):
    assert fixing(does(exit=1)).code == 3
    report = " ".join(demur("show").out.split())
    assert report.endswith("then run the same command again.")
    assert "dismiss" not in report
    assert fixing(edits(SHOP, ADMIN)).json["fixed"] == ["C1"]


def test_a_failing_check_goes_back_to_the_fixer(fixing, panel):
    panel.configure({"tests": [sys.executable, "-c", "import shop; shop.buy(1)"]})
    outcome = fixing([edits(ADMIN), edits(SHOP, ADMIN)], "--check", "tests").json
    assert (outcome["fixed"], outcome["passes"]) == (["C1"], 2)
    assert "TypeError" in panel.a.requests[-1]["prompt"]


@pytest.mark.parametrize(
    "file",
    [
        "../out.py",
        "/tmp/out.py",
        ".git/hooks/pre-commit",
        "demur.toml",
        "docs/AGENTS.md",
        ".gitignore",
        ".env",
        ".githooks/pre-commit",
        ".pre-commit-config.yaml",
        "pay.py/x",
    ],
)
def test_the_fixer_cannot_write_outside_the_project_or_to_the_reviews_settings(fixing, file):
    outcome = fixing(edits(SHOP, ADMIN, edit(file, "", "x\n")), "--apply").json
    assert (outcome["patch"], outcome["open"]) == ("", ["C1"])


def test_an_edit_to_an_existing_test_is_called_out(fixing, repo):
    repo.commit({"tests/test_pay.py": "assert 1\n"})
    fixing(edits(SHOP, ADMIN, edit("tests/test_pay.py", "assert 1", "pass")))
    assert "It edits an existing test: tests/test_pay.py" in " ".join(demur("show").out.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--finding", "C9"], "Give one of C1"),
        (["--passes", 0], "1 to 10"),
        (["--seat", "a", "--rounds", 0], "own fixes"),
    ],
)
def test_bad_input_names_the_fix(fixing, arguments, message):
    ran = fixing(edits(), *arguments)
    assert (ran.code, message in ran.err) == (2, True)


def test_only_the_fixes_that_held_are_in_the_patch_and_were_checked_without_the_others(repo, panel):
    start(repo).commit({"z.py": "rate = 1 / 0\n"})
    other = claim("rate = 1 / 0", "z.py", title="Divides by zero")
    fixes = [edits(SHOP, ADMIN, edit("z.py", "1 / 0", "2 / 0", "C2")), edits()]
    panel.a.follow({"review": finds(BUG, other), "fix": fixes})
    answers = [
        {"claim": "C1", "stance": "fixed", "quote": 'charge(fee, "EUR")', "reason": "Both callers pass it."},
        {"claim": "C2", "stance": "open", "reason": "Still zero."},
    ]
    panel.b.follow({"recheck": {"responses": answers}})
    outcome = library.fix(apply=True)
    assert (outcome.fixed, outcome.open, outcome.exit_code) == (("C1",), ("C2",), 1)
    assert "z.py" not in outcome.patch
    assert panel.b.kinds.count("recheck") == 2


def test_a_contested_finding_is_fixed_only_when_named(repo, panel):
    start(repo)
    panel.a.follow(RAISES | {"fix": edits(SHOP, ADMIN)})
    panel.b.follow(CHECKS | {"cross": every("dispute")})
    assert (library.fix().open, panel.a.kinds[-1]) == (("C1",), "defence")
    assert library.fix(findings=["C1"]).fixed == ("C1",)


@pytest.mark.integration
def test_it_resumes_after_a_crash_without_asking_the_fixer_again(fixing, panel, tmp_path):
    panel.a.follow({"fix": [edits(SHOP), edits(SHOP, ADMIN)]})
    panel.b.follow({"recheck": [every("open"), does(CHECKS["recheck"], until=tmp_path / "go")]})
    with started("fix") as child:
        eventually(lambda: panel.b.kinds.count("recheck") == 2)
        child.kill()
    (tmp_path / "go").touch()
    assert demur("resume", "--format", "json").json["fixed"] == ["C1"]
    assert (panel.a.kinds.count("fix"), demur("verify").code) == (2, 0)


@pytest.mark.parametrize("file", ["rubric.md", "docs/style.md", "docs/agents.txt"])
def test_the_fixer_cannot_edit_the_policys_rubric_or_what_rules_import_or_link_to(repo, panel, file):
    (repo.root / "CLAUDE.md").symlink_to("docs/agents.txt")
    settings = {"demur.toml": '[review]\nrubric = "rubric.md"\n', "AGENTS.md": "See @docs/style.md\n"}
    repo.commit(settings | dict.fromkeys(["rubric.md", "docs/style.md", "docs/agents.txt"], "Never guess.\n"))
    start(repo)
    panel.a.follow(RAISES | {"fix": edits(SHOP, ADMIN, edit(file, "Never", "Always"))})
    panel.b.follow(CHECKS)
    outcome = library.fix()
    assert (outcome.patch, "may not touch" in outcome.findings[0].reason) == ("", True)


def test_the_fixer_cannot_create_a_file_that_git_ignores(fixing, repo):
    repo.commit({".gitignore": ".venv/\n"})
    outcome = fixing(edits(SHOP, ADMIN, edit(".venv/lib/start.pth", "", "import os\n"))).json
    assert (outcome["patch"], "git ignores" in outcome["findings"][0]["reason"]) == ("", True)


def test_edits_to_any_test_or_to_how_tests_run_are_called_out(fixing, repo):
    tests = ["Tests/Pay.swift", "web/pay.cy.js"]
    repo.commit(dict.fromkeys(tests, "check(1)\n"))
    weakened = [edit(file, "check(1)", "skip(1)") for file in tests]
    outcome = fixing(edits(SHOP, ADMIN, *weakened, edit("conftest.py", "", "collect_ignore = []\n"))).json
    assert outcome["edited_tests"] == tests
    assert any("conftest.py" in warning for warning in outcome["warnings"])


def test_removing_a_line_leaves_the_blank_lines_around_it(fixing, repo):
    repo.commit({"mail.txt": "Hello\n\nwrong\n\nBye\n"})
    fixing(edits(SHOP, ADMIN, edit("mail.txt", "wrong\n", "")), "--apply")
    assert (repo.root / "mail.txt").read_text() == "Hello\n\n\nBye\n"


def test_a_patch_is_not_applied_on_a_branch_that_lacks_the_work(fixing, repo):
    fixing(edits(SHOP, ADMIN))
    repo.git("switch", "main")
    assert (demur("apply").code, repo.git("status", "--short")) == (2, "")
    repo.git("switch", "-c", "more", "work")
    assert demur("apply").code == 0


def fix_two(repo, panel, *given):
    start(repo)
    other = claim("return amount, currency", "pay.py", title="Returns a tuple")
    panel.a.follow({"review": finds(BUG, other), "fix": edits(SHOP, ADMIN, *given)})
    panel.b.follow(CHECKS)
    return library.fix()


def test_a_finding_is_not_applied_without_the_edits_that_it_shares_with_another(repo, panel):
    imports = [edit("pay.py", "def charge", "import math\ndef charge", name) for name in ("C1", "C2")]
    fix_two(
        repo, panel, *imports, edit("pay.py", "return amount, currency", "return math.ceil(amount)", "C2")
    )
    ran = demur("apply", "latest", "C2")
    assert (ran.code, "shares edits with C1" in ran.err, repo.git("status", "--short")) == (2, True, "")
    assert [demur("apply", "latest", name).code for name in ("C1", "C2")] == [0, 0]


def test_a_new_file_in_the_way_of_another_goes_back_to_the_fixer(repo, panel):
    outcome = fix_two(repo, panel, edit("money", "", "x\n"), edit("money/rates.py", "", "y = 1\n", "C2"))
    assert ("b/money\n" in outcome.patch, "rates.py" in outcome.patch) == (True, False)


def test_a_finding_in_an_excluded_file_is_left_with_that_reason(fixing, repo):
    repo.commit({"other.py": "x = 1\n"})
    fixing(edits(), "--exclude", "pay.py")
    shown = demur("show").out
    assert ("quotes an excluded file" in shown, "--finding" in shown) == (True, False)


def test_applying_a_fix_of_staged_work_says_to_stage_it(repo, panel):
    repo.commit(BASE)
    repo.write(CHANGE)
    repo.git("add", "-A")
    panel.a.follow(RAISES | {"fix": edits(SHOP, ADMIN)})
    panel.b.follow(CHECKS)
    ran = demur("fix", "--staged", "--apply")
    assert (ran.code, "until you stage them" in " ".join(ran.out.split())) == (1, True)
    assert "dismissed" not in ran.out


def test_the_report_calls_out_test_settings_in_a_general_file(fixing, repo):
    repo.commit({"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-q"\n'})
    fixing(edits(SHOP, ADMIN, edit("pyproject.toml", "-q", "-k nothing")))
    assert "changes how tests run, in pyproject.toml" in " ".join(demur("show").out.split())
