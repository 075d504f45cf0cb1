import subprocess
import sys
from pathlib import Path

import pytest
from support.repos import Repo

from demur.errors import DemurError
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.watcher.agent import list_kept_worktrees, worktree


@pytest.fixture
def mailbox(repo):
    repo.commit({".gitignore": "collab/\n*.pyc\n", "a.txt": "main"})
    return Mailbox.create(repo.root / "collab", ["builder", "reviewer"])


def git(folder, *arguments):
    inside = Repo.__new__(Repo)
    inside.root = folder
    return inside.git(*arguments)


def worktrees(repo):
    return repo.git("worktree", "list", "--porcelain").count("worktree ")


def test_the_agent_gets_the_branch_in_question_detached_and_no_hook_runs(repo, mailbox, tmp_path):
    repo.git("checkout", "-q", "-b", "fix")
    repo.commit({"a.txt": "fixed"})
    repo.git("checkout", "-q", "main")
    for name in ("post-checkout", "reference-transaction", "post-index-change"):
        repo.write({f".git/hooks/{name}": f"#!/bin/sh\necho {name} >> {tmp_path}/ran\n"})
        (repo.root / ".git/hooks" / name).chmod(0o755)
    entry = mailbox.post("builder", "review-request", "work", "Look.", refs="fix")
    with worktree(mailbox, "reviewer", [entry]) as folder:
        assert not folder.is_relative_to(repo.root)
        assert (folder / "a.txt").read_text() == "fixed"
        assert git(folder, "branch", "--show-current") == ""
        (folder / "ignored.pyc").write_text("x")
    assert [path.name for path in folder.parent.iterdir()] == ["shelf"]
    assert not (tmp_path / "ran").exists()
    assert (worktrees(repo), (repo.root / "a.txt").read_text()) == (1, "main")


COMMIT = ("commit", "--allow-empty", "-m", "Work")


@pytest.mark.parametrize(
    ("file", "steps", "stays"),
    [
        ("a.txt", [], True),
        ("new.txt", [], True),
        (None, [COMMIT], True),
        (None, [COMMIT, ("checkout", "--detach", "main")], True),
        (None, [COMMIT, ("branch", "saved")], False),
    ],
)
def test_a_worktree_stays_only_if_work_would_be_lost(repo, mailbox, file, steps, stays):
    heard = []
    with pytest.raises(KeyboardInterrupt), worktree(mailbox, "reviewer", [], heard.append) as folder:  # noqa: PT012
        if file:
            (folder / file).write_text("work")
        for step in steps:
            git(folder, *step)
        raise KeyboardInterrupt
    with worktree(mailbox, "reviewer", [], heard.append):
        assert heard == list_kept_worktrees(mailbox) == [folder] * stays
    assert (folder.exists(), worktrees(repo)) == (stays, 1 + stays)


def test_what_a_killed_run_left_is_dealt_with_next_time_and_a_live_run_is_left_alone(repo, mailbox):
    code = (
        "from demur.features.channel.mailbox import Mailbox\n"
        "from demur.features.channel.watcher.agent import worktree\n"
        "box = Mailbox.find('collab')\n"
        "with worktree(box, 'builder', []) as a, worktree(box, 'builder', []) as b:\n"
        "    print(a, b, sep='\\n', flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as run:
        clean, dirty = (Path(run.stdout.readline().strip()) for _ in range(2))
        (dirty / "new.txt").write_text("work")
        with worktree(mailbox, "builder", []):
            assert worktrees(repo) == 4
        run.kill()
        run.wait()
    heard = []
    with worktree(mailbox, "reviewer", [], heard.append):
        assert not clean.exists()
    assert heard == list_kept_worktrees(mailbox) == [dirty]
    assert worktrees(repo) == 2


def test_without_a_repository_the_folder_is_empty_and_private(tmp_path):
    mailbox = Mailbox.create(tmp_path / "collab", ["builder", "reviewer"])
    with worktree(mailbox, "reviewer", []) as unused, worktree(mailbox, "reviewer", []) as used:
        assert (list(unused.iterdir()), unused.stat().st_mode & 0o777) == ([], 0o700)
        (used / "notes.txt").write_text("work")
    assert not unused.exists()
    assert list_kept_worktrees(mailbox) == [used]


def test_a_state_folder_inside_the_checkout_is_not_used(repo, mailbox, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(repo.root / "state"))
    with worktree(mailbox, "reviewer", []) as folder:
        assert not folder.is_relative_to(repo.root)
        assert (folder / "a.txt").exists()


def test_a_state_folder_that_cannot_be_made_is_explained(mailbox, monkeypatch, tmp_path):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    with pytest.raises(DemurError, match="XDG_STATE_HOME"), worktree(mailbox, "reviewer", []):
        pass
