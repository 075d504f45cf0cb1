import os
import subprocess
import sys

import pytest
from support.changes import AFTER, BEFORE
from support.command_line import demur, eventually
from support.seats import CommandSeat, write_config


@pytest.fixture
def calls(repo, tmp_path, monkeypatch):
    """What the hook started. The program has spaces in its path, is loud, fails, and outlasts the commit."""
    log, program = tmp_path / "calls", tmp_path / "my tools" / "it's python"
    program.parent.mkdir()
    log.touch()
    wait = f'while [ -e "{program}" ]; do sleep 0.1; done'
    program.write_text(f'#!/bin/sh\necho "$*" >> "{log}"\necho noise\n{wait}\nexit 1\n')
    program.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(program))
    repo.commit({"a": "1"})
    yield lambda: log.read_text().splitlines()
    program.unlink()


def review_of(commit):
    return [f"-P -m demur review --commit {commit} --background"]


def install(*flags):
    ran = demur("install", "git", "--yes", *flags)
    assert ran.code == 0, ran.err
    return ran.out


def own_hook(repo, text, mode=0o755):
    repo.write({".git/hooks/post-commit": text})
    (path := repo.root / ".git/hooks/post-commit").chmod(mode)
    return path


def test_a_commit_starts_a_review_and_does_not_wait_for_it(repo, calls):
    install()
    assert "Nothing to change" in install()
    assert repo.git("commit", "-q", "--allow-empty", "-m", "x") == ""
    assert eventually(calls) == review_of(repo.git("rev-parse", "HEAD"))
    install("--remove")
    assert not (repo.root / ".git/hooks/post-commit").exists()


@pytest.mark.parametrize("first", ["#!/bin/sh -eu\n", "#!/usr/bin/env sh\n", ""])
def test_the_users_hook_still_runs_and_comes_back_whole(repo, calls, first):
    path = own_hook(repo, text := first + "echo > ran\nexit 0")
    install()
    commit = repo.commit()
    assert eventually(calls) == review_of(commit)
    assert (repo.root / "ran").exists()
    install("--remove")
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("text", "mode"),
    [("#!/usr/bin/env python3\n", 0o755), ("#!/bin/sh\n", 0o644), ("#!/bin/sh\n# >>> demur\n", 0o755)],
)
def test_a_hook_that_cannot_be_joined_is_left_alone(repo, text, mode):
    path = own_hook(repo, text, mode)
    assert demur("install", "git", "--yes").code == 2
    assert path.read_text() == text


def test_the_hook_follows_hooks_path_from_a_subfolder(repo, calls, monkeypatch):
    repo.git("config", "core.hooksPath", "my hooks")
    repo.write({"sub/b": "1"})
    monkeypatch.chdir("sub")
    assert "core.hooksPath" in install()
    commit = repo.commit()
    assert eventually(calls) == review_of(commit)


def test_an_install_in_a_worktree_reviews_its_commits(repo, calls, tmp_path, monkeypatch):
    repo.git("worktree", "add", "-b", "other", tmp_path / "other")
    monkeypatch.chdir(tmp_path / "other")
    install()
    repo.git("-C", tmp_path / "other", "commit", "--allow-empty", "-m", "x")
    assert eventually(calls) == review_of(repo.git("rev-parse", "other"))


def test_rebases_and_seats_start_no_review(repo, calls, monkeypatch):
    repo.commit({"a": "2"})
    install()
    repo.git("rebase", "--force-rebase", "HEAD~")
    with monkeypatch.context() as seat:
        seat.setenv("DEMUR_SEAT", "1")
        repo.commit()
    commit = repo.commit()
    assert eventually(calls) == review_of(commit)


def test_a_demur_that_is_gone_leaves_the_commit_quiet(repo, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/gone/python")
    install()
    names = {f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    done = subprocess.run(
        ["git", "commit", "-qm.", "--allow-empty"], env=os.environ | names, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    log = repo.root / ".git/demur-post-commit.log"
    eventually(lambda: log.exists() and "/gone/python" in log.read_text())


def test_outside_a_repository_the_fix_is_named():
    ran = demur("install", "git", "--yes")
    assert ran.code == 2
    assert "not in a git working tree" in ran.err


def test_the_real_hook_leaves_a_finished_case(repo, home, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    write_config(home / "demur", {name: CommandSeat(tmp_path, name).settings for name in "ab"})
    repo.commit({"pay.py": BEFORE})
    install()
    repo.commit({"pay.py": AFTER})
    eventually(lambda: '"verdict": "pass"' in demur("show", "--format", "json").out)
