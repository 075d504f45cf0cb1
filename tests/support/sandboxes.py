"""Bubblewrap for integration tests: `from support.sandboxes import bubblewrap`, then take the fixture."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from demur.system.locks import locked
from support.debian import install_if_missing

CACHE = Path(tempfile.gettempdir()) / f"demur-tests-bubblewrap-{os.getuid()}"


def find_bubblewrap(environment):
    """If it is missing: Debian's package when this is root, or else conda-forge's."""
    path = os.pathsep.join([environment.get("PATH", os.defpath), str(CACHE / "env" / "bin")])
    CACHE.mkdir(mode=0o700, exist_ok=True)
    with locked(CACHE / "lock", patience=900):
        install_if_missing("bwrap", ["bubblewrap"], environment | {"PATH": path})
        if not shutil.which("bwrap", path=path) and (micromamba := shutil.which("micromamba", path=path)):
            create = ["create", "-qy", "-p", CACHE / "env", "--override-channels", "-c", "conda-forge"]
            subprocess.run([micromamba, *create, "bubblewrap"], env={**environment, "HOME": str(CACHE)})
    found = shutil.which("bwrap", path=path)
    assert found, "bwrap is not on PATH. Run: sudo apt-get install bubblewrap"
    return found


@pytest.fixture
def bubblewrap(real_environment, home, tmp_path_factory, monkeypatch):
    """Puts `bwrap` on the test's PATH, with `node` if the machine has it. Returns their folder."""
    folder = tmp_path_factory.mktemp("sandbox-bin")
    (folder / "bwrap").symlink_to(find_bubblewrap(real_environment))
    if node := shutil.which("node", path=real_environment["PATH"]):
        (folder / "node").symlink_to(node)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{folder}")
    return folder
