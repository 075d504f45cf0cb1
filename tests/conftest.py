import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

SEARCH = int(os.environ.get("DEMUR_SEARCH", "0"))
settings.register_profile(
    "ours", derandomize=not SEARCH, deadline=None, max_examples=SEARCH or 60, database=None
)
settings.load_profile("ours")

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"
TOOLS = ("git", "sh", "env", "cat", "sleep", "true", "false")
REAL_ENVIRONMENT = dict(os.environ)
pytest_plugins = ["support.fixtures"]


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """A folder for PATH that holds the few programs that tests need, and no agent CLI."""
    folder = tmp_path_factory.mktemp("bin")
    for name in TOOLS:
        (folder / name).symlink_to(shutil.which(name, path=REAL_ENVIRONMENT["PATH"]))
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path_factory, tools, monkeypatch):
    """Give every test its own HOME, PATH, temporary folder and working folder, and no other variable."""
    top = tmp_path_factory.mktemp("machine")
    for name in ("home", "tmp", "cwd"):
        (top / name).mkdir()
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(top / "home"))
    monkeypatch.setenv("TMPDIR", str(top / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{Path(sys.executable).parent}")
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(top / "cwd")
    return top / "home"


@pytest.fixture
def real_environment():
    """For integration tests, which pick from it the settings that reach a package index or a model hub."""
    return REAL_ENVIRONMENT


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("the corpus of real inputs is not beside this checkout")
    return CORPUS


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """An empty git repository on `main`, which is also the working folder."""
    from support.repos import Repo

    made = Repo(tmp_path / "project")
    monkeypatch.chdir(made.root)
    return made
