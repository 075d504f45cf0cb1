"""Where a command's result goes, and in what form.

The destination is checked before any work, so that no paid result has nowhere to go.
"""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from pydantic_core import to_jsonable_python

from demur.cases.outcome import Outcome, Transcript
from demur.cases.page import load_page_data
from demur.cases.render import render
from demur.cases.store.store import Store
from demur.cli.save import check_writable, note_redirected, note_report, save
from demur.cli.terminal.streams import is_terminal, print_result, say, wants_color, width_of
from demur.errors import DemurError, Stopped
from demur.reports.annotations import Annotations
from demur.reports.blocks import Block
from demur.reports.render import FORMATS, render_annotations, render_blocks, render_json
from demur.reports.text import plain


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
        given = {"--store": self.store, "--config": self.config}
        return "".join(f" {flag} {shlex.quote(str(path))}" for flag, path in given.items() if path)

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
