"""demur itself, installed outside the checkout: by each installer, and on its oldest and newest Python."""

import json
import os
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from support.installs import CACHE, REAL, TOP, Release, installers, online, run
from support.model_server import ModelServer
from support.seats import CommandSeat, claim, every, finds, scripted, served, write_config

from demur.system.locks import locked

pytestmark = pytest.mark.integration
PROJECT = tomllib.loads((TOP / "pyproject.toml").read_text())["project"]
PYTHONS = re.findall(r"Python :: (3\.\d+)", " ".join(PROJECT["classifiers"]))
CHANGE = "--- /dev/null\n+++ b/pay.py\n@@ -0,0 +1,2 @@\n+def mean(total, count):\n+    return total / count\n"
FINDS = {"review": finds(claim("return total / count", "pay.py"))}
DISPUTES = {"cross": every("dispute", "def mean(total, count):")}
IMPORT_ALL = """
import importlib, pkgutil, demur
for each in pkgutil.walk_packages(demur.__path__, "demur.", onerror=lambda name: None):
    try:
        each.name.endswith("__main__") or importlib.import_module(each.name)
    except Exception as error:
        print(getattr(error, "name", None) or str(error).partition(". Run")[0])
"""


@pytest.fixture
def release(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "release"
    folder.mkdir(exist_ok=True)
    return Release(folder).build()


@pytest.fixture(autouse=True)
def only_the_installed_demur(tools, home, monkeypatch):
    (programs := home / ".local/bin").mkdir(parents=True)
    # Installers run `git submodule`, which is a shell script.
    for name in ("basename", "sed", "uname"):
        (programs / name).symlink_to(shutil.which(name, path=REAL["PATH"]))
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{tools}")


def review(demur, seats, *flags):
    Path("change.diff").write_text(CHANGE)
    config = write_config(Path.cwd(), seats, name="seats.toml")
    run(demur, "review", "change.diff", "--config", config, "-o", "outcome.json", *flags, code=1)
    outcome = json.loads(Path("outcome.json").read_text())
    assert (outcome["verdict"], outcome["complete"]) == ("contested", True)
    assert [(each["file"], each["line"]) for each in outcome["claims"]] == [("pay.py", 2)]
    return outcome


def command_seats(folder):
    return {"a": CommandSeat(folder, "a", FINDS).settings, "b": CommandSeat(folder, "b", DISPUTES).settings}


def install(installer, source, home):
    """Gives the environment's folder."""
    if installer == "pip":
        run(sys.executable, "-m", "venv", home / ".local")
        run(home / ".local/bin/pip", "install", source)
    elif installer == "pipx":
        run("pipx", "install", source)
    else:
        run("uv", "tool", "install", "--python", sys.executable, source)
    return (home / ".local/bin/demur").resolve().parents[1]


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["pip", "pipx", "uv"])
def test_an_install_is_whole_reviews_and_names_a_command_that_adds_an_extra(
    installer, source, release, home, tmp_path, monkeypatch
):
    for name, value in release.offline().items():
        monkeypatch.setenv(name, value)
    if installer != "pip":
        (home / ".local/bin" / installer).symlink_to(installers() / installer)
    prefix = install(installer, release.wheel if source == "wheel" else f"git+{release.clone.as_uri()}", home)

    (package,) = prefix.glob("lib/*/site-packages/demur")
    assert [name for name in release.files if not (package / name).is_file()] == []
    assert run("demur", "--version") == f"demur {PROJECT['version']}\n"
    review("demur", command_seats(tmp_path), "--rubric", "security")

    notify = [
        prefix / "bin/python",
        "-c",
        "from demur.features.channel.notify_services import require_apprise as check; check()",
    ]
    advice = shlex.split(run(*notify, code=1).rpartition("Run: ")[2])
    ways = {"pip": ["-m", "pip"], "pipx": ["inject", "demur"], "uv": ["tool", "install"]}
    assert advice[1:3] == ways[installer]
    run(*advice)
    run(*notify)


def python_of(version):
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    folder = CACHE / f"python-{version}"
    with locked(CACHE / f"python-{version}.lock", patience=900):
        if not (folder / "bin/python").exists():
            if not (micromamba := shutil.which("micromamba", path=REAL["PATH"])):
                pytest.skip(f"micromamba, which would install Python {version}, is not on PATH")
            create = ("create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge")
            try:
                run(micromamba, *create, f"python={version}", env=online())
            except AssertionError as error:
                pytest.skip(f"conda-forge did not give Python {version}: {error}")
    return folder / "bin/python"


@pytest.mark.parametrize("version", [PYTHONS[0], PYTHONS[-1]])
def test_the_base_install_works_on_the_oldest_and_the_newest_python(version, release, tmp_path):
    uv, venv = installers() / "uv", tmp_path / "venv"
    python, demur = venv / "bin/python", venv / "bin/demur"
    run(uv, "venv", "--python", python_of(version), venv, env=online())
    run(uv, "pip", "install", "--python", python, release.wheel, env=online())
    assert run(python, "--version").startswith(f"Python {version}.")
    installed = {each["name"] for each in json.loads(run(uv, "pip", "list", "-p", python, "--format=json"))}
    assert not installed & {"tiktoken", "requests", "numpy", "temporalio", "apprise", "google-genai"}
    assert set(run(python, "-c", IMPORT_ALL).splitlines()) <= {"gguf", "numpy", "--temporal needs an extra"}

    review(demur, command_seats(tmp_path))
    with ModelServer(scripted({"a": FINDS, "b": DISPUTES})) as server:
        seats = {
            "a": {"model": "openai:a", "base_url": f"{server.url}/v1", "api_key_env": "MOCK_KEY"},
            "b": {"model": "anthropic:b", "base_url": server.url, "api_key_env": "MOCK_KEY"},
        }
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MOCK_KEY", "dummy-key-for-the-loopback-mock")
            review(demur, seats)
    with ModelServer(scripted({"a": FINDS, "b": DISPUTES})) as server:
        case = review(demur, {name: served(server, name) for name in "ab"})["case"]
    run(demur, "verify", case)
    assert case in run(demur, "list")
    run(demur, "show", "-o", "page.html", code=1)
    assert "Wrong result" in Path("page.html").read_text()

    Path("CLAUDE.md").write_text("# Rules\n\nRun the tests before you commit.\n")
    two = ("--seat=external", "--seat=external")
    run(demur, "counter-read", "CLAUDE.md", two[0], code=4)
    run(demur, "trim", "CLAUDE.md", *two, code=4)
    run(demur, "debate", "Tabs or spaces?", "--auto", *two, code=4)
    run(demur, "channel", "init", "--parties", "a,b")
    run(
        demur, "channel", "post", "--from=a", "--type=review-request", "--thread=mean", "--body=Look at this."
    )
    assert "Look at this." in run(demur, "channel", "read")
    for seat, package in {"local": "xllamacpp", "google:m": "google-genai"}.items():
        advice = run(demur, "review", "change.diff", f"--seat={seat}", two[0], code=2)
        assert f"Run: uv pip install --python {python} " in advice
        assert package in advice


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_the_source_uses_only_what_another_system_has(platform):
    cache = CACHE / f"mypy-{platform}"
    assert "Success" in run(
        sys.executable, "-m", "mypy", "--platform", platform, "--cache-dir", cache, cwd=TOP
    )
