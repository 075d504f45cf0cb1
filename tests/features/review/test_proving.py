"""Proofs that are refused, and real runners' output. Those that run are in integration/test_prove.py."""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from demur.cases.queries import QueryContext
from demur.errors import DemurError
from demur.features.review.protocol.queries import HowTestsRun, RunProof
from demur.features.review.prove.run import obstacle, only_defines, ran_nothing
from demur.features.review.queries import HANDLERS

pytestmark = pytest.mark.integration

PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider", "test_proof.py")
UNITTEST = ("-m", "unittest", "test_proof")
SCRIPT = ("test_proof.py",)


@pytest.fixture
def snapshot(repo, frozen, tmp_path):
    (tmp_path / "outside").mkdir()
    (repo.root / "link").symlink_to(tmp_path / "outside")
    (repo.root / "dangling").symlink_to(tmp_path / "outside" / "new")
    repo.commit({"src/shop.py": "PRICE = 1\n", "removed.py": "GONE = 1\n"})
    (repo.root / "removed.py").unlink()
    repo.write({"added.py": "NEW = 1\n"})
    return frozen().snapshot


def answer(snapshot_dir, query):
    return asyncio.run(QueryContext(snapshot_dir, {}, ()).answer(query, HANDLERS))


@pytest.mark.parametrize(
    ("file", "why"),
    [
        ("{outside}/proof.py", "not a path inside"),
        ("src/../../proof.py", "not a path inside"),
        ("C:/proof.py", "not a path inside"),
        ("", "not a path inside"),
        ("a\0b", "not a path inside"),
        ("link/proof.py", "symbolic link"),
        ("dangling", "symbolic link"),
        ("./src/shop.py", "already exists"),
        ("src", "already exists"),
        ("removed.py", "already exists"),
        ("added.py", "already exists"),
        ("src/shop.py/proof.py", "cannot be written"),
        ("x" * 300, "cannot be written"),
        (".git/hooks/pre-commit", "git's files"),
        ("node_modules/left/index.js", "dependencies"),
    ],
)
def test_a_proof_may_only_add_a_file_inside_the_project(snapshot_dir, snapshot, tmp_path, file, why):
    outside = tmp_path / "outside"
    proof = RunProof(snapshot=snapshot, file=file.format(outside=outside), content="1", command=("true",))
    trial = answer(snapshot_dir, proof)
    assert (trial.result, trial.cause, trial.change) == ("inconclusive", "did_not_start", None)
    assert why in trial.detail
    assert not [*outside.iterdir(), *Path(tempfile.gettempdir()).glob("demur-copy-*")]


def test_nothing_runs_when_the_sandbox_has_gone(snapshot_dir, snapshot, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    proof = RunProof(snapshot=snapshot, file="p.sh", content=f": > {tmp_path}/ran", command=("sh", "p.sh"))
    for query in (proof, HowTestsRun(snapshot=snapshot)):
        with pytest.raises(DemurError, match="bubblewrap"):
            answer(snapshot_dir, query)
    assert not (tmp_path / "ran").exists()


def printed(arguments, content, shop=""):
    Path("test_proof.py").write_text(content)
    Path("shop.py").write_text(shop)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, "-B", *arguments], capture_output=True, text=True, env=env)
    return (done.stdout + done.stderr).replace(f"{Path.cwd()}/", "")


@pytest.mark.parametrize("runner", [PYTEST, UNITTEST, SCRIPT])
@pytest.mark.parametrize(
    ("content", "shop", "why"),
    [
        ("def test(:\n", "", "SyntaxError"),
        ("import no_such_thing\n", "", "No module named"),
        ("from shop import total\n", "", "cannot import name"),
        ("import shop\n", "def total(:\n", None),
        ("import shop\n", "import no_such_thing\n", None),
    ],
)
def test_a_broken_proof_is_told_from_broken_code(runner, content, shop, why):
    found = obstacle("test_proof.py", change=printed(runner, content, shop), base="")
    assert why in found if why else found is None


def test_a_missing_runner_is_an_obstacle():
    assert "no_such_runner" in obstacle(
        "test_proof.py", change=printed(("-m", "no_such_runner"), ""), base=""
    )


@pytest.mark.parametrize(
    ("runner", "content", "nothing"),
    [
        (PYTEST, "", True),
        (UNITTEST, "def test_it(): assert False\n", True),
        (PYTEST, "import pytest\ndef test_it(): pytest.skip()\n", True),
        (PYTEST, "import pytest\ndef test_it(): pytest.skip()\ndef test_more(): assert False\n", False),
    ],
)
def test_a_run_of_no_tests_is_neither_a_pass_nor_a_failure(runner, content, nothing):
    assert ran_nothing(printed(runner, content)) is nothing


def test_a_script_must_call_the_tests_that_it_defines():
    content = "import shop\ndef test_it():\n    assert shop.total() == 1\n"
    assert only_defines("p.py", content, ("python", "./p.py"))
    assert not only_defines("p.py", content + "test_it()\n", ("python", "p.py"))
    assert not only_defines("p.py", content, ("pytest", "p.py"))
