"""The pre-commit and post-commit hooks keep the same list of findings as a review of the branch."""

import re
import subprocess
import sys

import pytest
from support.branch import ADMIN_FIX, BASE, CHANGE, CONFIRMS, RAISES, SHOP_FIX
from support.command_line import demur, eventually, records
from support.manual import TOP
from support.seats import every

pytestmark = pytest.mark.integration

AUTHOR = ("-c", "user.name=Test", "-c", "user.email=test@example.com")


@pytest.fixture(autouse=True)
def faulty(repo, panel):
    repo.commit(BASE)
    repo.git("switch", "-c", "work")
    panel.a.follow(RAISES)
    panel.b.follow(CONFIRMS)


def follow(panel, stance):
    for seat in (panel.a, panel.b):
        seat.follow({"recheck": every(stance, 'charge(price, "EUR")')})


def test_the_pre_commit_hook_stops_commits_until_the_finding_is_fixed(repo, panel):
    entry = re.search(r"entry: (.*)", (TOP / ".pre-commit-hooks.yaml").read_text())[1]
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\nexec '{sys.executable}' -m {entry}\n"})
    (repo.root / ".git/hooks/pre-commit").chmod(0o755)

    def commit(files):
        repo.write(files)
        done = subprocess.run(["git", *AUTHOR, "commit", "-am", "Work"], capture_output=True, text=True)
        return done.returncode, "C1" in done.stderr

    assert commit(CHANGE) == (1, True)
    follow(panel, "open")
    assert commit(SHOP_FIX) == (1, True)
    follow(panel, "fixed")
    assert commit(ADMIN_FIX) == (0, True)
    follow(panel, "open")
    assert demur("review").code == 0


def test_the_post_commit_hook_carries_a_finding_from_commit_to_commit(repo, panel):
    assert demur("install", "git", "--yes").code == 0

    def commit(files):
        before = len(records())
        repo.commit(files)
        assert eventually(lambda: len(records()) > before)
        assert eventually(lambda: '"closed": true' in "".join(map(read_head, sorted(records())[-1:])))
        outcome = demur("show", "--format", "json").json
        return [[claim["id"] for claim in outcome[field]] for field in ("claims", "fixed")]

    assert commit(CHANGE) == [["C1"], []]
    follow(panel, "open")
    assert commit(SHOP_FIX) == [["C1"], []]
    follow(panel, "fixed")
    assert commit(ADMIN_FIX) == [[], ["C1"]]


def read_head(record):
    head = record.with_name("head.json")
    return head.read_text() if head.exists() else ""
