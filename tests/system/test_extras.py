import json
import re
import shlex
import sys
import tomllib
from importlib.metadata import PathDistribution

import pytest
from support.manual import TOP

from demur.system import extras

METADATA = """Name: demur
Requires-Dist: click>=8.2
Requires-Dist: gguf>=0.17; extra == 'local'
Requires-Dist: numpy>=2; extra == "local"
Requires-Dist: apprise>=2.4; extra == 'notify'
"""
RECEIPT = '[tool]\nrequirements = [{ name = "demur", extras = ["notify"] }]\npython = "3.12"\n'
BY_UV_PIP = ["uv", "pip", "install", "--python", sys.executable, "gguf>=0.17", "numpy>=2"]


@pytest.fixture
def advice(tmp_path, monkeypatch):
    """The command for an environment that holds these files, and has no pip."""
    prefix = tmp_path / "demur-next"
    prefix.mkdir()
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(extras, "distribution", lambda name: PathDistribution(prefix))
    monkeypatch.setitem(sys.modules, "pip", None)

    def command(files):
        for name, text in {"METADATA": METADATA, **files}.items():
            (prefix / name).write_text(text)
        return shlex.split(extras.install_command("local"))

    return command


def test_pipx_injects_the_extras_own_packages_into_the_environment_by_its_name(advice):
    assert advice({"pipx_metadata.json": "{}"}) == ["pipx", "inject", "demur-next", "gguf>=0.17", "numpy>=2"]


def test_a_uv_tool_is_installed_again_from_its_source_with_the_extras_that_it_had(advice):
    origin = {"url": "https://example.com/demur", "vcs_info": {"vcs": "git", "requested_revision": "v1"}}
    assert advice({"uv-receipt.toml": RECEIPT, "direct_url.json": json.dumps(origin)}) == [
        *("uv", "tool", "install", "--python", "3.12"),
        "demur[local,notify] @ git+https://example.com/demur@v1",
    ]


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"uv-receipt.toml": "[tool"},
        {"uv-receipt.toml": RECEIPT.replace("}]", '}, { name = "socksio" }]')},
        {"uv-receipt.toml": RECEIPT, "direct_url.json": '{"url": "file:///gone/demur.whl"}'},
    ],
)
def test_where_an_install_cannot_be_repeated_the_packages_are_added_to_it(advice, files):
    assert advice(files) == BY_UV_PIP


def test_the_actions_lock_is_the_projects_without_the_development_tools():
    def pins(name):
        entries = re.findall(r"^([\w.-]+)==(\S+).*\n((?: +--hash=.*\n)+)", (TOP / name).read_text(), re.M)
        return {(package, version): hashes for package, version, hashes in entries}

    action, project = pins("action.lock"), tomllib.loads((TOP / "pyproject.toml").read_text())["project"]
    assert action.items() <= pins("requirements.lock").items(), "Run: make lock"
    names = {package for package, _ in action}
    assert {re.match(r"[\w.-]+", each)[0] for each in project["dependencies"]} <= names, "Run: make lock"
    assert not names & {"debate", "mypy", "playwright", "pytest", "ruff"}
