"""`demur fix` runs the test that reproduced a finding, in the real sandbox."""

import pytest
from support.branch import RAISES, start
from support.command_line import demur
from support.sandboxes import bubblewrap  # noqa: F401
from support.seats import every

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("bubblewrap")]

TEST = "import admin, shop\n\nshop.buy(1)\nadmin.bill(1)\n"
PROOF = {"claim": "C1", "file": "proof.py", "content": TEST, "command": ["python3", "proof.py"]}
SHOP = {"claim": "C1", "file": "shop.py", "old": "charge(price)", "new": 'charge(price, "EUR")'}
ADMIN = {"claim": "C1", "file": "admin.py", "old": "charge(fee)", "new": 'charge(fee, "EUR")'}


@pytest.fixture
def fix(repo, panel):
    """Runs `demur fix` on a reproduced finding, with a checker that would call any edit a fix."""
    start(repo)
    panel.a.follow(RAISES | {"proof": {"proofs": [PROOF]}})
    panel.b.follow({"recheck": every("fixed", "from pay import charge")})
    assert demur("review", "--prove", "--format", "json").json["claims"][0]["proof"]["result"] == "reproduced"

    def run(*attempts, flags=()):
        panel.a.follow({"fix": [{"edits": edits} for edits in attempts]})
        return demur("fix", *flags, "--format", "json").json

    return run


@pytest.mark.parametrize("flags", [[], ["--prove"]])
def test_the_test_sends_a_half_fix_back_and_closes_the_whole_one(fix, repo, panel, flags):
    outcome = fix([SHOP], [SHOP, ADMIN], flags=flags)
    assert (outcome["fixed"], outcome["passes"]) == (["C1"], 2)
    assert outcome["findings"][0]["claim"]["rerun"]["result"] == "fixed"
    assert "TypeError" in panel.a.requests[-1]["prompt"]
    assert "recheck" not in panel.b.kinds
    assert repo.git("status", "--short") == ""
    assert (demur("apply").code, demur("review", *flags).code) == (0, 0)


def test_the_fixer_cannot_replace_the_test(fix):
    outcome = fix([SHOP, ADMIN, {"claim": "C1", "file": "proof.py", "old": "", "new": "pass\n"}])
    assert (outcome["open"], outcome["patch"]) == (["C1"], "")
