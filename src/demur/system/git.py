"""Running git. Its stdin is never demur's, it never prompts, and it takes no lock that it can do without."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from demur.errors import DemurError
from demur.system.disk_space import stop_if_disk_is_full
from demur.system.environment import REPOSITORY_VARIABLES, inherited_environment
from demur.system.windows import on_path

_SETTINGS = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
NO_PROMPTS = {
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
}
"""For a command that may reach a remote. Stored credentials and an SSH agent still work."""


class GitError(DemurError):
    """Git is missing, or it refused."""


def run_git(
    *arguments: str, cwd: Path, env: Mapping[str, str] | None = None, stdin: bytes = b"", check: bool = True
) -> subprocess.CompletedProcess[bytes]:
    """Without `env`, the repository is the one at `cwd`, whatever a calling hook has exported."""
    environment = {**(user_environment() if env is None else env), **_SETTINGS}
    try:
        done = subprocess.run(
            [_git(), *arguments], cwd=cwd, env=environment, input=stdin, capture_output=True
        )
    except (OSError, ValueError) as error:
        raise GitError(f"git could not start in {cwd}: {error}. Check that git is installed.") from None
    if check and done.returncode:
        raise GitError(f"git failed: {done.stderr.decode(errors='replace').strip()[-1000:]}")
    return done


def run_unattended(*arguments: str, cwd: Path, stdin: bytes, timeout: float) -> bool:
    """Whether a command that reaches a remote succeeded. Raises `TimeoutError` if it takes too long."""
    try:
        done = subprocess.run(
            [_git(), *arguments],
            cwd=cwd,
            env=user_environment() | _SETTINGS | NO_PROMPTS,
            input=stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    except (OSError, ValueError):
        return False
    return done.returncode == 0


def start_of(*arguments: str, cwd: Path, env: Mapping[str, str], most: int) -> bytes:
    """The first `most` bytes that git prints. It is stopped there."""
    pipes: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
    }
    with (
        suppress(OSError, ValueError),
        subprocess.Popen([_git(), *arguments], cwd=cwd, env={**env, **_SETTINGS}, **pipes) as child,
    ):
        assert child.stdout
        printed = bytearray()
        # One read would reserve all of `most`.
        while piece := child.stdout.read(min(most - len(printed), 1_000_000)):
            printed += piece
        if len(printed) == most:
            child.kill()
        if len(printed) == most or child.wait() == 0:
            return bytes(printed)
    # It failed, and a second run says why.
    return run_git(*arguments, cwd=cwd, env=env).stdout[:most]


def stream_lines(*arguments: str, cwd: Path, env: Mapping[str, str]) -> Generator[bytes, None, None]:
    """The lines that a git search prints. Closing the generator stops git. No match is no error."""
    try:
        errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by the `with` below)
    except OSError as error:
        stop_if_disk_is_full(error, "search the project")
        raise GitError(f"git could not search: {error}") from None
    with errors:
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": errors}
        try:
            child = subprocess.Popen([_git(), *arguments], cwd=cwd, env={**env, **_SETTINGS}, **pipes)
        except (OSError, ValueError) as error:
            raise GitError(f"git could not start in {cwd}: {error}. Check that git is installed.") from None
        with child:
            assert child.stdout
            try:
                yield from child.stdout
                child.wait()
            finally:
                child.kill()
        errors.seek(0)
        if (said := errors.read(1000)) or child.returncode not in (0, 1):
            raise GitError(f"git could not search: {said.decode(errors='replace').strip()}")


def _git() -> str:
    """Windows would look in the working folder first."""
    if sys.platform == "win32":
        if found := on_path("git.exe", os.environ):
            return found
        raise FileNotFoundError("git.exe is not on PATH")
    return "git"


def git(*arguments: str, cwd: Path, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> str:
    """What git printed, without the last line end."""
    return os.fsdecode(run_git(*arguments, cwd=cwd, env=env, stdin=stdin).stdout).removesuffix("\n")


def git_or_none(*arguments: str, cwd: Path) -> str | None:
    """For questions to which git says no by failing."""
    try:
        return git(*arguments, cwd=cwd)
    except GitError:
        return None


def rev_parse(*questions: str, cwd: Path) -> subprocess.CompletedProcess[bytes]:
    """Answers with absolute paths, from a git that is new enough.

    Before 2.31, git silently ignores settings in the environment. It also echoes this flag, which came with
    the same release, so its age costs no extra process to learn.
    """
    flag = "--path-format=absolute"
    done = run_git("rev-parse", flag, *questions, cwd=cwd, check=False)
    if done.stdout.startswith(flag.encode()):
        found = git("--version", cwd=cwd)
        raise GitError(f"demur needs git 2.31 or later, and this is {found}. Upgrade git.")
    return done


def repository_root(start: Path) -> Path | None:
    """The top of the working tree around `start`. None outside one, and where there is no git."""
    top = git_or_none("rev-parse", "--show-toplevel", cwd=start)
    return Path(top) if top else None


def list_worktrees(root: Path) -> list[Path]:
    """The real paths of the repository's other working trees. Each must name the same repository itself."""
    listing = git_or_none("worktree", "list", "--porcelain", cwd=root) or ""
    rows = [row.removeprefix("worktree ") for row in listing.split("\n") if row.startswith("worktree ")]
    folders = [Path(row).resolve() for row in rows]
    if len(folders) < 2 or root.resolve() not in folders:
        return []
    own = _common_dir(root)
    return [folder for folder in folders if folder != root.resolve() and _common_dir(folder) == own]


def _common_dir(folder: Path) -> Path | None:
    found = git_or_none("rev-parse", "--git-common-dir", cwd=folder)
    return (folder / found).resolve() if found else None


def user_environment() -> dict[str, str]:
    return {
        name: value for name, value in inherited_environment().items() if name not in REPOSITORY_VARIABLES
    }


def printable(name: str) -> str:
    """A name from the file system, which may not be valid UTF-8, as text that can be recorded."""
    return os.fsencode(name).decode(errors="replace")
