"""What can be shown on Linux of the code for Windows and macOS."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from demur.system import atomic, processes, windows

SCHEMA = '{"pattern": "^a|b&c%PATH%"}\nmore'
LAUNCHES = {
    "npm": 'endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%"  "%dp0%\\lib\\cli.js" %*\r\n',
    "pnpm": '@IF EXIST "%~dp0\\node.exe" (\r\n  "%~dp0\\node.exe"  "%~dp0\\lib\\cli.js" %*\r\n)\r\n',
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A folder of programs as npm leaves it, with Python standing in for Node."""
    monkeypatch.setattr(processes, "WINDOWS", True)
    folder = tmp_path / "my programs"
    (folder / "lib").mkdir(parents=True)
    (folder / "lib/cli.js").write_text("#!/usr/bin/env node\nimport sys; print(sys.argv[1], end='')\n")
    (folder / "agent").write_text("#!/bin/sh\n")
    (folder / "agent.cmd").write_text(LAUNCHES["npm"])
    (folder / "node.exe").symlink_to(sys.executable)
    return folder


def start(folder, *argv):
    return asyncio.run(processes.run(argv, cwd=Path.cwd(), env={"PATH": str(folder)}))


@pytest.mark.parametrize("maker", LAUNCHES)
def test_a_shim_is_passed_over_so_that_an_argument_arrives_whole(folder, maker):
    (folder / "agent.cmd").write_text(LAUNCHES[maker])
    assert start(folder, "agent", SCHEMA).stdout.decode() == SCHEMA


def test_a_shim_for_a_native_program_gives_that_program(folder):
    (shim := folder / "agent.cmd").write_text('"%dp0%\\lib\\agent.exe"   %*\r\n')
    assert windows.command_line(str(shim), [SCHEMA], {}) == [str(folder / "lib/agent.exe"), SCHEMA]


def test_another_batch_file_gets_only_arguments_that_cmd_leaves_alone(folder):
    (script := folder / "agent.cmd").write_text("@python review.py %*\r\n")
    assert windows.command_line(str(script), ["--fast", "a b"], {}) == [str(script), "--fast", "a b"]
    with pytest.raises(processes.CannotStart, match="name the program that it starts"):
        start(folder, "agent", "a & b")


def test_a_program_is_found_by_its_suffix_and_never_in_the_working_folder(folder):
    Path("agent.exe").touch()
    env = {"PATH": os.pathsep.join(["", ".", f'"{folder}"'])}
    assert processes.find_program("agent", cwd=Path.cwd(), env=env) == str(folder / "agent.cmd")
    with pytest.raises(processes.CannotStart, match="interpreter first"):
        processes.find_program("lib/cli.js", cwd=folder, env=env)


@pytest.mark.parametrize("refusals", [2, 3])
def test_a_file_that_a_reader_holds_is_tried_again_but_not_for_ever(monkeypatch, refusals):
    left, replace = [PermissionError()] * refusals, Path.replace

    def held(draft, target):
        if left:
            raise left.pop()
        replace(draft, target)

    monkeypatch.setattr(atomic, "PAUSES", (0, 0))
    monkeypatch.setattr(Path, "replace", held)
    Path("draft").write_text("new")
    if refusals == 3:
        with pytest.raises(PermissionError):
            atomic.replace_file(Path("draft"), Path("file"))
    else:
        atomic.replace_file(Path("draft"), Path("file"))
        assert Path("file").read_text() == "new"


@pytest.mark.skipif(not Path("/bin/ps").exists(), reason="this machine has no ps")
def test_ps_finds_the_same_descendants_as_proc():
    script = "sh -c 'sleep 60 & echo $!; wait' & wait"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, start_new_session=True) as child:
        try:
            grandchild = int(child.stdout.readline())
            found = set(processes._descendants_by_ps(child.pid))
            assert grandchild in found
            assert found == set(processes._descendants(child.pid))
        finally:
            os.killpg(child.pid, signal.SIGKILL)
