"""actionlint reads the action and its examples, and the install step installs."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.action import ACTION, EXAMPLES, TOP, run_step

from demur.system.locks import locked

pytestmark = pytest.mark.integration
CACHE = TOP / ".cache" / "actionlint"


def network(real, *prefixes):
    usual = ("ssl_cert_", "requests_ca_", "curl_ca_", "http_proxy", "https_proxy", "no_proxy")
    return {name: value for name, value in real.items() if name.lower().startswith((*usual, *prefixes))}


@pytest.fixture
def actionlint(real_environment, home):
    if found := shutil.which("actionlint", path=real_environment["PATH"]):
        return found
    program = CACHE / "env" / "bin" / "actionlint"
    CACHE.mkdir(parents=True, exist_ok=True)
    with locked(CACHE / "lock", patience=900):
        if not program.exists():
            if not (micromamba := shutil.which("micromamba", path=real_environment["PATH"])):
                pytest.skip("neither actionlint nor micromamba, which would install it, is on PATH")
            settings = network(real_environment, "conda_ssl_", "mamba_ssl_") | {"HOME": str(home)}
            create = ["create", "-qy", "-p", CACHE / "env", "--override-channels", "-c", "conda-forge"]
            subprocess.run([micromamba, *create, "actionlint"], env=settings, check=True)
    return program


@pytest.fixture
def lint(actionlint, repo):
    """With the action beside the workflow, where actionlint checks its metadata, inputs and outputs."""

    def run(workflow):
        local = workflow.replace("OWNER/demur@main", "./demur")
        repo.write({".github/workflows/a.yml": local, "demur/action.yml": (TOP / "action.yml").read_text()})
        return subprocess.run([actionlint, "-oneline"], capture_output=True, text=True)

    return run


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_actionlint_accepts_an_example(lint, example):
    done = lint(example.read_text())
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_checks_an_example_against_the_action(lint):
    example = TOP / "examples" / "github" / "demur.yml"
    wrong = lint(example.read_text().replace("max-cost:", "budget:").replace("outputs.case", "outputs.id"))
    assert 'input "budget" is not defined' in wrong.stdout
    assert 'property "id" is not defined' in wrong.stdout


def test_actionlint_accepts_the_actions_own_steps(lint):
    """It does not read a composite action's steps, so they are put in a workflow."""
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    workflow = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}},
        "jobs": {"a": {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}},
    }
    done = lint(yaml.safe_dump(workflow))
    assert done.returncode == 0, done.stdout + done.stderr
    assert lint(yaml.safe_dump(workflow).replace("inputs.seats", "inputs.chairs")).returncode == 1


def test_the_install_step_gives_a_working_demur_and_imports_nothing_from_the_workspace(real_environment):
    for module in ("venv", "pip", "demur"):
        Path(f"{module}.py").write_text("raise SystemExit('the workspace was imported')")
    settings = network(real_environment, "pip_") | {"PYTHONPATH": Path.cwd()}
    step = run_step("install", {"steps.python.outputs.python-path": sys.executable}, settings, Path.cwd())
    assert step.code == 0, step.log
    command = [step.outputs["python"], "-I", "-m", "demur", "review", TOP / "examples" / "refunds.diff"]
    done = subprocess.run([*command, "--seat=external", "--seat=external"], capture_output=True, text=True)
    assert done.returncode == 4, done.stderr
