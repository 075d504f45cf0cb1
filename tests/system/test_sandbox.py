"""What can be shown with no sandbox. The walls themselves are tried in tests/integration/test_sandbox.py."""

import asyncio
import os
import subprocess
import sys

import pytest

from demur.errors import DemurError
from demur.system.sandbox.run import require_sandbox, run_sandboxed
from demur.system.sandbox.toolchain import find_toolchain

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")


def program(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def installation(prefix):
    program(prefix / "lib" / "python3.12" / "os.py")
    return program(prefix / "bin" / "python3")


@pytest.fixture
def copy(tmp_path, tools, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'shims'}{os.pathsep}{tools}")
    (tmp_path / "copy").mkdir()
    return tmp_path / "copy"


@pytest.mark.parametrize("cause", ["is not installed", "no namespaces"])
def test_with_no_working_sandbox_nothing_runs_and_the_install_command_is_given(repo, copy, tmp_path, cause):
    if cause == "no namespaces":
        program(tmp_path / "shims" / "bwrap", "echo no namespaces >&2; exit 1")
    with pytest.raises(DemurError, match=f"{cause}.*[Ii]nstall bubblewrap"):
        require_sandbox()
    with pytest.raises(DemurError, match=cause):
        asyncio.run(run_sandboxed(["sh", "-c", f": > {copy}/ran"], copy=copy, root=repo.root))
    assert not (copy / "ran").exists()


@pytest.mark.parametrize("argv", [[], [""], ["--bind"], ["sh", "a\0b"]])
def test_a_command_that_names_no_program_does_not_start(repo, copy, argv):
    assert not asyncio.run(run_sandboxed(argv, copy=copy, root=repo.root)).started


def test_the_users_tree_is_never_taken_for_the_copy(repo):
    with pytest.raises(DemurError, match="disposable copy"):
        asyncio.run(run_sandboxed(["true"], copy=repo.root, root=repo.root))


def test_a_shim_leads_to_one_installation(repo, copy, home, tmp_path):
    real = installation(home / ".pyenv" / "versions" / "3.12")
    program(tmp_path / "shims" / "python3", f"echo {real}")
    assert find_toolchain(repo.root, copy).readable == [real.parent, real.parents[1] / "lib"]


@pytest.mark.parametrize("prefix", [".", ".local", ".."])
def test_an_interpreter_installed_in_a_broad_folder_shows_nothing(repo, copy, home, monkeypatch, prefix):
    monkeypatch.setenv("PATH", str(installation(home / prefix).parent))
    assert find_toolchain(repo.root, copy).readable == []


def test_an_environment_that_the_branch_supplies_shows_nothing(repo, copy, home):
    (repo.root / ".venv" / "bin").mkdir(parents=True)
    (repo.root / ".venv" / "bin" / "python").symlink_to(installation(home / "python"))
    assert find_toolchain(repo.root, copy).readable
    subprocess.run(["git", "add", "-f", ".venv"], cwd=repo.root, check=True)
    found = find_toolchain(repo.root, copy)
    assert (found.dependencies, found.readable, found.links) == ([], [], {})
