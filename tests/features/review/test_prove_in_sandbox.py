"""Proofs in the real sandbox: each result of a trial, and the way from a finding to its fix."""

import asyncio
import json
import subprocess
import sys

import pytest
from support.command_line import demur
from support.sandboxes import bubblewrap  # noqa: F401
from support.seats import CommandSeat, claim, every, finds, write_config

from demur.cases.queries import QueryContext
from demur.features.review.protocol.queries import HowTestsRun, RunProof
from demur.features.review.prove import run as proving
from demur.features.review.queries import HANDLERS
from demur.subjects.repo.checks import CheckSettings
from demur.subjects.repo.freeze import Selection, freeze
from demur.system.sandbox.limits import Limits
from demur.system.sandbox.run import run_sandboxed

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("bubblewrap")]

PYPROJECT = """\
[project]
name = "shop"
version = "1"
dependencies = ["inflection==0.5.1", "pytest"]

[tool.pytest.ini_options]
testpaths = ["tests"]
"""
PYTHON_CODE = """\
from inflection import pluralize


def label(count):
    return "item" if count == 1 else pluralize("item")
"""
PYTHON_PROOF = 'from shop import label\n\n\ndef test_none_is_plural():\n    assert label(0) == "items"\n'
NODE_CODE = """\
const pluralize = require("pluralize");
exports.label = (count) => (count == 1 ? "item" : pluralize("item"));
"""
NODE_PROOF = """\
const { label } = require("../shop.js");
require("node:test")("none is plural", () => require("node:assert").strictEqual(label(0), "items"));
"""


@pytest.fixture
def install(repo, real_environment):
    def run(*command):
        done = subprocess.run(command, cwd=repo.root, env=real_environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def find_prove_and_fix(repo, tmp_path, source, code, proof):
    """Returns what the claimant was told when it was asked for the proof."""
    repo.write({source: code.replace("count == 1", "count <= 1")})
    script = {"review": finds(claim("count <= 1", source)), "proof": {"proofs": [{"claim": "C1", **proof}]}}
    a, b = CommandSeat(tmp_path, "a", script), CommandSeat(tmp_path, "b", {"cross": every("unsure")})
    config = write_config(tmp_path, {"a": a.settings, "b": b.settings})
    review = ("review", "--prove", "--config", config, "--format", "json")

    first = demur(*review).json
    (finding,) = first["claims"]
    assert finding["proof"]["result"] == "reproduced", finding["proof"]
    assert "AssertionError" in b.requests[-1]["prompt"]
    assert "demur-copy-" not in json.dumps(first)
    assert repo.git("status", "--porcelain") == f"M {source}"

    applied = demur("apply", first["case"], "C1")
    assert applied.code == 0, applied.err
    assert (repo.root / proof["file"]).read_text() == proof["content"]

    repo.write({source: code.replace("count == 1", "1 == count")})
    a.follow({})
    second = demur(*review).json
    assert (second["verdict"], [fixed["rerun"]["result"] for fixed in second["fixed"]]) == ("pass", ["fixed"])
    assert "recheck" not in a.kinds
    return next(each["prompt"] for each in a.requests if each["kind"] == "proof")


def test_a_bug_is_reproduced_and_fixed_in_a_python_project_with_its_own_environment(repo, tmp_path, install):
    files = {"pyproject.toml": PYPROJECT, "src/shop/__init__.py": PYTHON_CODE, "tests/test_shop.py": ""}
    repo.commit({**files, ".gitignore": ".venv\n*.egg-info\n"})
    install(sys.executable, "-m", "venv", "--without-pip", ".venv")
    install(sys.executable, "-m", "pip", "--python", ".venv/bin/python", "install", "--no-compile", "-e", ".")
    file = "tests/test_none.py"
    proof = {"file": file, "content": PYTHON_PROOF, "command": ["python", "-m", "pytest", "-q", file]}
    told = find_prove_and_fix(repo, tmp_path, "src/shop/__init__.py", PYTHON_CODE, proof)
    assert all(each in told for each in ("with pytest", "testpaths", "such as tests/test_shop.py"))


def test_a_bug_is_reproduced_and_fixed_in_a_node_project(repo, tmp_path, install):
    package = {"name": "shop", "scripts": {"test": "node --test"}, "dependencies": {"pluralize": "8.0.0"}}
    repo.commit({"package.json": json.dumps(package), "shop.js": NODE_CODE, ".gitignore": "node_modules\n"})
    install("npm", "install", "--no-package-lock", "--no-audit", "--ignore-scripts")
    file = "test/none.test.js"
    proof = {"file": file, "content": NODE_PROOF, "command": ["node", "--test", file]}
    told = find_prove_and_fix(repo, tmp_path, "shop.js", NODE_CODE, proof)
    assert all(each in told for each in ("Within reach: node", "node --test"))


@pytest.fixture
def snapshot(repo, tmp_path):
    repo.commit({"shop.py": "PRICE = 1\n", "cart.py": "", "shop.js": ""})
    repo.write({"shop.py": "PRICE = 2\n", "cart.py": "import lost\n", "new.py": "TAX = 0\n"})
    return freeze(Selection(), cwd=repo.root, snapshot_dir=tmp_path / "vault").snapshot


@pytest.fixture
def workspace(tmp_path):
    return QueryContext(tmp_path / "vault", {"tests": CheckSettings(command=("make", "test"))}, ("ODD",))


@pytest.fixture
def prove(snapshot, workspace):
    def trial(content, command="python3 proof.py"):
        words = command.split()
        proof = RunProof(snapshot=snapshot, file=words[-1], content=content, command=words)
        return asyncio.run(workspace.answer(proof, HANDLERS))

    return trial


@pytest.mark.parametrize(
    ("content", "command", "expected"),
    [
        ("import shop; assert shop.PRICE == 1", "python3 proof.py", "reproduced"),
        ("import cart", "python3 proof.py", "reproduced"),
        ("import new; assert new.TAX == 0", "python3 proof.py", "not_reproduced"),
        ("import new; assert new.TAX == 1", "python3 proof.py", "fails_on_both"),
        ("assert False", "python3 proof.py", "fails_on_both"),
        ("assert (", "python3 proof.py", "did_not_start"),
        ("import lost", "python3 proof.py", "did_not_start"),
        ("", "no-such-program proof.py", "did_not_start"),
        ("", "python3 -m unittest proof.py", "did_not_start"),
        ("while True: print('more ' * 99)", "python3 proof.py", "limit"),
        ("let a = ;", "node --test proof.test.js", "did_not_start"),
        ("require('./lost.js')", "node --test proof.test.js", "did_not_start"),
        ("import './lost.js'", "node proof.mjs", "did_not_start"),
        ("require('node:test').skip('later', () => {})", "node --test proof.test.js", "did_not_start"),
        ("require('./shop.js').total()", "node --test proof.test.js", "fails_on_both"),
    ],
)
def test_a_trial_gives_its_result_or_the_cause_of_having_none(prove, content, command, expected):
    trial = prove(content, command)
    assert (trial.cause or trial.result) == expected, trial
    assert (trial.result == "inconclusive") == bool(trial.cause)


def test_a_rerun_runs_the_test_as_it_was_written_on_the_present_tree_alone(snapshot, workspace):
    content, command = "assert False", ("python3", "new.py")
    proof = RunProof(snapshot=snapshot, file="new.py", content=content, command=command, rerun=True)
    trial = asyncio.run(workspace.answer(proof, HANDLERS))
    assert (trial.result, trial.base) == ("reproduced", None)


def test_a_proof_that_never_ends_times_out(prove, monkeypatch):
    def hurried(argv, **places):
        return run_sandboxed(argv, **places, limits=Limits(seconds=0.5))

    monkeypatch.setattr(proving, "run_sandboxed", hurried)
    trial = prove("import time; time.sleep(60)")
    assert (trial.cause, trial.change.ending) == ("timeout", "timed out")


def test_a_failure_that_does_not_come_again_is_flaky(prove, monkeypatch):
    # Runs share nothing, so the luck of each is put in its copy from outside.
    luck = iter("1000")

    def lucky(argv, *, copy, root):
        (copy / "luck").write_text(next(luck))
        return run_sandboxed(argv, copy=copy, root=root)

    monkeypatch.setattr(proving, "run_sandboxed", lucky)
    assert prove("assert open('luck').read() == '0'").cause == "flaky"


def test_both_sides_look_alike_and_output_keeps_no_secret_or_temporary_path(prove, monkeypatch):
    secret = "q7Zr" + "81xKw0pLm"
    monkeypatch.setenv("ODD", secret)
    trial = prove(f"import os; print(__file__, os.getcwd(), len(os.getcwd()), os.environ, {secret!r})")
    assert trial.base == trial.change
    assert trial.change.output.startswith("proof.py . ")
    assert secret not in trial.change.output
    assert "demur-copy-" not in trial.change.output


def test_at_most_two_proofs_run_at_once(snapshot, workspace, monkeypatch):
    running, counts = set(), []

    async def counted(argv, *, copy, root):
        running.add(copy)
        counts.append(len(running))
        ran = await run_sandboxed(argv, copy=copy, root=root)
        running.remove(copy)
        return ran

    async def several():
        proof = RunProof(snapshot=snapshot, file="p.sh", content="sleep 0.2", command=("sh", "p.sh"))
        await asyncio.gather(*(workspace.answer(proof, HANDLERS) for _ in range(4)))

    monkeypatch.setattr(proving, "run_sandboxed", counted)
    asyncio.run(several())
    assert len(counts) == 8
    assert max(counts) <= 2


def test_the_claimant_is_told_the_checks_and_what_is_within_reach(snapshot, workspace):
    text = asyncio.run(workspace.answer(HowTestsRun(snapshot=snapshot), HANDLERS)).text
    assert all(each in text for each in ("make test", "Within reach: python", "No test files"))


def test_a_proof_cannot_read_the_values_of_a_secrets_file(repo, tmp_path, workspace):
    repo.commit({".env": "MAIL=plumorchard\n", "shop.py": "PRICE = 1\n"})
    repo.write({"shop.py": "PRICE = 2\n"})
    snapshot = freeze(Selection(), cwd=repo.root, snapshot_dir=tmp_path / "vault").snapshot
    content = "print(open('.env').read()[5:])"
    proof = RunProof(snapshot=snapshot, file="proof.py", content=content, command=("python3", "proof.py"))
    trial = asyncio.run(workspace.answer(proof, HANDLERS))
    assert trial.change.output.strip() == trial.base.output.strip() == "[masked secret]"
