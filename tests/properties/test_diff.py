"""Diffs read as git meant them, and a damaged one is read whole or refused."""

import shutil
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.damage import damaged, dice, share

from demur.errors import DemurError
from demur.subjects.text.diff import looks_like_diff, parse_diff
from demur.subjects.text.intake import paths_of, subject_from_diff

SAMPLE = b"""diff --git a/pay.py b/pay.py
index 1111111..2222222 100644
--- a/pay.py
+++ b/pay.py
@@ -1,3 +1,3 @@ def pay():
 total = 0
-tax = 1
+tax = 2

@@ -9 +9,2 @@
-end
\\ No newline at end of file
+end
+more
diff --git "a/caf\\303\\251" b/new name
similarity index 100%
rename from "caf\\303\\251"
rename to new name
diff --git a/logo.png b/logo.png
index 1111111..2222222 100644
Binary files a/logo.png and b/logo.png differ
--- /dev/null\t1970-01-01 00:00:00
+++ b/notes
@@ -0,0 +1 @@
+one
"""
LINES = [
    b"diff --git ",
    b"--- a/x",
    b"+++ b/x",
    b"@@ -0,0 +0,0 @@",
    b"-- ",
    b"Only in a: b",
    b"From " + b"a" * 40 + b" ",
]


def read_whole_or_refused(data):
    text = data.decode(errors="replace")
    looks_like_diff(text)
    try:
        changes = parse_diff(text)
    except DemurError:
        return
    # The subject keeps the text of each change, and every later step parses that again.
    with suppress(DemurError):
        subject = subject_from_diff(text, title="A change")
        try:
            kept = paths_of(subject)
        except DemurError as error:
            raise AssertionError("the subject does not read back") from error
        assert {*kept, *(each.file for each in subject.skipped)} == {each.path for each in changes}


@share(3)
@given(dice)
def test_a_damaged_diff_is_refused_or_loses_no_file(rng):
    read_whole_or_refused(damaged(SAMPLE, rng, LINES))


@share(0.3)
@given(dice)
def test_a_damaged_real_diff_is_refused_or_loses_no_file(corpus, rng):
    path = rng.choice(sorted(each for each in corpus.glob("prs/*.diff") if each.stat().st_size < 20_000))
    read_whole_or_refused(damaged(path.read_bytes(), rng, LINES))


parts = st.lists(st.sampled_from([*'ab é"\\\t\n', " b", " and ", "\u2028"]), min_size=1, max_size=3).map(
    "".join
)
names = st.builds(
    lambda folder, name: f"{folder}/{name}." if folder else f"{name}.", st.none() | parts, parts
)
lines = st.sampled_from(
    ["x\n", "y\n", "\n", "-- a/x\n", "++ b/x\n", "@@ -1 +1 @@\n", "\\ x\n", "- \n", "z\r\n", "\f", "end"]
)
trees = st.dictionaries(names, st.lists(lines, max_size=8).map("".join) | st.just("\0"), max_size=5)
options = st.sampled_from(
    ["-U0", "-U3", "--no-prefix", "--binary", "--color", "--no-renames", "--patch-with-stat"]
)


@pytest.mark.integration
@share(1)
@given(trees, trees, st.lists(lines, max_size=3), options)
def test_the_paths_and_hunks_of_what_git_prints_rebuild_the_new_tree(repo, old, new, more, option):
    new = {name: "".join(more) + text for name, text in list(old.items())[::2]} | new
    ids = []
    for files in (old, new):
        for path in repo.root.iterdir():
            if path.name != ".git":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        repo.write(files)
        repo.git("add", "-A")
        ids.append(repo.git("write-tree"))
    output = repo.root / ".git" / "change.diff"
    repo.git("diff", option, f"--output={output}", *ids)
    built = dict(old)
    for change in parse_diff(output.read_bytes().decode()):
        rows = [f"{row}\n" for row in old.get(change.old_path, "").split("\n")]
        rows[-1] = rows[-1][:-1]
        for hunk in reversed(change.hunks):
            before, after = (
                [line.text + "\n" * (not line.no_newline) for line in hunk.lines if line.marker != other]
                for other in "+-"
            )
            span = slice(hunk.lines[0].old - 1, hunk.lines[0].old - 1 + len(before))
            assert rows[span] == before
            rows[span] = after
        built.pop(change.old_path, None)
        if change.status != "deleted":
            built[change.path] = new[change.path] if change.binary else "".join(rows)
    assert built == new


def test_a_plain_file_after_a_bare_rename_is_no_part_of_it():
    rename = "diff --git a/old b/new\nsimilarity index 100%\nrename from old\nrename to new\n"
    changes = parse_diff(rename + "--- a/notes\n+++ b/notes\n@@ -1 +1 @@\n-a\n+b\n")
    assert [(each.path, each.added) for each in changes] == [("new", 0), ("notes", 1)]


@pytest.mark.parametrize("name", ["a " * 2000 + "z", '"' + " " * 15_000 + "z"], ids=["words", "quoted"])
def test_a_name_of_thousands_of_spaces_is_read(name):
    [change] = parse_diff(f"diff --git {name} {name}\nold mode 100644\nnew mode 100755\n")
    assert change.path == name
