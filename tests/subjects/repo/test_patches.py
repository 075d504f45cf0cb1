"""The patch, under real `git apply`, against what `demur apply` writes."""

import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from demur.errors import DemurError
from demur.features.trim.protocol.placement import place
from demur.subjects.repo.apply import plan, written
from demur.subjects.repo.instructions import read_instructions
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.edits import (
    ChangeSet,
    Edit,
    NewFile,
    OfferedChange,
    digest,
    overlaps,
    patch,
    read_text_file,
)
from demur.subjects.text.subject import Snapshot
from demur.system.git import git

KEY = "ghp_" + "a1B2" * 9
LINES = st.sampled_from(["", "", " ", "rule {}.", "- é {}. ", "-- a/{}.", "\\ {}.\f", "{}. " + KEY])
FILES = st.lists(st.tuples(LINES, st.sampled_from(["\n", "\r\n"])), max_size=14)
DRAFTS = st.lists(
    st.tuples(
        st.sampled_from(["add", "remove", "remove", "rewrite", "command"]),
        st.integers(0, 13),
        st.integers(0, 3),
        st.sampled_from(["new", "- ü\n\n++ b"]),
    ),
    min_size=2,
    max_size=5,
)


def check(repo, name, drafts):
    read = read_instructions(repo.root, name)
    lines, edits = read.files[0].lines, []
    for number, (action, at, size, new) in enumerate(drafts):
        old = "\n".join(lines[at % (len(lines) or 1) :][:size])
        edit = place(read, action, old, new, old, f"c{number}")
        if isinstance(edit, Edit) and not any(overlaps(edit, each) for each in edits):
            edits.append(edit)
    made = patch(read.files, edits)
    assert KEY not in made.text
    if not made.text or made.notes:
        return False
    changes = tuple(OfferedChange(id=str(n), status="accepted", edits=(x,)) for n, x in enumerate(edits))
    offer, ids = ChangeSet(files=read.files, changes=changes), [each.id for each in changes]
    whole, first = plan(repo.root, offer, ids, {}), plan(repo.root, offer, ids[-1:], {})
    with written(repo.root, first):
        rest = plan(repo.root, offer, ids, {(x.path, digest(x.after)): x.holds for x in first})
    assert {x.path: x.after for x in first + rest} == {x.path: x.after for x in whole}
    restore(repo, first)
    command = ["git", "apply", "--numstat", "--apply"]
    done = subprocess.run(command, input=made.text.encode(), cwd=repo.root, capture_output=True)
    assert done.returncode == 0, (done.stderr, made.text)
    counts = [line.split(b"\t") for line in done.stdout.splitlines()]
    assert [sum(int(each[n]) for each in counts) for n in (0, 1)] == [made.lines.added, made.lines.removed]
    assert [(repo.root / each.path).read_bytes() for each in whole] == [each.after for each in whole]
    restore(repo, whole)
    return True


def restore(repo, writes):
    for each in writes:
        if each.before is None:
            (repo.root / each.path).unlink()
        else:
            repo.write({each.path: each.before})


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(FILES, DRAFTS, st.booleans(), st.booleans(), st.sampled_from(["CLAUDE.md", 'a b/é "q"\t.md']))
def test_git_and_demur_write_the_same_bytes_with_the_counts_reported(repo, lines, drafts, bom, ended, name):
    text = "".join(line.format(chr(65 + n)) + end for n, (line, end) in enumerate(lines))
    repo.write({name: "\ufeff" * bom + (text if ended else text.rstrip("\r\n"))})
    check(repo, name, drafts)


def test_patches_apply_to_real_instruction_files(repo, corpus):
    found = sorted(corpus.glob("instructions/*/*.md.txt"))
    assert len(found) >= 8
    for path in found:
        repo.write({"CLAUDE.md": path.read_bytes()})
        drafts = [("remove", 4, 3, ""), ("rewrite", 10, 3, "x"), ("command", 20, 3, "y"), ("add", 0, 0, "z")]
        assert check(repo, "CLAUDE.md", drafts)


def test_text_is_added_below_a_secret_without_showing_it(repo):
    repo.write({"CLAUDE.md": f"{KEY}\n"})
    assert check(repo, "CLAUDE.md", [("add", 0, 0, "z")])


def test_a_patch_says_when_it_cannot_carry_a_file(repo):
    repo.write({"CLAUDE.md": "café\nb\nc\n".encode("cp1252")})
    assert check(repo, "CLAUDE.md", [("remove", 1, 1, "")])
    repo.write({"CLAUDE.md": "café\nb\nc\n".encode("utf-16")})
    read = read_instructions(repo.root)
    made = patch(read.files, [place(read, "remove", "b")])
    assert (made.text, made.lines.removed) == ("", 1)
    assert "not saved as UTF-8" in made.notes[0]


def frozen(repo, tmp_path):
    store = SnapshotStore(tmp_path / "snapshots")
    store.borrow(repo.root / ".git" / "objects", "sha1")
    git("add", "-A", cwd=repo.root)
    return store, Snapshot(root=str(repo.root), tree=git("write-tree", cwd=repo.root))


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("utf-8-sig", "café"), ("utf-16", "café"), ("cp1252", "café"), ("cp932", "合計の計算")],
)
def test_a_snapshot_takes_the_chosen_changes_and_a_file_keeps_its_encoding(repo, tmp_path, encoding, word):
    before = f"# {word}\r\nold\r\n".encode(encoding)
    repo.write({"run.sh": before})
    (repo.root / "run.sh").chmod(0o755)
    store, snapshot = frozen(repo, tmp_path)
    edits = {
        "edit": Edit(path="run.sh", start=1, end=2, lines=(word,)),
        "new": Edit(creates=NewFile(path="a/new.py", text="x\n")),
        "unwanted": Edit(creates=NewFile(path="unwanted", text="")),
    }
    changes = tuple(OfferedChange(id=name, status="accepted", edits=(edit,)) for name, edit in edits.items())
    change_set = ChangeSet(changes=changes, files=(read_text_file("run.sh", before),))

    changed = store.with_changes(snapshot, change_set, ["edit", "new"])

    entries = {entry.path: entry for entry in store.entries(changed.tree)}
    assert store.read(entries["run.sh"].id) == f"# {word}\r\n{word}\r\n".encode(encoding)
    assert entries["run.sh"].mode == "100755"
    assert set(entries) - set(store.files(snapshot.tree)) == {"a/new.py"}
    assert (repo.root / "run.sh").read_bytes() == before
    with pytest.raises(DemurError, match="not the file that the edits were placed in"):
        store.with_changes(changed, change_set, ["edit"])


@pytest.mark.parametrize("path", ["a/b", "a", "a/b/c", "../out", ".git/config"])
def test_a_snapshot_takes_no_new_file_over_another_or_outside_the_project(repo, tmp_path, path):
    repo.write({"a/b": "x\n"})
    store, snapshot = frozen(repo, tmp_path)
    change = OfferedChange(id="new", status="accepted", edits=(Edit(creates=NewFile(path=path, text="y\n")),))
    with pytest.raises(DemurError, match="cannot be created"):
        store.with_changes(snapshot, ChangeSet(changes=(change,)), ["new"])
