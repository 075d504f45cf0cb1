"""Where a command's result goes, and in what form.

The destination is checked before any work, so that no paid result has nowhere to go.
Writing to a file loses nothing of the user's, and no later case takes the report for their work.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from pydantic_core import to_jsonable_python

from demur.cases.outcome import Outcome, Transcript
from demur.cases.page import load_page_data
from demur.cases.render import render
from demur.cases.store.store import Store
from demur.cli.terminal.streams import is_terminal, print_result, say, wants_color, width_of
from demur.errors import DemurError, Stopped
from demur.reports.annotations import Annotations
from demur.reports.blocks import Block
from demur.reports.render import FORMATS, render_annotations, render_blocks, render_json
from demur.reports.text import plain
from demur.subjects.repo.own_reports import note, note_content, set_aside
from demur.system.files import write_atomically
from demur.system.git import repository_root

_SUGGESTED = re.compile(
    r"^.*: (demur (?:apply|doctor|fix|list|mark|resume|review|show|streak|verify)\b.*)$", re.MULTILINE
)
"""Commands that take --store and --config. The API, which raises the errors, knows nothing of flags."""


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
    if not all(os.access(place, os.W_OK) for place in needed):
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
        if path.is_file() and (snapshot_dir := _snapshot_dir_for(path, store)):
            note(snapshot_dir, path, data)


def note_report(data: bytes, store: Path | None) -> None:
    """Keep a case's report out of later subjects, whichever file it ends up in."""
    with suppress(OSError, DemurError):
        if snapshot_dir := _snapshot_dir_for(Path.cwd().resolve(), store):
            note_content(snapshot_dir, data)
            if log := _shared_log():
                note_content(snapshot_dir, log.read_bytes())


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
    real, snapshot_dir, copy = Path(os.path.realpath(path)), None, None
    with suppress(OSError, DemurError):
        if snapshot_dir := _snapshot_dir_for(real, store):
            copy = set_aside(snapshot_dir, real)
    yield
    if copy:
        say(f"demur: {path} had other content, which is saved in {copy}")
    if snapshot_dir:
        with suppress(DemurError):
            note(snapshot_dir, real, data)


def _snapshot_dir_for(path: Path, store: Path | None) -> Path | None:
    """If the file is in this project, and the project has a store."""
    found, project = Store.locate(Path.cwd(), store), repository_root(Path.cwd()) or Path.cwd()
    return found.snapshot_dir if path.is_relative_to(project.resolve()) and found.has_snapshot_dir() else None


def _is_stream(path: Path) -> bool:
    """A device or a pipe must be written to, never replaced."""
    return str(path).startswith(("/dev/std", "/dev/fd/")) or (path.exists() and not path.is_file())


class Output(NamedTuple):
    config: Path | None
    store: Path | None
    form: str
    output: Path | None

    @classmethod
    def checked(cls, config: Path | None, store: Path | None, form: str | None, output: Path | None) -> Self:
        if output is None or str(output) == "-":
            return cls(config, store, form or "text", None)
        check_writable(output)
        if output.is_file() and "demur.toml" in (output.name.lower(), output.resolve().name.lower()):
            raise DemurError(f"--output {output} would overwrite demur's config. Name another file.")
        implied = next((name for name, suffix in FORMATS.items() if suffix == output.suffix.lower()), "text")
        return cls(config, store, form or implied, output)

    @property
    def flags(self) -> str:
        """What a suggested command needs in order to find the same case and seats."""
        return self._flags_missing_from("")

    def with_flags(self, message: str) -> str:
        """An error's message, with `flags` after each command that it suggests at the end of a line."""
        return _SUGGESTED.sub(lambda found: found[0] + self._flags_missing_from(found[1]), message)

    def _flags_missing_from(self, command: str) -> str:
        given = {"--store": self.store, "--config": self.config}
        return "".join(
            f" {flag} {shlex.quote(str(path))}"
            for flag, path in given.items()
            if path and f" {flag} " not in command
        )

    def refuse_overwrite(self, inputs: Sequence[str | Path | None]) -> None:
        """Refuse to write the result over a file that the command reads."""
        for path in filter(None, [*inputs, self.config]):
            if self.output and os.path.realpath(path) == os.path.realpath(self.output):
                raise DemurError(f"--output {self.output} would overwrite an input. Name another file.")

    def note_request(self, *, dry_run: bool = False) -> None:
        """Call this before slow imports or input, so that Ctrl-C there leaves no earlier case as `latest`."""
        if not dry_run:
            Store.locate(Path.cwd(), self.store).note_request()

    def warn_if_no_store(self) -> None:
        """For a command that would show a mistyped --store as an empty one."""
        if self.store and not os.path.lexists(self.store / "cases"):
            inside = str(self.store / ".demur")
            fix = f"Did you mean --store {shlex.quote(inside)}?" if os.path.lexists(inside) else "Check it."
            say(f"demur: --store {self.store} names no store. {fix}")

    def outcome(self, outcome: Outcome, *, everything: bool = False) -> int:
        """Print a case's report, and give its exit code."""
        try:
            self.report(outcome, everything=everything)
        except DemurError as error:
            raise Stopped(f"{error} The case is kept. Run: demur show {outcome.case}{self.flags}") from None
        if self.output:
            say(f"demur: the verdict is {outcome.verdict}. The report is in {self.output}")
        return outcome.exit_code

    def report(self, value: Outcome | Transcript, *, everything: bool = False) -> None:
        behind = None
        if self.form == "html" and isinstance(value, Outcome):
            behind = load_page_data(value.case, store=self.store)
        width, color = self._look()
        text = render(
            value,
            self.form,
            everything=everything,
            width=width,
            color=color,
            flags=self.flags,
            background=behind,
        )
        self._deliver(text)
        if isinstance(value, Outcome) and value.case:
            note_report(text.encode(errors="backslashreplace"), self.store)

    def facts(self, data: object, blocks: Sequence[Block]) -> None:
        """Print what is no outcome: `data` as JSON, and `blocks` in any other format."""

        if self.form == "json":
            self._deliver(render_json(to_jsonable_python(data)))
        else:
            width, color = self._look()
            self._deliver(render_blocks(blocks, self.form, width=width, color=color))

    def annotations(self, found: Annotations) -> None:
        self._deliver(render_annotations(found, self.form))

    def verbatim(self, text: str) -> None:
        """For a program to read, byte for byte. Only a terminal is spared its control characters."""
        data = text.encode(errors="surrogateescape")
        if self.output:
            save(self.output, data, self.store)
        else:
            print_result(plain(text) if is_terminal(sys.stdout) else data)

    def _look(self) -> tuple[int, bool]:
        return (width_of(None), False) if self.output else (width_of(sys.stdout), wants_color(sys.stdout))

    def _deliver(self, text: str) -> None:
        data = text.encode(errors="backslashreplace")
        if self.output:
            save(self.output, data, self.store)
        else:
            print_result(text)
            note_redirected(data, self.store)
