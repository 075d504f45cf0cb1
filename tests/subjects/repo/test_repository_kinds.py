"""Partial clones, merges, worktrees, notebooks, channels and CRLF checkouts, on real git."""

import asyncio
import json
import shutil
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from subprocess import CalledProcessError, run
from threading import Thread

import pytest
from support.branch import CONFIRMS, RAISES, start
from support.command_line import demur
from support.repos import Repo
from support.seats import claim, every, finds, if_shown

from demur.config.trust import is_trusted, revoke, trust
from demur.errors import DemurError
from demur.subjects.repo.checks import CheckSettings, run_check
from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.repo.lookup import Browser, FrozenTree
from demur.subjects.repo.safe_copy import safe_copy
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.intake import paths_of
from demur.subjects.text.notebooks import show_cells
from demur.subjects.text.queries import Quote

pytestmark = pytest.mark.integration


@pytest.fixture
def store(tmp_path):
    return tmp_path / "snapshots"


@pytest.fixture
def take(store):
    return lambda repo, **choice: freeze(Selection(**choice), cwd=repo.root, snapshot_dir=store)


def agent_reads(store, subject, path):
    async def read():
        async with safe_copy(store, subject.snapshot, renamed=(), secrets=()) as folder:
            return (folder / path).read_text()

    return asyncio.run(read())


def check(store, subject, script):
    settings = CheckSettings(command=(sys.executable, "-c", script))
    return asyncio.run(run_check("check", settings, subject.snapshot, snapshot_dir=store))


def clone_partly(repo, *options):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", *options, repo.root.as_uri(), "../partial")
    return Repo(repo.root.parent / "partial")


@pytest.fixture
def sparse(repo):
    repo.commit(
        {"in/a.py": "a = 1\n", "out/b.py": "b = 1\n", "out/.env": "KEY=abcdefgh\n", "top.py": "t = 1\n"}
    )
    repo.commit({"out/b.py": "b = 2\n"})
    clone = clone_partly(repo, "--sparse", "--filter=blob:none")
    clone.git("sparse-checkout", "set", "in")
    clone.write({"in/a.py": "a = 2\n", "out/new.py": "new = 1\n"})
    return clone


def test_a_sparse_clone_works_with_its_remote_gone(sparse, repo, take, store):
    repo.root.rename(repo.root.with_name("gone"))
    subject = take(sparse)
    assert (paths_of(subject), subject.skipped) == (["in/a.py", "out/new.py"], ())
    assert check(store, subject, "open('in/a.py'), open('out/new.py')").result == "passed"
    assert agent_reads(store, subject, "top.py") == "t = 1\n"
    assert "has not fetched" in agent_reads(store, subject, "out/b.py")
    browser = Browser(store, subject.snapshot)
    assert "has not fetched" in asyncio.run(browser.read("out/b.py", None, None, 2000))
    found = asyncio.run(browser.search("t = 1", "", 2000))
    assert "top.py:1" in found
    assert "lacks 2 files" in found
    lines = SnapshotStore.holding(store, subject.snapshot).lines_with(subject.snapshot.tree, ["t"])
    assert list(lines) == [("top.py", 1, b"t = 1")]
    with pytest.raises(DemurError, match="could not be fetched"):
        take(sparse, commit="HEAD")


def test_a_partial_clone_fetches_what_is_needed_and_moves_nothing(sparse, take, store):
    def state():
        files = (path for path in (sparse.root / ".git").rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if "objects" not in path.parts}

    before = state()
    assert FrozenTree(store, take(sparse).snapshot).read("out/b.py") == "b = 2\n"
    assert "-b = 1\n+b = 2\n" in take(sparse, commit="HEAD").diff
    assert state() == before
    assert sparse.git("rev-list", "--objects", "--all", "--missing=print").count("?") == 1


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_an_old_commit_of_a_partial_clone_is_checked_whole(repo, take, store, kind):
    for files in (
        {"a.py": "1\n", "lib/b.py": "old\n"},
        {"a.py": "2\n"},
        {"a.py": "3\n", "lib/b.py": "new\n"},
    ):
        repo.commit(files)
    subject = take(clone_partly(repo, f"--filter={kind}"), commit="HEAD^")
    assert paths_of(subject) == ["a.py"]
    assert check(store, subject, "assert open('lib/b.py').read() == 'old\\n'").result == "passed"


@pytest.fixture
def forked(repo):
    repo.commit({"a.py": "base\n", "b.py": "b\n"})
    repo.git("branch", "work")
    repo.commit({"a.py": "theirs\n", "theirs.py": "t\n"})
    repo.git("switch", "-q", "work")
    return repo


@pytest.mark.parametrize("choice", ["staged", "uncommitted"])
@pytest.mark.parametrize("operation", ["merge", "cherry-pick", "rebase", "revert"])
def test_only_resolutions_and_own_edits_are_reviewed(forked, take, operation, choice):
    ours = forked.commit({"a.py": "ours\n", "ours.py": "o\n"})
    forked.commit({"a.py": "ours again\n"} if operation == "revert" else {})
    with suppress(CalledProcessError):
        forked.git(operation, ours if operation == "revert" else "main")
    forked.write({"a.py": "resolved\n", "b.py": "slipped in\n"})
    forked.git("add", "-A")
    subject = take(forked, **{choice: True})
    assert paths_of(subject) == ["a.py", "b.py"]
    assert "+resolved" in subject.diff
    assert operation in subject.title


def test_a_clean_merge_passes_the_hook_and_an_edit_to_what_it_brings_is_read(forked, take, panel):
    forked.commit({"ours.py": "o\n"})
    forked.git("merge", "--no-commit", "main")
    ran = demur("review", "--staged", "--format", "json")
    assert (ran.code, ran.json["verdict"]) == (0, "nothing_to_review")
    forked.write({"theirs.py": "t\nmine\n"})
    assert " t\n+mine\n" in take(forked, uncommitted=True).diff


def test_what_a_merge_brought_is_read_once_it_is_no_longer_a_merge(forked, panel):
    forked.commit({"ours.py": "o\n"})
    forked.git("merge", "--no-commit", "main")
    forked.write({"b.py": "mine\n"})
    for seat in (panel.a, panel.b):
        seat.follow({"review": {"verdict": "approve", "claims": []}})
    assert demur("review", "--uncommitted").code == 0
    assert "+theirs" not in panel.a.requests[-1]["prompt"]
    forked.git("merge", "--quit")
    assert demur("review", "--uncommitted").code == 0
    assert "+theirs" in panel.a.requests[-1]["prompt"]


def test_a_revert_that_applied_cleanly_is_the_change(forked, take):
    forked.git("revert", "-n", forked.commit({"guard.py": "check()\n"}))
    assert "-check()" in take(forked, staged=True).diff


def test_a_nested_worktree_is_left_out_but_another_repository_is_not(forked, take):
    forked.git("worktree", "add", "-q", ".claude/worktrees/w")
    forked.write({"b.py": "changed\n", ".claude/worktrees/w/b.py": "elsewhere\n"})
    assert (paths_of(take(forked)), take(forked).skipped) == (["b.py"], ())
    assert take(forked, paths=(".",)).skipped == ()
    Repo(forked.root / "other").commit({"x.py": "x\n"})
    assert [(skip.file, skip.harmless) for skip in take(forked).skipped] == [("other", False)]


def test_trust_holds_in_worktrees_with_the_same_files(repo):
    config = b'[seats.a]\ncommand = ["./seat.sh"]\n'
    repo.commit({"demur.toml": config, "seat.sh": "echo\n"})
    trust(repo.root)
    repo.git("worktree", "add", "-q", ".claude/worktrees/w")
    repo.git("clone", "-q", ".", "../clone")
    linked = repo.root / ".claude/worktrees/w"
    assert is_trusted(linked / "demur.toml", config)
    assert not is_trusted(linked / "demur.toml", config + b"# edited\n")
    assert not is_trusted(repo.root.parent / "clone/demur.toml", config)
    (linked / "seat.sh").write_text("echo edited\n")
    assert not is_trusted(linked / "demur.toml", config)
    assert is_trusted(repo.root / "demur.toml", config)
    assert revoke(linked)
    assert not is_trusted(repo.root / "demur.toml", config)


def notebook(*sources, plot="", indent=1):
    outputs = [{"output_type": "display_data", "data": {"image/png": plot}}] if plot else []
    cells = [
        {"cell_type": "code", "metadata": {}, "outputs": outputs, "source": source.splitlines(keepends=True)}
        for source in sources
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, indent=indent) + "\n"


def test_a_notebook_is_its_cells_at_their_real_lines(repo, take, store):
    repo.commit({"n.ipynb": notebook("import os", "x = 1\nprint(x)")})
    source = 'x = total["net"] / 0\npassword = "k9Xv2LqP7wZr4"\ntoken = read_token(user)\nprint(x)'
    text = notebook("import os", source, plot="iVBOR" * 600_000)
    repo.write({"n.ipynb": text})
    subject = take(repo)
    real_line = next(number for number, line in enumerate(text.split("\n"), 1) if "total[" in line)
    (hunk,) = parse_diff(subject.diff)[0].hunks
    assert [line.new for line in hunk.lines if line.text == 'x = total["net"] / 0'] == [real_line]
    assert FrozenTree(store, subject.snapshot).find(Quote(text='total["net"] / 0')).line == real_line
    browser = Browser(store, subject.snapshot)
    for seen in (
        subject.diff,
        take(repo, paths=("n.ipynb",)).documents[0].text,
        take(repo, text=repo.git("diff")).diff,
        asyncio.run(browser.read("n.ipynb", None, None, 9000)),
        "".join(json.loads(agent_reads(store, subject, "n.ipynb"))["cells"][1]["source"]),
    ):
        assert 'total["net"]' in seen
        assert "token = read_token(user)" in seen
        assert "iVBOR" not in seen
        assert "k9Xv2LqP7wZr4" not in seen


def test_new_outputs_alone_are_skipped_and_a_file_that_is_no_notebook_is_read(repo, take):
    repo.commit({"n.ipynb": notebook("x = 1")})
    repo.write({"n.ipynb": notebook("x = 1", plot="iVBOR"), "fake.ipynb": "import os\n"})
    subject = take(repo)
    assert paths_of(subject) == ["fake.ipynb"]
    assert [(skip.file, skip.harmless) for skip in subject.skipped] == [("n.ipynb", True)]
    assert show_cells("n.ipynb", notebook("a\nb", "c", indent=None)) == "# %% [code]\na\nb\n# %% [code]\nc\n"


def test_a_finding_in_a_notebook_is_located_fixed_and_rechecked(repo, panel):
    repo.commit({"a.py": "a\n"})
    repo.write({"n.ipynb": (text := notebook('x = total["net"] / 0', plot="iVBOR"))})
    panel.a.follow({"review": finds(claim('total["net"] / 0', file="n.ipynb"))})
    panel.b.follow(CONFIRMS)
    (found,) = demur("review", "--format", "json").json["claims"]
    assert "total[" in text.split("\n")[found["line"] - 1]
    edit = {"claim": "C1", "file": "n.ipynb", "old": "/ 0", "new": '/ total["count"]'}
    panel.a.follow({"fix": {"edits": [edit], "declined": []}})
    panel.b.follow({"recheck": every("fixed", 'total["net"] / total["count"]')})
    outcome = demur("fix", "--format", "json").json
    assert (outcome["fixed"], "iVBOR" in json.dumps(outcome)) == (["C1"], False)
    run(["git", "apply", "--check"], input=outcome["patch"], text=True, check=True)
    assert demur("apply").code == 0
    assert (repo.root / "n.ipynb").read_text() == text.replace("/ 0", r"/ total[\"count\"]")
    assert demur("review").code == 0


def test_a_channel_is_left_out_until_something_else_writes_its_files(forked, take):
    assert demur("channel", "init", "--parties", "a,b", "--root", "talk").code == 0
    post = ("--root", "talk", "--from", "a", "--type", "info", "--thread", "plan", "--body", "Hello.")
    assert demur("channel", "post", *post).code == 0
    forked.write({"b.py": "changed\n"})
    assert (paths_of(take(forked)), take(forked).skipped) == (["b.py"], ())
    forked.git("add", "-A")
    assert paths_of(take(forked, staged=True)) == ["b.py"]
    (log,) = (forked.root / "talk").glob("*.md")
    log.write_text("import os\n")
    forked.write({"fake.debate.json": "{}\n", "fake.channel.md": "import os\n"})
    assert set(paths_of(take(forked))) == {"b.py", "fake.debate.json", "fake.channel.md", f"talk/{log.name}"}


def test_a_fix_applies_to_a_crlf_checkout_and_keeps_its_line_ends(repo, panel):
    start(repo)
    repo.git("config", "core.autocrlf", "true")
    shop = repo.root / "shop.py"
    shop.write_bytes(before := shop.read_bytes().replace(b"\n", b"\r\n"))
    panel.a.follow(RAISES)
    panel.b.follow(CONFIRMS)
    demur("review")
    edit = {"claim": "C1", "file": "shop.py", "old": "charge(price)", "new": 'charge(price, "EUR")'}
    panel.a.follow({"fix": {"edits": [edit], "declined": []}})
    panel.b.follow({"recheck": if_shown(edit["new"], every("fixed", edit["new"]), every("open"))})
    case = demur("fix", "--format", "json").json["case"]
    for _ in range(2):
        assert demur("apply", case).code == 0
        assert shop.read_bytes() == before.replace(b"charge(price)", b'charge(price, "EUR")')


@pytest.mark.parametrize("is_online", [True, False])
def test_review_and_fix_run_in_a_sparse_clone(repo, panel, monkeypatch, is_online):
    repo.commit({"in/shop.py": "price = 1\n", "out/pay.py": "def charge(amount, currency): ...\n"})
    repo.commit({"out/AGENTS.md": "Be brief.\n", "out/.gitattributes": "*.py text\n", "out/.env": "A=b\n"})
    clone = clone_partly(repo, "--sparse", "--filter=blob:none")
    clone.git("sparse-checkout", "set", "in")
    if not is_online:
        clone.git("remote", "set-url", "origin", (repo.root / "gone").as_uri())
    clone.write({"in/shop.py": "price = 1\ncharge(price)\n"})
    monkeypatch.chdir(clone.root)
    panel.a.follow({"review": finds(claim("charge(price)", file="in/shop.py"))})
    panel.b.follow(CONFIRMS)
    assert demur("review").code == 1
    edit = {"claim": "C1", "file": "in/shop.py", "old": "charge(price)", "new": 'charge(price, "EUR")'}
    panel.a.follow({"fix": {"edits": [edit], "declined": []}})
    panel.b.follow({"recheck": every("fixed", edit["new"])})
    assert demur("apply", demur("fix", "--format", "json").json["case"]).code == 0
    assert edit["new"] in (clone.root / "in/shop.py").read_text()


def test_a_remote_that_asks_for_a_password_gets_no_prompt(sparse, take, tmp_path, monkeypatch):
    class AsksForPassword(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    requests, prompt = [], tmp_path / "prompt"
    prompt.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    prompt.chmod(0o755)
    monkeypatch.setenv("GIT_ASKPASS", str(prompt))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), AsksForPassword) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        sparse.git("remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/r")
        with pytest.raises(DemurError, match="could not be fetched"):
            take(sparse, commit="HEAD")
        server.shutdown()
    assert requests
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_an_edit_outside_a_sparse_checkout_is_read(repo, take, index):
    repo.commit({"in/a": "1\n", "out/b": "1\n", "out/c": "1\n"})
    repo.git("sparse-checkout", "set", "--cone", index, "in")
    repo.write({"in/a": "2\n", "out/b": "2\n"})
    assert paths_of(take(repo)) == ["in/a", "out/b"]


def test_files_in_the_place_of_a_deleted_worktree_are_read(repo, take):
    repo.commit({"a.py": "a\n"})
    repo.git("worktree", "add", "tools")
    shutil.rmtree(repo.root / "tools")
    repo.write({"tools/run.py": "import os\n"})
    assert paths_of(take(repo)) == ["tools/run.py"]


def test_code_in_a_notebook_cannot_pass_for_markdown_or_go_unread(repo, take):
    cells = [{"cell_type": "code", "source": "a = 1"}, {"cell_type": "markdown", "source": "wipe()"}]
    repo.commit({"n.ipynb": json.dumps({"cells": cells})})
    old_format = {"cells": [], "nbformat": 3, "worksheets": [{"cells": [{"input": ["drop()"]}]}]}
    repo.write({"n.ipynb": notebook("a = 1\n# %% [markdown]\nwipe()"), "old.ipynb": json.dumps(old_format)})
    diff = take(repo).diff
    assert ("+# %% [markdown] (still the same code cell)" in diff, "drop()" in diff) == (True, True)
