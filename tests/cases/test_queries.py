import asyncio
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pytest

from demur.cases.queries import QueryContext
from demur.subjects.repo import lookup
from demur.subjects.repo.checks import CheckSettings
from demur.subjects.repo.secret_files import mask_secret_files
from demur.subjects.repo.snapshots import SnapshotStore, disposable_copy
from demur.subjects.text.queries import FindQuotes, Quote, RunCheck
from demur.system.temp_folders import empty_folder

SECRET = "q7Zr" + "81xKw0pLm"


@pytest.fixture
def snapshot(repo, frozen):
    repo.commit({"src/shop.py": "# Shop\nPRICE = compute(1)\n", ".gitignore": ".venv\n"})
    repo.write({"notes.txt": f"the value {SECRET} is here\n", "../outside": "beyond the tree\n"})
    (repo.root / "link").symlink_to(repo.root.parent / "outside")
    return frozen().snapshot


def check(snapshot_dir, snapshot, *command, **settings):
    workspace = QueryContext(snapshot_dir, {"tests": CheckSettings(command=command, **settings)}, ("ODD",))
    return asyncio.run(workspace.answer(RunCheck(name="tests", snapshot=snapshot)))


def find(snapshot_dir, snapshot, *quotes):
    query = FindQuotes(snapshot=snapshot, quotes=quotes)
    places = asyncio.run(QueryContext(snapshot_dir, {}, ("ODD",)).answer(query)).places
    return [place and (place.file, place.line) for place in places]


def leftovers():
    return list(Path(tempfile.gettempdir()).glob("demur-*"))


@pytest.mark.parametrize("largest", [0, lookup.LARGEST_HELD])
def test_many_absent_quotes_change_nothing_for_those_after_them(snapshot_dir, snapshot, monkeypatch, largest):
    monkeypatch.setattr(lookup, "LARGEST_HELD", largest)
    monkeypatch.setattr(lookup, "FEW_FILES", 0)
    monkeypatch.setenv("ODD", SECRET)
    absent = [Quote(text="compute(PRICE)")] * lookup.SEARCHES_BY_GIT
    quotes = [Quote(text=text) for text in ("PRICE =  compute(1)", SECRET, "beyond the tree")]
    assert find(snapshot_dir, snapshot, *absent, *quotes)[-3:] == [("src/shop.py", 2), None, None]


def test_quotes_are_found_in_the_frozen_tree_whatever_the_hint(repo, snapshot_dir, snapshot):
    repo.write({"src/shop.py": "typed since\n"})
    quotes = [Quote(text="PRICE = compute(1)", file=file) for file in ("src/shop.py", "wrong.py", None)]
    assert find(snapshot_dir, snapshot, *quotes, Quote(text="typed since")) == [("src/shop.py", 2)] * 3 + [
        None
    ]


def test_quotes_reach_neither_secrets_nor_files_outside(snapshot_dir, snapshot, monkeypatch):
    monkeypatch.setenv("ODD", SECRET)
    outside = [Quote(text="beyond the tree", file=file) for file in ("link", "../outside")]
    guess, masked = Quote(text=f"the value {SECRET} is"), Quote(text="the value [masked secret] is")
    assert find(snapshot_dir, snapshot, *outside, guess, masked) == [None, None, None, ("notes.txt", 1)]


def test_a_check_that_prints_a_value_from_a_secrets_file_does_not_reveal_it(repo, snapshot_dir, frozen):
    repo.commit({".env": "MAIL=plumorchard\n", "a.py": "a = 1\n"})
    repo.write({"a.py": "a = 2\n"})
    script = "print('refused', open('.env').read()[5:])"
    result = check(snapshot_dir, frozen().snapshot, sys.executable, "-c", script)
    assert result.output.strip() == "refused [masked secret]"


def test_the_trees_in_which_a_seats_test_runs_have_their_secrets_files_masked(repo, snapshot_dir, frozen):
    repo.commit({".env": "MAIL=plumorchard\n", "a.py": "a = 1\n"})
    repo.write({"a.py": "a = 2\n"})
    masked = mask_secret_files(snapshot_dir, frozen().snapshot, ())
    holder = SnapshotStore.holding(snapshot_dir, masked)
    for tree, code in ((masked.base, b"a = 1\n"), (masked.tree, b"a = 2\n")):
        files = {path: holder.read(blob) for path, blob in holder.files(tree).items()}
        assert files == {".env": b"MAIL=[masked secret]\n", "a.py": code}


def test_lost_objects_are_absent_quotes_and_checks_that_could_not_run(repo, snapshot_dir, snapshot):
    for lost in (repo.root / ".git", snapshot_dir):
        shutil.rmtree(lost)
        assert find(snapshot_dir, snapshot, Quote(text="PRICE = compute(1)", file="src/shop.py")) == [None]
        assert check(snapshot_dir, snapshot, "true").result == "could_not_run"


@pytest.mark.parametrize(
    ("command", "settings", "result", "detail"),
    [
        (["cat", "notes.txt"], {}, "passed", "exit 0"),
        (["false"], {}, "failed", "exit 1"),
        (["cat", "made"], {"setup": ("sh", "-c", ": > made")}, "passed", "exit 0"),
        (["true"], {"setup": ("false",)}, "could_not_run", "setup failed"),
        (["no-such-program"], {}, "could_not_run", "not on PATH"),
        (["sh", "-c", "no-such-program"], {}, "could_not_run", "did not start"),
        ([sys.executable, "-m", "no_such_runner"], {}, "could_not_run", "did not start"),
        (["sleep", "60"], {"timeout": 0.1}, "could_not_run", "timed out"),
    ],
)
def test_a_check_passes_fails_or_could_not_run(snapshot_dir, snapshot, command, settings, result, detail):
    fact = check(snapshot_dir, snapshot, *command, **settings)
    assert (fact.result, fact.commit) == (result, snapshot.commit)
    assert detail in fact.detail
    assert not leftovers()


def test_a_check_has_no_keys_and_its_output_is_masked_and_relative(repo, snapshot_dir, snapshot, monkeypatch):
    monkeypatch.setenv("ODD", SECRET)
    fact = check(snapshot_dir, snapshot, "sh", "-c", 'echo "[$ODD] $PWD/src"; cat notes.txt >&2; : > made')
    assert fact.output == "[] src\nthe value [masked secret] is here\n"
    assert not (repo.root / "made").exists()


def test_an_editable_install_imports_the_copy_and_not_the_live_tree(repo, snapshot_dir, snapshot):
    venv.create(repo.root / ".venv", symlinks=True)
    site = next(repo.root.glob(".venv/lib/*/site-packages"))
    (site / "shop.pth").write_text(f"{repo.root / 'src'}\n")
    (site / "dependency.py").write_text("")
    script = "import dependency, importlib.util as u; print(u.find_spec('shop').origin)"
    assert check(snapshot_dir, snapshot, "python", "-c", script).output == "src/shop.py\n"
    assert (site / "dependency.py").exists()


def test_a_setup_command_gets_no_links_unless_they_are_asked_for():
    assert CheckSettings(command=("npm", "test"), setup=("npm", "ci")).link == ()
    with pytest.raises(ValueError, match="inside the project"):
        CheckSettings(command=("true",), link=("../elsewhere",))


def test_a_copy_goes_after_a_failure_even_if_it_was_made_read_only(snapshot_dir, snapshot):
    async def fail():
        async with disposable_copy(snapshot_dir, snapshot, tree=snapshot.base) as copy:
            assert sorted(path.name for path in copy.iterdir()) == [".gitignore", "src"]
            (copy / "src").chmod(0)
            raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(fail())
    assert not leftovers()


def test_a_copy_goes_when_it_is_cancelled_while_being_made(snapshot_dir, snapshot):
    async def cancel():
        task = asyncio.create_task(disposable_copy(snapshot_dir, snapshot).__aenter__())
        await asyncio.sleep(0)
        assert leftovers()
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    assert not leftovers()


def test_a_dead_owners_folder_is_swept_and_a_live_ones_is_not():
    script = (
        "import asyncio, os\nfrom demur.system.temp_folders import empty_folder\n"
        "async def die():\n async with empty_folder(): os._exit(0)\nasyncio.run(die())"
    )

    async def sweep():
        async with empty_folder() as live:
            subprocess.run([sys.executable, "-c", script], check=True)
            assert len(leftovers()) == 2
            async with empty_folder() as second:
                assert set(leftovers()) == {live.parent, second.parent}
                assert live.exists()

    asyncio.run(sweep())
