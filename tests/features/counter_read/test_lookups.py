from demur.features.counter_read.lookups import MOST_MENTIONS, look_up


def results(account, cwd):
    return {(each.kind, each.name): each.result for each in look_up(account, cwd).mentions}


def test_what_an_account_names_is_found_or_missing_and_prose_is_left_alone(repo):
    commit = repo.commit({"src/pay.py": "x", "docs/my plan.md": "x"})[:8]
    repo.git("branch", "fix/refunds")
    account = (
        f"I changed src/pay.py:12 (pay.py), `docs/my plan.md` and **src/gone.py**. Commit {commit}, not "
        "1a2b3c4d, is on fix/refunds; branch `never-made` is next. The branch is clean and/or fine, e.g. in "
        "Node.js 3.11, for 1000000 rows. See https://example.com/a.md, `os.path` and src/*.py."
        " I ran `pytest src/pay.py`."
    )
    assert results(account, repo.root) == {
        ("file", "src/pay.py"): "found",
        ("file", "pay.py"): "found",
        ("file", "docs/my plan.md"): "found",
        ("file", "src/gone.py"): "missing",
        ("commit", commit): "found",
        ("commit", "1a2b3c4d"): "missing",
        ("branch", "fix/refunds"): "found",
        ("branch", "never-made"): "missing",
    }


def test_nothing_outside_the_project_is_looked_up(repo):
    beside = repo.root.parent / "beside.txt"
    beside.write_text("x")
    (repo.root / "link.txt").symlink_to(beside)
    found = results(f"../beside.txt {beside} link.txt ~/notes.txt", repo.root)
    assert list(found.values()) == ["not_looked_up"] * 4


def test_without_git_a_commit_is_not_called_missing(tmp_path):
    assert results("commit 1a2b3c4d", tmp_path) == {("commit", "1a2b3c4d"): "not_looked_up"}


def test_a_long_account_is_bounded_and_says_what_was_left_out(repo):
    found = look_up(" ".join(f"file{number}.py" for number in range(100)), repo.root)
    assert (len(found.mentions), found.left_out) == (MOST_MENTIONS, 100 - MOST_MENTIONS)
