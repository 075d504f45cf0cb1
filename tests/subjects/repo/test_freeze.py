import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import CalledProcessError

import pytest
from support.repos import Repo

from demur.errors import DemurError
from demur.subjects.repo.lookup import FrozenTree


def changed(subject):
    return sorted(line[6:].rstrip("\t") for line in subject.diff.split("\n") if line.startswith("+++ b/"))


def clone(repo, name, *options):
    repo.git("clone", "-q", *options, repo.root.as_uri(), f"../{name}")
    return Repo(repo.root.parent / name)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def branch(repo):
    repo.commit({"a.py": "one = 1\n", ".gitignore": ".env\n"})
    repo.git("switch", "-qc", "work")
    repo.commit({"committed.py": "two = 2\n"})
    repo.write({"staged.py": "three = 3\n", "sub/new.py": "four = 4\n", ".env": "private\n"})
    repo.git("add", "staged.py")
    return repo


@pytest.mark.parametrize(
    ("choice", "files"),
    [
        ({}, ["committed.py", "staged.py", "sub/new.py"]),
        ({"base": "main"}, ["committed.py", "staged.py", "sub/new.py"]),
        ({"uncommitted": True}, ["staged.py", "sub/new.py"]),
        ({"staged": True}, ["staged.py"]),
        ({"commit": "HEAD"}, ["committed.py"]),
        ({"commit": "main"}, [".gitignore", "a.py"]),
    ],
)
def test_each_choice_freezes_its_own_files_and_changes_nothing(branch, frozen, choice, files):
    branch.git("update-index", "--split-index")
    branch.write({".git/hooks/post-index-change": "#!/bin/sh\necho ran > hook-ran\n"})
    (branch.root / ".git/hooks/post-index-change").chmod(0o755)
    before = contents(branch.root)
    assert changed(frozen(branch.root / "sub", **choice)) == files
    assert contents(branch.root) == before


def test_the_nearest_merge_base_wins_when_local_main_is_behind(repo, frozen):
    repo.commit({"a.py": "a\n"})
    mine = clone(repo, "mine")
    base = repo.commit({"theirs.py": "b\n"})
    mine.git("fetch", "-q")
    mine.git("switch", "-qc", "work", "origin/main")
    mine.commit({"mine.py": "c\n"})
    repo.commit({"later.py": "d\n"})
    mine.git("fetch", "-q")
    subject = frozen(mine.root)
    assert changed(subject) == ["mine.py"]
    assert subject.title == f"work against origin/main (merge base {base[:7]})"


def test_unpushed_work_counts_on_the_default_branch_but_not_on_a_branch_from_it(repo, frozen):
    repo.commit({"a.py": "a\n"})
    mine = clone(repo, "mine")
    mine.commit({"unpushed.py": "b\n"})
    assert changed(frozen(mine.root)) == ["unpushed.py"]
    mine.git("switch", "-q", "--detach")
    mine.commit({"mine.py": "c\n"})
    assert changed(frozen(mine.root)) == ["mine.py"]


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_repository_without_commits_is_reviewed_whole(repo, frozen, snapshot_dir, object_format):
    shutil.rmtree(repo.root / ".git")
    repo.git("init", "-q", f"--object-format={object_format}")
    repo.write({"a.py": "a = 1\n"})
    subject = frozen()
    assert changed(subject) == ["a.py"]
    assert FrozenTree(snapshot_dir, subject.snapshot).read("a.py") == "a = 1\n"


def test_config_and_attributes_cannot_change_or_hide_the_diff(repo, frozen, home, monkeypatch):
    body = "class A:\n    def f(self):\n" + "".join(f"        x{n} = {n}\n" for n in range(20))
    repo.commit({"a.py": body, "old.txt": "moved\n" * 20})
    repo.git("mv", "old.txt", "new.txt")
    repo.write({"a.py": body.replace("x19 = 19", "x19 = 0"), ".gitattributes": "* -diff\n"})
    plain = frozen().diff
    (home / ".gitconfig").write_text("[diff]\nnoprefix=1\nexternal=false\n[core]\nbigFileThreshold=1\n")
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    assert frozen().diff == plain
    assert "     def f(self):\n" in plain
    assert "rename to new.txt" in plain


def test_a_large_data_file_is_not_shown_whole_for_one_line(repo, frozen):
    rows = "".join(f"  {n},\n" for n in range(9000))
    repo.commit({"rows.txt": rows})
    repo.write({"rows.txt": rows.replace(" 4500,", " -1,")})
    assert frozen().diff.count("\n") < 40


def test_odd_names_and_encodings_are_read_and_the_rest_is_listed(repo, frozen):
    repo.commit({"wide.ps1": "one\r\ntwo\r\n".encode("utf-16")})
    repo.write({"wide.ps1": "one\r\nthree\r\n".encode("utf-16"), "latin.py": b"caf\xe9 = 1\n"})
    repo.write({"Ávila/pay.py": "a\n", "dir b/x.py": "b\n", "logo.png": b"\x89PNG\0\0\0\x01\x02\x03" * 9})
    Repo(repo.root / "bare-nest").write({"x": "x"})
    Repo(repo.root / "nest").commit({"x": "x"})
    subject = frozen()
    assert changed(subject) == ["dir b/x.py", "latin.py", "wide.ps1", "Ávila/pay.py"]
    assert " one\n-two\n+three\n" in subject.diff
    assert "+café = 1" in subject.diff
    assert {s.file: s.harmless for s in subject.skipped} == {
        "logo.png": True,
        "nest": False,
        "bare-nest": False,
    }


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read anything")
def test_an_unreadable_file_is_listed(branch, frozen):
    (branch.root / "sub/new.py").chmod(0)
    assert [each.file for each in frozen().skipped] == ["sub/new.py"]


def test_a_submodule_is_unread_when_it_is_dirty_and_described_when_it_has_moved(repo, frozen):
    inner = Repo(repo.root / "lib")
    inner.commit({"x.py": "x\n"})
    repo.commit({".gitmodules": '[submodule "lib"]\npath = lib\nurl = ./lib\n'})
    repo.write({"a.py": "a\n", "lib/x.py": "y\n"})
    assert [each.file for each in frozen().skipped] == ["lib"]
    old, new = inner.git("rev-parse", "HEAD"), inner.commit(message="Round down")
    subject = frozen()
    assert not subject.skipped
    assert f"-Subproject commit {old}\n+Subproject commit {new}\n" in subject.diff
    assert f"+Commits gained:\n+  {new[:10]} Round down\n" in subject.diff
    bump = repo.commit()
    shutil.rmtree(inner.root)
    assert "+The commits between the two are not at hand." in frozen(commit=bump).diff


def test_a_hook_in_a_linked_worktree_sees_the_index_being_committed(branch, frozen, monkeypatch):
    branch.git("worktree", "add", "-q", "../linked")
    linked, git_dir = branch.root.parent / "linked", branch.root / ".git/worktrees/linked"
    (linked / "a.py").write_text("one = 11\n")
    shutil.copy(git_dir / "index", git_dir / "index.lock")
    monkeypatch.setenv("GIT_DIR", str(git_dir))
    monkeypatch.setenv("GIT_INDEX_FILE", str(git_dir / "index.lock"))
    branch.git("--work-tree", str(linked), "add", "-u")
    assert changed(frozen(linked, staged=True)) == ["a.py"]


def test_a_merge_is_refused_until_resolved_and_then_shows_only_the_branch(repo, frozen):
    repo.commit({"a.py": "base\n"})
    repo.git("branch", "work")
    repo.commit({"a.py": "theirs\n", "theirs.py": "t\n"})
    repo.git("switch", "-q", "work")
    repo.commit({"a.py": "ours\n"})
    with pytest.raises(CalledProcessError):
        repo.git("merge", "main")
    with pytest.raises(DemurError, match=r"conflicts in a\.py"):
        frozen()
    repo.git("add", "a.py")
    assert changed(frozen()) == ["a.py"]
    merge = repo.commit()
    assert changed(frozen(commit=merge)) == ["a.py"]
    repo.git("branch", "-f", "main", merge)
    assert changed(frozen(commit=merge)) == ["a.py", "theirs.py"]


def test_a_shallow_clone_says_what_to_fetch(branch, frozen):
    branch.commit()
    shallow = clone(branch, "shallow", "--depth=1", "--no-single-branch")
    with pytest.raises(DemurError, match="git fetch --unshallow"):
        frozen(shallow.root, base="origin/main")
    with pytest.raises(DemurError, match="git fetch --deepen"):
        frozen(shallow.root, commit="HEAD")


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({}, "nothing to review"),
        ({"base": "--output=x"}, "not a commit"),
        ({"commit": "nope"}, "not a commit"),
        ({"commit": "main..HEAD"}, "is a range.*git diff main..HEAD"),
        ({"staged": True, "commit": "HEAD"}, "only one"),
        ({"paths": ("missing.md",)}, "does not exist"),
    ],
)
def test_a_bad_choice_is_refused_with_the_cause(repo, frozen, choice, cause):
    repo.commit({"a.py": "a\n"})
    with pytest.raises(DemurError, match=cause):
        frozen(**choice)


def test_many_freezes_of_several_repositories_share_one_new_vault(tmp_path, frozen):
    repos = [Repo(tmp_path / name) for name in "ab"]
    for repo in repos:
        repo.commit({"f.py": repo.root.name + "\n"})
        repo.write({"f.py": "new\n"})
    with ThreadPoolExecutor(20) as pool:
        diffs = list(pool.map(lambda repo: frozen(repo.root).diff, repos * 10))
    assert [diff.split("\n")[-3] for diff in diffs] == ["-a", "-b"] * 10


def test_documents_are_named_from_the_root_and_honour_ignores(branch, frozen, snapshot_dir):
    branch.write({"sub/plan.md": "# Plan\n", "sub/.env": "private\n"})
    (branch.root / "sub/link").symlink_to("../.env")
    subject = frozen(branch.root / "sub", paths=(".", "plan.md"))
    assert [document.path for document in subject.documents] == ["sub/new.py", "sub/plan.md"]
    assert [each.file for each in subject.skipped] == ["sub/link"]
    assert FrozenTree(snapshot_dir, subject.snapshot).read("a.py") == "one = 1\n"


def test_documents_need_neither_a_repository_nor_git(frozen, monkeypatch):
    Path("plan.md").write_text("# Plan\n", encoding="utf-16")
    Path(".env").write_text("private\n")
    monkeypatch.setenv("PATH", "")
    subject = frozen(paths=(".",))
    assert [(each.path, each.text) for each in subject.documents] == [("plan.md", "# Plan\n")]
    assert subject.snapshot is None


@pytest.mark.parametrize(("now", "after"), [("old\n", "new\n"), ("new\n", "new\n"), ("other\n", None)])
def test_a_diff_gets_the_tree_that_holds_it_or_none(repo, frozen, snapshot_dir, now, after):
    diff = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\n+new\n"
    repo.commit({"a.py": now, "change.diff": diff})
    for subject in (frozen(paths=("change.diff",)), frozen(text=diff)):
        assert (subject.snapshot and FrozenTree(snapshot_dir, subject.snapshot).read("a.py")) == after
