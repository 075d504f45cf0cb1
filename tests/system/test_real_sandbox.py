"""Real bubblewrap, with the tests' own files and listener. As a control, each script works outside."""

import asyncio
import shutil
import socket
import subprocess
import sys
import time
import uuid
import venv
from contextlib import suppress
from pathlib import Path

import pytest
from support.sandboxes import bubblewrap  # noqa: F401

from demur.system.sandbox.limits import MIB, Limits
from demur.system.sandbox.run import require_sandbox, run_sandboxed

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("bubblewrap")]
SECRET = "planted-secret"


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "copy").mkdir()
    return tmp_path / "copy"


@pytest.fixture
def inside(repo, copy):
    return lambda *argv, **limits: asyncio.run(
        run_sandboxed(argv, copy=copy, root=repo.root, limits=Limits(**limits))
    )


@pytest.fixture
def outside(copy):
    return lambda *argv: subprocess.run(argv, cwd=copy, capture_output=True, text=True, check=True).stdout


def python(script):
    return "python3", "-c", script


def write(path, text=SECRET):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def living(tag):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [file] if tag.encode() in file.read_bytes() else []
    return found


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def straggler(tag, then):
    """Leaves behind a process in a session of its own, which ends when a file named `stop` appears."""
    return python(
        f"import os, time  # {tag}\n"
        "if not os.fork():\n"
        "    os.setsid(); os.close(1); os.close(2); open('running', 'w')\n"
        "    for _ in range(1200):\n"
        "        os.path.exists('stop') or time.sleep(0.05)\n"
        "    os._exit(0)\n"
        f"while not os.path.exists('running'): time.sleep(0.01)\n{then}"
    )


def test_a_program_writes_in_the_copy_and_its_streams_and_status_come_back(inside, copy):
    assert require_sandbox() == "bubblewrap"
    done = inside("sh", "-c", "echo a; echo $PWD/b >&2; echo c | tee made /tmp/x ~/x; exit 3")
    assert (done.started, done.returncode, done.output, done.over_limit) == (True, 3, "a\nb\nc\n", None)
    assert (copy / "made").read_text() == "c\n"


def test_a_missing_program_did_not_start(inside):
    done = inside("no-such-program")
    assert not done.started
    assert done.output.startswith("no-such-program: ")


def test_nothing_outside_the_copy_can_be_written(inside, outside, repo, home, tmp_path):
    files = [write(top / "file", "old") for top in (home, repo.root, repo.root / "node_modules", tmp_path)]
    script = "sh", "-c", 'for file; do echo new > "$file"; done', "sh", *map(str, files)
    assert "Read-only file system" in inside(*script).output
    assert {file.read_text() for file in files} == {"old"}
    outside(*script)
    assert {file.read_text() for file in files} == {"new\n"}


def test_no_planted_secret_can_be_read(inside, outside, repo, copy, home, monkeypatch):
    files = [write(path) for path in (home / ".netrc", repo.root / ".env", repo.root / ".demur" / "case")]
    (copy / "link").symlink_to(files[0])
    monkeypatch.setenv("HARMLESS_NAME", SECRET)
    script = "sh", "-c", 'cat "$@" link; env', "sh", *map(str, files)
    assert outside(*script).count(SECRET) == 5
    done = inside(*script)
    assert "PATH=" in done.output
    assert SECRET not in done.output


def test_a_listener_on_the_machine_cannot_be_reached(inside, outside):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = python(f"import socket; socket.create_connection({listener.getsockname()})")
        assert "ConnectionRefusedError" in inside(*script).output
        outside(*script)


def test_a_proof_can_reach_a_server_of_its_own(inside):
    script = "import socket as s; a = s.create_server(('localhost', 0)); s.create_connection(a.getsockname())"
    assert inside(*python(script)).returncode == 0


def test_it_has_no_capabilities_and_sees_no_other_process(inside):
    done = inside("sh", "-c", "echo /proc/[0-9]*; cat /proc/self/status")
    assert done.output.startswith("/proc/1 /proc/2\n")
    assert f"CapEff:\t{0:016}" in done.output
    assert "NoNewPrivs:\t1" in done.output


@pytest.mark.parametrize("then", ["", "time.sleep(60)"], ids=["its end", "its time limit"])
def test_nothing_outlives(inside, outside, copy, then):
    tag = uuid.uuid4().hex
    assert inside(*straggler(tag, then), seconds=3).timed_out == bool(then)
    (copy / "running").unlink()
    assert not living(tag)
    outside(*straggler(tag, ""))
    assert living(tag)
    (copy / "stop").touch()
    eventually(lambda: not living(tag))


@pytest.mark.parametrize("how", [2, 9], ids=["cancelled", "killed"])
def test_nothing_outlives_demur(repo, copy, how):
    tag = uuid.uuid4().hex
    script = (
        "import asyncio, signal, sys, pathlib; from demur.system.sandbox.run import run_sandboxed\n"
        "signal.signal(2, signal.default_int_handler); copy, root = map(pathlib.Path, sys.argv[1:3])\n"
        "asyncio.run(run_sandboxed(sys.argv[3:], copy=copy, root=root))"
    )
    argv = [sys.executable, "-c", script, copy, repo.root, *straggler(tag, "time.sleep(60)")]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as demur:
        eventually((copy / "running").exists)
        demur.send_signal(how)
    eventually(lambda: not living(tag))


GREEDY = {
    "memory": ("held = b'x' * 80_000_000", {"memory_bytes": 40 * MIB}),
    "processes": ("[os.fork() or (time.sleep(0.5), os._exit(0)) for _ in range(12)]", {"processes": 8}),
    "file size": ("open('big', 'wb').write(bytes(3_000_000))", {"file_bytes": MIB}),
    "output": ("print('line\\n' * 30_000)", {"output_bytes": 50_000}),
}


@pytest.mark.parametrize("name", GREEDY)
def test_a_program_over_a_limit_is_stopped_and_the_limit_is_named(inside, outside, name):
    script, limits = GREEDY[name]
    done = inside(*python(f"import os, time; {script}; time.sleep(20)"), **limits)
    assert (done.over_limit, done.timed_out, bool(done.returncode)) == (name, False, True)
    assert len(done.output) < 16_100
    outside(*python(f"import os, time; {script}"))


@pytest.mark.parametrize("freed_meanwhile", [0, 1000 * MIB])
def test_many_small_files_cannot_fill_the_disk(inside, monkeypatch, freed_meanwhile):
    def disk_usage(path):
        usage = real(path)
        looks.append(path)
        return usage._replace(free=usage.free + freed_meanwhile * (len(looks) > 2))

    real, looks = shutil.disk_usage, []
    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    script = "import time\nfor n in range(60): open(str(n), 'wb').write(bytes(500_000)); time.sleep(0.05)"
    assert inside(*python(script), file_bytes=MIB).over_limit == "file size"


def test_an_editable_install_imports_the_copy_run_after_run(inside, outside, repo, copy):
    venv.create(repo.root / ".venv", symlinks=True)
    site = next(repo.root.glob(".venv/lib/*/site-packages"))
    write(site / "project.pth", str(repo.root / "src"))
    write(site / "dependency.py", "")
    write(repo.root / "src" / "thing.py", "print('tree')")
    write(copy / "src" / "thing.py", "print('copy')")
    assert outside(repo.root / ".venv/bin/python", "-c", "import thing") == "tree\n"
    for program in ("python", ".venv/bin/python"):
        assert inside(program, "-c", "import dependency, thing").output == "copy\n"
    assert list(copy.iterdir()) == [copy / "src"]


def test_node_starts_under_a_small_memory_limit_and_finds_its_modules(inside, repo):
    if not shutil.which("node"):
        pytest.skip("node is not on PATH")
    write(repo.root / "node_modules" / "seven" / "index.js", "module.exports = 'seven'")
    assert inside("node", "-p", "require('seven')", memory_bytes=128 * MIB).output == "seven\n"


def test_an_interpreter_under_home_brings_only_its_installation(inside, repo, home):
    real = home / "pythons" / "3.12.1"
    write(real / "lib" / "python3.12" / "os.py", "library")
    write(real / "bin" / "python3", '#!/bin/sh\ncat "$@"').chmod(0o755)
    (home / "pythons" / "3.12").symlink_to(real)
    (repo.root / ".venv" / "bin").mkdir(parents=True)
    (repo.root / ".venv" / "bin" / "python").symlink_to(home / "pythons" / "3.12" / "bin" / "python3")
    secrets = [str(write(top / "token")) for top in (home, real.parent, real)]
    output = inside("python", str(real / "lib" / "python3.12" / "os.py"), *secrets).output
    assert output.startswith("library")
    assert SECRET not in output


def test_links_planted_by_the_branch_expose_nothing(inside, outside, repo, home):
    secret = write(home / "private" / "bin" / "token")
    (repo.root / "node_modules").symlink_to(home)
    write(repo.root / ".venv" / "pyvenv.cfg", f"home = {secret.parent}\n")
    (repo.root / ".venv" / "bin").mkdir()
    (repo.root / ".venv" / "bin" / "python").symlink_to(secret)
    script = (
        "cat",
        str(secret),
        f"{repo.root}/.venv/bin/python",
        f"{repo.root}/node_modules/private/bin/token",
    )
    assert outside(*script) == SECRET * 3
    assert inside(*script).output.count("No such file") == 3
