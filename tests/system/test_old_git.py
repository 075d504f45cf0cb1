import pytest

from demur.subjects.repo.repository import Repository
from demur.system.git import GitError

OLD_GIT = """#!/bin/sh
if [ "$1" = --version ]; then echo "git version 2.30.2"; else echo "$2"; fi
"""


def test_a_git_that_echoes_the_path_format_flag_is_too_old(tmp_path, monkeypatch):
    (tmp_path / "git").write_text(OLD_GIT)
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GitError, match=r"2\.31 or later.*2\.30\.2"):
        Repository.open(tmp_path, tmp_path / "vault")
