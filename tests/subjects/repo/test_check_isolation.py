"""A check neither tests nor changes the live tree, with real npm workspaces and real editable installs."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support.sandboxes import bubblewrap  # noqa: F401

from demur.subjects.repo.checks import CheckSettings, run_check
from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.repo.snapshots import disposable_copy
from demur.system.sandbox.run import run_sandboxed

pytestmark = pytest.mark.integration

PYPROJECT = """[build-system]
build-backend = "hatchling.build"
requires = []
[project]
name = "shop"
version = "1"
scripts = { shop = "shop:main" }
"""


@pytest.fixture(autouse=True)
def programs(real_environment, home, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("node", "npm", "rm"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name, path=real_environment["PATH"]))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{tmp_path / 'bin'}")


def staged(repo):
    snapshot_dir = repo.root.parent / "git"
    return snapshot_dir, freeze(Selection(staged=True), cwd=repo.root, snapshot_dir=snapshot_dir).snapshot


def check(repo, *command):
    snapshot_dir, snapshot = staged(repo)
    return asyncio.run(
        run_check("tests", CheckSettings(command=command), snapshot, snapshot_dir=snapshot_dir)
    )


def stage_only(repo, name, text):
    live = (repo.root / name).read_text()
    repo.write({name: text})
    repo.git("add", name)
    repo.write({name: live})


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts
    }


@pytest.fixture
def workspace(repo):
    top = {"workspaces": ["packages/*"], "scripts": {"test": "node packages/app/index.js"}}
    repo.write(
        {
            ".gitignore": "node_modules\n",
            "package.json": json.dumps(top),
            "packages/lib/package.json": '{"name": "lib", "version": "1.0.0"}',
            "packages/lib/index.js": "exports.value = 'live'",
            "packages/app/package.json": '{"name": "app", "version": "1.0.0"}',
            "packages/app/index.js": "console.log(require('lib').value, require('own'))",
        }
    )
    subprocess.run(["npm", "install", "--offline", "--no-audit"], check=True, capture_output=True)
    repo.write(
        {"packages/app/node_modules/own.js": "module.exports = 'nested'", "node_modules/.cache/x": "kept"}
    )
    repo.commit()
    stage_only(repo, "packages/lib/index.js", "exports.value = 'staged'")
    return repo


@pytest.mark.parametrize("absolute", [False, True])
def test_a_workspace_package_is_the_staged_one(workspace, absolute):
    if absolute:
        Path("node_modules/lib").unlink()
        Path("node_modules/lib").symlink_to(workspace.root / "packages/lib")
    assert check(workspace, "npm", "test", "--silent").output == "staged nested\n"


@pytest.mark.usefixtures("bubblewrap")
def test_a_proof_sees_the_staged_workspace_package(workspace):
    async def prove():
        async with disposable_copy(*staged(workspace)) as copy:
            script = "node packages/app/index.js; rm -rf node_modules/* packages/*/node_modules 2>/dev/null"
            return await run_sandboxed(["sh", "-c", script], copy=copy, root=workspace.root)

    before = contents(workspace.root)
    assert asyncio.run(prove()).output == "staged nested\n"
    assert contents(workspace.root) == before


def test_a_check_changes_nothing_in_the_live_tree(workspace, tmp_path, monkeypatch):
    (tmp_path / "alias").symlink_to(workspace.root)
    Path("absolute").symlink_to(workspace.root / "packages")
    Path("aliased").symlink_to(tmp_path / "alias/package.json")
    workspace.git("add", "absolute", "aliased")
    monkeypatch.setenv("CACHE", str(workspace.root / "node_modules/.cache"))
    before = contents(workspace.root)
    files = (
        f"node_modules/.cache/x node_modules/lib/index.js absolute/new aliased $CACHE/y {workspace.root}/z"
    )
    script = f"for file in {files}; do echo changed >> $file || exit 1; done; rm -rf node_modules/*"
    assert check(workspace, "sh", "-c", script).result == "passed"
    assert contents(workspace.root) == before
    assert Path("node_modules/lib").is_symlink()


@pytest.mark.parametrize("place", ["project/.venv", "project/env", "outside", "not-copied"])
def test_an_editable_install_runs_only_the_staged_code(repo, tmp_path, monkeypatch, place):
    module = "def main():\n    print({!r})\n"
    ignored = ".venv\nenv\n"
    repo.commit(
        {".gitignore": ignored, "pyproject.toml": PYPROJECT, "src/shop/__init__.py": module.format("live")}
    )
    environment = tmp_path / place
    venv.create(environment, symlinks=True)
    build = [sys.executable, "-c", f"import hatchling.build as b; b.build_editable({str(tmp_path)!r})"]
    subprocess.run(build, check=True)
    install = ["uv", "pip", "install", "--offline", "--python", environment, *tmp_path.glob("*.whl")]
    subprocess.run(install, check=True, capture_output=True)
    stage_only(repo, "src/shop/__init__.py", module.format("staged"))
    repo.write({"src/never_added.py": ""})
    if place in ("project/env", "outside"):
        monkeypatch.setenv("PATH", f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}")
    prefix = f"{environment}/bin/" if place == "not-copied" else ""
    before = contents(repo.root)
    assert check(repo, "sh", "-c", f"{prefix}shop").output == "staged\n"
    assert "No module named" in check(repo, "sh", "-c", f"{prefix}python -c 'import never_added'").output
    if not prefix:
        script = "import shop, sys; open(sys.prefix + '/written', 'w'); shop.main()"
        assert check(repo, "python", "-I", "-c", script).output == "staged\n"
        assert not (environment / "written").exists()
    assert contents(repo.root) == before


@pytest.mark.parametrize("link", ["node_modules/lib", "node_modules"])
def test_a_check_changes_nothing_that_its_dependencies_link_to(repo, tmp_path, link):
    repo.commit({".gitignore": "node_modules/\n", "a": "1\n"})
    repo.write({"a": "2\n", "../lib/index.js": "kept\n", "../deeper/x": "deep\n", "../single": "one\n"})
    (tmp_path / "lib/deeper").symlink_to("../deeper")
    (tmp_path / "lib/single").symlink_to("../single")
    Path(link).parent.mkdir(exist_ok=True)
    Path(link).symlink_to("../../lib" if "/" in link else tmp_path / "lib")
    repo.git("add", "-A")
    script = f"cd {link} && cat index.js deeper/x single && echo > single && rm -rf deeper/* ./*"
    assert check(repo, "sh", "-c", script).output == "kept\ndeep\none\n"
    kept = [(tmp_path / name).read_text() for name in ("lib/index.js", "deeper/x", "single")]
    assert kept == ["kept\n", "deep\n", "one\n"]


@pytest.mark.parametrize(
    ("place", "install"),
    [("l", os.link), ("other", os.link), ("l", shutil.copy), (".pnpm/l@file/node_modules/l", shutil.copy)],
)
def test_a_copy_or_hard_link_of_the_projects_code_is_the_staged_one(repo, place, install):
    repo.commit({".gitignore": "node_modules\n", "p/l/t.sh": "echo live\n"})
    stage_only(repo, "p/l/t.sh", "echo staged\n")
    Path("node_modules", place).mkdir(parents=True)
    install("p/l/t.sh", f"node_modules/{place}/t.sh")
    assert check(repo, "sh", f"node_modules/{place}/t.sh").output == "staged\n"
    assert Path("p/l/t.sh").read_text() == "echo live\n"


@pytest.mark.parametrize(("version", "output"), [("1.0.0", "staged"), ("0.9.0", "installed")])
def test_an_old_copy_of_a_package_is_replaced_and_another_release_is_not(workspace, version, output):
    Path("node_modules/lib").unlink()
    manifest = json.dumps({"name": "lib", "version": version})
    workspace.write(
        {
            "node_modules/lib/package.json": manifest,
            "node_modules/lib/index.js": "exports.value = 'installed'",
        }
    )
    assert check(workspace, "npm", "test", "--silent").output == f"{output} nested\n"


def test_a_python_package_that_was_installed_as_a_copy_is_the_staged_one(repo):
    repo.commit(
        {".gitignore": ".venv\n", "pyproject.toml": PYPROJECT, "src/shop/__init__.py": "print('live')"}
    )
    venv.create(".venv", symlinks=True)
    build = [sys.executable, "-c", "import hatchling.build as b; b.build_wheel('..')"]
    subprocess.run(build, check=True)
    install = ["uv", "pip", "install", "--offline", "--python", ".venv", *repo.root.parent.glob("*.whl")]
    subprocess.run(install, check=True, capture_output=True)
    origin = next(repo.root.glob(".venv/lib/*/site-packages/shop-*/direct_url.json"))
    origin.write_text(json.dumps({"url": repo.root.as_uri(), "dir_info": {}}))
    stage_only(repo, "src/shop/__init__.py", "print('staged')")
    assert check(repo, "python", "-c", "import shop").output == "staged\n"


@pytest.mark.parametrize(
    ("target", "path"),
    [
        ("{top}", "link/project/a"),
        ("/", "link{top}/project/a"),
        ("..", "link/project/a"),
        ("../project/a", "link"),
        ("../" * 30 + "{top}", "link/project/a"),
        ("deep/er/top/" + "../" * 30 + "{top}", "link/project/a"),
        ("{top}/beside", "link/back/a"),
        ("../beside", "link/back/a"),
    ],
)
def test_no_committed_link_leads_to_the_live_tree(repo, tmp_path, target, path):
    repo.write({"a": "live\n", "deep/er/x": "", "../beside/x": ""})
    Path("../beside/back").symlink_to(repo.root)
    Path("deep/er/top").symlink_to("../..")
    Path("link").symlink_to(target.format(top=tmp_path))
    repo.commit()
    stage_only(repo, "a", "staged\n")
    path = path.format(top=tmp_path)
    output = check(repo, "sh", "-c", f"cat {path}; echo changed > {path}").output
    assert (output, Path("a").read_text()) == ("staged\n", "live\n")


def test_a_check_gets_copies_of_what_committed_links_lead_to_outside(repo, tmp_path):
    repo.commit({"../shared/x": "folder\n", "../single": "file\n"})
    links = {"folder": "../shared", "file": tmp_path / "single", "absent": tmp_path / "absent"}
    for name, target in (links | {"null": os.devnull, "shell": shutil.which("sh")}).items():
        Path(name).symlink_to(target)
    repo.git("add", "-A")
    script = "cat folder/x file && for name in folder/x file absent null; do echo > $name; done; cat null"
    assert check(repo, "./shell", "-c", script).output == "folder\nfile\n"
    assert [(tmp_path / name).read_text() for name in ("shared/x", "single")] == ["folder\n", "file\n"]
    assert not (tmp_path / "absent").exists()


def test_a_linked_folder_that_is_too_large_is_copied_only_if_the_check_names_it(repo, monkeypatch):
    monkeypatch.setattr("demur.system.links.MOST_BYTES", 3)
    repo.commit({"../data/x": "large\n"})
    Path("data").symlink_to("../data")
    repo.git("add", "-A")
    result = check(repo, "cat", "data/x")
    assert (result.result, "`link`" in result.detail, "data" in result.detail) == ("failed", True, True)
    snapshot_dir, snapshot = staged(repo)
    settings = CheckSettings(command=("sh", "-c", "cat data/x; rm data/x"), link=("data",))
    assert asyncio.run(run_check("tests", settings, snapshot, snapshot_dir=snapshot_dir)).output == "large\n"
    assert Path("data/x").exists()


def test_a_linked_data_file_is_copied_even_if_it_is_marked_executable(repo, tmp_path):
    repo.commit({"../shared.json": "mine\n"})
    (tmp_path / "shared.json").chmod(0o777)
    Path("settings.json").symlink_to("../shared.json")
    repo.git("add", "-A")
    assert check(repo, "sh", "-c", "cat settings.json; echo > settings.json").output == "mine\n"
    assert (tmp_path / "shared.json").read_text() == "mine\n"


@pytest.mark.parametrize(("target", "output"), [("/dev/stdout", "line\n"), ("../new.log", "")])
def test_a_check_can_write_to_a_linked_log(repo, tmp_path, target, output):
    Path("app.log").symlink_to(target)
    repo.git("add", "-A")
    result = check(repo, "sh", "-c", "echo line >> app.log")
    assert (result.result, result.output, (tmp_path / "new.log").exists()) == ("passed", output, False)
