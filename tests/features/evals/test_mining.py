import json
import subprocess

import pytest
from support.command_line import demur
from support.repos import Repo

from demur.errors import DemurError
from demur.features.evals.cases import read_cases
from demur.features.evals.mining.api import MINED, mine
from demur.features.evals.mining.history import find_named_causes, is_bug_fix, is_code_file

SHA = "1a2b3c4d5e"


def code(name, count=8):
    return "".join(f"{name}_{number} = {number}\n" for number in range(1, count + 1))


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """One history with each kind of lead, and the commits by name."""
    repo, ids = Repo(tmp_path_factory.mktemp("history")), {}

    def commit(name, files, message, year=2020):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GIT_COMMITTER_DATE", f"{year}-01-01T00:{len(ids):02}:00Z")
            ids[name] = repo.commit(files, message)

    def edit(name, path, old, new, message, year=2021):
        commit(name, {path: (repo.root / path).read_text().replace(old, new)}, message, year)

    commit("root", {"root.py": code("root")}, "Start")
    for name in ("trailer", "phrase", "blame", "revert", "spaces", "clean", "guard"):
        commit(name, {f"{name} é.py": code(name)}, f"Add {name} (#{len(ids)})")
    commit("test", {"tests/a.py": code("test")}, "Add more")
    commit("huge", {"huge.py": code("huge", 3001)}, "Import")
    repo.git("mv", "trailer é.py", "moved.py")
    edit("move", "moved.py", "trailer_1 =", "first = 0\ntrailer_1 =", "Move")
    edit("fix", "moved.py", "= 5", "= 50", f"Count right\n\nFixes: {ids['trailer'][:8]}\nSigned-off-by: T")
    edit("a", "phrase é.py", "= 2", "= 20", "Double it\n\nA regression from #2.")
    edit("b", "blame é.py", "= 3", "= 30", "Fix the third rate", 2022)
    (repo.root / "revert é.py").unlink()
    commit("c", {}, f'Revert "Add revert"\n\nThis reverts commit {ids["revert"]}.', 2021)
    edit("d", "spaces é.py", " = 4", "  =  4", "Fix the layout")
    edit("e", "guard é.py", "guard_8", "check()\nguard_8", "Fix a crash")
    for name, path in {"root": "root.py", "test": "tests/a.py", "huge": "huge.py"}.items():
        edit(f"fix {name}", path, "= 1\n", "= 0\n", f"Fix it\n\nFixes: {ids[name]}", 2022)
    return repo, ids


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines()]


def test_each_kind_of_lead_gives_the_lines_as_the_commit_left_them(history, tmp_path):
    (repo, ids), file = history, tmp_path / "cases.jsonl"
    mined = mine(cwd=repo.root, output=file)
    names = {commit: name for name, commit in ids.items()}
    rows = {names[row["commit"]]: row for row in rows_of(file)}
    assert {
        name: (row["found_by"], row["sureness"], row.get("file"), row.get("lines"))
        for name, row in rows.items()
    } == {
        "trailer": ("trailer", "high", "trailer é.py", [5]),
        "phrase": ("phrase", "high", "phrase é.py", [2]),
        "revert": ("revert", "medium", "revert é.py", [*range(1, 9)]),
        "blame": ("blame", "low", "blame é.py", [3]),
        "clean": ("untouched", "low", None, None),
        "spaces": ("untouched", "low", None, None),
    }
    assert rows["trailer"]["description"] == f"{MINED} Count right. Fixes: {ids['trailer'][:8]}"
    assert rows["clean"]["description"].startswith("No known bug")
    assert sum(mined.left_out.values()) == 5
    good, bad = read_cases([file])
    assert (len(good), bad, repo.git("status", "--short", "--ignored")) == (6, [], "")


def test_a_rerun_keeps_edits_and_deletions_and_adds_only_what_is_new(history, tmp_path):
    file = tmp_path / "cases.jsonl"
    mine(cwd=history[0].root, output=file, most=2, clean=0)
    edited = json.dumps(rows_of(file)[0] | {"description": "My words."}, separators=(",", ":"))
    file.write_text(edited, encoding="utf-16")
    mined = mine(cwd=history[0].root, output=file, most=3, clean=0)
    assert (mined.kept, mined.added) == (1, 1)
    assert file.read_text().splitlines()[0] == edited
    assert [row["found_by"] for row in rows_of(file)] == ["phrase", "revert"]


def test_the_command_writes_into_the_store_and_since_limits_the_fixes(history, tmp_path, monkeypatch):
    monkeypatch.chdir(history[0].root)
    ran = demur("eval", "mine", "--store", tmp_path / "store", "--since", "2022-01", "--clean", "0")
    assert (ran.code, "Found 1 bug and 0 clean controls" in ran.out) == (0, True), ran.err
    assert [row["found_by"] for row in rows_of(tmp_path / "store/eval-cases/mined.jsonl")] == ["blame"]


def test_a_file_that_holds_something_else_is_left_alone(history, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("My notes.\n")
    with pytest.raises(DemurError, match="something other than eval cases"):
        mine(cwd=history[0].root, output=notes)
    assert notes.read_text() == "My notes.\n"


@pytest.mark.integration
def test_no_repository_no_commits_no_fixes_and_a_shallow_clone_each_say_so(history, tmp_path):
    with pytest.raises(DemurError, match="no git repository"):
        mine(cwd=tmp_path)
    young = Repo(tmp_path / "young")
    with pytest.raises(DemurError, match="no commits"):
        mine(cwd=young.root)
    young.commit({"a.py": code("a")})
    assert "No commit is a revert" in mine(cwd=young.root).warnings[0]
    subprocess.run(
        ["git", "clone", "-q", "--depth=5", history[0].root.as_uri(), tmp_path / "cut"], check=True
    )
    shallow = mine(cwd=tmp_path / "cut")
    assert (shallow.bugs, "git fetch --unshallow" in shallow.warnings[0]) == ({}, True)


@pytest.mark.integration
def test_a_named_line_is_found_after_another_commit_rewrote_and_moved_it(repo, tmp_path):
    repo.commit({"a.py": code("a", 30)})
    cause = repo.commit({"a.py": code("a", 30).replace("a_20 = 20", "a_20 = wrong")})
    later = code("b", 5) + code("a", 30).replace("a_20 = 20", "a_20 = int(wrong)")
    repo.commit({"a.py": later})
    repo.commit({"a.py": later.replace("wrong", "right")}, f"Count right\n\nFixes: {cause}")
    mine(output=tmp_path / "cases.jsonl")
    [row] = rows_of(tmp_path / "cases.jsonl")
    assert (row["commit"], row["lines"], row["sureness"]) == (cause, [20], "medium")


def test_a_message_is_read_for_how_it_names_a_commit():
    for message, first in {
        f'Count\n\nFixes: {SHA} ("Add it")': ("trailer", SHA),
        f"Count\n\nFixes: https://example.com/a/b/commit/{SHA}": ("trailer", SHA),
        f"Count\n\nThis typo was introduced in\ncommit `{SHA.upper()}`.": ("phrase", SHA),
        f"Count\n\n{SHA} (Add it) broke the total.": ("phrase", SHA),
        "Count\n\nRegression from https://example.com/a/b/pull/12": ("phrase", "#12"),
        f"Fix the count\n\nSince {SHA} it is off.": ("mention", SHA),
        f"Count as {SHA} does": None,
        "Count\n\nFixes: #1234567": None,
    }.items():
        assert next(find_named_causes(message), None) == first, message


def test_chores_tests_and_docs_are_told_from_fixes_and_code():
    subjects = ["fix(pay): round up", "Fix a typo", "docs: fix a link", "Add a prefix", "Fix flaky tests"]
    assert list(filter(is_bug_fix, subjects)) == subjects[:1]
    paths = ["src/latest.py", "CMakeLists.txt", "a_test.go", "test cases/a.c", "A.md", "src/PayTest.java"]
    assert list(filter(is_code_file, paths)) == paths[:2]
