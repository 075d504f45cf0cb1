"""Writing a result to a file: nothing of the user's is lost, and no later case reads it as theirs."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from demur.cases.store.store import Store
from demur.cli.terminal.streams import say
from demur.errors import DemurError
from demur.subjects.repo.own_reports import note, note_content, set_aside
from demur.system.files import write_atomically


def check_writable(path: Path) -> None:
    try:
        if path.is_dir():
            raise DemurError(f"--output {path} is a folder. Name a file.")
        folder = Path(os.path.realpath(path)).parent
        needed = [path] if _is_stream(path) else [folder, *filter(Path.exists, [path])]
        if folder in needed and not folder.is_dir():
            raise DemurError(f"--output {path}: there is no folder {folder}. Make it, or name another file.")
    except OSError as error:
        raise DemurError(f"--output {path}: {error.strerror}. Name another file.") from None
    if not all(os.access(each, os.W_OK) for each in needed):
        raise DemurError(f"--output {path} cannot be written. Check its permissions, or name another file.")


def save(path: Path, data: bytes, store: Path | None) -> None:
    try:
        if not _is_stream(path):
            with _noted(path, data, store):
                write_atomically(path, data)
            return
        with path.open("ab") as stream:
            stream.write(data)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise DemurError(f"cannot write {path}: {error.strerror}. Name another file.") from None


def note_redirected(data: bytes, store: Path | None) -> None:
    """For `> FILE`, on a system that says where standard output goes."""
    path = Path(os.path.realpath("/dev/stdout"))
    with suppress(OSError, DemurError):
        if path.is_file() and (vault := _vault_for(path, store)):
            note(vault, path, data)


def note_report(data: bytes, store: Path | None) -> None:
    """Keep a case's report out of later subjects, whichever file it ends up in."""
    with suppress(OSError, DemurError):
        if vault := _vault_for(Path.cwd().resolve(), store):
            note_content(vault, data)
            if log := _shared_log():
                note_content(vault, log.read_bytes())


def _shared_log() -> Path | None:
    """The file of `> FILE 2>&1`, on Linux. Not that of `>>`, which may hold the user's text too."""
    path = Path(os.path.realpath("/dev/stdout"))
    if sys.platform != "linux" or not (path.is_file() and path.samefile("/dev/stderr")):
        return None
    flags = re.search(r"flags:\s*(\d+)", Path("/proc/self/fdinfo/1").read_text())
    return path if flags and not int(flags[1], 8) & os.O_APPEND else None


@contextmanager
def _noted(path: Path, data: bytes, store: Path | None) -> Iterator[None]:
    """A store that cannot be written costs no report."""
    real, vault, copy = Path(os.path.realpath(path)), None, None
    with suppress(OSError, DemurError):
        if vault := _vault_for(real, store):
            copy = set_aside(vault, real)
    yield
    if copy:
        say(f"demur: {path} held something else, which is kept in {copy}")
    if vault:
        with suppress(DemurError):
            note(vault, real, data)


def _vault_for(path: Path, store: Path | None) -> Path | None:
    """If the file is in this project, and the project has a store."""
    usual = Store.locate(Path.cwd(), None)
    found = Store.locate(Path.cwd(), store) if store else usual
    return found.vault if path.is_relative_to(usual.root.parent.resolve()) and found.has_vault() else None


def _is_stream(path: Path) -> bool:
    """A device or a pipe must be written to, never replaced."""
    return str(path).startswith(("/dev/std", "/dev/fd/")) or (path.exists() and not path.is_file())
