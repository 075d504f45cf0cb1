"""A file of secrets stays masked under the new name that a change gives it."""

import asyncio
import shutil

import pytest

from demur.features.review.followup.changes import read_changes
from demur.features.review.followup.relocate import Files
from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.repo.lookup import Browser, FrozenTree
from demur.subjects.repo.safe_copy import safe_copy
from demur.subjects.repo.secret_files import mask_secret_files, read_secret_values
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.queries import Quote

pytestmark = pytest.mark.integration
VALUES = "MAIL=plumorchard\nSHOP=pearorchard\n"
PROSE = "".join(f"This is line {number} of the notes.\n" for number in range(9))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "snapshots"


@pytest.fixture
def take(repo, store):
    repo.commit({".env": VALUES, "old.txt": "Old.\n"})
    return lambda **choice: freeze(Selection(**choice), cwd=repo.root, snapshot_dir=store)


def everything_seen(store, subject, path):
    snapshot = subject.snapshot

    async def read():
        browser = Browser(store, snapshot)
        async with safe_copy(store, snapshot, renamed=(), secrets=()) as folder:
            copied = (folder / path).read_text()
        return [copied, await browser.read(path, None, None, 9000), await browser.search("MAIL", "", 9000)]

    snapshots = SnapshotStore.holding(store, snapshot)
    for_proofs = snapshots.read(snapshots.files(mask_secret_files(store, snapshot, ()).tree)[path]).decode()
    return [*asyncio.run(read()), for_proofs, subject.model_dump_json()]


@pytest.mark.parametrize(
    ("how", "path", "added"),
    [
        (shutil.move, "notes.txt", ""),
        (shutil.move, "notes.txt", "A=figorchard\n"),
        (shutil.move, "notes.txt", PROSE),
        (shutil.move, "old.txt", ""),
        (shutil.move, "my nötes.diff", ""),
        (shutil.move, "settings.py", "A=1\n"),
        (shutil.copy, "notes.txt", ""),
    ],
)
def test_no_reader_gets_its_values(repo, store, take, how, path, added):
    how(".env", path)
    repo.write({path: VALUES + added})
    subject = take()
    seen = everything_seen(store, subject, path)
    assert [text for text in seen if "orchard" in text] == []
    assert "MAIL=[masked secret]" in seen[0]
    assert FrozenTree(store, subject.snapshot).find(Quote(text="MAIL=plumorchard", file=path)) is None
    assert "plumorchard" in read_secret_values(store, subject.snapshot)


@pytest.mark.parametrize("subject", ["staged", "commit", "piped", "named", "another named"])
def test_it_holds_for_every_kind_of_subject(repo, store, take, subject):
    repo.git("mv", ".env", "notes.txt")
    choice = {
        "staged": {"staged": True},
        "commit": {"commit": "HEAD"},
        "piped": {"text": repo.git("diff", "--cached", "--no-renames") + "\n"},
        "named": {"paths": ("notes.txt",)},
        "another named": {"paths": ("old.txt",)},
    }[subject]
    if subject == "commit":
        repo.commit()
    assert "orchard" not in "".join(everything_seen(store, take(**choice), "notes.txt"))


def test_a_rename_earlier_on_the_branch_counts_for_staged_work(repo, store, take):
    repo.git("switch", "-c", "work")
    repo.git("mv", ".env", "notes.txt")
    repo.commit()
    repo.write({"notes.txt": f"{VALUES}A=figorchard\n"})
    repo.git("add", "-A")
    assert "orchard" not in "".join(everything_seen(store, take(staged=True), "notes.txt"))


def test_deleting_a_copy_does_not_show_it(repo, take):
    repo.commit({"notes.txt": VALUES})
    repo.git("rm", "notes.txt")
    assert "-MAIL=[masked secret]" in take().diff


def test_a_change_cannot_hide_code_by_adding_a_twin_with_a_secret_name(repo, store, take):
    repo.write({"run.cfg": "level=dangerous\n", "prod.env": "level=dangerous\n"})
    subject = take()
    assert "+level=dangerous" in subject.diff
    assert FrozenTree(store, subject.snapshot).read("run.cfg") == "level=dangerous\n"


def test_a_new_file_stays_readable_when_a_file_of_secrets_is_only_deleted(repo, take):
    repo.git("rm", ".env")
    repo.write({"notes.txt": PROSE})
    assert "+This is line 3 of the notes." in take().diff


@pytest.mark.parametrize("later", ["staged", "follow-up"])
@pytest.mark.parametrize(("path", "added"), [("notes.txt", PROSE), ("settings.py", "A=1\n")])
def test_deleting_a_moved_file_later_does_not_show_it(repo, store, take, later, path, added):
    repo.git("switch", "-c", "work")
    repo.git("rm", ".env")
    repo.commit({path: VALUES + added})
    earlier = Files(store, (), take())
    repo.git("rm", path)
    subject = take(staged=True) if later == "staged" else read_changes(earlier, Files(store, (), take()))
    assert path in subject.diff or path in [skip.file for skip in subject.skipped]
    assert "orchard" not in subject.diff


def test_a_rename_earlier_on_the_branch_counts_for_documents(repo, store, take):
    repo.git("switch", "-c", "work")
    repo.git("mv", ".env", "notes.txt")
    repo.commit()
    assert "orchard" not in "".join(everything_seen(store, take(paths=("old.txt",)), "notes.txt"))


@pytest.mark.parametrize("path", ["notes.txt", "old.txt"])
def test_an_edited_copy_is_masked(repo, store, take, path):
    repo.write({path: f"{VALUES}A=figorchard\n"})
    assert "orchard" not in "".join(everything_seen(store, take(), path))


def test_a_page_that_quotes_a_setting_stays_readable(repo, take):
    repo.commit({".npmrc": "save-exact=true\n"})
    repo.write({"guide.md": f"{PROSE}save-exact=true\n"})
    assert "+This is line 3 of the notes." in take().diff


@pytest.mark.parametrize(
    ("path", "added", "is_unread"),
    [
        ("deploy.sh", "drop_database production\n", True),
        ("settings.py", "DEBUG=True\n", True),
        ("run", "drop_database production\n", True),
        ("deploy.sh", "", False),
        ("local.properties", "# The port\nPORT=80\n", False),
        (".env.example", 'NAME="My shop"\n', False),
    ],
)
def test_code_that_is_masked_with_moved_secrets_counts_as_unread(repo, take, path, added, is_unread):
    repo.git("rm", ".env")
    repo.write({path: VALUES + added})
    assert [skip.file for skip in take().skipped if not skip.harmless] == [path] * is_unread
