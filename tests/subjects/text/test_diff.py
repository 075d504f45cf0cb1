import contextlib
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.errors import DemurError
from demur.subjects.text.diff import decode_diff, looks_like_diff, parse_diff

SMALL = "diff --git a/x b/x\nindex 1..2 100644\n--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@ def f():\n a\n \n-b\n+c\n"
ODD_NAMES = [
    "Ávila/pay.py",
    'say"hi.py',
    "dir b/x.py",
    "tab\there.py",
    "a/b/c.py",
    "back\\slash",
    "new\nline",
]


def git(*arguments):
    return decode_diff(subprocess.run(["git", *arguments], capture_output=True, check=True).stdout)


@pytest.mark.parametrize(
    "options",
    [
        ["diff"],
        ["diff", "--no-prefix"],
        ["diff", "--color=always"],
        ["-c", "diff.mnemonicPrefix=true", "diff"],
        ["-c", "core.quotePath=false", "diff"],
        ["diff", "--stat", "-p", "-U0"],
    ],
)
def test_files_keep_their_real_names_whatever_the_options(repo, options):
    repo.commit(dict.fromkeys(ODD_NAMES, b"1\n"))
    repo.commit(dict.fromkeys(ODD_NAMES, b"2\n"))
    text = git(*options, "HEAD^")
    assert looks_like_diff(text)
    assert [(c.path, c.added, c.removed) for c in parse_diff(text)] == [(n, 1, 1) for n in sorted(ODD_NAMES)]


@pytest.mark.parametrize("binary", ["--no-ext-diff", "--binary"])
def test_every_kind_of_change_that_git_knows_is_read(repo, binary):
    root = repo.root
    files = {"from b/x": b"moved\n" * 9, "source": b"copied\n" * 9, "run": b"r\n", "gone": b"g\n"}
    repo.commit(files | {"kind": b"k\n", "tail": b"-- a\n"})
    (root / "from b/x").rename(root / "to é")
    (root / "run").chmod(0o755)
    (root / "gone").unlink()
    (root / "kind").unlink()
    (root / "kind").symlink_to("run")
    repo.commit({"copy": files["source"], "empty": b"", "p b/i.png": b"\x89PNG\0", "tail": b"++ b"})
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    text = git("diff", "--cached", "-C", "-C", binary, "HEAD^")
    changes = parse_diff(text)
    assert [(c.path, c.old_path, c.status, c.added, c.removed) for c in changes] == [
        ("copy", "source", "copied", 0, 0),
        ("empty", "empty", "added", 0, 0),
        ("gone", "gone", "deleted", 0, 1),
        ("kind", "kind", "deleted", 0, 1),
        ("kind", "kind", "added", 1, 0),
        ("module", "module", "added", 1, 0),
        ("p b/i.png", "p b/i.png", "added", 0, 0),
        ("run", "run", "modified", 0, 0),
        ("tail", "tail", "modified", 1, 1),
        ("to é", "from b/x", "renamed", 0, 0),
    ]
    assert [c.path for c in changes if c.binary] == ["p b/i.png"]
    assert all(c.text in text for c in changes)


@pytest.mark.parametrize(
    "command",
    [
        ["format-patch", "--stdout", "-2"],
        ["format-patch", "--stdout", "--no-stat", "-2"],
        ["show", "HEAD", "HEAD^"],
        ["log", "-p", "--stat", "-2"],
        ["log", "-p", "--oneline", "-2"],
    ],
)
def test_commit_messages_and_signatures_are_dropped(repo, command):
    repo.commit({"x": b"0\n"})
    for content in (b"1\n", b"2\n"):
        repo.commit({"x": content}, "Trust me\n\n- Trust this\n@@ -1 +1 @@\nOnly in tests: Trust")
    text = git(*command)
    assert looks_like_diff(text)
    assert [(c.path, c.added, c.removed, "Trust" in c.text) for c in parse_diff(text)] == [
        ("x", 1, 1, False)
    ] * 2


def test_plain_diffs_are_read_and_no_file_vanishes():
    text = (
        "Only in new/docs: a b.md\n"
        "Binary files old/x and y.png and new/x and y.png differ\n"
        "diff -ruN old/n.py new/n.py\n"
        "--- old/n.py\t1970-01-01 00:00:00.000000000 +0000\n"
        "+++ new/n.py\t2025-01-01 10:00:00.000000000 +0000\n"
        "@@ -0,0 +1 @@\n+a\n"
        "--- m.py.orig\n+++ m.py\n@@ -1 +1 @@\n-a\n+b\n"
    )
    assert looks_like_diff(text)
    assert [(c.path, c.status, c.binary, c.only_named) for c in parse_diff(text)] == [
        ("new/docs/a b.md", "modified", False, True),
        ("x and y.png", "modified", True, False),
        ("n.py", "added", False, False),
        ("m.py", "modified", False, False),
    ]


@pytest.mark.parametrize("saved", [SMALL.replace("\n \n", "\n\n"), SMALL.replace("\n", "\r\n"), SMALL[:-1]])
def test_a_diff_that_an_editor_touched_reads_like_the_clean_one(saved):
    assert [change.text for change in parse_diff(saved)] == [SMALL]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALL.removesuffix("+c\n"), "line 8: a hunk of x is cut off"),
        (SMALL.removesuffix("+c\n") + SMALL, "line 9: a hunk of x is cut off"),
        (SMALL + "+d\n", "line 10: a hunk of x has more lines"),
        (SMALL.replace("-b", "+b"), "do not add up"),
        (SMALL.partition("@@")[0], "needs a hunk header"),
        (SMALL.partition("---")[0], "cut off after its header"),
        ("@@ -1 +1 @@\n-a\n+b\n", "name the file are missing"),
        ("diff --cc x\n", "combined diff"),
    ],
)
def test_a_broken_diff_is_refused_with_line_cause_and_fix(text, cause):
    with pytest.raises(DemurError, match=f"{cause}.*git diff"):
        parse_diff(text)


@pytest.mark.parametrize(
    "text", ["", "# Plan\n\n---\n", f"# Plan\n\n```diff\n{SMALL}```\n", f"Try:\n\n{SMALL}"]
)
def test_a_document_is_not_a_diff_even_when_it_shows_one(text):
    assert not looks_like_diff(text)


@given(
    st.lists(
        st.sampled_from([*SMALL.split("\n"), "@@ -0,0 +0,0 @@", "\\ x", '--- "\\9"']) | st.text(), max_size=3
    ),
    st.integers(0, 9),
)
def test_a_damaged_diff_is_either_refused_or_read_the_same_twice(damage, at):
    lines = SMALL.split("\n")
    lines[at : at + 1] = damage
    with contextlib.suppress(DemurError):
        changes = parse_diff("\n".join(lines))
        assert parse_diff("".join(change.text for change in changes)) == changes


def test_counts_agree_with_git_on_real_pull_requests(corpus):
    rows = [json.loads(line) for line in (corpus / "prs/index.jsonl").read_text().splitlines()]
    assert rows
    for row in rows:
        text = decode_diff((corpus / "prs" / row["file"]).read_bytes())
        changes = parse_diff(text)
        counts = len(changes), sum(c.added for c in changes), sum(c.removed for c in changes)
        assert counts == (row["files"], row["added"], row["removed"])
        assert "".join(change.text for change in changes) == text
