"""What an install would change. Making a plan writes nothing, so a file that is refused stops all of it.

A change is described in demur's own words and values. No text of the user's files is ever shown.
"""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from demur.errors import DemurError
from demur.system.decoding import decode_any
from demur.system.files import read_bytes, write_atomically


def demur_command(*arguments: str) -> list[str]:
    """The command line that runs this copy of demur.

    It needs no PATH, and -P keeps a project's own `demur` folder from being imported in demur's place.
    """
    return [sys.executable, "-P", "-m", "demur", *arguments]


@dataclass
class Draft:
    """A file's text while it is edited. Unlike `read_text`, this loses no byte of what is left alone."""

    path: Path
    before: bytes | None
    text: str = ""
    mark: bytes = b""
    encoding: str = "utf-8"
    newline: str = "\n"
    mode: int | None = None
    """For a file that does not exist yet."""
    steps: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, path: Path) -> "Draft":
        if not os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises when a folder is closed to us)
            return cls(path, None)
        if not path.is_file():
            raise DemurError(f"{path} is not a file. Move it away, and run this again.")
        data = read_bytes(path, "the file")
        saved_as = decode_any(data)
        encoding = saved_as.encoding if saved_as.wide else "utf-8"
        mark = "\ufeff".encode(encoding) if saved_as.bom else b""
        draft = cls(path, data, mark=mark, encoding=encoding)
        text = data.removeprefix(mark).decode(encoding, "surrogateescape")
        if "\0" in text:
            raise draft.refusal("its encoding is damaged")
        for newline in ("\r\n", "\r"):
            if newline in text and "\n" not in text.replace(newline, ""):
                draft.newline = newline
        draft.text = text.replace(draft.newline, "\n")
        return draft

    def refusal(self, cause: str) -> DemurError:
        return DemurError(
            f"cannot edit {self.path}: {cause}. Nothing was changed. Fix it and run this again."
        )

    @property
    def after(self) -> bytes | None:
        """The file's new bytes, or None to delete it. A symbolic link is never deleted."""
        if not self.text and not os.path.islink(self.path):  # noqa: PTH114
            return None
        return self.mark + self.text.replace("\n", self.newline).encode(self.encoding, "surrogateescape")


@dataclass
class Plan:
    drafts: list[Draft] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """What was left alone, and why."""
    next_steps: list[str] = field(default_factory=list)

    def open(self, path: Path) -> Draft:
        for draft in self.drafts:
            if draft.path == path:
                return draft
        self.drafts.append(Draft.of(path))
        return self.drafts[-1]

    @property
    def changes(self) -> list[Draft]:
        return [draft for draft in self.drafts if draft.steps]

    def describe(self) -> str:
        lines = []
        for draft in self.changes:
            if draft.before is None:
                verb = "Create"
            elif draft.after is None:
                verb = "Delete"
            else:
                verb = "Edit"
            lines.append(f"{verb} {draft.path}")
            lines += [f"    {line}" for step in draft.steps for line in step.splitlines()]
        return "\n".join(lines)

    def apply(self) -> None:
        """Write every change. If a write fails, the files already written are restored."""
        for draft in self.changes:
            if draft.before is not None and not os.access(draft.path, os.W_OK):
                raise draft.refusal("it is read-only")
        done: list[Draft] = []
        try:
            for draft in self.changes:
                _put(draft, draft.after)
                done.append(draft)
        except BaseException:
            for draft in reversed(done):
                with suppress(DemurError):
                    _put(draft, draft.before)
            raise


def _put(draft: Draft, data: bytes | None) -> None:
    try:
        if data is None:
            draft.path.unlink(missing_ok=True)
            if draft.path.parent.name.startswith("demur"):
                with suppress(OSError):
                    draft.path.parent.rmdir()
        else:
            write_atomically(draft.path, data, like_editor=True)
            if draft.before is None and draft.mode:
                draft.path.chmod(draft.mode)
    except OSError as error:
        raise DemurError(f"cannot change {draft.path}: {error.strerror}. Check its permissions.") from None
